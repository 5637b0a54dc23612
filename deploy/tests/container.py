"""Stands in for a container engine: a root folder with only the binary, its libraries and the root
certificates, in which a command runs as process 1, with the image's user, folder and environment."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import dockerfile
from helpers import output, wait_for
from tests.support.postern import Postern, binary
from tests.support.process import Process


class Container:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.env = dict(dockerfile.ENV)
        self.server: Process | None = None
        self.log = root.with_name("postern.log")
        libraries = re.findall(r"/\S+", output("ldd", binary()))
        for file in [*libraries, "/etc/hosts", "/etc/ssl/certs/ca-certificates.crt"]:
            self.add(file, file)
        self.add(binary(), dockerfile.PROGRAM)
        for folder in ["/proc", "/dev", dockerfile.WORKDIR, *dockerfile.VOLUMES]:
            self.path(folder).mkdir(parents=True)
        for volume in dockerfile.VOLUMES:
            os.chown(self.path(volume), dockerfile.UID, dockerfile.GID)

    def path(self, inside: str) -> Path:
        return self.root / inside.lstrip("/")

    def add(self, source: str | Path, inside: str) -> None:
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self.path(inside))

    def command(self, *command: str) -> list[str]:
        return [
            *("env", "-i", *(f"{name}={value}" for name, value in self.env.items())),
            *("unshare", "--pid", "--kill-child", "--mount-proc", f"--root={self.root}"),
            *(f"--wd={dockerfile.WORKDIR}", f"--setuid={dockerfile.UID}", f"--setgid={dockerfile.GID}"),
            *command,
        ]

    @property
    def postern(self) -> Postern:
        return Postern(self.root, command=self.command(*dockerfile.ENTRYPOINT))

    def token(self) -> str:
        return self.postern.add_user("sam@example.com", "editor")

    def is_healthy(self) -> bool:
        return subprocess.run(self.command(*dockerfile.HEALTHCHECK)).returncode == 0

    def start(self) -> None:
        self.server = Process(self.command(*dockerfile.ENTRYPOINT, *dockerfile.CMD), self.log, stdout=None)
        self.server.spawn()
        wait_for(self.is_healthy)

    def stop(self) -> int:
        assert self.server
        # unshare passes no signal on.
        for child in output("pgrep", "--parent", str(self.server.child.pid)).split():
            os.kill(int(child), signal.SIGTERM)
        return self.server.child.wait(30)
