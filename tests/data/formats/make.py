"""Stores a small database in the format of the debug build, or of the one that POSTERN_BIN names.

Run it once for each new migration. The files of a released format are never made again.
Every key and token in them is made up here, and opens nothing else.
"""

import base64
import hashlib
import json
import re
import secrets
import socket
import sqlite3
import sys
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[3]))
from tests.support.postern import ANY_PORT, Postern

ANN, PASSWORD = "ann@example.com", "a long enough password"
CALLBACK = "https://app.example/callback"
POLICY = """
[roles.gardener]
read = "allow"
write = "allow"
destructive = "confirm"
allow_for = "1h"
guard = { destinations = "confirm", secrets = "mask" }
quota = ["500/day"]

[toolsets.cards]
tools = ["board_*"]
"""


class Stay(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


def main(folder):
    facts = {"master_key": secrets.token_hex(32)}
    postern = Postern(folder, ANY_PORT | {"POSTERN_MASTER_KEY": facts["master_key"]})
    (folder / "policy.toml").write_text(POLICY)
    postern.run("policy", "apply", "policy.toml")
    facts["script_token"] = postern.add_user(ANN, "gardener", PASSWORD)
    # Postern dials a stored upstream on loopback only where `[network]` says so, and here it does not.
    with socket.create_server(("127.0.0.1", 0)) as nobody:
        url = f"http://127.0.0.1:{nobody.getsockname()[1]}/mcp"
        opened = Postern(folder, postern.env | {"POSTERN_NETWORK_UPSTREAMS": "127.0.0.1/32"})
        opened.run("upstream", "add", "away", url, "--timeout", "1s", check=False)
    with postern.serving() as server:
        facts |= use(f"http://{server.address}", facts["script_token"])
    facts["checkpoint"] = postern.run("audit", "verify").split()[-1]

    database = sqlite3.connect(folder / "postern-data/postern.db", isolation_level=None)
    (number,) = database.execute("SELECT MAX(version) FROM _sqlx_migrations").fetchone()
    target = Path(__file__).with_name(f"{number}.db")
    database.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512")
    database.execute("VACUUM INTO ?", [str(target)])
    target.with_suffix(".json").write_text(json.dumps(facts, indent=2) + "\n")


def use(base, token):
    opener = urllib.request.build_opener(
        Stay, urllib.request.HTTPCookieProcessor, urllib.request.ProxyHandler({})
    )

    def send(path, form=None, body=None):
        data = json.dumps(body) if body else form and urllib.parse.urlencode(form)
        headers = {"content-type": "application/json", "authorization": f"Bearer {token}"} if body else {}
        try:
            request = urllib.request.Request(base + path, data and data.encode(), headers)
            return opener.open(request).read().decode()
        except urllib.error.HTTPError as error:
            assert error.code == 303, error.read()
            return error.headers["location"]

    def submit(path, **fields):
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', send(path))
        return send(path.split("?")[0], {name: text.replace("&#38;", "&") for name, text in hidden} | fields)

    def call(name, **arguments):
        params = {"name": name, "arguments": arguments}
        return send("/mcp", body={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})

    call("notes_add_item", content="Descale the kettle with vinegar every month.", type="text")
    card = json.loads(call("board_create_task", title="Water the 植物, says bob@example.org"))["result"][
        "structuredContent"
    ]
    approval = re.search(r"/approvals/\w+", call("board_delete_task", id=card["id"]))[0]

    submit("/sign-in", email=ANN, password=PASSWORD)
    submit(re.search(r"/approvals/\w+", call("board_delete_board", board="attic"))[0], allow_for="1h")
    client_id = json.loads(send("/register", body={"redirect_uris": [CALLBACK]}))["client_id"]
    client, verifier = {"client_id": client_id, "redirect_uri": CALLBACK}, secrets.token_hex(32)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    asked = client | {"response_type": "code", "code_challenge": challenge, "code_challenge_method": "S256"}
    back = submit("/authorize?" + urllib.parse.urlencode(asked), decision="approve")
    code = re.search(r"code=([^&]+)", back)[1]
    tokens = send(
        "/token", client | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    )
    return {
        "approval_path": approval,
        "client_id": client_id,
        "refresh_token": json.loads(tokens)["refresh_token"],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
