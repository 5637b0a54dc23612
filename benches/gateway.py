"""A Postern of its own for a benchmark, and a client for its tools."""

import http.client
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

POLICY = '[roles.bench]\nread = "allow"\nwrite = "allow"\nquota = ["1000000/s"]\n'
EMAIL = "bench@example.com"


@dataclass
class Gateway:
    command: list[str]
    folder: Path
    env: dict[str, str]
    address: str = ""
    token: str = ""
    pid: int = 0

    def start(self, *args: str) -> subprocess.Popen[str]:
        command = [*self.command, *args]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, text=True)

    def run(self, *args: str) -> str:
        command = [*self.command, *args]
        ran = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        if ran.returncode:
            raise RuntimeError(ran.stderr)
        return ran.stdout.strip()

    @contextmanager
    def serving(self, settings: str = "") -> Iterator["Client"]:
        (self.folder / "postern.toml").write_text(settings, encoding="utf-8")
        with self.start("serve") as server:
            try:
                assert server.stdout
                self.address, self.pid = server.stdout.readline().split()[-1], server.pid
                yield Client(self)
            finally:
                server.terminate()


class Client:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        """The `structuredContent` of a call that must succeed."""
        params = {"name": tool, "arguments": arguments}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        headers = {"Authorization": f"Bearer {self.gateway.token}", "Content-Type": "application/json"}
        connection = http.client.HTTPConnection(self.gateway.address)
        try:
            connection.request("POST", "/mcp", body, {**headers, "Accept": "application/json"})
            result = json.load(connection.getresponse())["result"]
        finally:
            connection.close()
        if result.get("isError"):
            raise RuntimeError(f"{tool}: {result}")
        return result["structuredContent"]


@contextmanager
def new_gateway(postern: Path) -> Iterator[Gateway]:
    """It has a user without a quota, and is not yet serving."""
    with tempfile.TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if not name.startswith("POSTERN_")}
        env |= {"POSTERN_LISTEN": "127.0.0.1:0", "RUST_LOG": "warn"}
        gateway = Gateway([str(postern.resolve())], Path(folder), env)
        (gateway.folder / "policy.toml").write_text(POLICY, encoding="utf-8")
        gateway.run("policy", "apply", "policy.toml")
        gateway.run("user", "add", EMAIL, "--role", "bench")
        gateway.token = gateway.run("token", "create", EMAIL)
        yield gateway
