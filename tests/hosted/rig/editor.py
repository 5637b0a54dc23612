"""An MCP client of either era, for one thread."""

import itertools
import json
from dataclasses import dataclass, field

from .web import LOST, Connection, fetch

VERSIONS = {"legacy": "2025-11-25", "modern": "2026-07-28"}
ERAS = list(VERSIONS)

_ids = itertools.count(1)


@dataclass
class Answer:
    """`outcome` is `ok`, a refusal's code, `lost` if no answer of Postern's came, or else the reply."""

    outcome: str
    content: dict = field(default_factory=dict)


def read_answer(reply):
    if reply.status in (502, 504):
        return Answer("lost")
    try:
        message = reply.json()
        if "error" in message:
            data = message["error"]["data"]
            refusal = data.get("error", data)
        elif message["result"].get("isError"):
            refusal = json.loads(message["result"]["content"][0]["text"])["error"]
        else:
            return Answer("ok", message["result"].get("structuredContent"))
        return Answer(refusal["code"], refusal)
    except (ValueError, LookupError, TypeError):
        return Answer(f"HTTP {reply.status}: {reply.text[:200]}")


class Editor:
    def __init__(self, origin, token, era="modern", capabilities=None):
        self.origin, self.token, self.era, self.capabilities = origin, token, era, capabilities or {}
        self.connection, self.session = Connection(origin), {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def headers(self):
        return {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": VERSIONS[self.era],
            **self.session,
        }

    def initialize(self, origin):
        """In the legacy era."""
        self.session, hello = {}, {"protocolVersion": VERSIONS["legacy"], "capabilities": self.capabilities}
        reply = fetch(origin, *self.prepare("initialize", hello))
        self.session = {"Mcp-Session-Id": reply.headers["Mcp-Session-Id"]}

    def cancel_last(self, origin):
        """In the legacy era. A modern client just hangs up."""
        notice = self.prepare("notifications/cancelled", {"requestId": self.last_id})
        assert fetch(origin, *notice).status == 202

    def prepare(self, method, params):
        """The arguments of `Connection.fetch`. The request's id is kept as `last_id`."""
        message, headers = {"jsonrpc": "2.0", "method": method, "params": params}, self.headers()
        if not method.startswith("notifications/"):
            message["id"] = self.last_id = next(_ids)
        if self.era == "modern":
            meta = {
                "io.modelcontextprotocol/protocolVersion": VERSIONS["modern"],
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            }
            message["params"] = {**params, "_meta": meta}
            headers["Mcp-Method"] = method
            if "name" in params:
                headers["Mcp-Name"] = params["name"]
        return "POST", "/mcp", json.dumps(message).encode(), headers

    def prepare_call(self, tool, **arguments):
        return self.prepare("tools/call", {"name": tool, "arguments": arguments})

    def call(self, tool, **arguments):
        try:
            return read_answer(self.connection.fetch(*self.prepare_call(tool, **arguments)))
        except LOST:
            return Answer("lost")

    def tool_names(self):
        """Empty while the token is not known there."""
        reply = self.connection.fetch(*self.prepare("tools/list", {}))
        return {tool["name"] for tool in reply.json()["result"]["tools"]} if reply.status == 200 else set()
