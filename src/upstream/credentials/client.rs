//! Postern as a client of one authorization server: how it proves who it is, and asks for tokens.

use oauth2::basic::{BasicClient, BasicRequestTokenError, BasicTokenResponse};
use oauth2::{AuthType, AuthUrl, ClientId, ClientSecret, EndpointNotSet, EndpointSet, TokenResponse, TokenUrl};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::OAuth;
use super::discovery::{AuthServer, lists};
use crate::net::TokenError;
use crate::util::clock::Time;

/// All that a request for tokens needs. It is only ever stored sealed.
#[derive(Clone, Deserialize, Serialize)]
pub struct Party {
    pub server: AuthServer,
    pub resource: String,
    pub client: Client,
    /// Those that the person was asked for.
    #[serde(default)]
    pub scopes: Vec<String>,
}

/// As a registration's reply spells it (RFC 7591 §3.2.1).
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Client {
    pub client_id: String,
    pub client_secret: Option<String>,
    pub client_secret_expires_at: Option<i64>,
    pub token_endpoint_auth_method: Option<String>,
    /// Those that Postern asked to register. A server may grant no others.
    #[serde(default)]
    pub registered_scopes: Vec<String>,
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
    Dead(String),
    Passing(String),
}

impl Party {
    pub fn posts_secret(&self) -> bool {
        match &self.client.token_endpoint_auth_method {
            Some(method) => method != "client_secret_basic",
            None => lists(&self.server.token_endpoint_auth_methods_supported, "client_secret_post"),
        }
    }
}

impl OAuth {
    pub(super) fn oauth(
        &self,
        party: &Party,
    ) -> BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet> {
        let oauth = BasicClient::new(ClientId::new(party.client.client_id.clone()))
            .set_auth_type(if party.posts_secret() { AuthType::RequestBody } else { AuthType::BasicAuth })
            .set_auth_uri(AuthUrl::from_url(party.server.authorization_endpoint.clone()))
            .set_token_uri(TokenUrl::from_url(party.server.token_endpoint.clone()));
        match self.secret(party) {
            Some(secret) => oauth.set_client_secret(ClientSecret::new(secret.to_owned())),
            None => oauth,
        }
    }

    /// A configured secret is read afresh, so that it can be rotated.
    pub(super) fn secret<'a>(&'a self, Party { client, .. }: &'a Party) -> Option<&'a str> {
        let configured = self.settings.secret.as_ref().filter(|_| self.settings.id.as_ref() == Some(&client.client_id));
        configured.map(ExposeSecret::expose_secret).or(client.client_secret.as_deref())
    }

    /// RFC 8707. An admin can leave it out, for a server that refuses it.
    pub(super) fn resource<'a>(&self, party: &'a Party) -> Option<(&'static str, &'a str)> {
        (!self.settings.parameters.contains_key("resource")).then_some(("resource", &party.resource))
    }

    /// Python's SDK wants the id in the body even beside Basic. Okta, whose clients are configured, refuses that.
    pub(super) fn repeated_id<'a>(&self, party: &'a Party) -> Option<(&'static str, &'a str)> {
        let is_basic = !party.posts_secret() && party.client.client_secret.is_some();
        is_basic.then_some(("client_id", &party.client.client_id))
    }

    pub(super) fn tokens(
        &self,
        party: Party,
        reply: Result<BasicTokenResponse, BasicRequestTokenError<TokenError>>,
        now: Time,
    ) -> Result<Tokens, TokenFault> {
        // A configured client that is refused is for an admin to mend, and the grants outlast that.
        let is_registered = self.settings.id.is_none();
        let reply = reply.map_err(|error| match error {
            BasicRequestTokenError::Request(error) if error.ends_grant() || is_registered && error.refuses_client() => {
                TokenFault::Dead(error.to_string())
            }
            BasicRequestTokenError::Request(error) => {
                TokenFault::Passing(format!("its token endpoint cannot be used: {error}"))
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
