import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  CLIENTS,
  addUser,
  call,
  connect,
  connectToUpstream,
  startPostern,
  startUpstream,
  text,
  waitForTools,
} from "./harness.js";

const PACKAGE = join(CLIENTS, "node_modules/@modelcontextprotocol/server-everything");
const INSTRUCTIONS = readFileSync(join(PACKAGE, "dist/docs/instructions.md"), "utf8").trim();

const echo = (client, message) => text(client, "everything_echo", { message });

async function progressOf(client, steps) {
  const seen = [];
  const onprogress = ({ progress, total }) => seen.push(`${progress}/${total}`);
  await call(client, "everything_trigger-long-running-operation", { duration: 0.6, steps }, { onprogress });
  return seen;
}

test("server-everything over the HTTP+SSE transport of 2024, given only its URL", async (t) => {
  const upstream = await startUpstream(t, "sse");
  const postern = await startPostern(t, { settings: `upstreams.everything.url = "${upstream.url}"` });
  const { client: ada } = await connect(t, postern);
  await waitForTools(ada, "everything");
  // A client is given instructions once, so this one connects after the upstream is up.
  const { client: bob } = await connect(t, await addUser(t, postern, "bob@example.com", "viewer"));

  await t.test("answers each of two people who call at once", async () => {
    const calls = Array.from({ length: 10 }, (_, n) => [n % 2 ? ada : bob, `héllo\n🚪 ${n}`]);
    assert.deepEqual(
      await Promise.all(calls.map(([client, message]) => echo(client, message))),
      calls.map(([, message]) => `Echo: ${message}`),
    );
  });

  await t.test("reports to each their own progress", async () => {
    assert.deepEqual(await Promise.all([progressOf(ada, 3), progressOf(bob, 2)]), [
      ["1/3", "2/3", "3/3"],
      ["1/2", "2/2"],
    ]);
  });

  await t.test("has its instructions passed on whole at its own endpoint", async (t) => {
    const instructions = (await connectToUpstream(t, postern, "everything")).getInstructions();
    assert.ok(instructions.includes(INSTRUCTIONS), instructions);
    assert.doesNotMatch(instructions, /^## everything /m);
  });

  await t.test("has its instructions passed on under its name at /mcp", () => {
    const [, section] = bob.getInstructions().split(/^## everything .*\n\n/m);
    assert.equal(section?.trim(), INSTRUCTIONS);
  });

  await t.test("answers everyone's first call after it restarts", async (t) => {
    await upstream.stop();
    await startUpstream(t, "sse", new URL(upstream.url).port);
    for (const client of [ada, bob]) assert.equal(await echo(client, "again"), "Echo: again");
  });
});
