import base64
from urllib.parse import urlsplit

import pytest

pytestmark = pytest.mark.anyio


@pytest.fixture
def everything(start_everything):
    return start_everything()


@pytest.fixture
async def client(everything, start_postern):
    postern = await start_postern(f'upstreams.everything.url = "{everything.url}"')
    async with postern.client(cache=None) as client:
        assert client.protocol_version == "2026-07-28"
        await postern.wait_for_tool(client, "everything_echo")
        yield client


async def text(client, name, **arguments):
    return (await client.call_tool(name, arguments)).content[0].text


async def test_an_upstream_of_the_older_era_answers_with_text_structure_and_an_image(client):
    assert await text(client, "everything_echo", message="héllo\n🚪") == "Echo: héllo\n🚪"
    assert await text(client, "everything_get-sum", a=2, b=3) == "The sum of 2 and 3 is 5."

    weather = await client.call_tool("everything_get-structured-content", {"location": "New York"})
    assert weather.structured_content == {"temperature": 33, "conditions": "Cloudy", "humidity": 82}

    [image] = [
        part for part in (await client.call_tool("everything_get-tiny-image")).content if part.type == "image"
    ]
    assert image.mime_type == "image/png"
    assert base64.b64decode(image.data).startswith(b"\x89PNG")


async def test_the_first_call_after_an_upstream_restarts_is_answered(client, everything, start_everything):
    assert await text(client, "everything_echo", message="before") == "Echo: before"
    everything.close()
    start_everything(urlsplit(everything.url).port)
    assert await text(client, "everything_echo", message="after") == "Echo: after"
