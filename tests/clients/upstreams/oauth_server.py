"""An upstream on the Python SDK's own server and OAuth routes. Its arguments are a version and a path."""

import socket
import sys
from importlib.metadata import version

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.types import ToolAnnotations
from oauth_provider import Provider
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

wanted, path = sys.argv[1:]
assert version("mcp") == wanted, f"this virtualenv has mcp {version('mcp')}"
if wanted.startswith("1."):
    from mcp.server.fastmcp import FastMCP as Server
else:
    from mcp.server.mcpserver import MCPServer as Server

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
provider = Provider()
auth = AuthSettings(
    issuer_url=origin,
    resource_server_url=origin + path,
    validate_token_resource=True,
    required_scopes=["wiki"],
    # With no default scopes, a client is granted only those that it registered.
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["wiki"]),
    revocation_options=RevocationOptions(enabled=True),
)
server = Server("wiki", auth_server_provider=provider, auth=auth, log_level="WARNING")


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
async def get_name() -> str:
    return get_access_token().subject


@server.custom_route("/login/{key}", ["GET", "POST"])
async def log_in(request):
    if request.method == "GET":
        return HTMLResponse('<form method="post"><label>Name <input name="name"></label><button>Allow')
    return RedirectResponse(provider.log_in(request.path_params["key"], (await request.form())["name"]), 303)


@server.custom_route("/test/tokens/{name}", ["GET"])
async def live_tokens(request):
    def owned(tokens):
        return [key for key, token in tokens.items() if token.subject == request.path_params["name"]]

    return JSONResponse({"access": owned(provider.access), "refresh": owned(provider.refresh)})


@server.custom_route("/test/expire", ["POST"])
async def expire_access_tokens(_request):
    provider.access.clear()
    return Response()


app = server.sse_app() if path == "/sse" else server.streamable_http_app()
print(f"MCP URL: {origin}{path}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
