"""Marked calls from several threads, with a ledger of what their clients were told."""

import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tests.support.process import HANG, wait_until

from .compare import compare
from .editor import ERAS
from .web import LOST

DECISIONS = ["approve", "approve", "deny", None]


class Attempt(NamedTuple):
    mark: str
    outcome: str
    message: str = ""


def new_mark():
    return str(uuid.uuid4())


def race(items, act):
    """Acts on each item on a thread of its own, all at the same moment."""
    line = threading.Barrier(len(items))

    def run(item):
        line.wait(HANG)
        return act(item)

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(run, items))


@contextmanager
def repeating(steps, pause):
    """Runs each step again and again on a thread of its own. An exception fails the block."""
    stop = threading.Event()

    def repeat(step):
        while not stop.is_set():
            step()
            stop.wait(pause)

    with ThreadPoolExecutor(len(steps)) as pool:
        running = [pool.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            stop.set()
        for each in running:
            each.result()


class Load:
    def __init__(self, team):
        self.team, self.attempts = team, []
        # When the person first pressed Approve for a mark, whether or not Postern heard it.
        self.approved = {}

    def call(self, editor, tool, mark=None, **arguments):
        mark = mark or new_mark()
        answer = editor.call(tool, mark=mark, **arguments)
        if answer.outcome == "ok":
            assert answer.content == {"mark": mark}, "this is another call's result"
        self.attempts.append(Attempt(mark, answer.outcome, answer.content.get("message", "")))
        return answer

    # The upstreams take a moment, so that a fault finds calls under way.
    def read(self, editor, rng):
        self.call(editor, f"{rng.choice(ERAS)}_get_item", wait=rng.randrange(50) / 1000)

    def write(self, editor, rng):
        self.call(editor, f"{rng.choice(ERAS)}_add_item", wait=rng.randrange(100) / 1000)

    def destroy(self, editor, rng):
        """Asks; the person approves, denies or does nothing; and it is tried twice in any case."""
        tool, mark, decision = f"{rng.choice(ERAS)}_delete_item", new_mark(), rng.choice(DECISIONS)
        asked = self.call(editor, tool, mark, wait=0.05)
        if asked.outcome != "confirmation_required":
            return
        if decision == "approve":
            self.approved[mark] = time.monotonic()
        is_decided = False
        with suppress(*LOST):
            is_decided = decision and self.team.browser.decide(asked.content["approval_url"], decision)
        for _ in range(2):
            # `postern_run_approved` would wait for a decision that never comes.
            if is_decided and rng.random() < 0.5:
                self.call(editor, "postern_run_approved", mark, approval_id=asked.content["approval_id"])
            else:
                self.call(editor, tool, mark, wait=0.05)

    @contextmanager
    def running(self, actions, seed=0, clients=6, pause=0.05):
        """Half of the clients are of each era."""
        editors = [self.team.editor(ERAS[number % 2]) for number in range(clients)]

        def step(editor, rng):
            return lambda: rng.choice(actions)(editor, rng)

        with repeating([step(each, random.Random(f"{seed} {n}")) for n, each in enumerate(editors)], pause):
            yield
        for editor in editors:
            editor.connection.close()

    def wait_for_more(self, count):
        target = len(self.attempts) + count
        wait_until(f"{count} more calls are answered", lambda: len(self.attempts) >= target)

    def outcomes(self, since=0):
        return Counter(attempt.outcome for attempt in self.attempts[since:])

    def assert_consistent(self):
        """Returns the audit, which agrees with the clients and the upstreams."""
        audit = self.team.gateway.verified_audit()
        problems = compare(self.attempts, self.approved, self.team.runs(), audit)
        assert not problems, "\n".join([f"{len(problems)} problems:", *map(str, problems[:20])])
        return audit
