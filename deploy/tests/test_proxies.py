"""Caddy as compose.yaml runs it, and nginx.conf, each in front of the real binary."""

import json
import os
import re
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest
from helpers import DEPLOY, editor, fail_to_sign_in, output, request, serving, wait_for, works

CLIENT = "127.0.0.9"


@contextmanager
def caddy(folder, compose, log):
    env = os.environ | compose["caddy"]["environment"] | {"XDG_DATA_HOME": folder, "XDG_CONFIG_HOME": folder}
    with serving(443, "caddy", "run", "--config", DEPLOY / "Caddyfile", env=env, stderr=log):
        wait_for(lambda: "certificate obtained" in (folder / "proxy.log").read_text())
        yield folder / "caddy/pki/authorities/local/root.crt"


@contextmanager
def nginx(folder, _compose, log):
    output(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=localhost"),
        *("-keyout", folder / "privkey.pem", "-out", folder / "fullchain.pem"),
    )
    site = (DEPLOY / "nginx.conf").read_text().replace("/etc/ssl/postern", str(folder))
    site = site.replace("/var/log/nginx/postern.log", log.name)
    config = folder / "nginx.conf"
    spools = "".join(
        f"{name}_temp_path {folder}/{name};" for name in ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]
    )
    config.write_text(f"daemon off; pid {folder}/pid; events {{}} http {{ access_log off; {spools} {site} }}")
    command = ("nginx", "-e", "stderr", "-c", config)
    output(*command, "-t")
    with serving(443, *command, stderr=log):
        yield folder / "fullchain.pem"


@pytest.fixture(params=[caddy, nginx])
def client(request, folder, compose, composed):
    composed.env["POSTERN_TRUSTED_PROXIES"] = "127.0.0.1/32"
    if request.param is nginx:
        # The other two replicas are down.
        composed.env["POSTERN_LISTEN"] = "127.0.0.1:8082"
    composed.start()
    with (folder / "proxy.log").open("a") as log, request.param(folder, compose, log) as certificate:
        trust = ssl.create_default_context(cafile=certificate)
        transport = httpx2.HTTPTransport(verify=trust, local_address=CLIENT)
        with editor("https://localhost", composed.token(), transport=transport) as client:
            yield client


def test_compose_trusts_caddy_alone_and_publishes_nothing_else(compose):
    address = compose["caddy"]["networks"]["front"]["ipv4_address"]
    assert compose["postern"]["environment"]["POSTERN_TRUSTED_PROXIES"] == f"{address}/32"
    assert [name for name, service in compose.items() if "ports" in service] == ["caddy"]


def test_calls_and_open_streams_pass(client):
    assert works(client)
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    listen = request("subscriptions/listen", notifications={"toolsListChanged": True}, _meta=meta)
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "subscriptions/listen"}
    # This stream never ends, so a proxy that buffered it would deliver nothing.
    with client.stream("POST", "/mcp", json=listen, headers=headers) as stream:
        assert "acknowledged" in next(line for line in stream.iter_lines() if line.startswith("data:"))
    assert client.get("/metrics").status_code == 404


def test_the_largest_body_passes(client):
    body = json.dumps(request("ping")).ljust(8 << 20)
    reply = client.post("/mcp", content=body, headers={"Content-Type": "application/json"})
    assert reply.json()["result"] == {}
    assert client.post("/mcp", json=request("ping", padding="x" * (8 << 20))).json()["error"]


def test_a_client_cannot_choose_its_address_or_its_request_id(client, composed):
    client.headers.update({"X-Forwarded-For": "127.0.0.66", "X-Request-Id": "chosen-by-the-client"})
    assert works(client)
    fail_to_sign_in(client)
    *_, call, failure = map(json.loads, composed.postern.run("audit", "export").splitlines())
    assert failure["detail"]["address"] == CLIENT
    assert call["detail"]["request_id"] != "chosen-by-the-client"


def test_the_log_shows_a_failure_but_no_link_or_code(client, composed, folder):
    composed.stop()
    client.headers["Referer"] = "https://localhost/invite/hunter2"
    paths = ["/setup/hunter2", "/invite/hunter2", "/authorize?code=hunter2"]
    with ThreadPoolExecutor() as pool:
        assert [reply.status_code for reply in pool.map(client.get, paths)] == [502] * 3
    log = folder / "proxy.log"
    wait_for(lambda: len(re.findall(r'"status":"?502', log.read_text())) == 3)
    assert "hunter2" not in log.read_text()
