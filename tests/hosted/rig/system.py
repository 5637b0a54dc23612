"""Child processes, ports and waiting."""

import random
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

# Seconds after which anything counts as hung. No test asks for more speed than this.
HANG = 90

# Below the ports that Linux gives to outgoing connections, so none is taken during a restart.
_ports = iter(random.sample(range(12000, 32000), 20000))


def free_port():
    for port in _ports:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise AssertionError("no port is free")


def wait_until(what, condition, pause=0.05):
    deadline = time.monotonic() + HANG
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {HANG} s in vain until {what}"
        time.sleep(pause)
    return value


class Process:
    """A child that can be started again. It ends with the thread that started it, at the latest."""

    def __init__(self, command, log, last_signal=signal.SIGKILL, **options):
        self.command, self.log, self.last_signal, self.options = command, log, last_signal, options
        self.child = None

    def spawn(self):
        tied = ["/usr/bin/setpriv", "--pdeathsig", self.last_signal.name, *self.command]
        with self.log.open("ab") as log:
            self.log_start = log.tell()
            self.child = subprocess.Popen(
                tied, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self.options
            )

    def is_running(self):
        return self.child is not None and self.child.poll() is None

    def output(self):
        """What it has written since its last start."""
        return self.log.read_bytes()[self.log_start :].decode(errors="replace")

    def assert_running(self):
        assert self.is_running(), f"{self.log} ended with {self.child.returncode}:\n{self.output()[-2000:]}"

    def wait_for_output(self, pattern):
        def find():
            self.assert_running()
            return re.search(pattern, self.output())

        return wait_until(f"{self.log} has {pattern}", find)

    def end(self, how):
        self.child.send_signal(how)
        return self.child.wait(HANG)

    def close(self):
        if self.is_running():
            self.end(self.last_signal)

    def mebibytes(self, field):
        """`RssAnon` is its own memory now, and `VmHWM` the most that it has had."""
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024

    def descriptors(self):
        return len(list(Path(f"/proc/{self.child.pid}/fd").iterdir()))
