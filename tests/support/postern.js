// Finds the binary, runs its commands, and serves with it. Whatever is started ends with the test `t`.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

const ROOT = resolve(import.meta.dirname, "../..");
export const POSTERN = resolve(process.env.POSTERN_BIN ?? join(ROOT, "target/debug/postern"));
export const PYTHON = join(ROOT, "tests/clients/.venv/bin/python");
const CLUSTER = [PYTHON, join(ROOT, "tests/hosted/serve_cluster.py")];

/** Runs a command in the folder `cwd`, and returns what it printed. */
export const runPostern = (cwd, args, input) => execFileSync(POSTERN, args, { cwd, env: {}, input, encoding: "utf8" });

/** Runs `postern serve` in the folder `cwd`. With POSTERN_CLUSTER set, it is three replicas behind nginx. */
export async function servePostern(t, cwd, env) {
  const program = process.env.POSTERN_CLUSTER ? CLUSTER : [POSTERN, "serve"];
  const variables = { POSTERN_LISTEN: "127.0.0.1:0", POSTERN_BIN: POSTERN, ...env };
  const { urls } = await startServer(t, program, 2, { cwd, env: variables });
  return { url: urls[0], setupLink: urls[1] };
}

/** Runs a server with no variables but `env`, and waits for the first `count` URLs that it prints. */
export async function startServer(t, program, count, { cwd, env }) {
  const [command, ...args] = program;
  const child = spawn(command, args, { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  await once(child, "spawn");
  const exited = once(child, "exit");
  const stop = async () => {
    child.kill(program === CLUSTER ? "SIGTERM" : "SIGKILL");
    const [status] = await exited;
    if (program === CLUSTER) assert.equal(status, 0, "the cluster failed");
  };
  t.after(stop);
  const urls = [];
  for await (const line of createInterface(child.stdout)) {
    urls.push(...(line.match(/http:\S+/g) ?? []));
    if (urls.length === count) break;
  }
  assert.equal(urls.length, count, `${command} ended before it was ready`);
  child.stdout.resume();
  return { urls, stop };
}
