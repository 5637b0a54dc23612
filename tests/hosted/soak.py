"""Keeps one SQLite node and a cluster lightly busy for SOAK_MINUTES, and fails if a process grows."""

import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from rig.compare import mark_in
from rig.editor import ERAS
from rig.load import Attempt, Load, repeating
from rig.mix import Mix
from rig.team import hosted
from tests.support.process import wait_until

# On each of the two gateways, from four threads.
TURNS_A_SECOND = 25
# The first third of them is the warm-up. At 30 minutes, each has 5.
WINDOWS = 6


def growth(name, windows):
    """Compares the last window's (MiB, descriptors) with those of the one that ends the warm-up."""
    (memory, files), (last_memory, last_files) = windows[len(windows) // 3 - 1], windows[-1]
    if last_memory > memory * 1.1 + 2:
        yield f"{name} grew from {memory:.1f} to {last_memory:.1f} MiB"
    if last_files > files + 10:
        yield f"{name} grew from {files:.0f} to {last_files:.0f} descriptors"


def sample(nodes, seconds):
    """Each node's medians over one window."""
    end, samples = time.monotonic() + seconds, []
    while not samples or time.monotonic() < end:
        time.sleep(min(1, seconds))
        for node in nodes:
            node.assert_running()
        # Without the binary's pages, which the kernel may take back, and so hide a leak.
        samples.append([(node.mebibytes("RssAnon"), node.descriptors()) for node in nodes])
    return [tuple(map(median, zip(*own, strict=True))) for own in zip(*samples, strict=True)]


def check(load, cancelled):
    def are_recorded():
        lines = [line for line in load.team.gateway.verified_audit() if mark_in(line) in cancelled]
        assert all(line["outcome"] == "cancelled" for line in lines), lines[:5]
        return len(lines) == len(cancelled)

    wait_until("the cancelled calls are on record", are_recorded, pause=1)
    assert load.outcomes().keys() <= {"ok", "forbidden", "confirmation_required", "declined"}, load.outcomes()
    load.attempts += [Attempt(mark, "lost") for mark in cancelled]
    load.assert_consistent()


def soak(folder, seconds, say):
    """Returns each node's windows, and how often each action was done."""
    with ExitStack() as stack:
        nodes, mixes = {}, []
        for name in ("sqlite", "replica"):
            team = stack.enter_context(hosted(folder / name, cluster=name == "replica"))
            load, viewer = Load(team), team.add_user("vi@example.com", "viewer")
            mixes += [Mix(team, load, viewer, era, TURNS_A_SECOND / 4) for era in ERAS * 2]
            nodes |= {f"{name} {number}": node for number, node in enumerate(team.gateway.nodes, 1)}

        windows = {name: [] for name in nodes}
        say("Median anonymous MiB and open descriptors\nto minute" + "".join(f"{name:>14}" for name in nodes))
        with repeating([mix.take_turn for mix in mixes], 0):
            for number in range(1, WINDOWS + 1):
                medians = sample(nodes.values(), seconds / WINDOWS)
                for name, each in zip(nodes, medians, strict=True):
                    windows[name].append(each)
                cells = [f"{memory:9.1f}{files:5.0f}" for memory, files in medians]
                say(f"{number * seconds / WINDOWS / 60:9.2f}" + "".join(cells))
            wait_until("each action is done", lambda: not any(mix.untried for mix in mixes))

        done = sum((mix.done for mix in mixes), Counter())
        say(f"{done.total()} turns: {dict(done.most_common())}")
        for load in {mix.load for mix in mixes}:
            check(load, {mark for mix in mixes if mix.load is load for mark in mix.cancelled})
        return windows, done


if __name__ == "__main__":
    folder = Path(tempfile.mkdtemp(prefix="postern-soak-"))
    print(f"The logs are in {folder}")
    sys.stdout.reconfigure(line_buffering=True)
    windows, _ = soak(folder, float(os.environ.get("SOAK_MINUTES", "30")) * 60, print)
    if grown := [line for name, own in windows.items() for line in growth(name, own)]:
        sys.exit("\n".join(grown))
    print("No process grew after the warm-up.")
