"""A PostgreSQL server of the test's own, with fsync on."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tests.support.process import Process, free_port

# Small segments make a full disk reach the log as well as the tables.
INIT = "--username postgres --auth trust --encoding UTF8 --locale C.UTF-8 --no-sync --wal-segsize 1"
SETTINGS = "fsync=on max_wal_size=32MB log_statement=ddl listen_addresses=127.0.0.1 unix_socket_directories="


def unprivileged(*paths):
    """PostgreSQL and PgBouncer refuse to run as root. Gives options for `Popen`, and hands over `paths`."""
    options = {"cwd": "/", "env": {}}
    if os.geteuid() == 0:
        for path in paths:
            shutil.chown(path, "postgres")
        options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
    return options


class Postgres(Process):
    def __init__(self, data, log, *, primary=None, tls=None):
        """With a `primary`, it is a streaming standby. With `tls`, a `PrivateCa`, it takes only TLS."""
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        data.mkdir(0o700)
        options = unprivileged(data)
        init = [programs / "initdb", "-D", data, *INIT.split()]
        if primary:
            copy = ["--dbname", primary.url, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
            init = [programs / "pg_basebackup", "-D", data, *copy]
        subprocess.run(init, check=True, stdout=subprocess.DEVNULL, **options)
        port = free_port()
        settings = [f"--{each}" for each in SETTINGS.split()]
        if tls:
            unprivileged(
                shutil.copy(tls.certificate, data / "server.crt"), shutil.copy(tls.key, data / "server.key")
            )
            (data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 trust\n")
            settings.append("--ssl=on")
        command = [programs / "postgres", "-D", data, "-p", str(port), *settings]
        super().__init__(command, log, signal.SIGQUIT, **options)
        self.data, self.port = data, port
        self.url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        self.probe = [programs / "pg_isready", "--quiet", "--dbname", self.url]
        self.psql = [programs / "psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", self.url]

    def start(self):
        self.spawn()
        self.wait_for_output("ready to accept (read-only )?connections")

    def query(self, sql):
        return subprocess.check_output([*self.psql, "--command", sql], text=True).strip()

    def supervise(self):
        """Starts it again if it has ended, and says whether it accepts connections."""
        if not self.is_running():
            self.spawn()
        return subprocess.run(self.probe).returncode == 0

    @contextmanager
    def locking(self, table):
        """Holds up every write to a table."""
        with subprocess.Popen(self.psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:
            print(f"BEGIN; LOCK {table} IN SHARE MODE; SELECT 'held';", file=psql.stdin, flush=True)
            assert psql.stdout.readline() == "held\n"
            yield

    def is_held_up(self, table):
        query = f"SELECT 1 FROM pg_locks WHERE relation = '{table}'::regclass AND NOT granted"
        return bool(self.query(query))

    @contextmanager
    def paused(self):
        """Stops the server and each of its own children, which are in no common process group."""
        server = self.child.pid
        os.kill(server, signal.SIGSTOP)
        os.waitid(os.P_PID, server, os.WSTOPPED)
        # A stopped server neither forks nor reaps, so these ids stay its children's.
        children = [int(pid) for pid in Path(f"/proc/{server}/task/{server}/children").read_text().split()]
        try:
            for pid in children:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in [*children, server]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)


@contextmanager
def running_postgres(log, **options):
    """Takes the options of `Postgres`."""
    # The user postgres cannot enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="postern-hosted-") as storage:
        os.chmod(storage, 0o755)
        with closing(Postgres(Path(storage, "postgres"), log, **options)) as postgres:
            postgres.start()
            yield postgres
