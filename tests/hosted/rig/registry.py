"""A package registry for npm and for Python, whose one package is `child.py`. It counts downloads."""

import io
import json
import tarfile
import threading
import zipfile
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CHILD = Path(__file__).with_name("child.py")
PACKAGE = {"name": "child", "version": "1.0.0", "bin": {"child": "child.py"}}
TARBALL, WHEEL = "/child-1.0.0.tgz", "/child-1.0.0-py3-none-any.whl"


def tarball():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, data in [("package.json", json.dumps(PACKAGE).encode()), ("child.py", CHILD.read_bytes())]:
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def wheel():
    about = {
        "METADATA": "Metadata-Version: 2.1\nName: child\nVersion: 1.0.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nchild = child:main\n",
        "RECORD": "child.py,,\n",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.write(CHILD, "child.py")
        for name, text in about.items():
            archive.writestr(f"child-1.0.0.dist-info/{name}", text)
    return packed.getvalue()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.downloads[self.path] += 1
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        kind, body = self.server.files.get(self.path, ("text/plain", b""))
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.send_header("Cache-Control", "public, max-age=600")
        self.end_headers()
        return body


@contextmanager
def registry(tls=None):
    """Gives its origin, and the number of downloads by path. With `tls`, a `PrivateCa`, it speaks https."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.server_context().wrap_socket(server.socket, server_side=True)
        origin = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        versions = {"1.0.0": {**PACKAGE, "dist": {"tarball": origin + TARBALL}}}
        listing = {"name": "child", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        server.downloads = Counter()
        server.files = {
            "/child": ("application/json", json.dumps(listing).encode()),
            "/simple/child/": ("text/html", f'<a href="{WHEEL}">{WHEEL[1:]}</a>'.encode()),
            TARBALL: ("application/gzip", tarball()),
            WHEEL: ("application/zip", wheel()),
        }
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield origin, server.downloads
        server.shutdown()
