// server-everything on loopback. It has no setting for its host, and would listen on every address.
// With the argument `sse`, it speaks the HTTP+SSE transport of 2024.
import { Server } from "node:net";

const [transport, path] = process.argv[2] === "sse" ? ["sse", "sse"] : ["streamableHttp", "mcp"];
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => {
    console.log(`MCP URL: http://127.0.0.1:${this.address().port}/${path}`);
  });
};
await import(`@modelcontextprotocol/server-everything/dist/transports/${transport}.js`);
