//! Postern as a client of one authorization server: how it becomes known there, and asks for tokens.

use oauth2::basic::{BasicClient, BasicErrorResponseType, BasicRequestTokenError, BasicTokenResponse};
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, ClientId, ClientSecret, EndpointNotSet, EndpointSet, TokenResponse, TokenUrl,
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::discovery::{AuthServer, lists};
use super::{ConnectError, Credentials};
use crate::db::{self, Tx, sql};
use crate::net::Unreachable;
use crate::util::clock::Time;

/// All that a request for tokens needs. It is only ever stored sealed.
#[derive(Clone, Deserialize, Serialize)]
pub struct Party {
    pub server: AuthServer,
    pub resource: String,
    pub client: Client,
}

/// As a registration's reply spells it (RFC 7591 §3.2.1).
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Client {
    client_id: String,
    client_secret: Option<String>,
    client_secret_expires_at: Option<i64>,
    token_endpoint_auth_method: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Tokens {
    pub party: Party,
    pub access: String,
    pub refresh: Option<String>,
    /// In milliseconds, a little before the access token expires.
    pub renew_at: Option<i64>,
    pub expires_at: Option<i64>,
}

pub enum TokenFault {
    /// The grant, or Postern's registration, is no more.
    Dead,
    Passing(String),
}

impl Credentials {
    /// The configured client, or a registration, or else a metadata document. A document comes
    /// last because it works only if the authorization server can reach Postern.
    pub(super) async fn client_at(&self, server: &AuthServer, now: Time) -> Result<Client, ConnectError> {
        if let Some(id) = &self.settings.id {
            self.bind_to_issuer(id, &server.issuer).await?;
            return Ok(Client { client_id: id.clone(), ..Client::default() });
        }
        if server.registration_endpoint.is_none() && server.client_id_metadata_document_supported == Some(true) {
            return Ok(Client { client_id: self.document_url(), ..Client::default() });
        }
        let (redirect_uri, place) = (self.redirect_uri(), format!("client {} {}", self.upstream, server.issuer));
        let known = sql("SELECT sealed FROM upstream_clients WHERE issuer = $1 AND redirect_uri = $2")
            .bind(&server.issuer)
            .bind(&redirect_uri);
        if let Some((sealed,)) = known.optional::<(String,)>(&self.db).await? {
            let client: Client = self.unseal(&place, &sealed)?;
            if client.client_secret_expires_at.is_none_or(|expires| expires == 0 || expires > now.seconds()) {
                return Ok(client);
            }
        }
        let client = self.register(server).await.map_err(ConnectError::Upstream)?;
        let mut tx = self.db.begin().await?;
        sql("INSERT INTO upstream_clients (issuer, redirect_uri, sealed) VALUES ($1, $2, $3)
             ON CONFLICT (issuer, redirect_uri) DO UPDATE SET sealed = excluded.sealed")
        .bind(&server.issuer)
        .bind(&redirect_uri)
        .bind(&self.seal(&place, &client))
        .run(&mut tx)
        .await?;
        tx.commit().await?;
        Ok(client)
    }

    /// A configured client belongs to the first authorization server that it was used with. Its
    /// secret must not follow the upstream's metadata to another.
    async fn bind_to_issuer(&self, id: &str, issuer: &str) -> Result<(), ConnectError> {
        let client = format!("{} {id}", self.source);
        let mut tx = self.db.begin().await?;
        let bind = "INSERT INTO client_issuers (client, issuer) VALUES ($1, $2)
                    ON CONFLICT (client) DO UPDATE SET client = excluded.client RETURNING issuer";
        let (bound,): (String,) = sql(bind).bind(&client).bind(issuer).one(&mut tx).await?;
        tx.commit().await?;
        let moved = || {
            ConnectError::Upstream(format!(
                "its `client_id` is for {bound}, and it now names another authorization server"
            ))
        };
        (bound == issuer).then_some(()).ok_or_else(moved)
    }

    /// The server may have forgotten the registration, so the next connection makes a new one.
    pub(super) async fn forget_client(&self, tx: &mut Tx) -> db::Result<()> {
        sql("DELETE FROM upstream_clients WHERE redirect_uri = $1").bind(&self.redirect_uri()).run(tx).await?;
        Ok(())
    }

    /// Postern's client ID metadata document for this upstream.
    pub fn client_document(&self) -> Value {
        let mut document = self.metadata("none");
        document["client_id"] = self.document_url().into();
        document
    }

    fn document_url(&self) -> String {
        format!("{}/client.json", self.base)
    }

    fn metadata(&self, method: &str) -> Value {
        json!({
            "client_name": "Postern",
            "application_type": if self.base.starts_with("https:") { "web" } else { "native" },
            "redirect_uris": [self.redirect_uri()],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        })
    }

    async fn register(&self, server: &AuthServer) -> Result<Client, String> {
        let endpoint = server
            .registration_endpoint
            .as_ref()
            .ok_or("it does not register clients; an admin should set `client_id`")?;
        let offered = |method: &&str| lists(&server.token_endpoint_auth_methods_supported, method);
        let method = ["none", "client_secret_basic", "client_secret_post"].into_iter().find(offered).unwrap_or("none");
        let request = http::Request::post(endpoint.as_str()).header(http::header::CONTENT_TYPE, "application/json");
        let request =
            request.body(self.metadata(method).to_string().into_bytes()).map_err(|error| error.to_string())?;
        let response = self
            .http
            .call(request)
            .await
            .map_err(|fault| format!("its registration endpoint cannot be used: {fault}"))?;
        let client = serde_json::from_slice(response.body()).ok().filter(|_| response.status().is_success());
        client.ok_or_else(|| {
            format!("it refused to register Postern, with HTTP {}; an admin can set `client_id`", response.status())
        })
    }

    pub(super) fn oauth(
        &self,
        Party { server, client, .. }: &Party,
    ) -> BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet> {
        let methods = &server.token_endpoint_auth_methods_supported;
        let posts_secret = match &client.token_endpoint_auth_method {
            Some(method) => method != "client_secret_basic",
            None => lists(methods, "client_secret_post"),
        };
        let oauth = BasicClient::new(ClientId::new(client.client_id.clone()))
            .set_auth_type(if posts_secret { AuthType::RequestBody } else { AuthType::BasicAuth })
            .set_auth_uri(AuthUrl::from_url(server.authorization_endpoint.clone()))
            .set_token_uri(TokenUrl::from_url(server.token_endpoint.clone()));
        // A configured secret is read afresh, so that it can be rotated.
        let configured = self.settings.secret.as_ref().filter(|_| self.settings.id.as_ref() == Some(&client.client_id));
        match configured.map(ExposeSecret::expose_secret).or(client.client_secret.as_deref()) {
            Some(secret) => oauth.set_client_secret(ClientSecret::new(secret.to_owned())),
            None => oauth,
        }
    }
}

impl Credentials {
    pub(super) fn tokens(
        &self,
        party: Party,
        reply: Result<BasicTokenResponse, BasicRequestTokenError<Unreachable>>,
        now: Time,
    ) -> Result<Tokens, TokenFault> {
        use BasicErrorResponseType::{InvalidClient, InvalidGrant, UnauthorizedClient};
        // A configured client that is refused is for an admin to mend, and the grants outlast that.
        let is_registered = self.settings.id.is_none();
        // No message quotes the reply, which may hold a token.
        let reply = reply.map_err(|error| match error {
            BasicRequestTokenError::ServerResponse(error)
                if *error.error() == InvalidGrant
                    || (is_registered && matches!(error.error(), InvalidClient | UnauthorizedClient)) =>
            {
                TokenFault::Dead
            }
            BasicRequestTokenError::ServerResponse(error) => {
                TokenFault::Passing(format!("its token endpoint answered {:.60}", error.error().as_ref()))
            }
            BasicRequestTokenError::Request(fault) => {
                TokenFault::Passing(format!("its token endpoint cannot be used: {fault}"))
            }
            _ => TokenFault::Passing("its token endpoint gave no usable answer".into()),
        })?;
        Ok(Tokens {
            party,
            access: reply.access_token().secret().clone(),
            refresh: reply.refresh_token().map(|token| token.secret().clone()),
            renew_at: reply.expires_in().map(|lifetime| (now + (lifetime - lifetime / 10)).0),
            expires_at: reply.expires_in().map(|lifetime| (now + lifetime).0),
        })
    }
}
