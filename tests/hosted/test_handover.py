"""What is begun on one replica finishes on another. Each request here names its replica."""

import json
from contextlib import closing

import pytest
from rig.browser import Browser
from rig.compare import mark_in
from rig.editor import ERAS, Editor, read_answer
from rig.load import new_mark, race
from rig.oauth import Grant
from rig.protected import Protected
from rig.team import USER, hosted
from rig.web import fetch
from tests.support.process import wait_until

YES = {"action": "accept", "content": {"name": "Zoë"}}
CAN_BE_ASKED = {"elicitation": {"form": {}}}


@pytest.fixture(scope="module")
def wiki():
    with closing(Protected()) as wiki:
        yield wiki


@pytest.fixture(scope="module")
def team(tmp_path_factory, wiki):
    with hosted(tmp_path_factory.mktemp("handover"), cluster=True, extra=[wiki]) as team:
        yield team


@pytest.fixture
def urls(team):
    return [node.url for node in team.gateway.nodes]


@pytest.fixture(params=ERAS, ids=lambda era: f"{era} upstream")
def upstream(team, request):
    return team.upstream(request.param)


def recorded(team, mark):
    def outcomes():
        return [line["outcome"] for line in team.gateway.verified_audit() if mark_in(line) == mark]

    return wait_until("the call is on record", outcomes, pause=0.3)


def assert_served_everywhere(urls, token):
    """At the first try: an editor does not wait for replicas to hear of its token."""
    for url in urls:
        with Editor(url, token) as editor:
            assert editor.call("modern_get_item").outcome == "ok"


def test_each_step_of_a_sign_in_and_its_refreshes_may_go_to_another_replica(urls):
    grant = Grant(Browser(*urls).sign_in(USER))
    assert_served_everywhere(urls, grant.access_token)
    for _ in urls:
        grant.refresh()
        assert_served_everywhere(urls, grant.access_token)
    grant.revoke()
    for url in urls:
        with Editor(url, grant.access_token) as editor:
            wait_until(
                f"{url} refuses the token", lambda: editor.call("postern_status").outcome[:8] == "HTTP 401"
            )


def test_one_refresh_token_sent_to_all_replicas_at_once_gets_one_successor(team, urls):
    grant = Grant(team.browser)
    replies = race(
        urls * 2, lambda url: grant.request(url, "refresh_token", refresh_token=grant.refresh_token)
    )
    [successor] = {reply["refresh_token"] for reply in replies}
    assert successor != grant.refresh_token
    for reply in replies:
        assert_served_everywhere(urls, reply["access_token"])
    grant.refresh_token = successor
    grant.refresh()


def test_a_legacy_clients_answer_reaches_the_replica_that_asked(team, urls, upstream):
    mark = new_mark()
    with Editor(urls[1], team.token, "legacy", CAN_BE_ASKED) as editor:
        editor.initialize(urls[0])
        editor.connection.begin(*editor.prepare_call(f"{upstream.name}_add_item", mark=mark, ask=True))
        events = (json.loads(line[5:]) for line in editor.connection.getresponse() if line[:5] == b"data:")
        question = next(events)
        assert question["method"] == "elicitation/create"
        answer = json.dumps({"jsonrpc": "2.0", "id": question["id"], "result": YES})
        assert fetch(urls[2], "POST", "/mcp", answer, editor.headers()).status == 202
        assert next(events)["result"]["structuredContent"] == {"mark": mark}
    assert upstream.answers[mark] == YES
    assert recorded(team, mark) == ["ok"]


def repeat_with_an_answer(team, url, upstream, mark):
    """Makes a modern call that asks a question, and gives the request that answers it."""
    with Editor(url, team.token, "modern", CAN_BE_ASKED) as editor:
        call = {"name": f"{upstream.name}_add_item", "arguments": {"mark": mark, "ask": True}}
        asked = editor.connection.fetch(*editor.prepare("tools/call", call)).json()["result"]
        answers = dict.fromkeys(asked["inputRequests"], YES)
        return editor.prepare(
            "tools/call", {**call, "requestState": asked["requestState"], "inputResponses": answers}
        )


def test_a_modern_clients_answer_is_taken_once_by_other_replicas(team, urls, upstream):
    mark = new_mark()
    repeat = repeat_with_an_answer(team, urls[0], upstream, mark)
    replies = sorted(race(urls[1:] * 2, lambda url: fetch(url, *repeat)), key=lambda reply: reply.status)
    assert [reply.status for reply in replies] == [200, 400, 400, 400]
    assert read_answer(replies[0]).content == {"mark": mark}
    assert upstream.answers[mark] == YES
    assert [run.mark for run in upstream.runs].count(mark) == 1
    assert recorded(team, mark) == ["ok"]


def test_a_stopping_replica_waits_for_an_answer_that_comes_through_another(team, urls):
    mark, node = new_mark(), team.gateway.nodes[0]
    repeat = repeat_with_an_answer(team, node.url, team.upstream("legacy"), mark)
    with node.restarting():
        assert read_answer(fetch(urls[1], *repeat)).content == {"mark": mark}
    assert recorded(team, mark) == ["ok"]


@pytest.mark.parametrize(("tool", "outcome"), [("get_item", "cancelled"), ("add_item", "outcome_unknown")])
def test_a_cancellation_reaches_the_replica_that_runs_the_call(team, urls, upstream, tool, outcome):
    mark = new_mark()
    with Editor(urls[1], team.token, "legacy") as editor:
        editor.initialize(urls[0])
        editor.connection.begin(*editor.prepare_call(f"{upstream.name}_{tool}", mark=mark, hold=True))
        upstream.wait_for(mark)
        editor.cancel_last(urls[2])
        wait_until("the upstream hears of it", lambda: mark in upstream.cancelled)
    assert recorded(team, mark) == [outcome]


def test_a_modern_client_cancels_by_hanging_up_on_nginx(team, upstream):
    mark = new_mark()
    with team.editor() as editor:
        editor.connection.begin(*editor.prepare_call(f"{upstream.name}_get_item", mark=mark, hold=True))
        upstream.wait_for(mark)
    wait_until("the upstream hears of it", lambda: mark in upstream.cancelled)
    assert recorded(team, mark) == ["cancelled"]


def test_an_upstream_token_is_refreshed_once_however_many_replicas_need_it(team, urls, wiki):
    def call(url):
        with Editor(url, team.token) as editor:
            return editor.call("wiki_add_item", mark=new_mark())

    browser = Browser(*urls).sign_in(USER)
    away = browser.get(call(urls[0]).content["connect_url"]).headers["Location"]
    back = Browser(wiki.origin).get(away).headers["Location"]
    assert browser.get(back).status == 303
    assert [call(url).outcome for url in urls] == ["ok"] * 3

    for expiries in range(1, 4):
        wiki.expire()
        assert [answer.outcome for answer in race(urls * 4, call)] == ["ok"] * 12
        assert wiki.refreshes == expiries
    assert len(wiki.runs) == len(wiki.marks) == 3 + 3 * 12
