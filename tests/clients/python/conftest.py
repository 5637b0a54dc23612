"""Starts Postern and upstreams, and plays the person in Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from playwright.async_api import async_playwright

CLIENTS = Path(__file__).resolve().parent.parent
POSTERN = Path(os.environ.get("POSTERN_BIN", CLIENTS / "../../target/debug/postern")).resolve()
CLUSTER = [sys.executable, CLIENTS / "../hosted/serve_cluster.py"]
# With POSTERN_CLUSTER set, each gateway is three replicas behind nginx.
SERVE = CLUSTER if os.environ.get("POSTERN_CLUSTER") else [POSTERN, "serve"]


class Server:
    """A process with no variables but `env`, which is ready once it has printed `count` URLs."""

    def __init__(self, command, count, cwd, env):
        self.process = subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.PIPE, text=True)
        self.urls = []
        while len(self.urls) < count:
            line = self.process.stdout.readline()
            assert line, f"{command} ended before it was ready"
            self.urls += re.findall(r"http:\S+", line)

    def stop(self):
        with self.process:
            if self.process.args is CLUSTER:
                self.process.terminate()
                assert self.process.wait() == 0, "the cluster failed"
            else:
                self.process.kill()


class Postern:
    email = "ada@example.com"

    def __init__(self, url, folder, page):
        self.url, self.folder, self.page = url, folder, page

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

    def run(self, *args):
        return subprocess.check_output([POSTERN, *args], cwd=self.folder, env={}, text=True)

    def audit(self):
        return [json.loads(line) for line in self.run("audit", "export").splitlines()]


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
async def browser():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")


@pytest.fixture
def start(request, tmp_path):
    def start(command, count, env):
        server = Server(command, count, tmp_path, env)
        request.addfinalizer(server.stop)
        return server

    return start


@pytest.fixture
def start_everything(start):
    return lambda port=0: start(
        [shutil.which("node"), CLIENTS / "upstreams/everything.js"], 1, {"PORT": str(port)}
    )


@pytest.fixture
async def start_postern(start, browser, tmp_path):
    """Runs `postern serve` in a new folder, and makes the admin from the link that it prints."""

    async def start_postern(settings=None, **env):
        if settings:
            await anyio.Path(tmp_path / "postern.toml").write_text(settings)
        env = {"POSTERN_LISTEN": "127.0.0.1:0", "POSTERN_BIN": str(POSTERN), **env}
        url, setup_link = start(SERVE, 2, env).urls
        postern = Postern(url, tmp_path, page)
        # Each page has its own cookies, so the person must sign in again on `page`.
        async with await browser.new_page() as setup:
            await setup.goto(setup_link)
            await postern.submit_password(setup, "Create admin")
            await setup.get_by_role("heading", name="Your gateway").wait_for()
        return postern

    async with await browser.new_page() as page:
        yield start_postern
