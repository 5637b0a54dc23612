"""What MCP has besides tools, from an upstream of the older era to a client of the newer."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
from mcp_types import (
    CreateMessageResult,
    ElicitResult,
    PromptReference,
    ResourceTemplateReference,
    TextContent,
)

pytestmark = pytest.mark.anyio

PROGRAM = Path(__file__).resolve().parent.parent / "node_modules/.bin/mcp-server-everything"
DOCUMENT = "demo://resource/static/document/architecture.md"
TEMPLATE = "demo://resource/dynamic/text/{resourceId}"


async def give_name(_context, _params):
    return ElicitResult(action="accept", content={"name": "Zoë"})


async def shout(_context, params):
    content = TextContent(text=params.messages[0].content.text.upper())
    return CreateMessageResult(role="assistant", model="parrot", content=content)


@pytest.fixture(params=["http", "stdio"])
async def client(request, start_everything, start_postern):
    if request.param == "http":
        setting = f'url = "{start_everything().url}"'
    else:
        setting = f"command = {json.dumps([shutil.which('node'), str(PROGRAM), 'stdio'])}"
    postern = await start_postern(f"upstreams.everything.{setting}")
    async with postern.client(cache=None, elicitation_callback=give_name, sampling_callback=shout) as client:
        assert client.protocol_version == "2026-07-28"
        await postern.wait_for_tool(client, "everything_echo")
        yield client


async def test_resources_templates_and_prompts_are_listed_completed_and_read(client):
    assert DOCUMENT in [resource.uri for resource in (await client.list_resources()).resources]
    assert (await client.read_resource(DOCUMENT)).contents[0].text.startswith("# Everything Server")

    templates = (await client.list_resource_templates()).resource_templates
    assert TEMPLATE in [template.uri_template for template in templates]
    ids = await client.complete(ResourceTemplateReference(uri=TEMPLATE), {"name": "resourceId", "value": "7"})
    assert ids.completion.values == ["7"]
    resource = await client.read_resource(TEMPLATE.format(resourceId=7))
    assert resource.contents[0].text.startswith("Resource 7:")

    name, chosen = "everything_completable-prompt", {"department": "Sales"}
    assert name in [prompt.name for prompt in (await client.list_prompts()).prompts]
    people = await client.complete(PromptReference(name=name), {"name": "name", "value": "E"}, chosen)
    assert people.completion.values == ["Eve"]
    prompt = await client.get_prompt(name, {**chosen, "name": "Eve"})
    assert prompt.messages[0].content.text == "Please promote Eve to the head of the Sales team."


async def test_updates_and_progress_reach_the_client(client):
    async with asyncio.timeout(60), client.listen(resource_subscriptions=[DOCUMENT]) as updates:
        await client.call_tool("everything_toggle-subscriber-updates")
        assert (await anext(updates)).uri == DOCUMENT
        await client.call_tool("everything_toggle-subscriber-updates")

    seen = []

    async def note(progress, total, _message):
        seen.append((progress, total))

    arguments = {"duration": 0.3, "steps": 3}
    await client.call_tool("everything_trigger-long-running-operation", arguments, progress_callback=note)
    assert seen == [(1, 3), (2, 3), (3, 3)]


async def test_the_upstream_asks_the_person_and_the_model(client):
    elicited = await client.call_tool("everything_trigger-elicitation-request")
    assert "Name: Zoë" in elicited.content[-2].text
    sampled = await client.call_tool("everything_trigger-sampling-request", {"prompt": "knock"})
    assert "KNOCK" in sampled.content[0].text
