"""Things that go wrong. Each function causes one, lets it last, and undoes it as a supervisor would."""

import signal
import time

from tests.support.process import wait_until

from .editor import ERAS


def wait_until_served(load, places):
    """Each place, a node or the whole gateway, serves a read and a write of each upstream."""
    tools = [f"{era}_{tool}" for era in ERAS for tool in ("get_item", "add_item")]
    for place in places:
        with load.team.editor(node=place) as editor:
            wait_until(
                f"{place.url} serves reads and writes",
                lambda: all(load.call(editor, tool).outcome == "ok" for tool in tools),
            )


def kill_a_node(load, rng):
    node = rng.choice(load.team.gateway.nodes)
    node.end(signal.SIGKILL)
    time.sleep(rng.uniform(0, 1))
    node.spawn()


def terminate_a_node(load, rng):
    node = rng.choice(load.team.gateway.nodes)
    assert node.end(signal.SIGTERM) == 0
    node.spawn()


def freeze_a_node(load, rng):
    """The others must serve before it thaws."""
    frozen, *others = rng.sample(load.team.gateway.nodes, 3)
    frozen.child.send_signal(signal.SIGSTOP)
    try:
        # Sometimes for longer than PostgreSQL lets a transaction idle.
        time.sleep(rng.choice([0.5, 1, 3, 12]))
        wait_until_served(load, others)
    finally:
        frozen.child.send_signal(signal.SIGCONT)


def restart_postgres(load, rng, how):
    load.team.gateway.postgres.end(how)
    time.sleep(rng.uniform(0, 1))
    load.team.gateway.postgres.start()


def restart_postgres_fast(load, rng):
    restart_postgres(load, rng, signal.SIGINT)


def restart_postgres_immediately(load, rng):
    restart_postgres(load, rng, signal.SIGQUIT)


def pause_postgres_briefly(load, rng):
    with load.team.gateway.postgres.paused():
        time.sleep(rng.uniform(0.3, 2))


def pause_postgres_past_patience(load, rng):
    gateway = load.team.gateway
    with gateway.postgres.paused():
        until = time.monotonic() + rng.uniform(5.5, 8)
        wait_until("a replica says that it is not ready", lambda: not gateway.nodes[0].is_ready())
        time.sleep(max(0, until - time.monotonic()))


def fill_the_disk(load, rng):
    gateway, start = load.team.gateway, len(load.attempts)
    with gateway.disk.full() as fill:
        # Files have room of their own, so it takes some calls until one is refused.
        wait_until("the full disk is felt", lambda: fill() or load.outcomes(start)["unavailable"])
        time.sleep(rng.uniform(0.3, 1.5))
    if gateway.is_cluster:
        # PostgreSQL gives up if it cannot write its log, and may be about to.
        wait_until("PostgreSQL is back", gateway.postgres.supervise)


def reset_upstream_connections(load, rng):
    upstream, start = rng.choice(load.team.upstreams), len(load.attempts)
    upstream.is_resetting = True
    wait_until("a write is cut off", lambda: load.outcomes(start)["outcome_unknown"])
    time.sleep(rng.uniform(0, 1))
    upstream.is_resetting = False


def stop_an_upstream(load, rng):
    upstream, start = rng.choice(load.team.upstreams), len(load.attempts)
    upstream.close()
    wait_until("a call finds it gone", lambda: load.outcomes(start)["upstream_error"])
    time.sleep(rng.uniform(0, 1.5))
    upstream.listen()


ON_ONE_NODE = [kill_a_node, fill_the_disk, reset_upstream_connections, stop_an_upstream]
ON_A_CLUSTER = [
    *ON_ONE_NODE,
    terminate_a_node,
    freeze_a_node,
    restart_postgres_fast,
    restart_postgres_immediately,
    pause_postgres_briefly,
    pause_postgres_past_patience,
]
