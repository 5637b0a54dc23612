"""Child processes, ports and waiting."""

import random
import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# Seconds after which anything counts as hung. No test asks for more speed than this.
HANG = 90

# Below the ports that Linux gives to outgoing connections, so none is taken during a restart.
_ports = iter(random.sample(range(12000, 32000), 20000))


def free_port() -> int:
    for port in _ports:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise AssertionError("no port is free")


def wait_until(what: str, condition: Callable[[], T | None], pause: float = 0.05) -> T:
    deadline = time.monotonic() + HANG
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {HANG} s in vain until {what}"
        time.sleep(pause)
    return value


class Process:
    """A child that can be started again. On Linux it ends with the thread that started it, at the latest."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        last_signal: signal.Signals = signal.SIGKILL,
        **options: Any,
    ) -> None:
        self.command, self.log, self.last_signal, self.options = command, log, last_signal, options

    def spawn(self) -> None:
        setpriv = shutil.which("setpriv")
        tie = [setpriv, "--pdeathsig", self.last_signal.name] if setpriv else []
        with self.log.open("ab") as log:
            self.log_start = log.tell()
            options: dict[str, Any] = {
                "stdin": subprocess.DEVNULL,
                "stdout": log,
                "stderr": log,
                **self.options,
            }
            self.child = subprocess.Popen([*tie, *self.command], start_new_session=True, **options)

    def is_running(self) -> bool:
        return hasattr(self, "child") and self.child.poll() is None

    def output(self) -> str:
        """What it has written since its last start."""
        return self.log.read_bytes()[self.log_start :].decode(errors="replace")

    def assert_running(self) -> None:
        assert self.is_running(), f"{self.log} ended with {self.child.returncode}:\n{self.output()[-2000:]}"

    def wait_for_output(self, pattern: str) -> re.Match[str]:
        def find() -> re.Match[str] | None:
            self.assert_running()
            return re.search(pattern, self.output())

        return wait_until(f"{self.log} has {pattern}", find)

    def end(self, how: signal.Signals) -> int:
        self.child.send_signal(how)
        return self.child.wait(HANG)

    def close(self) -> None:
        if self.is_running():
            self.end(self.last_signal)

    def mebibytes(self, field: str) -> float:
        """`RssAnon` is its own memory now, and `VmHWM` the most that it has had."""
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.child.pid}/fd").iterdir()))
