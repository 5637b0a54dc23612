"""Abuse is refused, while one node stays under its memory cap and serves another user."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from math import nan
from statistics import median
from urllib.parse import urlencode

import pytest
from rig import sockets
from rig.browser import FORM, Browser, hidden_fields
from rig.editor import Editor, read_answer
from rig.load import repeating
from rig.oauth import register
from rig.team import hosted
from rig.web import fetch

CAP = 512
MIB = 1 << 20
# The limits are the defaults, but for these two in the tests that wait them out.
IMPATIENT = {"POSTERN_LIMITS_HEADER_TIMEOUT": "4s", "POSTERN_LIMITS_BODY_TIMEOUT": "4s"}


class Abuser(Editor):
    """A signed-in user, and the only one to call the modern upstream."""

    def __init__(self, team):
        super().__init__(team.gateway.url, team.add_user("max@example.com"))
        self.port = team.gateway.port
        self.upstream, self.waits = team.upstream("modern"), []

    def at_once(self, count, threads, act):
        def timed(number):
            started = time.monotonic()
            outcome = act(number)
            self.waits.append(time.monotonic() - started)
            return outcome

        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(timed, range(count)))

    def wait_until_dropped(self, opened, drip=b""):
        started = time.monotonic()
        sockets.wait_until_dropped(self.port, opened, drip)
        self.waits.append(time.monotonic() - started)


@pytest.fixture
def abused(request, tmp_path, report):
    """Gives an abuser's editor, and a count of what came of the abuse. Another user calls meanwhile."""

    @contextmanager
    def abused(env=None):
        sockets.allow_many_files()
        with hosted(tmp_path, cluster=False, env=env, memory=CAP) as team, team.editor() as steady:
            [node], calls, counts = team.gateway.nodes, [], Counter()
            abuser = Abuser(team)

            def bystander():
                with team.editor("legacy") as newcomer:
                    for editor, tool in [(steady, "legacy_get_item"), (newcomer, "legacy_add_item")]:
                        started = time.monotonic()
                        calls.append((editor.call(tool).outcome, time.monotonic() - started))

            try:
                with abuser, repeating([bystander], 0.05):
                    yield abuser, counts
                bystander()
            finally:
                node.assert_running()
                peak, slowest = node.mebibytes("VmHWM"), max(seconds for _, seconds in calls)
                waits = abuser.waits or [nan]
                report(
                    f"{request.node.name}: {dict(counts)}",
                    f"  median wait {median(waits):.3f} s, longest {max(waits):.2f} s; peak {peak:.0f} MiB;"
                    f" slowest of {len(calls)} other calls {slowest:.2f} s",
                )
            assert {outcome for outcome, _ in calls} == {"ok"}
            assert peak < CAP

    return abused


def address(number, spread):
    return {"X-Forwarded-For": f"10.{number // 256}.{number % 256}.1" if spread else "10.0.0.1"}


@pytest.mark.parametrize("slow", ["headers", "anonymous bodies", "signed-in bodies"])
def test_thousands_of_slow_connections_are_dropped(abused, slow):
    with abused(IMPATIENT) as (abuser, counts):
        start = {
            "headers": b"POST /mcp HTTP/1.1\r\nX-Slow: " + b"x" * 30_000,
            "anonymous bodies": sockets.head("/token", {**FORM, "Content-Length": 60_000}) + b"x" * 30_000,
            "signed-in bodies": sockets.head("/mcp", {**abuser.headers(), "Content-Length": MIB}) + b"{",
        }
        with sockets.opened(abuser.port, 3000, start[slow]) as opened:
            abuser.wait_until_dropped(opened, drip=b" ")
            counts.update(map(sockets.status_of, opened))
        assert counts.keys() <= {None, 408, 429, 503}


def test_a_client_that_never_reads_is_dropped(abused):
    with abused(IMPATIENT) as (abuser, counts):
        _, path, body, headers = abuser.prepare_call("modern_get_item", mark="unread", size=8 * MIB)
        request = sockets.head(path, {**headers, "Content-Length": len(body)}) + body
        with sockets.opened(abuser.port, 8, request) as opened:
            abuser.wait_until_dropped(opened)
            counts.update(map(sockets.status_of, opened))
        assert counts == {200: 8}
        assert len(abuser.upstream.runs) == 8


def test_oversized_bodies_and_headers_are_refused(abused):
    with abused() as (abuser, counts):
        url, headers, chunk = abuser.origin, abuser.headers(), b" " * MIB

        def send(_):
            return [
                ("declared", fetch(url, "POST", "/mcp", None, {**headers, "Content-Length": 1 << 40}).status),
                ("sent", fetch(url, "POST", "/mcp", chunk * 9, headers).status),
                ("chunked", fetch(url, "POST", "/mcp", [chunk] * 2 * CAP, headers).status),
                ("anonymous", fetch(url, "POST", "/token", [chunk] * 2 * CAP, FORM).status),
                ("headers", fetch(url, "POST", "/mcp", b"{}", {**headers, "X-Large": "x" * 100_000}).status),
            ]

        counts.update(each for sent in abuser.at_once(16, 8, send) for each in sent)
        bodies = [(kind, 413) for kind in ("declared", "sent", "chunked", "anonymous")]
        assert counts.keys() == {*bodies, ("headers", 431)}


def test_one_users_many_large_bodies_are_admitted_only_as_they_fit(abused):
    with abused() as (abuser, counts):
        # Together they are more than the cap. The upstream keeps those that it gets past the others' wait.
        request = abuser.prepare_call("modern_get_item", wait=4, text="x" * (8 * MIB - 1000))
        counts.update(abuser.at_once(80, 80, lambda _: read_answer(fetch(abuser.origin, *request)).outcome))
        assert counts.keys() == {"ok", "unavailable"}
        assert len(abuser.upstream.runs) == counts["ok"]


def test_deeply_nested_bodies_are_refused(abused):
    with abused() as (abuser, counts):
        method, path, body, headers = abuser.prepare_call("modern_add_item", nested="HERE")
        levels = [(b"[", b"]"), (b'{"a":', b"}"), (b"[", b"")]
        nests = [start * depth + b"0" + end * depth for start, end in levels for depth in (129, 1_000_000)]
        bodies = [body.replace(b'"HERE"', nest) for nest in nests]
        counts.update(
            abuser.at_once(24, 6, lambda n: fetch(abuser.origin, method, path, bodies[n % 6], headers).status)
        )
        assert counts == {400: 24}
        assert abuser.upstream.runs == []


@pytest.mark.parametrize(("spread", "per_minute"), [(False, 60), (True, 600)], ids=["one address", "many"])
def test_a_flood_of_registrations_is_throttled(abused, spread, per_minute):
    with abused() as (abuser, counts):
        started = time.monotonic()
        counts.update(abuser.at_once(1500, 16, lambda n: register(abuser.origin, address(n, spread)).status))
        assert counts.keys() <= {201, 429}
        assert per_minute <= counts[201] <= per_minute * (1 + (time.monotonic() - started) / 60)


@pytest.mark.parametrize("spread", [False, True], ids=["one address", "many"])
def test_a_flood_of_failed_sign_ins_is_throttled(abused, spread):
    with abused() as (abuser, counts):
        browser, started = Browser(abuser.origin), time.monotonic()
        form = hidden_fields(browser.get("/sign-in"))

        def guess(number):
            fields = urlencode({**form, "email": f"{number}@example.com", "password": "not the password"})
            return browser.send("POST", "/sign-in", fields, {**FORM, **address(number, spread)}).status

        counts.update(abuser.at_once(300, 300, guess))
        # From many addresses, how many get a turn at hashing depends on the machine.
        assert {401} <= counts.keys() <= {401, 429}
        assert spread or counts[401] <= 30 * (1 + (time.monotonic() - started) / 60)
