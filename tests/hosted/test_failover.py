"""A standby is promoted, while Postern's connections still lead to the old primary, now read-only."""

import signal
import time

import pytest
from rig.editor import Editor
from rig.load import race
from rig.one_node import add_card, cards, serving
from rig.postgres import running_postgres
from rig.switch import switch
from tests.support.process import wait_until

BEFORE, LATER = ([f"{when} {number}" for number in range(10)] for when in ("before", "later"))


def promote(standby):
    assert standby.query("SELECT pg_promote()") == "t"


def rejoin_as_standby(old, new):
    """The old primary restarts, and Postern connects to it again before the address has moved."""
    old.query(f"ALTER SYSTEM SET primary_conninfo = '{new.url}'")
    # A clean stop waits until the standby has everything.
    old.end(signal.SIGINT)
    promote(new)
    (old.data / "standby.signal").touch()
    old.start()


def fence(old, new):
    """The old primary is made read-only, and closes no connection."""
    old.query("ALTER SYSTEM SET default_transaction_read_only = on")
    old.query("SELECT pg_reload_conf()")
    wait_until("it is read-only", lambda: old.query("SHOW transaction_read_only") == "on")
    end = old.query("SELECT pg_current_wal_flush_lsn()")
    wait_until("the standby has all", lambda: new.query(f"SELECT pg_last_wal_replay_lsn() >= '{end}'") == "t")
    promote(new)


def add_at_once(editor, titles):
    """Uses many of the pool's connections, and gives the outcomes."""

    def add(title):
        with Editor(editor.origin, editor.token) as another:
            return add_card(another, title)

    return set(race(titles, add))


@pytest.mark.parametrize("demote", [rejoin_as_standby, fence])
def test_writes_work_again_after_a_failover(tmp_path, report, demote):
    with (
        running_postgres(tmp_path / "old.log") as old,
        running_postgres(tmp_path / "new.log", primary=old) as new,
        switch(old.port) as address,
        serving(tmp_path, f"postgres://postgres@127.0.0.1:{address.port}/postgres") as (gateway, editor),
    ):
        assert add_at_once(editor, BEFORE) == {"ok"}
        demote(old, new)

        def meets_read_only_node():
            assert add_card(editor, "refused") == "unavailable"
            return "in a read-only transaction" in old.output()

        wait_until("Postern has tried to write to the old primary", meets_read_only_node, pause=0.25)

        address.target, moved = new.port, time.monotonic()
        wait_until("a write works", lambda: add_card(editor, "after") == "ok", pause=0.1)
        report(f"{demote.__name__}: a write worked {time.monotonic() - moved:.2f} s after the address moved")

        # One good connection is not enough: none of the old may be left to fail a later call.
        assert add_at_once(editor, LATER) == {"ok"}
        assert cards(editor) == ["after", *BEFORE, *LATER]

        # It must also hear of what other processes change on the new primary.
        gateway.postern.run("user", "disable", "sam@example.com")
        wait_until("the disabled user is turned away", lambda: not editor.tool_names())
        with Editor(gateway.url, gateway.add_user("kim@example.com")) as kim:
            wait_until("a new user can write", lambda: add_card(kim, "by kim") == "ok")
        assert gateway.verified_audit()
