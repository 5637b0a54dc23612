"""Random faults under load. `FAULTS` is their number on the cluster, and `FAULT_SEED` picks them."""

import os
import random
import statistics
import time
from collections import Counter, defaultdict

import pytest
from rig import faults
from rig.load import Load
from rig.team import hosted
from tests.support.process import wait_until

COUNT = int(os.environ.get("FAULTS", len(faults.ON_A_CLUSTER)))
SEED = os.environ.get("FAULT_SEED", "1")


def schedule(kinds, rng):
    """Rounds of every kind in a random order. A list of fewer kinds gets as many rounds."""
    count = max(1, COUNT * len(kinds) // len(faults.ON_A_CLUSTER))
    return [kind for _ in range(0, count, len(kinds)) for kind in rng.sample(kinds, len(kinds))][:count]


def table(recoveries, outcomes):
    columns = ["ok", "lost", "unavailable", "outcome_unknown", "upstream_error"]
    yield f"{'fault':30}times  median s  worst s  " + "  ".join(f"{name:>6}" for name in columns)
    for name, times in sorted(recoveries.items()):
        counts = "  ".join(f"{outcomes[name][column]:{max(6, len(column))}}" for column in columns)
        yield f"{name:30}{len(times):5}{statistics.median(times):10.2f}{max(times):9.2f}  {counts}"


@pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "sqlite"])
def test_no_fault_loses_a_record_repeats_a_call_or_needs_help_to_pass(cluster, tmp_path, report):
    rng, recoveries, outcomes = random.Random(SEED), defaultdict(list), defaultdict(Counter)
    with hosted(tmp_path, cluster=cluster, small_disk=True) as team:
        load, gateway = Load(team), team.gateway
        try:
            with load.running([load.read, load.read, load.write, load.write, load.destroy], SEED):
                for fault in schedule(faults.ON_A_CLUSTER if cluster else faults.ON_ONE_NODE, rng):
                    load.wait_for_more(rng.randrange(15, 40))
                    start = len(load.attempts)
                    fault(load, rng)
                    undone = time.monotonic()
                    for node in gateway.nodes:
                        node.wait_until_ready()
                    faults.wait_until_served(load, [*gateway.nodes, gateway] if cluster else gateway.nodes)
                    name = fault.__name__.replace("_", " ")
                    recoveries[name].append(time.monotonic() - undone)
                    outcomes[name] += load.outcomes(start)
                # The comparison must have every kind of call to look at.
                wait_until("a call is denied", lambda: load.outcomes()["declined"])
                wait_until("an approved call runs", lambda: "destructive" in {r.kind for r in team.runs()})
        finally:
            report(
                f"Seed {SEED}. Seconds from undoing a fault until all nodes serve, and answers meanwhile:",
                *table(recoveries, outcomes),
                f"All answers: {dict(load.outcomes().most_common())}",
                f"Ran upstream: {dict(Counter(run.kind for run in team.runs()))}",
            )
        report(f"The audit's {len(load.assert_consistent())} lines verify, and agree with both.")
