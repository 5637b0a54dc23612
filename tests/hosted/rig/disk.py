"""A small filesystem that can really be filled. Mounting it takes root, or sudo."""

import errno
import os
import subprocess
from contextlib import contextmanager


def as_root(*command):
    subprocess.run(command if os.geteuid() == 0 else ["sudo", "-n", *command], check=True)


class Disk:
    def __init__(self, folder):
        folder.mkdir()
        as_root("mount", "-t", "tmpfs", "-o", "size=512m", "postern-test", folder)
        self.folder = folder

    def close(self):
        # A stopped database's children may take a moment to let go.
        as_root("umount", "--lazy", self.folder)

    @contextmanager
    def full(self):
        """Gives a function that takes whatever room has come free since."""
        path = self.folder / "ballast"

        def fill():
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

        try:
            with path.open("wb", buffering=0) as ballast:
                fill()
                yield fill
        finally:
            path.unlink()
