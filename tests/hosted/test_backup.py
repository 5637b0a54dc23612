"""A backup taken under load restores to a working gateway, with its editors still signed in."""

import time

import pytest
from rig.compare import mark_in
from rig.editor import Editor
from rig.gateway import Gateway
from rig.load import Load, new_mark
from rig.oauth import Grant
from rig.team import hosted, wait_for_tools


def cards(gateway, token):
    with Editor(gateway.url, token) as editor:
        answer = editor.call("board_list_tasks")
    assert answer.outcome == "ok"
    return [card["title"] for card in answer.content["tasks"]]


@pytest.mark.parametrize("cluster", [True, False], ids=["cluster", "sqlite"])
def test_a_backup_under_load_restores_to_a_working_gateway(cluster, tmp_path):
    file = tmp_path / "backup.db"
    with hosted(tmp_path / "old", cluster=cluster) as team, team.editor() as editor:
        load, idle, busy = Load(team), Grant(team.browser), Grant(team.browser)
        tokens_from_before = [idle.access_token, busy.access_token, team.token]
        assert editor.call("board_add_inbox", task="Before").outcome == "ok"
        mark = new_mark()
        asked = load.call(editor, "modern_delete_item", mark).content
        load.approved[mark] = time.monotonic()
        assert team.browser.decide(asked["approval_url"], "approve")

        start = len(load.attempts)
        with load.running([load.read, load.write], pause=0.01):
            load.wait_for_more(50)
            answered_before = {attempt.mark for attempt in load.attempts[start:]}
            team.gateway.postern.run("backup", file)
            load.wait_for_more(20)
        assert load.outcomes(start).keys() == {"ok"}

        # The backup knows none of this.
        busy.refresh()
        busy.refresh()
        assert editor.call("board_add_inbox", task="After").outcome == "ok"
        assert load.call(editor, "modern_delete_item", mark).outcome == "ok"
        load.assert_consistent()
        team.gateway.close()

        with Gateway(tmp_path / "new", cluster=cluster, replacing=team.gateway) as restored:
            restored.name_upstreams(team.upstreams)
            restored.postern.run("restore", file)
            succeeded = {mark_in(line) for line in restored.verified_audit() if line.get("outcome") == "ok"}
            assert answered_before <= succeeded
            restored.start()
            wait_for_tools(restored, team.token)

            for token in tokens_from_before:
                assert cards(restored, token) == ["Before"]
            for grant in (idle, busy):
                for _ in range(2):
                    grant.refresh()
                    assert cards(restored, grant.access_token) == ["Before"]
            # The approval that was used after the backup does not come back to life.
            assert editor.call("modern_delete_item", mark=mark).outcome == "confirmation_required"
            assert editor.call("legacy_add_item", mark="restored").outcome == "ok"
            assert "restored" in map(mark_in, restored.verified_audit())
