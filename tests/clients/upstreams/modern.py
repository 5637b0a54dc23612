"""An upstream on the Python SDK's server, which speaks 2026-07-28."""

import socket
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ToolAnnotations
from pydantic import Field

server = MCPServer("modern", log_level="WARNING")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def get_greeting(
    # The SDK refuses a call that does not repeat this argument in a header.
    name: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Name"})],
    context: Context,
) -> dict[str, str]:
    await context.report_progress(1, 1)
    return {"greeting": f"Hello, {name}", "version": context.request_context.protocol_version}


listener = socket.create_server(("127.0.0.1", 0))
print(f"MCP URL: http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
