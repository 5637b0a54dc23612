"""PgBouncer as Debian ships it, but for its address and files."""

import shutil
from contextlib import closing, contextmanager

from tests.support.process import Process, free_port

from .postgres import unprivileged

SETTINGS = """
[databases]
postgres = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = md5
auth_file = {users}
"""


@contextmanager
def pgbouncer(postgres, log, extra_settings=""):
    """Gives the database's URL."""
    port, settings, users = (
        free_port(),
        postgres.data.with_name("pgbouncer.ini"),
        postgres.data.with_name("users"),
    )
    users.write_text('"postgres" "secret"\n')
    settings.write_text(SETTINGS.format(server_port=postgres.port, port=port, users=users) + extra_settings)
    command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", settings]
    with closing(Process(command, log, **unprivileged(settings, users))) as pooler:
        pooler.spawn()
        pooler.wait_for_output("process up")
        yield f"postgres://postgres:secret@127.0.0.1:{port}/postgres"
