import pytest
from mcp import Client, StdioServerParameters, stdio_client
from tests.support.postern import binary

pytestmark = pytest.mark.anyio


async def test_a_stdio_client_of_the_newer_era_calls_tools_through_the_bridge(start_postern):
    postern = await start_postern()
    env = {"POSTERN_TOKEN": postern.run("token", "create", postern.email)}
    bridge = StdioServerParameters(command=str(binary()), args=["bridge", postern.url], env=env)
    async with Client(stdio_client(bridge), read_timeout_seconds=60) as client:
        assert client.protocol_version == "2026-07-28"
        assert "board_add_inbox" in [tool.name for tool in (await client.list_tools()).tools]
        card = await client.call_tool("board_add_inbox", {"task": "Rotate the keys"})
        assert card.structured_content["id"] == "T-001"
