// People connect their own accounts on servers that are built on the Python SDK's OAuth routes.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { PYTHON, startServer } from "../../support/postern.js";
import { CLIENTS, addUser, connect, press, refused, startPostern, text } from "./harness.js";

const TOOL = "wiki_get_name";
const PYTHON_MCP1 = join(CLIENTS, ".venv/mcp1/bin/python");
const SERVERS = [
  [PYTHON, "2.4.1", "/mcp"],
  [PYTHON_MCP1, "1.30.0", "/mcp"],
  [PYTHON_MCP1, "1.30.0", "/sse"],
];

async function connectAccount({ client, page }, name) {
  await page.goto((await refused(client, "connect_required", TOOL)).connect_url);
  await page.getByLabel("Name").fill(name);
  await press(page, "Allow");
  await page.getByRole("button", { name: "Disconnect" }).waitFor();
}

for (const [python, version, path] of SERVERS) {
  test(`a server on mcp ${version} with OAuth, at ${path}`, async (t) => {
    const program = [python, join(CLIENTS, "upstreams/oauth_server.py"), version, path];
    const [url] = (await startServer(t, program, 1, { env: {} })).urls;
    const liveTokens = async (name) => (await fetch(new URL(`/test/tokens/${name}`, url))).json();
    const postern = await startPostern(t, { settings: `upstreams.wiki = { url = "${url}", auth = "oauth" }` });
    const ada = { ...postern, ...(await connect(t, postern)) };
    const bob = await addUser(t, postern, "bob@example.com", "viewer");
    Object.assign(bob, await connect(t, bob));
    const names = () => Promise.all([ada, bob].map(({ client }) => text(client, TOOL)));

    await t.test("each person connects, and calls as themselves", async () => {
      await connectAccount(ada, "ada");
      await connectAccount(bob, "bob");
      assert.deepEqual(await names(), ["ada", "bob"]);
    });

    await t.test("an expired token is refreshed without the person, and so is its successor", async () => {
      for (let round = 0; round < 2; round++) {
        const before = await liveTokens("ada");
        await fetch(new URL("/test/expire", url), { method: "POST" });
        assert.deepEqual(await names(), ["ada", "bob"]);
        const { access, refresh } = await liveTokens("ada");
        assert.deepEqual([access.length, refresh.length], [1, 1]);
        assert.notDeepEqual(refresh, before.refresh);
      }
    });

    await t.test("Disconnect revokes that person's tokens at the server", async () => {
      await press(ada.page, "Disconnect");
      await ada.page.getByRole("link", { name: "Connect", exact: true }).waitFor();
      assert.deepEqual(await liveTokens("ada"), { access: [], refresh: [] });
      await refused(ada.client, "connect_required", TOOL);
      assert.equal(await text(bob.client, TOOL), "bob");
    });
  });
}
