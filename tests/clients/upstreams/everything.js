// server-everything on loopback. It has no setting for its host, and would listen on every address.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => {
    console.log(`MCP URL: http://127.0.0.1:${this.address().port}/mcp`);
  });
};
await import("@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js");
