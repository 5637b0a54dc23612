"""A hosted Postern: one node on SQLite, or three replicas on PostgreSQL behind nginx."""

import random
import secrets
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.postern import SETUP_LINK, Postern, Server, binary
from tests.support.process import HANG, free_port, wait_until

from .disk import Disk
from .nginx import Nginx
from .postgres import Postgres

PASSWORD = "correct horse battery"

# No quota or limit that a test does not ask for gets in its way, and every refusal is recorded.
ROOMY = {
    "POSTERN_LIMITS_AUDITED_REFUSALS": "1000000",
    "POSTERN_LIMITS_CALLS_IN_FLIGHT": "300",
    "POSTERN_LIMITS_PENDING_APPROVALS": "1000000",
    "POSTERN_LIMITS_REGISTRATIONS_PER_ADDRESS": "1000/min",
}
POLICY = """
[roles.busy]
read = "allow"
write = "allow"
destructive = "confirm"
quota = ["100000/s"]

[roles.daily]
read = "allow"
write = "allow"
quota = ["5/day"]

[roles.rationed]
read = "allow"
quota = ["100/hour"]
"""


class Node(Server):
    def __init__(self, port, log, cwd, env, memory):
        cap = ["/usr/bin/prlimit", f"--data={memory << 20}"] if memory else []
        env = {**env, "POSTERN_LISTEN": f"127.0.0.1:{port}"}
        super().__init__(Postern(cwd, env, [*cap, binary()]), log, signal.SIGKILL)
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    @contextmanager
    def restarting(self):
        """The block runs once the node has begun to stop. It must then end well, and is started again."""
        self.child.send_signal(signal.SIGTERM)
        wait_until(f"{self.url} is stopping", lambda: "stopping" in self.output())
        try:
            yield
        finally:
            status = self.child.wait(HANG)
            self.spawn()
            self.wait_until_ready()
        assert status == 0


class Gateway(ExitStack):
    """Everything but Postern runs once this is entered. `folder` keeps the settings and the logs.

    `memory` caps each node, in MiB. A gateway that is `replacing` another takes its URL and key.
    """

    def __init__(self, folder, *, cluster, env=None, small_disk=False, memory=None, replacing=None):
        super().__init__()
        folder.mkdir(exist_ok=True)
        self.folder, self.is_cluster, self.has_small_disk, self.memory = folder, cluster, small_disk, memory
        self.port = replacing.port if replacing else free_port()
        self.key = replacing.key if replacing else secrets.token_urlsafe(32)
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "POSTERN_PUBLIC_URL": self.url,
            "POSTERN_MASTER_KEY": self.key,
            "POSTERN_TRUSTED_PROXIES": "127.0.0.1",
            **(env or {}),
        }
        self.postern = Postern(folder, self.env)

    def __enter__(self):
        with ExitStack() as stack:
            self._prepare(stack)
            self.push(stack.pop_all())
        return self

    def _prepare(self, stack):
        # The user postgres cannot enter pytest's folders.
        storage = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="postern-hosted-")))
        storage.chmod(0o755)
        if self.has_small_disk:
            self.disk = Disk(storage / "disk")
            stack.callback(self.disk.close)
            storage = self.disk.folder
        self.env["POSTERN_DATA_DIR"] = str(storage / "postern")
        ports = [free_port() for _ in range(3)] if self.is_cluster else [self.port]
        if self.is_cluster:
            self.postgres = Postgres(storage / "postgres", self.folder / "postgres.log")
            self.nginx = Nginx(self.folder / "nginx", self.port, ports)
            self.env["POSTERN_DATABASE_URL"] = self.postgres.url
            for server in (self.postgres, self.nginx):
                stack.callback(server.close)
                server.start()
        self.nodes = []
        for number, port in enumerate(ports, 1):
            # Replicas share no folder, so no file lock can put them in line.
            env = self.env | ({"POSTERN_DATA_DIR": str(storage / str(port))} if self.is_cluster else {})
            self.nodes.append(
                Node(port, self.folder / f"postern-{number}.log", self.folder, env, self.memory)
            )
            stack.callback(self.nodes[-1].close)

    def name_upstreams(self, upstreams):
        tables = [f"[upstreams.{upstream.name}]\n{upstream.settings}" for upstream in upstreams]
        (self.folder / "postern.toml").write_text("".join(tables))

    def start(self):
        """Starts all nodes at the same moment."""
        for node in self.nodes:
            node.spawn()
        for node in self.nodes:
            node.wait_until_ready()

    def setup_link(self):
        """Each node prints one, and any of them must work."""
        return random.choice(self.nodes).wait_for_output(SETUP_LINK)[1]

    def apply_policy(self):
        (self.folder / "policy.toml").write_text(POLICY)
        self.postern.run("policy", "apply", "policy.toml")

    def add_user(self, email, role="busy"):
        """Returns a token of theirs."""
        return self.postern.add_user(email, role, PASSWORD)

    def verified_audit(self):
        self.postern.run("audit", "verify")
        return self.postern.audit()
