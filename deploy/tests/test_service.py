"""No systemd runs here, so the unit's command is traced, and held against the unit's filters."""

import os
import re
import shutil
import signal
import subprocess

from helpers import DEPLOY, call, editor, fail_to_sign_in, listens, output, wait_for, works
from tests.support.postern import Postern, binary

UNIT = (DEPLOY / "postern.service").read_text()


def setting(key):
    return [word for value in re.findall(rf"^{key}=(.*)$", UNIT, re.MULTILINE) for word in value.split()]


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", output("systemd-analyze", "syscall-filter", name), re.MULTILINE)
    return set().union(*map(system_calls, members))


def test_the_unit_allows_all_that_postern_asks_of_the_kernel(folder, upstream):
    program, state, settings = folder / "postern", folder / "state", folder / "postern.toml"
    shutil.copy(binary(), program)
    state.mkdir()
    shutil.chown(state, "nobody")
    settings.write_text(f"""
        data_dir = "{state}"
        network.pages = ["127.0.0.1/32"]
        upstreams.remote.url = "{upstream}/mcp"
        upstreams.child.command = ["true"]
    """)
    ours = {"/usr/local/bin/postern": program, "/etc/postern/postern.toml": settings}
    start = [ours.get(word, word) for word in setting("ExecStart")]
    as_nobody = ["/usr/sbin/runuser", "-u", "nobody", "--", program, "--config", settings]
    token = Postern(state, command=as_nobody).add_user("sam@example.com", "editor")

    strace = subprocess.Popen(["strace", "-f", "-u", "nobody", "-o", folder / "trace", *start], cwd=state)
    try:
        wait_for(lambda: listens(8080))
        with editor("http://127.0.0.1:8080", token) as client:
            assert works(client)
            saved = call(client, "notes_add_item", type="url", content=f"{upstream}/page")
            assert saved["structuredContent"]["page_read"]
            fail_to_sign_in(client)
    finally:
        os.kill(int(output("pgrep", "--parent", str(strace.pid))), signal.SIGTERM)
    assert strace.wait(30) == 0

    allowed = set()
    for name in setting("SystemCallFilter"):
        allowed = allowed - system_calls(name[1:]) if name.startswith("~") else allowed | system_calls(name)
    trace = (folder / "trace").read_text()
    used = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    assert "execve" in used and used - allowed == set()
    assert set(re.findall(r" socket\((\w+)", trace)) <= set(setting("RestrictAddressFamilies"))
    # MemoryDenyWriteExecute
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace)
