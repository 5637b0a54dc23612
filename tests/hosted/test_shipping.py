"""The audit of three replicas reaches a real collector whole, while it and they are restarted."""

import json
import signal
from contextlib import closing

from rig.collector import Collector
from rig.gateway import ROOMY
from rig.load import Load
from rig.team import hosted
from tests.support.process import wait_until


def test_every_record_arrives_in_order_and_its_checkpoint_verifies(tmp_path, report):
    collector = Collector(tmp_path / "collector.log")
    with (
        closing(collector),
        hosted(tmp_path, cluster=True, env=ROOMY | {"POSTERN_AUDIT_SHIP": collector.url}) as team,
    ):
        postern, load = team.gateway.postern, Load(team)

        def shipping():
            return json.loads(postern.run("audit", "shipping", "--json"))

        def goes_on():
            before = shipping()["shipped"]
            wait_until("more is shipped", lambda: shipping()["shipped"] > before + 50, pause=0.3)

        collector.spawn()
        with load.running([load.read, load.write, load.destroy]):
            goes_on()
            collector.end(signal.SIGTERM)
            wait_until("the outage shows", lambda: shipping()["failure"], pause=0.3)
            load.wait_for_more(100)
            # A spent approval is `forbidden`.
            assert set(load.outcomes()) <= {"ok", "confirmation_required", "declined", "forbidden"}
            collector.spawn()
            goes_on()
            # Any of them may be the one that is sending.
            for node in team.gateway.nodes:
                node.end(signal.SIGKILL)
                node.spawn()
                node.wait_until_ready()
            goes_on()

        audit = load.assert_consistent()
        last = audit[-1]["seq"]
        wait_until(
            "all is there", lambda: any(each["seq"] >= last for each in collector.records()), pause=0.3
        )
        arrived = collector.records()
        first_of = {}
        for record in arrived:
            assert first_of.setdefault(record["seq"], record) == record
        assert list(first_of)[:last] == list(range(1, last + 1))
        for line in audit:
            if line.get("outcome") != "outcome_unknown":
                assert first_of[line["seq"]].items() >= line.items()
        for record in arrived[:: len(arrived) // 5] + arrived[-1:]:
            postern.run("audit", "verify", "--checkpoint", record["checkpoint"])
        report(f"{len(first_of)} records arrived, {len(arrived) - len(first_of)} of them twice")
