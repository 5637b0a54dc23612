"""Three replicas, started at once on an empty database, act as one gateway."""

import json
import re
import secrets
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from rig.editor import ERAS, Editor
from rig.gateway import Node
from rig.load import Load, new_mark, race
from rig.team import hosted
from rig.web import fetch
from tests.support.process import HANG, free_port, wait_until


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with hosted(tmp_path_factory.mktemp("cluster"), cluster=True) as team:
        yield team


@pytest.fixture(scope="module")
def ledger(team):
    return Load(team)


@pytest.fixture
def load(ledger):
    """After each test, the audit verifies and agrees with the clients and the upstreams."""
    yield ledger
    ledger.assert_consistent()


def race_editors(editors, act):
    with ExitStack() as stack:
        for editor in editors:
            stack.enter_context(editor).connection.connect()
        return race(editors, act)


def test_replicas_started_together_migrate_once_and_make_one_signing_key(team):
    log = team.gateway.postgres.output()
    made = Counter(re.findall(r"CREATE TABLE (\w+) \(", log))
    assert made["audit"] == made["users"] == made["quotas"] == 1, made
    assert "ERROR" not in log
    [keys] = {fetch(node.url, "GET", "/jwks").text for node in team.gateway.nodes}
    assert len(json.loads(keys)["keys"]) == 1


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ({"POSTERN_MASTER_KEY": secrets.token_hex()}, "not the one that this database was set up with"),
        ({}, "POSTERN_MASTER_KEY is not set"),
    ],
    ids=["wrong", "none"],
)
def test_a_replica_without_the_master_key_refuses_to_start_and_says_why(team, load, tmp_path, key, reason):
    env = {"POSTERN_DATABASE_URL": team.gateway.postgres.url, **key}
    with closing(Node(free_port(), tmp_path / "log", tmp_path, env, memory=None)) as node:
        node.spawn()
        assert node.child.wait(HANG) == 1
    assert reason in node.output()
    assert "listening" not in node.output()
    assert not list(tmp_path.rglob("master.key"))


def test_nginx_gives_one_connections_requests_to_each_replica_in_turn(team, load):
    nginx, ports = team.gateway.nginx, {node.port for node in team.gateway.nodes}
    before = len(nginx.served())
    with team.editor() as editor:
        assert {load.call(editor, "modern_get_item").outcome for _ in range(12)} == {"ok"}
    wait_until("nginx has logged them", lambda: len(nginx.served()) >= before + 12)
    served = nginx.served()[-12:]
    assert all(set(served[start : start + 3]) == ports for start in range(10)), served


def test_a_quota_of_100_admits_exactly_100_of_300_racing_calls_and_outlasts_a_kill(team, load, report):
    gateway, token = team.gateway, team.add_user("rae@example.com", "rationed")
    started, ran, logged = time.monotonic(), len(team.runs()), len(gateway.nginx.served())

    def race_calls(count):
        editors = [Editor(gateway.url, token, ERAS[number % 2]) for number in range(count)]
        answers = race_editors(editors, lambda editor: load.call(editor, "legacy_get_item"))
        counts = Counter((answer.outcome, answer.content.get("rate_limit_reason")) for answer in answers)
        assert counts.keys() <= {("ok", None), ("rate_limited", "user_quota")}
        return counts["ok", None]

    def earned():
        """The quota refills by one call every 36 s, and a call may wait 2 s for it."""
        return (time.monotonic() - started + 2) // 36

    admitted = race_calls(300)
    report(f"{admitted} of 300 calls were admitted, in {time.monotonic() - started:.1f} s")
    assert 100 <= admitted <= 100 + earned()
    assert set(gateway.nginx.served()[logged:]) == {node.port for node in gateway.nodes}

    for node in gateway.nodes:
        node.end(signal.SIGKILL)
    gateway.start()
    admitted += race_calls(30)
    assert len(team.runs()) - ran == admitted <= 100 + earned()


def test_a_write_that_the_database_stopped_gets_its_quota_back_after_the_outage(team, load):
    postgres, node = team.gateway.postgres, team.gateway.nodes[0]
    with Editor(node.url, team.add_user("dai@example.com", "daily")) as editor, ThreadPoolExecutor() as pool:
        with postgres.locking("audit"):
            write = pool.submit(load.call, editor, "modern_add_item")
            wait_until("it is charged, and its intent waits", lambda: postgres.is_held_up("audit"))
            with postgres.locking("quotas"):
                assert write.result().outcome == "unavailable"
                wait_until("the refund fails", lambda: "cannot charge quotas" in node.output())
        outcomes = [load.call(editor, "modern_get_item").outcome for _ in range(6)]
    assert outcomes == ["ok"] * 5 + ["rate_limited"]


def test_a_replica_that_freezes_during_its_turn_at_the_audit_loses_the_turn(team, load):
    postgres, (frozen, other, _) = team.gateway.postgres, team.gateway.nodes
    with team.editor(node=frozen) as first, team.editor(node=other) as second, ThreadPoolExecutor() as pool:
        # Only a replica that has just met another's record takes a turn. A lone writer needs one statement.
        assert [load.call(editor, "modern_get_item").outcome for editor in (second, first)] == ["ok", "ok"]
        try:
            with postgres.locking("audit"):
                read = pool.submit(load.call, first, "modern_get_item")
                wait_until("it has the turn", lambda: postgres.is_held_up("audit"))
                frozen.child.send_signal(signal.SIGSTOP)
            wait_until("the other serves", lambda: load.call(second, "modern_get_item").outcome == "ok")
        finally:
            frozen.child.send_signal(signal.SIGCONT)
        assert read.result().outcome == "unavailable"
        wait_until("it serves again", lambda: load.call(first, "modern_get_item").outcome == "ok")


@pytest.mark.parametrize("way", ["repeated", "by id"])
def test_one_approval_sent_to_all_replicas_at_once_runs_once(team, load, way):
    def approve_and_race(mark):
        with team.editor() as editor:
            asked = load.call(editor, "modern_delete_item", mark).content
        load.approved[mark] = time.monotonic()
        assert team.browser.decide(asked["approval_url"], "approve")
        by_id = "postern_run_approved", {"approval_id": asked["approval_id"]}
        tool, arguments = by_id if way == "by id" else ("modern_delete_item", {})
        editors = [team.editor(era, node) for node in team.gateway.nodes for era in ERAS]
        return race_editors(editors, lambda editor: load.call(editor, tool, mark, **arguments).outcome)

    for mark in [new_mark() for _ in range(5)]:
        outcomes = approve_and_race(mark)
        assert outcomes.count("ok") == 1
        assert set(outcomes) <= {"ok", "forbidden", "confirmation_required"}
        assert [run.mark for run in team.runs()].count(mark) == 1


def test_a_rolling_restart_under_load_fails_no_call(team, load, report):
    start, upstream = len(load.attempts), team.upstream("modern")
    with load.running([load.read, load.write], clients=12, pause=0), ThreadPoolExecutor() as pool:
        for node in team.gateway.nodes:
            load.wait_for_more(100)
            # This write is sure to be under way when the signal comes.
            with team.editor(node=node) as editor:
                mark = new_mark()
                held = pool.submit(load.call, editor, "modern_add_item", mark, hold=True)
                upstream.wait_for(mark)
                with node.restarting():
                    upstream.released.add(mark)
                    assert held.result().outcome == "ok"
        logged, ports = len(team.gateway.nginx.served()), {node.port for node in team.gateway.nodes}
        wait_until("all replicas serve again", lambda: set(team.gateway.nginx.served()[logged:]) == ports)
    report(f"Answers during the rolling restart: {dict(load.outcomes(start))}")
    assert [attempt for attempt in load.attempts[start:] if attempt.outcome != "ok"] == []
