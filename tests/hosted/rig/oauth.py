"""An editor's OAuth grant."""

import base64
import hashlib
import json
import secrets
from urllib.parse import parse_qs, urlencode, urlsplit

from .browser import FORM
from .web import fetch

# Never opened: the code is read from the redirect.
CALLBACK = "http://127.0.0.1/callback"


def register(origin, headers=None):
    client = json.dumps({"client_name": "Hosted tests", "redirect_uris": [CALLBACK]})
    return fetch(origin, "POST", "/register", client, {"Content-Type": "application/json", **(headers or {})})


class Grant:
    def __init__(self, browser):
        """Registers a client, to which the person signed in at `browser` consents."""
        self.origins, verifier = browser.origins, secrets.token_urlsafe(48)
        self.client_id = register(next(self.origins)).json()["client_id"]
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
        request = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": CALLBACK,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        back = browser.submit(f"/authorize?{urlencode(request)}", decision="approve", scope="destructive")
        [code] = parse_qs(urlsplit(back.headers["Location"]).query)["code"]
        self._exchange("authorization_code", code=code, code_verifier=verifier, redirect_uri=CALLBACK)

    def refresh(self):
        self._exchange("refresh_token", refresh_token=self.refresh_token)

    def revoke(self):
        self._post(next(self.origins), "/revoke", token=self.refresh_token)

    def request(self, origin, grant_type, **fields):
        """Asks for tokens, and does not keep them."""
        return self._post(origin, "/token", grant_type=grant_type, **fields).json()

    def _exchange(self, grant_type, **fields):
        tokens = self.request(next(self.origins), grant_type, **fields)
        self.access_token, self.refresh_token = tokens["access_token"], tokens["refresh_token"]

    def _post(self, origin, path, **fields):
        reply = fetch(origin, "POST", path, urlencode({"client_id": self.client_id, **fields}), FORM)
        assert reply.status == 200, reply.text
        return reply
