import asyncio
import json

import pytest
from mcp_types import ElicitResult

pytestmark = pytest.mark.anyio

CARD = {"id": "T-001", "title": "Rotate the keys", "column": "Inbox"}


async def cards(client):
    return (await client.call_tool("board_list_tasks")).structured_content["tasks"]


async def add_card(client):
    assert client.protocol_version == "2026-07-28"
    assert await cards(client) == []
    added = await client.call_tool("board_add_inbox", {"task": CARD["title"]})
    assert added.structured_content.items() >= CARD.items()


async def approve(postern, client, link):
    await postern.page.goto(link)
    await postern.page.get_by_text(CARD["title"]).wait_for()
    assert await cards(client) == [{**CARD, "version": 1}]
    await postern.page.get_by_role("button", name="Approve").click()
    await postern.page.get_by_role("heading", name="Approved").wait_for()


async def assert_deleted_on_record(postern, client, result):
    assert result.structured_content["deleted"].items() >= CARD.items()
    assert await cards(client) == []
    changes = [line for line in postern.audit() if line.get("outcome") == "ok" and line["class"] != "read"]
    assert [
        [line[key] for key in ("user", "client", "tool", "arguments", "approved_by")] for line in changes
    ] == [
        [postern.email, "Python SDK", "board_add_inbox", {"task": CARD["title"]}, None],
        [postern.email, "Python SDK", "board_delete_task", {"id": CARD["id"]}, postern.email],
    ]
    postern.run("audit", "verify")


async def test_a_new_user_deletes_a_card_approving_by_url_elicitation(start_postern):
    postern, link = await start_postern(), asyncio.Future()

    async def accept(_context, params):
        link.set_result(params.url)
        return ElicitResult(action="accept")

    async with postern.client(elicitation_callback=accept) as client:
        await add_card(client)
        deleting = asyncio.create_task(client.call_tool("board_delete_task", {"id": CARD["id"]}))
        await approve(postern, client, await asyncio.wait_for(link, 60))
        await assert_deleted_on_record(postern, client, await deleting)


async def test_a_new_user_deletes_a_card_approving_by_the_link_in_the_refusal(start_postern):
    postern = await start_postern()
    async with postern.client() as client:
        await add_card(client)
        refusal = await client.call_tool("board_delete_task", {"id": CARD["id"]})
        error = json.loads(refusal.content[0].text)["error"]
        assert error["code"] == "confirmation_required"
        await approve(postern, client, error["approval_url"])
        result = await client.call_tool("postern_run_approved", {"approval_id": error["approval_id"]})
        await assert_deleted_on_record(postern, client, result)


async def test_the_sdk_renews_an_expired_token_without_the_person(start_postern):
    postern = await start_postern(POSTERN_LIFETIMES_ACCESS_TOKEN="5s")
    async with postern.client() as client:
        await asyncio.sleep(6)
        assert await cards(client) == []
    assert [line.get("event") for line in postern.audit()].count("consent.given") == 1
    await postern.page.goto(postern.url.removesuffix("/mcp"))
    await postern.page.get_by_text("renewed").wait_for()
