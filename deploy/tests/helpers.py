import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2

DEPLOY = Path(__file__).parents[1]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(port: int, *command: str | Path, **options: Any) -> Iterator[None]:
    with subprocess.Popen(command, **options) as process:
        try:
            wait_for(lambda: listens(port))
            yield
        finally:
            process.terminate()


def request(method: str, **params: object) -> dict[str, object]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def editor(url: str, token: str, **options: Any) -> httpx2.Client:
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    return httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False, **options)


def call(client: httpx2.Client, tool: str, **arguments: object) -> dict[str, Any]:
    reply = client.post("/mcp", json=request("tools/call", name=tool, arguments=arguments))
    result: dict[str, Any] = reply.raise_for_status().json()["result"]
    return result


def works(client: httpx2.Client) -> bool:
    """A board query passes the gate, and runs in a child process."""
    result = call(client, "board_query-data-sources", data={"query": "SELECT 6 * 7 AS answer"})
    return not result.get("isError") and "42" in result["content"][0]["text"]


def fail_to_sign_in(client: httpx2.Client) -> None:
    hidden = dict(re.findall(r'type="hidden" name="(.*?)" value="(.*?)"', client.get("/sign-in").text))
    client.post("/sign-in", data=hidden | {"email": "sam@example.com", "password": "not the password"})
