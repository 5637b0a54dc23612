"""A little of everything that a team does in a day, at a steady rate."""

import random
import time
from collections import Counter
from contextlib import closing

from .browser import Browser
from .editor import ERAS, Editor
from .load import new_mark
from .oauth import Grant
from .team import USER
from .web import Connection

PAGES = ["/", "/approvals", "/calls", "/boards", "/admin", "/admin/audit", "/admin/upstreams", "/admin/tools"]
# Each action's share of the turns.
SHARES = {
    "read": 49,
    "write": 20,
    "refusal": 6,
    "approval": 3,
    "sign_in": 1,
    "refresh": 2,
    "new_connection": 8,
    "stream": 4,
    "cancellation": 3,
    "page": 4,
}


class Mix:
    """One thread's part. Its first turns do each action once."""

    def __init__(self, team, load, viewer_token, era, turns_a_second):
        self.team, self.load, self.era, self.url = team, load, era, team.gateway.url
        self.editor, self.viewer = team.editor(era), Editor(self.url, viewer_token, era)
        self.grant, self.rng = Grant(team.browser), random.Random()
        self.period, self.untried = 1 / turns_a_second, list(SHARES)
        self.done, self.cancelled = Counter(), []

    def take_turn(self):
        started = time.monotonic()
        action = self.untried.pop() if self.untried else self.rng.choices([*SHARES], [*SHARES.values()])[0]
        getattr(self, action)()
        self.done[action] += 1
        time.sleep(max(0, started + self.period - time.monotonic()))

    def expect(self, outcome, editor, tool):
        answer = self.load.call(editor, f"{self.rng.choice(ERAS)}_{tool}")
        assert answer.outcome == outcome, answer

    def read(self):
        self.expect("ok", self.editor, "get_item")

    def write(self):
        self.expect("ok", self.editor, "add_item")

    def refusal(self):
        self.expect("forbidden", self.viewer, "add_item")

    def approval(self):
        self.load.destroy(self.editor, self.rng)

    def sign_in(self):
        """A new browser and a new editor take the place of the last."""
        self.grant.revoke()
        self.grant = Grant(Browser(self.url).sign_in(USER))
        self.new_connection(self.grant.access_token)

    def refresh(self):
        self.grant.refresh()
        self.new_connection(self.grant.access_token)

    def new_connection(self, token=None):
        with Editor(self.url, token or self.team.token, self.era) as editor:
            self.expect("ok", editor, "get_item")

    def stream(self):
        if self.era == "modern":
            request = self.editor.prepare(
                "subscriptions/listen", {"notifications": {"toolsListChanged": True}}
            )
        else:
            self.editor.initialize(self.url)
            request = "GET", "/mcp", None, self.editor.headers()
        with closing(Connection(self.url)) as connection:
            connection.begin(*request)
            with connection.getresponse() as response:
                assert response.headers["Content-Type"] == "text/event-stream", response.status

    def cancellation(self):
        upstream, mark = self.rng.choice(self.team.upstreams), new_mark()
        with closing(Connection(self.url)) as connection:
            connection.begin(*self.editor.prepare_call(f"{upstream.era}_get_item", mark=mark, hold=True))
            upstream.wait_for(mark)
            if self.era == "legacy":
                self.editor.cancel_last(self.url)
                connection.finish()
        self.cancelled.append(mark)

    def page(self):
        assert self.team.admin.get(self.rng.choice(PAGES)).status == 200
