"""Starts Postern and upstreams, and plays the person in Chromium."""

import os
import shutil
import signal
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import anyio
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from playwright.async_api import async_playwright

sys.path.append(str(Path(__file__).resolve().parents[3]))
from tests.support.postern import ANY_PORT, ROOT, SETUP_LINK, Postern, binary
from tests.support.process import Process


@contextmanager
def serving_cluster(postern):
    """Three replicas behind nginx, which take the place of each gateway when POSTERN_CLUSTER is set."""
    command = [sys.executable, ROOT / "tests/hosted/serve_cluster.py"]
    env = {**postern.env, "POSTERN_BIN": str(binary())}
    cluster = Process(command, postern.folder / "cluster.log", signal.SIGTERM, cwd=postern.folder, env=env)
    with closing(cluster):
        cluster.spawn()
        yield cluster
    assert cluster.child.returncode == 0, f"the cluster failed:\n{cluster.output()}"


class Gateway(Postern):
    """A running Postern, with its admin at `page`."""

    email = "ada@example.com"

    def __init__(self, url, folder, page):
        super().__init__(folder)
        self.url, self.page = url, page

    def client(self, **options):
        """The SDK's client, given only the URL."""
        auth = BrowserAuth("Python SDK", open_url=self.consent)
        return Client(self.url, auth=auth, read_timeout_seconds=60, **options)

    async def consent(self, link):
        await self.page.goto(link)
        await self.submit_password(self.page, "Sign in")
        await self.page.get_by_role("button", name="Connect").click()

    async def submit_password(self, page, button):
        await page.get_by_label("Email").fill(self.email)
        await page.get_by_label("Password").fill("correct horse battery")
        await page.get_by_role("button", name=button).click()

    async def wait_for_tool(self, client, name):
        """Postern does not hold its start for a slow upstream."""
        with anyio.fail_after(60):
            while name not in [tool.name for tool in (await client.list_tools()).tools]:
                await anyio.sleep(0.1)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
async def browser():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")


@pytest.fixture
def start_everything(request, tmp_path):
    """The process that it gives has a `url`."""

    def start_everything(port=0):
        command = [shutil.which("node"), ROOT / "tests/clients/upstreams/everything.js"]
        server = Process(command, tmp_path / "everything.log", env={"PORT": str(port)})
        request.addfinalizer(server.close)
        server.spawn()
        server.url = server.wait_for_output(r"(http:\S+)\n")[1]
        return server

    return start_everything


@pytest.fixture
async def start_postern(browser, tmp_path):
    """Runs `postern serve` in a new folder, and makes the admin from the link that it prints."""

    async def start_postern(settings=None, **env):
        if settings:
            await anyio.Path(tmp_path / "postern.toml").write_text(settings)
        serving = serving_cluster if os.environ.get("POSTERN_CLUSTER") else Postern.serving
        server = stack.enter_context(serving(Postern(tmp_path, ANY_PORT | env)))
        stack.callback(lambda: print(server.output()))
        postern = Gateway(server.wait_for_output(r"MCP URL: (\S+)\n")[1], tmp_path, page)
        # Each page has its own cookies, so the person must sign in again on `page`.
        async with await browser.new_page() as setup:
            await setup.goto(server.wait_for_output(SETUP_LINK)[1])
            await postern.submit_password(setup, "Create admin")
            await setup.get_by_role("heading", name="Your gateway").wait_for()
        return postern

    with ExitStack() as stack:
        async with await browser.new_page() as page:
            yield start_postern
