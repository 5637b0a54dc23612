"""A Postern of its own for a benchmark, and a client for its tools."""

import http.client
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))
from tests.support.postern import ANY_PORT, Postern, Server, binary

POLICY = '[roles.bench]\nread = "allow"\nwrite = "allow"\ndestructive = "confirm"\nquota = ["1000000/s"]\n'
EMAIL = "bench@example.com"


@dataclass
class Gateway:
    postern: Postern
    token: str

    @contextmanager
    def serving(self, settings: str = "") -> Iterator["Client"]:
        (self.postern.folder / "postern.toml").write_text(settings, encoding="utf-8")
        with self.postern.serving() as server:
            yield Client(server, self.token)


@dataclass
class Client:
    server: Server
    token: str
    path: str = "/mcp"

    def request(self, method: str, params: dict[str, Any]) -> Any:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection = http.client.HTTPConnection(self.server.address)
        try:
            connection.request("POST", self.path, body, {**headers, "Accept": "application/json"})
            return json.load(connection.getresponse())["result"]
        finally:
            connection.close()

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        """The `structuredContent` of a call that must succeed."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError"):
            raise RuntimeError(f"{tool}: {result}")
        return result["structuredContent"]


@contextmanager
def new_postern() -> Iterator[Postern]:
    """The release build, or the one that POSTERN_BIN names, in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if not name.startswith("POSTERN_")}
        yield Postern(Path(folder), env | ANY_PORT | {"RUST_LOG": "warn"}, [binary("release")])


@contextmanager
def new_gateway(policy: str = "") -> Iterator[Gateway]:
    """It has a user without a quota, and is not yet serving."""
    with new_postern() as postern:
        (postern.folder / "policy.toml").write_text(POLICY + policy, encoding="utf-8")
        postern.run("policy", "apply", "policy.toml")
        yield Gateway(postern, postern.add_user(EMAIL, "bench"))
