"""Connections that misbehave below HTTP."""

import resource
import socket
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.process import HANG, wait_until

ESTABLISHED = "01"


def allow_many_files():
    """For this process, and those that it starts from now on."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def head(path, headers):
    lines = [
        f"POST {path} HTTP/1.1",
        "Host: postern",
        *(f"{name}: {value}" for name, value in headers.items()),
    ]
    return "\r\n".join([*lines, "", ""]).encode()


@contextmanager
def opened(port, count, first_bytes):
    """Connections that have sent `first_bytes`, and read nothing."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for sock in sockets:
            sock.settimeout(HANG)
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            sock.connect(("127.0.0.1", port))
            send(sock, first_bytes)
        yield sockets


def send(sock, data):
    with suppress(ConnectionError):
        sock.sendall(data)


def wait_until_dropped(port, sockets, drip=b""):
    """Sends `drip` down each connection until the server has closed its end of them all.

    The kernel's table says so. A client that reads nothing would not find out.
    """
    by_port = {sock.getsockname()[1]: sock for sock in sockets}

    def are_dropped():
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        held = [row[2] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == ESTABLISHED]
        left = by_port.keys() & {int(peer[-4:], 16) for peer in held}
        for each in left:
            send(by_port[each], drip)
        return not left

    wait_until(f"{len(sockets)} connections are dropped", are_dropped, pause=0.5)


def status_of(sock):
    """The status that a dropped connection was sent, if any."""
    with suppress(ConnectionError):
        if line := sock.recv(12):
            return int(line[9:])
    return None
