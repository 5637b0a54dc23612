"""Finds the binary, runs its commands, and serves with it."""

import json
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from .process import HANG, Process, wait_until

ROOT = Path(__file__).resolve().parents[2]
ANY_PORT = {"POSTERN_LISTEN": "127.0.0.1:0"}
SETUP_LINK = r"(http:\S+/setup/\S+)\n"


def binary(profile: str = "debug") -> Path:
    """The one that POSTERN_BIN names, or else Cargo's."""
    return Path(os.environ.get("POSTERN_BIN", ROOT / "target" / profile / "postern")).resolve()


@dataclass
class Postern:
    """Runs in `folder`, with no variables but `env`. `command` may wrap the binary in other programs."""

    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    command: Sequence[str | Path] = (binary(),)

    def run(
        self, *args: str | Path, stdin: str = "", check: bool = True, timeout: float | None = HANG
    ) -> str:
        """Gives what the command printed."""
        done = subprocess.run(
            [*self.command, *args],
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert done.returncode == 0 or not check, f"postern {args} failed: {done.stderr}{done.stdout[-1000:]}"
        return done.stdout.strip()

    def add_user(self, email: str, role: str, password: str = "") -> str:
        """Gives a token of theirs."""
        options = ["--password-stdin"] if password else []
        self.run("user", "add", email, "--role", role, *options, stdin=password)
        return self.run("token", "create", email)

    def audit(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.run("audit", "export").splitlines()]

    @contextmanager
    def serving(self) -> Iterator["Server"]:
        with closing(Server(self, self.folder / "postern.log", signal.SIGTERM)) as server:
            server.spawn()
            server.wait_until_ready()
            yield server


class Server(Process):
    """`postern serve`. Its `address` is known once it has been ready."""

    def __init__(self, postern: Postern, log: Path, last_signal: signal.Signals) -> None:
        super().__init__([*postern.command, "serve"], log, last_signal, cwd=postern.folder, env=postern.env)

    def wait_until_ready(self) -> None:
        self.address = self.wait_for_output(r"Postern is listening on (\S+)\n")[1]
        wait_until(f"{self.address} is ready", self.is_ready)

    def is_ready(self) -> bool:
        self.assert_running()
        with closing(HTTPConnection(self.address, timeout=HANG)) as connection:
            try:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == 200
            except (ConnectionError, HTTPException):
                return False
