"""An upstream that is its own OAuth server. Its refresh tokens rotate, and each works once."""

import secrets
import threading
import time
from urllib.parse import parse_qsl, urlsplit

from .upstream import Handler, Upstream

# Long enough for each replica to find its token refused before the first has a new one.
REFRESH_SECONDS = 0.5


class Guard(Handler):
    def do_GET(self):
        origin, address = self.upstream.origin, urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        match address.path:
            case "/.well-known/oauth-authorization-server":
                ends = {"authorization_endpoint": f"{origin}/authorize", "token_endpoint": f"{origin}/token"}
                self.respond(200, {"issuer": origin, "code_challenge_methods_supported": ["S256"], **ends})
            case "/authorize":
                back = f"{query['redirect_uri']}?code=granted&state={query['state']}"
                self.respond(303, headers={"Location": back})
            case _:
                self.respond(404)

    def take(self, body):
        if self.path == "/token":
            tokens = self.upstream.exchange(dict(parse_qsl(body.decode())).get("refresh_token"))
            self.respond(200 if tokens else 400, tokens or {"error": "invalid_grant"})
        elif self.headers["Authorization"] == f"Bearer {self.upstream.access_token}":
            super().take(body)
        else:
            self.respond(401, headers={"WWW-Authenticate": "Bearer"})


class Protected(Upstream):
    handler = Guard

    def __init__(self):
        super().__init__("modern")
        self.name = "wiki"
        self.settings += 'auth = "oauth"\nclient_id = "postern"\n'
        self.lock, self.refreshes, self.refresh_token = threading.Lock(), 0, None
        self.expire()

    def expire(self):
        self.access_token = secrets.token_hex()

    def exchange(self, refresh_token):
        """Without a refresh token, it is a code that is exchanged."""
        with self.lock:
            if refresh_token:
                self.refreshes += 1
                time.sleep(REFRESH_SECONDS)
                if refresh_token != self.refresh_token:
                    return None
            self.access_token, self.refresh_token = secrets.token_hex(), secrets.token_hex()
            tokens = {"access_token": self.access_token, "refresh_token": self.refresh_token}
            return {"token_type": "Bearer", **tokens}
