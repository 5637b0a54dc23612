// Runs an editor in a scratch home, with none of this machine's settings or keys.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "start these tests with tests/editors/run");

export const PACKAGES = join(import.meta.dirname, "node_modules");
// Renamed into place, so that half a link is never read.
const BROWSER = '#!/bin/sh\nprintf %s "$1" >"$HOME/link.part" && mv "$HOME/link.part" "$HOME/link"\n';

export class Home {
  #children = [];

  constructor(t, { program, env }) {
    this.program = program;
    this.folder = realpathSync(mkdtempSync(join(tmpdir(), "postern-editor-")));
    t.after(() => this.#remove());
    for (const name of ["bin", "project", "tmp"]) mkdirSync(this.path(name));
    // Gemini CLI ignores BROWSER and runs xdg-open.
    writeFileSync(this.path("bin/xdg-open"), BROWSER, { mode: 0o755 });
    this.env = {
      HOME: this.folder,
      TMPDIR: this.path("tmp"),
      PATH: [this.path("bin"), dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
      BROWSER: this.path("bin/xdg-open"),
      ...env,
    };
  }

  path(name) {
    return join(this.folder, name);
  }

  write(name, content) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content);
  }

  /** Runs the editor, which must succeed, and returns all that it printed. */
  run(args, { env, input = "" } = {}) {
    return this.#spawn(this.program, args, { env, input });
  }

  /** The same, for a command that prints plain lines but asks to be run in a terminal. */
  runInTerminal(args) {
    const command = `exec "$EDITOR_PROGRAM" ${args.join(" ")}`;
    const env = { EDITOR_PROGRAM: this.program };
    return this.#spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], { env });
  }

  async #spawn(program, args, { env, input }) {
    const child = spawn(program, args, { cwd: this.path("project"), env: { ...this.env, ...env }, detached: true });
    this.#children.push(child);
    let output = "";
    const collect = (text) => (output += text);
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", collect);
    if (input !== undefined) child.stdin.end(input);
    const [status] = await once(child, "close");
    assert.equal(status, 0, `${args.join(" ")} failed:\n${output}`);
    return output;
  }

  /** Waits for the link that the `running` editor opens in the browser. */
  async openedLink(running) {
    while (!existsSync(this.path("link"))) {
      const output = await Promise.race([running, sleep(50)]);
      if (output !== undefined) assert.ok(existsSync(this.path("link")), `no browser was opened:\n${output}`);
    }
    return new URL(readFileSync(this.path("link"), "utf8"));
  }

  async #remove() {
    for (const child of this.#children.filter((each) => each.pid && each.exitCode === null && !each.signalCode)) {
      // The whole group, since some editors are a launcher and a child.
      // SIGTERM first, which `script` passes on to the editor in its terminal.
      process.kill(-child.pid, "SIGTERM");
      const timer = setTimeout(() => process.kill(-child.pid, "SIGKILL"), 5000);
      await once(child, "exit");
      clearTimeout(timer);
    }
    rmSync(this.folder, { recursive: true, maxRetries: 20 });
  }
}
