"""One node on a database that the test has set up."""

from contextlib import contextmanager

from tests.support.process import wait_until

from .editor import Editor
from .gateway import ROOMY, Gateway


@contextmanager
def serving(folder, database_url):
    """Gives the gateway, and the editor of someone who may write."""
    with Gateway(folder, cluster=False, env={**ROOMY, "POSTERN_DATABASE_URL": database_url}) as gateway:
        gateway.start()
        gateway.apply_policy()
        with Editor(gateway.url, gateway.add_user("sam@example.com")) as editor:
            wait_until("the user is known", lambda: "board_add_inbox" in editor.tool_names())
            yield gateway, editor


def failure_to_serve(folder, database_url):
    """Gives what `postern serve` said as it gave up."""
    with Gateway(folder, cluster=False, env={"POSTERN_DATABASE_URL": database_url}) as gateway:
        [node] = gateway.nodes
        node.spawn()
        wait_until("it starts or gives up", lambda: not node.is_running() or "listening" in node.output())
        assert node.child.poll(), f"it did not fail:\n{node.output()}"
        return node.output()


def add_card(editor, title):
    return editor.call("board_add_inbox", task=title).outcome


def cards(editor):
    answer = editor.call("board_list_tasks")
    assert answer.outcome == "ok", answer
    return sorted(task["title"] for task in answer.content["tasks"])
