import json
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

# For tests.support.
sys.path.append(str(Path(__file__).resolve().parents[2]))
from container import Container
from helpers import DEPLOY, output
from upstream import Upstream

assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these through .ci/deploy"


@pytest.fixture
def folder():
    """Unlike pytest's own, other users can enter it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def container(folder):
    container = Container(folder / "root")
    yield container
    if container.server:
        print(container.log.read_text())
        if container.server.is_running():
            container.stop()


@pytest.fixture
def compose(folder):
    """The services, as Compose reads them with an .env like the manual's."""
    shutil.copytree(DEPLOY, folder / "deploy")
    variables = f"DATABASE_PASSWORD={secrets.token_hex(32)}\nPOSTERN_MASTER_KEY={secrets.token_hex(32)}\n"
    (folder / "deploy/.env").write_text(f"DOMAIN=localhost\n{variables}")
    config = output("docker-compose", "--file", folder / "deploy/compose.yaml", "config", "--format", "json")
    return json.loads(config)["services"]


@pytest.fixture
def postgres(folder, compose):
    """Sets PostgreSQL up as its image would, and gives a function that runs pg_ctl."""
    settings, home = compose["postgres"]["environment"], folder / "postgres"
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    home.mkdir()
    shutil.chown(home, "postgres")
    (home / "password").write_text(settings["POSTGRES_PASSWORD"])

    def run(program, *arguments):
        subprocess.run([programs / program, *arguments], check=True, cwd=home, user="postgres")

    def control(*action):
        run("pg_ctl", *action, "--silent", "-D", "data", "-l", "log", "-o", f"-k {home}")

    user = f"--username={settings['POSTGRES_USER']}"
    run("initdb", "data", user, "--pwfile=password", "--auth-host=scram-sha-256", "-EUTF8", "--no-sync")
    control("start")
    run("createdb", f"--host={home}", user, settings["POSTGRES_USER"])
    yield control
    if (home / "data/postmaster.pid").exists():
        control("stop", "--mode=immediate")


@pytest.fixture
def composed(postgres, container, compose):
    """The container with the settings that Compose gives it."""
    container.env |= compose["postern"]["environment"]
    for volume in compose["postern"]["volumes"]:
        if volume["type"] == "bind":
            container.add(volume["source"], volume["target"])
    return container


@pytest.fixture
def upstream():
    with ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
