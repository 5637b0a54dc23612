"""An MCP server of either era that logs each call as it arrives, and can be cut off.

A call's `mark` names it. It answers after `wait` seconds, with `size` bytes of text. With `ask` it
first puts a question to the person, with `hold` it waits to be released or cancelled.
"""

import json
import queue
import socket
import struct
import sys
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.process import HANG, free_port, wait_until

from .editor import VERSIONS
from .web import is_readable

CLASSES = {"get_item": "read", "add_item": "write", "delete_item": "destructive"}
TOOLS = [
    {
        "name": name,
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": kind == "read", "destructiveHint": kind == "destructive"},
    }
    for name, kind in CLASSES.items()
]
QUESTION = {
    "method": "elicitation/create",
    "params": {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}},
}


class Run(NamedTuple):
    mark: str
    kind: str
    time: float


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def process_request(self, request, address):
        self.upstream.connections.add(request)
        super().process_request(request, address)

    def shutdown_request(self, request):
        self.upstream.connections.discard(request)
        request.close()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.upstream, self.is_streaming = self.server.upstream, False

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.respond(405)

    do_DELETE = do_GET

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError
        self.take(body)

    def take(self, body):
        message, era, session = json.loads(body), self.upstream.era, self.headers["Mcp-Session-Id"]
        hello, headers = {"capabilities": {"tools": {}}}, {}
        match era, message.get("method"):
            case "modern", "server/discover":
                result = {**hello, "supportedVersions": [VERSIONS[era]]}
            case "legacy", "initialize":
                result = {**hello, "protocolVersion": VERSIONS[era]}
                headers["Mcp-Session-Id"] = str(uuid.uuid4())
            case "legacy", _ if not session:
                return self.reply(400, id=None, error={"code": -32000, "message": "Missing session ID"})
            case _, "tools/list":
                result = {"tools": TOOLS}
            case _, "tools/call":
                result = self.call((session, message["id"]), message["params"])
            case _, "notifications/cancelled":
                self.upstream.called_off.add((session, message["params"]["requestId"]))
                return self.respond(202)
            case _, None:
                self.upstream.questions[message["id"]].put(message.get("result"))
                return self.respond(202)
            case _:
                return self.respond(202)
        self.reply(200, headers, id=message["id"], result=result)

    def call(self, request, params):
        upstream, arguments = self.upstream, params["arguments"]
        mark = arguments.get("mark")
        if "requestState" in params:
            upstream.answers[mark] = params["inputResponses"]["sure"]
        else:
            upstream.runs.append(Run(mark, CLASSES[params["name"]], time.monotonic()))
            upstream.marks.add(mark)
        if arguments.get("ask") and mark not in upstream.answers:
            if upstream.era == "modern":
                asking = {"inputRequests": {"sure": QUESTION}, "requestState": mark}
                return {"resultType": "input_required", **asking}
            upstream.answers[mark] = self.ask_down_a_stream(mark)
        if arguments.get("hold"):
            self.hold(request, mark)
        time.sleep(arguments.get("wait", 0))
        if upstream.is_resetting:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            raise ConnectionResetError
        text = "x" * arguments.get("size", 1)
        return {"content": [{"type": "text", "text": text}], "structuredContent": {"mark": mark}}

    def ask_down_a_stream(self, mark):
        answers = self.upstream.questions[mark] = queue.Queue()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        self.is_streaming = True
        self.reply(200, id=mark, **QUESTION)
        return answers.get(timeout=HANG)

    def hold(self, request, mark):
        def is_cancelled():
            # In the legacy era, hanging up does not cancel.
            if self.upstream.era == "legacy":
                return request in self.upstream.called_off
            return is_readable(self.connection)

        wait_until(f"{mark} ends", lambda: mark in self.upstream.released or is_cancelled())
        if mark not in self.upstream.released:
            self.upstream.cancelled.add(mark)
            raise ConnectionAbortedError

    def reply(self, status, headers=None, **message):
        message = {"jsonrpc": "2.0", **message}
        if self.is_streaming:
            self.wfile.write(f"data: {json.dumps(message)}\n\n".encode())
        else:
            self.respond(status, message, headers)

    def respond(self, status, document=None, headers=None):
        body = json.dumps(document).encode() if document else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Upstream:
    handler = Handler

    def __init__(self, era):
        self.name, self.era, self.port = era, era, free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self.settings = f'url = "{self.origin}/mcp"\n'
        self.runs, self.connections, self.called_off = [], set(), set()
        # These go by mark.
        self.marks, self.released, self.cancelled = set(), set(), set()
        self.questions, self.answers = {}, {}
        # While set, a call runs and its connection is then reset.
        self.is_resetting = False
        self.listen()

    def listen(self):
        self.server = Server(("127.0.0.1", self.port), self.handler)
        self.server.upstream = self
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def wait_for(self, mark):
        wait_until("the call is upstream", lambda: mark in self.marks, pause=0.005)

    def close(self):
        self.server.shutdown()
        self.server.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
