"""An address that can be moved, as a name in DNS is: open connections stay where they were."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


def pump(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Relay(BaseRequestHandler):
    def handle(self):
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.server.target)) as far:
            back = threading.Thread(target=pump, args=[far, self.request], daemon=True)
            back.start()
            pump(self.request, far)
            back.join()


class Switch(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


@contextmanager
def switch(target):
    """What it gives listens on `port`, and leads new connections to the port `target`."""
    with Switch(("127.0.0.1", 0), Relay) as server:
        server.port, server.target = server.server_address[1], target
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
