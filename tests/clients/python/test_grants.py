"""The SDK's own providers for the grants that need no browser."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from mcp import Client
from mcp.client import oauth

pytestmark = pytest.mark.anyio

KEY = rsa.generate_private_key(65537, 2048)
SCOPES = ["read", "write"]


class Provider(BaseHTTPRequestHandler):
    """One document serves as its metadata and as its keys."""

    def do_GET(self):
        issuer = f"http://{self.headers['Host']}"
        document = dict.fromkeys(
            ["issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"], issuer
        ) | {
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
            "keys": [jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)],
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@pytest.fixture
def issuer():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


async def caller(postern, auth):
    """Adds a card, and gives who the audit says did."""
    async with Client(postern.url, auth=auth, read_timeout_seconds=60) as client:
        assert not (await client.call_tool("board_add_inbox", {"task": "Rotate the keys"})).is_error
    return [line["user"] for line in postern.audit() if line.get("tool") == "board_add_inbox"]


async def test_a_service_calls_with_client_credentials(start_postern):
    postern = await start_postern()
    service = json.loads(postern.run("service", "add", "ci-bot", "--role", "editor", "--json"))
    auth = oauth.ClientCredentialsAuth(
        postern.url,
        issuer=postern.url.removesuffix("/mcp"),
        client_id=service["client_id"],
        client_secret=service["client_secret"],
        scopes=SCOPES,
    )
    assert await caller(postern, auth) == ["ci-bot"]


async def test_a_person_calls_with_their_providers_assertion(start_postern, issuer):
    secret = secrets.token_hex()
    postern = await start_postern(f"""[oidc]
        issuer = "{issuer}"
        client_id = "postern"
        default_role = "editor"
        enterprise = true
        enterprise_clients.desktop = "{secret}"
    """)
    gateway = postern.url.removesuffix("/mcp")

    async def assertion(_context):
        now = int(time.time())
        claims = {"iss": issuer, "aud": gateway, "resource": postern.url, "client_id": "desktop", "jti": "1"}
        person = {"sub": "grace", "email": "grace@example.com", "email_verified": True}
        times = {"iat": now, "exp": now + 300}
        return jwt.encode(claims | person | times, KEY, "RS256", {"typ": "oauth-id-jag+jwt"})

    client = oauth.RegisteredClient(issuer=gateway, client_id="desktop", client_secret=secret)
    settings = oauth.ServerSettings(client=client, grant=oauth.jwt_bearer(assertion), scopes=SCOPES)
    app = oauth.OAuthApp("Desktop", store=oauth.InMemoryOAuthStore(), server_settings={postern.url: settings})
    assert await caller(postern, app.auth(postern.url, user_id="grace")) == ["grace@example.com"]
