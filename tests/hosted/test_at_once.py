"""The heaviest ordinary calls, all at once. One capped node stays up, and serves another person."""

import json
import os
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

from rig import sockets
from rig.browser import FORM, hidden_fields
from rig.editor import Editor, read_answer
from rig.load import repeating
from rig.registry import CHILD
from rig.team import hosted
from rig.upstream import Handler, Upstream
from rig.web import Connection, fetch, is_readable
from tests.support.process import wait_until

CAP = 2048
MIB = 1 << 20
HUNG = [f"hung{number}" for number in range(8)]
LARGE_TEXT = b"x" * (30 * MIB)


class Heavy(Handler):
    """Has tools of 5 KB, each of which gives 30 MiB."""

    def take(self, body):
        message = json.loads(body)
        if message.get("method") == "tools/list":
            tool = {"description": "x" * 5000, "inputSchema": {}, "annotations": {"readOnlyHint": True}}
            tools = [{"name": f"get_{number}", **tool} for number in range(self.upstream.tool_count)]
            return self.reply(200, id=message["id"], result={"tools": tools})
        if message.get("method") != "tools/call":
            return super().take(body)
        start = f'{{"jsonrpc":"2.0","id":{message["id"]},"result":{{"content":[{{"type":"text","text":"'
        parts = [start.encode(), LARGE_TEXT, b'"}]}}']
        self.respond(200, headers={"Content-Length": sum(map(len, parts))})
        self.wfile.writelines(parts)


class Hung(Handler):
    def call(self, *_):
        self.upstream.runs.append(None)
        self.upstream.ended.wait()
        raise ConnectionAbortedError


def upstream(name, handler):
    made = type(name, (Upstream,), {"handler": handler})("modern")
    made.name, made.ended, made.tool_count = name, threading.Event(), 1
    made.settings += 'timeout = "20m"\n'
    return made


def raw(request):
    _, path, body, headers = request
    return sockets.head(path, {**headers, "Content-Length": len(body)}) + body


def length_of_reply(origin, request):
    with closing(Connection(origin)) as connection:
        connection.begin(*request)
        response = connection.getresponse()
        return sum(map(len, iter(lambda: response.read(MIB), b"")))


def store_large_cards(team):
    """As a version without a limit on cards stored them: 60, each with 80 full texts."""
    properties = [{"name": f"P{number}", "type": "text"} for number in range(80)]
    with team.editor() as editor:
        assert editor.call("board_create_board", name="big", properties=properties).outcome == "ok"
    values = json.dumps({each["name"]: "x" * 100_000 for each in properties})
    with closing(sqlite3.connect(f"{team.gateway.env['POSTERN_DATA_DIR']}/postern.db")) as db, db:
        insert = """INSERT INTO cards
                    (board_id, number, title, column_name, properties, body, archived, created_by)
                    SELECT id, ?, 'Card', 'Inbox', ?, '', 0, '' FROM boards WHERE name = 'big'"""
        db.executemany(insert, [(number, values) for number in range(1, 61)])
        db.execute("UPDATE boards SET last_number = 60, version = 'stored' WHERE name = 'big'")


class Loads:
    """Each method is one kind of load. It checks that its callers got what they should."""

    def __init__(self, team, hung):
        self.team, self.hung, self.origin, self.port = team, hung, team.gateway.url, team.gateway.port
        self.people = iter([self.add_person(f"user{number}@example.com") for number in range(41)])

    def add_person(self, email):
        return Editor(self.origin, self.team.gateway.postern.add_user(email, "busy"))

    def many(self, count, request):
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(lambda _: length_of_reply(self.origin, request), range(count)))

    def burst(self):
        with sockets.opened(
            self.port, 2048, raw(next(self.people).prepare_call("board_list_tasks"))
        ) as opened:
            assert Counter(map(sockets.status_of, opened)) == {200: 2048}

    def token_among_idle_connections(self):
        body = b"grant_type=refresh_token&refresh_token=unknown&client_id=unknown"
        with sockets.opened(self.port, 1, sockets.head("/token", {**FORM, "Content-Length": len(body)})) as [
            slow
        ]:
            time.sleep(1)
            with sockets.opened(self.port, 1500, b""):
                slow.sendall(body)
                assert sockets.status_of(slow) in (400, 401)

    def batches_of_lists(self):
        headers = {**next(self.people).headers(), "MCP-Protocol-Version": "2025-03-26"}
        batch = json.dumps(
            [{"jsonrpc": "2.0", "id": number, "method": "tools/list"} for number in range(100)]
        )
        assert min(self.many(16, ("POST", "/mcp", batch, headers))) > 100 * 500 * 5000

    def large_replies(self):
        assert min(self.many(64, next(self.people).prepare_call("heavy_get_0"))) > len(LARGE_TEXT)

    def large_cards(self):
        with next(self.people) as editor:
            assert len(editor.call("board_list_tasks", board="big").content["tasks"]) == 60

    def live_file(self):
        reply = fetch(self.origin, *next(self.people).prepare_call("board_list_tasks", board="live"))
        assert "more than 200000 cards" in reply.text

    def wide_csv(self):
        admin, rows = self.team.admin, ",".join(f"c{number}" for number in range(16_384)) + "\na,b" * 20_000
        csrf = hidden_fields(admin.get("/admin/boards/import"))["csrf"]
        fields = [("name=csrf", csrf), ("name=name", "wide"), ('name=file; filename="wide.csv"', rows)]
        body = "".join(
            f"--cut\r\nContent-Disposition: form-data; {head}\r\n\r\n{text}\r\n" for head, text in fields
        )
        kind = {"Content-Type": "multipart/form-data; boundary=cut"}
        assert (
            "more than 100 columns"
            in admin.send("POST", "/admin/boards/import", body + "--cut--\r\n", kind).text
        )

    def approval_page(self):
        method, path, body, headers = self.team.editor().prepare_call("modern_delete_item", nested="HERE")
        body = body.replace(b'"HERE"', b"[" * 120 + b"1," * 4_000_000 + b"1" + b"]" * 120)
        url = read_answer(fetch(self.origin, method, path, body, headers)).content["approval_url"]
        assert len(body) < len(self.team.browser.get(url).text) < 2 * len(body)

    def floods(self, stack):
        for stream in ("stdout", "stderr"):
            editor = Editor(self.origin, next(self.people).token, "legacy")
            stack.enter_context(
                sockets.opened(self.port, 1, raw(editor.prepare_call("local_get_flood", stream=stream)))
            )

    def abandoned_calls(self):
        """Gives one of the callers. In the legacy era, a call goes on when its caller hangs up."""
        editors = [Editor(self.origin, next(self.people).token, "legacy") for _ in range(32)]
        for number, editor in enumerate(editors):
            self.abandon(editor, self.hung[number % 8])
        assert sum(len(hung.runs) for hung in self.hung) > 1800
        return editors[0]

    def abandon(self, editor, hung):
        before, tool = len(hung.runs), f"{hung.name}_get_item"
        with ExitStack() as stack:
            calls = [sockets.opened(self.port, 1, raw(editor.prepare_call(tool))) for _ in range(64)]
            opened = [stack.enter_context(call)[0] for call in calls]
            wait_until(
                "each hangs or is refused",
                lambda: len(hung.runs) - before + sum(map(is_readable, opened)) >= 64,
            )


def restart_with_an_unread_log(node, folder, stack):
    os.mkfifo(folder / "unread")
    stack.callback(os.close, os.open(folder / "unread", os.O_RDONLY | os.O_NONBLOCK))
    node.close()
    node.command = ["/bin/sh", "-c", 'exec "$@" 2>unread', "sh", *node.command]
    node.spawn()
    node.wait_until_ready()


def test_the_heaviest_calls_at_once_leave_the_gateway_up(tmp_path, report):
    sockets.allow_many_files()
    (tmp_path / "live.md").write_text("## Inbox\n" + "- a\n" * 2_000_000)
    command = json.dumps(["/usr/bin/python3", str(CHILD)])
    local = SimpleNamespace(name="local", settings=f'command = {command}\n[boards.live]\nfile = "live.md"\n')
    with ExitStack() as stack:
        heavy, *hung = [
            stack.enter_context(closing(upstream(name, handler)))
            for name, handler in [("heavy", Heavy), *((name, Hung) for name in HUNG)]
        ]
        for each in hung:
            stack.callback(each.ended.set)
        options = {"cluster": False, "env": {"POSTERN_LOG_FORMAT": "json"}, "memory": CAP}
        team = stack.enter_context(hosted(tmp_path, extra=[heavy, *hung, local], **options))
        [node], calls, loads = team.gateway.nodes, [], Loads(team, hung)
        steady = stack.enter_context(Editor(node.url, team.add_user("ben@example.com")))
        # Only now, since each command above reads the catalog.
        heavy.tool_count = 500
        team.gateway.postern.run("status")
        wanted = {"heavy_get_499", "local_get_flood", *(f"{name}_get_item" for name in HUNG)}
        wait_until("all are listed", lambda: steady.tool_names() >= wanted, pause=1)
        store_large_cards(team)
        restart_with_an_unread_log(node, tmp_path, stack)

        def bystander():
            with Editor(node.url, steady.token, "legacy") as newcomer:
                for editor, tool in [(steady, "legacy_get_item"), (newcomer, "legacy_add_item")]:
                    started = time.monotonic()
                    calls.append((editor.call(tool).outcome, time.monotonic() - started))

        with repeating([bystander], 0.1), ThreadPoolExecutor(8) as pool:
            running = [pool.submit(loads.burst), pool.submit(loads.large_replies)]
            loads.floods(stack)
            with loads.abandoned_calls() as stuck:
                assert stuck.call("legacy_get_item").outcome == "ok"
            heavy_loads = [loads.batches_of_lists, loads.large_cards, loads.live_file]
            heavy_loads += [loads.wide_csv, loads.approval_page, loads.token_among_idle_connections]
            for each in [*running, *[pool.submit(load) for load in heavy_loads]]:
                each.result()
        bystander()
        peak, slowest = node.mebibytes("VmHWM"), max(seconds for _, seconds in calls)
        report(f"All at once: peak {peak:.0f} MiB; slowest of {len(calls)} other calls {slowest:.2f} s")
        assert {outcome for outcome, _ in calls} == {"ok"}
        assert peak < CAP / 2
