"""nginx with the configuration that Postern ships, on loopback and without TLS."""

import os
import re
import shutil
import signal
from pathlib import Path

from tests.support.process import Process

SHIPPED = Path(__file__).resolve().parents[3] / "deploy/nginx.conf"

# One worker, so that the log is in the order of the turns.
MAIN = """
daemon off;
worker_processes 1;
pid nginx.pid;
error_log stderr notice;
events { worker_connections 4096; }
http {
    log_format replicas '$upstream_addr';
    access_log replicas.log replicas;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    include site.conf;
}
"""


def site(port, replica_ports):
    text = re.sub(r"(?m)^\s*(ssl_|access_log |error_log |listen (?!443 ssl;)).*$", "", SHIPPED.read_text())
    changes = {f"server 127.0.0.1:{8081 + n}": f"server 127.0.0.1:{to}" for n, to in enumerate(replica_ports)}
    for old, new in {**changes, "listen 443 ssl;": f"listen 127.0.0.1:{port};"}.items():
        assert old in text, f"{SHIPPED} lacks `{old}`"
        text = text.replace(old, new)
    return text


class Nginx(Process):
    def __init__(self, folder, port, replica_ports):
        folder.mkdir()
        (folder / "nginx.conf").write_text(("user root;" if os.geteuid() == 0 else "") + MAIN)
        (folder / "site.conf").write_text(site(port, replica_ports))
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        command = [program, "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
        super().__init__(command, folder.with_suffix(".log"), signal.SIGTERM)
        self.folder = folder

    def start(self):
        self.spawn()
        self.wait_for_output("start worker process")

    def served(self):
        """For each finished request, the port of the replica that had it last."""
        log = (self.folder / "replicas.log").read_text()
        return [int(port) for port in re.findall(r":(\d+)\n", log)]
