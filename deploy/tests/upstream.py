import json
from http.server import BaseHTTPRequestHandler

PAGE = "<title>Gates</title><article><p>" + "A postern is a small gate in a wall. " * 20

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "flaky", "version": "1"},
    },
    "tools/list": {
        "tools": [
            {"name": name, "inputSchema": {"type": "object"}, "annotations": hints}
            for name, hints in [
                ("get_page", {"readOnlyHint": True}),
                ("add_page", {"readOnlyHint": False, "destructiveHint": False}),
            ]
        ]
    },
    "ping": {},
}


class Upstream(BaseHTTPRequestHandler):
    """An MCP server that hangs up on every tool call, and a web page."""

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "id" not in message:
            self.answer(202, "application/json", "")
        elif message["method"] in RESULTS:
            reply = {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS[message["method"]]}
            self.answer(200, "application/json", json.dumps(reply))
        elif message["method"] != "tools/call":
            self.send_error(400)

    def do_GET(self) -> None:
        self.answer(200 if self.path == "/page" else 405, "text/html", PAGE)

    def answer(self, status: int, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())
