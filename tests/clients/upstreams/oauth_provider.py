"""The storage behind the Python SDK's OAuth routes, in memory. It serves mcp 1 and 2 alike."""

import secrets
import time

from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.shared.auth import OAuthToken

LIFETIME = 3600


class Provider:
    def __init__(self):
        self.clients, self.requests, self.codes, self.access, self.refresh = {}, {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        key = secrets.token_hex()
        self.requests[key] = client, params
        return f"/login/{key}"

    def log_in(self, key, name):
        """Gives the address that the browser goes back to."""
        client, params = self.requests.pop(key)
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            **params.model_dump(exclude={"state", "scopes"}),
            code=code,
            scopes=params.scopes or [],
            expires_at=time.time() + LIFETIME,
            client_id=client.client_id,
            subject=name,
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self.issue(self.refresh.pop(refresh_token.token))

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        """Only the one that is named, so that a test sees which were."""
        self.access.pop(token.token, None)
        self.refresh.pop(token.token, None)

    def issue(self, grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        shared = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        self.access[access] = AccessToken(token=access, expires_at=int(time.time()) + LIFETIME, **shared)
        self.refresh[refresh] = RefreshToken(token=refresh, **shared)
        scope = " ".join(grant.scopes)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=LIFETIME, scope=scope)
