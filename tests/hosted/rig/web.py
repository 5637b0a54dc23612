"""HTTP with no retries, redirects or proxies, so that a test knows what was sent and how often."""

import json
import select
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPMessage

from tests.support.process import HANG

# A connection that failed. A timeout is not among these: a hang fails the test.
LOST = (ConnectionError, HTTPException)


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    text: str

    def json(self):
        """The body, or the last event of a stream."""
        events = [line[5:] for line in self.text.split("\n") if line.startswith("data:")]
        return json.loads(events[-1] if events else self.text)


class Connection(HTTPConnection):
    def __init__(self, origin):
        super().__init__(origin.removeprefix("http://"), timeout=HANG)

    def begin(self, method, path, body=None, headers=None):
        if self.sock and is_readable(self.sock):
            self.close()
        if not self.sock:
            self.connect()
        # A server may refuse a body and hang up before all of it is sent.
        with suppress(BrokenPipeError, ConnectionResetError):
            self.request(method, path, body, headers or {})

    def finish(self):
        try:
            response = self.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        except Exception:
            self.close()
            raise

    def fetch(self, *request):
        self.begin(*request)
        return self.finish()


def fetch(origin, *request):
    """One request on a connection of its own."""
    with closing(Connection(origin)) as connection:
        return connection.fetch(*request)


def is_readable(sock):
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(0))
