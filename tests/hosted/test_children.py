"""Children are confined whoever Postern runs as, and launchers download once for everyone."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from rig.editor import Editor
from rig.private_ca import PrivateCa
from rig.registry import CHILD, TARBALL, WHEEL, registry
from tests.support.postern import Postern, binary
from tests.support.process import wait_until

AS_ROOT = [] if os.geteuid() == 0 else ["/usr/bin/sudo", "-n"]
USERS = {
    "root": AS_ROOT,
    "nobody": [*AS_ROOT, "/usr/bin/setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"],
}
PYTHON = "/usr/bin/python3"


@pytest.fixture
def folder():
    """Open to every user, with a copy of the binary that a child may try to damage."""
    folder = Path(tempfile.mkdtemp(prefix="postern-children-"))
    folder.chmod(0o777)
    for source, name in [(binary(), "postern"), (CHILD, "child.py")]:
        shutil.copy(source, folder / name)
    yield folder
    subprocess.run([*AS_ROOT, "rm", "-r", folder], check=True)


@contextmanager
def serving(folder, settings, prefix=()):
    """Gives a function that adds a viewer, and returns their editor."""
    (folder / "postern.toml").write_text(f'listen = "127.0.0.1:0"\n{settings}')
    variables = [f"PATH={os.environ['PATH']}", "ONLY_FOR_POSTERN=yes"]
    postern = Postern(folder, command=[*prefix, "/usr/bin/env", "-i", *variables, folder / "postern"])
    with postern.serving() as server:
        url = f"http://{server.address}"
        yield lambda name: Editor(url, postern.add_user(f"{name}@example.com", "viewer"))


def state(editor, upstream):
    def settled():
        upstreams = editor.call("postern_status").content["upstreams"]
        return next(
            (one for one in upstreams if one["name"] == upstream and one["state"] != "connecting"), None
        )

    return wait_until(f"{upstream} has started or failed", settled, pause=0.25)


def succeeds(editor, command, upstream="local"):
    answer = editor.call(f"{upstream}_get_output", command=command)
    assert answer.outcome == "ok", answer
    return answer.content["status"] == 0


@pytest.mark.parametrize("user", USERS)
def test_a_child_reaches_nothing_of_posterns(folder, user):
    settings = f"upstreams.local.command = {json.dumps([PYTHON, str(folder / 'child.py')])}"
    subprocess.run([*AS_ROOT, "chown", "-R", user, folder], check=True)
    with serving(folder, settings, USERS[user]) as viewer, viewer("ann") as ann:
        assert state(ann, "local")["state"] == "up"
        assert succeeds(ann, f"test $(id -un) = {user} && echo >own && cat {folder}/child.py")
        for attempt in [
            *(f"cat {folder}/{name}" for name in ("postern-data/master.key", "postern-data/postern.db")),
            f"cat {folder}/postern.toml",
            f"echo >>{folder}/postern.toml",
            f"cat {folder}/postern.log",
            "grep -s ONLY_FOR_POSTERN /proc/[0-9]*/environ | grep -q .",
            f"rm -f {folder}/postern",
            f"cp /bin/true new && mv -f new {folder}/postern",
            f"mv {folder} {folder}.moved",
            "echo >/etc/postern-planted",
            'head -c 1 "$(findmnt -no SOURCE /)"',
        ]:
            assert not succeeds(ann, attempt), attempt


def test_without_landlock_a_child_starts_only_as_another_user_or_unconfined(folder):
    command = json.dumps([PYTHON, str(folder / "child.py")])
    keys = {"plain": "", "apart": 'user = "nobody"', "open": "sandbox = false"}
    settings = "".join(f"[upstreams.{name}]\ncommand = {command}\n{key}\n" for name, key in keys.items())
    old_kernel = [*AS_ROOT, PYTHON, CHILD.with_name("without_landlock.py")]
    with serving(folder, settings, old_kernel) as viewer, viewer("ann") as ann:
        plain = state(ann, "plain")
        assert plain["state"] == "down" and "`user`, or `sandbox = false`" in plain["cause"]
        assert [state(ann, name)["state"] for name in ("apart", "open")] == ["up", "up"]
        read_key = f"cat {folder}/postern-data/master.key"
        assert [succeeds(ann, read_key, name) for name in ("apart", "open")] == [False, True]


def launching(launcher, origin):
    """The settings of a child that comes from the registry at `origin`, and the path that it downloads."""
    options, package = {
        "npx": (["--yes", "--no-audit", "--no-update-notifier", f"--registry={origin}"], TARBALL),
        "uvx": (["--no-config", f"--python={PYTHON}", f"--default-index={origin}/simple"], WHEEL),
    }[launcher]
    return f"upstreams.local.command = {json.dumps([launcher, *options, 'child'])}", package


@pytest.mark.parametrize("launcher", ["npx", "uvx"])
def test_a_launcher_downloads_once_for_everyone(folder, launcher):
    with registry() as (origin, downloads):
        settings, package = launching(launcher, origin)
        with serving(folder, settings) as viewer:
            homes, first = set(), None
            for name in ("ann", "bob", "cy"):
                with viewer(name) as editor:
                    assert state(editor, "local")["state"] == "up"
                    first = first or downloads[package]
                    homes.add(editor.call("local_get_output", command="echo $HOME").content["output"])
        assert len(homes) == 3 and first > 0 and downloads[package] == first


@pytest.mark.parametrize("launcher", ["npx", "uvx"])
def test_a_launcher_trusts_the_private_ca_in_posterns_settings(folder, launcher):
    with registry(PrivateCa(folder)) as (origin, downloads):
        settings, package = launching(launcher, origin)
        with serving(folder, f'network.ca_file = "ca.pem"\n{settings}') as viewer, viewer("ann") as ann:
            health = state(ann, "local")
            assert health["state"] == "up", health
            assert succeeds(ann, "true") and downloads[package] > 0


@pytest.mark.parametrize("launcher", ["npx", "uvx"])
def test_a_launcher_that_does_not_trust_its_registry_says_so_in_its_health(folder, launcher):
    with registry(PrivateCa(folder)) as (origin, downloads):
        settings, _ = launching(launcher, origin)
        # Their own retries take up to a minute.
        settings += '\nupstreams.local.env = { npm_config_fetch_retries = "0", UV_HTTP_RETRIES = "0" }'
        with serving(folder, settings) as viewer, viewer("ann") as ann:
            health = state(ann, "local")
        assert health["state"] == "down" and "certificate" in health["cause"], health
        assert not downloads
