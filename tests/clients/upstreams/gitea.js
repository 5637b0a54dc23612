// A real Gitea, from the PATH, with its data in a new folder.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const settings = (port) => `
RUN_USER = ${userInfo().username}
; Only root is asked for this.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`;

/** Returns its origin, and a key for each of `users`. */
export async function startGitea(t, users) {
  const folder = mkdtempSync(join(tmpdir(), "gitea-"));
  const port = await freePort();
  writeFileSync(join(folder, "app.ini"), settings(port));
  const place = ["--work-path", folder, "--config", join(folder, "app.ini")];
  const options = { cwd: folder, env: { PATH: process.env.PATH, HOME: folder }, encoding: "utf8" };
  const run = (...args) => execFileSync("gitea", [...place, ...args], options);

  run("migrate");
  const keys = {};
  for (const name of users) {
    const person = ["--username", name, "--email", `${name}@example.com`, "--random-password", "--must-change-password=false"];
    const said = run("admin", "user", "create", ...person, "--access-token", "--access-token-scopes", "all");
    [keys[name]] = said.match(/\b[\da-f]{40}\b/);
  }

  const child = spawn("gitea", [...place, "web"], { ...options, stdio: ["ignore", "ignore", "inherit"] });
  const exited = once(child, "exit");
  t.after(async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true });
  });
  const origin = `http://127.0.0.1:${port}`;
  for (let tries = 0; !(await fetch(`${origin}/api/healthz`).catch(() => null))?.ok; tries++) {
    assert.ok(tries < 600 && child.exitCode === null, "Gitea did not start");
    await sleep(100);
  }
  return { origin, keys };
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
