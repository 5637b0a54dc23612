// An official example of MCP Apps. One of its tools has a page, and the other is for that page alone.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CLIENTS, call, connect, connectToUpstream, startPostern, waitForTools } from "./harness.js";

const DIST = join(CLIENTS, "node_modules/@modelcontextprotocol/server-system-monitor/dist");
const COMMAND = [process.execPath, join(DIST, "index.js"), "--stdio"];
const EXTENSION = "io.modelcontextprotocol/ui";
const MIME_TYPE = "text/html;profile=mcp-app";
const PAGE = "ui://system-monitor/mcp-app.html";
const capabilities = { extensions: { [EXTENSION]: { mimeTypes: [MIME_TYPE] } } };

const toolsByName = async (client) => new Map((await client.listTools()).tools.map((tool) => [tool.name, tool]));

test("server-system-monitor", async (t) => {
  const postern = await startPostern(t, { settings: `upstreams.monitor.command = ${JSON.stringify(COMMAND)}` });
  const { client: shared } = await connect(t, postern, { capabilities });
  await waitForTools(shared, "monitor");
  const own = await connectToUpstream(t, postern, "monitor", capabilities);

  await t.test("its own endpoint offers the extension", () => {
    assert.deepEqual(own.getServerCapabilities().extensions, capabilities.extensions);
  });

  await t.test("its own endpoint names the page, and serves it whole", async () => {
    assert.deepEqual((await toolsByName(own)).get("get-system-info")._meta.ui, { resourceUri: PAGE });
    const [page] = (await own.readResource({ uri: PAGE })).contents;
    assert.equal(page.mimeType, MIME_TYPE);
    assert.ok(page.text === readFileSync(join(DIST, "mcp-app.html"), "utf8"), "the page was changed");
  });

  await t.test("its own endpoint lists and runs the app-only tool", async () => {
    assert.deepEqual((await toolsByName(own)).get("poll-system-stats")._meta.ui, { visibility: ["app"] });
    assert.ok((await call(own, "poll-system-stats")).structuredContent.memory.usedBytes > 0);
  });

  await t.test("/mcp serves the other tool without its page", async () => {
    assert.equal(shared.getServerCapabilities().extensions?.[EXTENSION], undefined);
    const { _meta = {} } = (await toolsByName(shared)).get("monitor_get-system-info");
    assert.deepEqual([_meta.ui, _meta["ui/resourceUri"]], [undefined, undefined]);
    assert.ok((await call(shared, "monitor_get-system-info")).structuredContent.cpu.count > 0);
  });

  await t.test("/mcp neither lists nor runs the app-only tool", async () => {
    const name = "monitor_poll-system-stats";
    assert.ok(!(await toolsByName(shared)).has(name));
    await assert.rejects(shared.callTool({ name, arguments: {} }), /unknown tool/);
  });
});
