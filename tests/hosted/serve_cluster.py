"""Stands in for `postern serve`, with a whole cluster. The SDK tests run it when POSTERN_CLUSTER is set.

It prints the MCP URL and the setup link, and leaves the working folder so that commands reach the
cluster's database. On SIGTERM it stops everything, and fails unless each replica has served.
"""

import os
import signal
import sys
from pathlib import Path

from rig.gateway import Gateway


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path.cwd()
    with Gateway(folder, cluster=True, env=dict(os.environ)) as gateway:
        settings, key = folder / "postern.toml", folder / "postern-data/master.key"
        settings.touch()
        shared = f'public_url = "{gateway.url}"\ndatabase_url = "{gateway.postgres.url}"\n'
        settings.write_text(shared + settings.read_text())
        key.parent.mkdir()
        key.touch(0o600)
        key.write_text(gateway.key)
        gateway.start()
        try:
            print(f"MCP URL: {gateway.url}/mcp\n{gateway.setup_link()}", flush=True)
            signal.pause()
        except KeyboardInterrupt:
            for node in gateway.nodes:
                node.assert_running()
        if idle := {node.port for node in gateway.nodes} - set(gateway.nginx.served()):
            sys.exit(f"no request reached the replicas on {idle}")


if __name__ == "__main__":
    main()
