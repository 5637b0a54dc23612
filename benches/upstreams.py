"""MCP servers on loopback, with the tools and results that a benchmark gives them."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Servers = dict[str, list[dict[str, Any]]]
# From a tool's name and arguments to its result.
Run = Callable[[str, dict[str, Any]], dict[str, Any]]
HELLO = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}


@contextmanager
def serve(servers: Servers, run: Run | None = None) -> Iterator[str]:
    """Gives the upstreams' settings."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            result: dict[str, Any] = HELLO
            if asked["method"] == "tools/list":
                result = {"tools": servers[self.path[1:]]}
            elif asked["method"] == "tools/call" and run:
                result = run(asked["params"]["name"], asked["params"].get("arguments", {}))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": asked.get("id"), "result": result}).encode())

        def log_message(self, *_: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = 1024
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield "".join(f'[upstreams.{name}]\nurl = "{url}/{name}"\n' for name in servers)
        server.shutdown()
