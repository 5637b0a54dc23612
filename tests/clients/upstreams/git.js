// mcp-server-git, which speaks only stdio, at a URL.
import { createServer } from "node:http";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";

const identity = { name: "git", version: "0" };
const git = new Client(identity);
await git.connect(new StdioClientTransport({ command: join(import.meta.dirname, "../.venv/bin/mcp-server-git") }));

const http = createServer(async (request, response) => {
  const server = new Server(identity, { capabilities: { tools: {} } });
  server.fallbackRequestHandler = ({ method, params }) => git.request({ method, params }, ResultSchema);
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
});
http.listen(0, "127.0.0.1", () => console.log(`MCP URL: http://127.0.0.1:${http.address().port}/mcp`));
