//! Clients: what they say of themselves, how they are found, and how they prove who they are.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, header};
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::error::Error;
use super::params::Params;
use super::{OAuth, document, redirect};
use crate::crypto::{Token, sha256_hex};
use crate::db::{self, Tx, sql};
use crate::identity::User;
use crate::identity::grants::JWT_BEARER;
use crate::quota::Throttle;
use crate::util::clock::Time;

pub const AUTH_METHODS: [&str; 3] = ["none", "client_secret_post", "client_secret_basic"];

#[derive(Clone)]
pub struct Client {
    pub id: String,
    pub name: String,
    pub redirect_uris: Vec<String>,
}

/// RFC 7591 §2, as far as Postern uses it.
#[derive(Deserialize)]
pub struct Metadata {
    pub client_id: Option<String>,
    pub client_name: Option<String>,
    pub redirect_uris: Option<Vec<String>>,
    pub grant_types: Option<Vec<String>>,
    pub response_types: Option<Vec<String>>,
    pub token_endpoint_auth_method: Option<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl Metadata {
    pub fn parse(body: &[u8]) -> Result<Metadata, Error> {
        serde_json::from_slice(body)
            .map_err(|error| Error::new("invalid_client_metadata", format!("not client metadata in JSON: {error}")))
    }

    pub fn asserts(&self) -> bool {
        self.grant_types.iter().flatten().any(|grant| grant == JWT_BEARER)
    }

    pub fn only_asserts(&self) -> bool {
        self.asserts() && self.grant_types.iter().flatten().all(|grant| grant != "authorization_code")
    }

    /// Grants that Postern lacks may be listed, as long as the code flow or the provider's assertion is too.
    pub fn to_client(&self, id: String) -> Result<Client, Error> {
        let lacks = |list: &Option<Vec<String>>, needed: &str| {
            list.as_ref().is_some_and(|list| !list.is_empty() && !list.iter().any(|item| item == needed))
        };
        let only_asserts = self.only_asserts();
        if !only_asserts && (lacks(&self.grant_types, "authorization_code") || lacks(&self.response_types, "code")) {
            return Err(Error::new("invalid_client_metadata", "only the authorization code flow is supported"));
        }
        let redirect_uris = self.redirect_uris.clone().unwrap_or_default();
        if !(usize::from(!only_asserts)..=20).contains(&redirect_uris.len()) {
            return Err(Error::new("invalid_redirect_uri", "`redirect_uris` must list 1 to 20 addresses"));
        }
        for (index, uri) in redirect_uris.iter().enumerate() {
            redirect::parse(uri)
                .map_err(|fault| Error::new("invalid_redirect_uri", format!("redirect URI {} {fault}", index + 1)))?;
        }
        let name =
            self.client_name.as_deref().map(str::trim).filter(|name| !name.is_empty()).unwrap_or("Unnamed client");
        Ok(Client { id, name: name.chars().take(200).collect(), redirect_uris })
    }
}

/// Who a request says that its client is (RFC 6749 §2.3).
pub struct Presented {
    id: String,
    secret: Option<Token>,
}

impl Presented {
    /// `implied` stands in for an id that the request leaves out.
    pub fn read(headers: &HeaderMap, params: &Params, implied: Option<&str>) -> Result<Presented, Error> {
        let (named, posted_secret) = (params.optional("client_id")?, params.optional("client_secret")?);
        match basic_credentials(headers) {
            Some((id, _)) if named.is_some_and(|named| named != id) => {
                Err(Error::invalid_request("two clients are named"))
            }
            Some((id, secret)) => Ok(Presented { id, secret: Some(secret) }),
            None => Ok(Presented {
                id: named.or(implied).ok_or_else(|| Error::invalid_client("`client_id` is missing"))?.to_owned(),
                secret: posted_secret.map(Token::from),
            }),
        }
    }
}

pub fn no_service() -> Error {
    Error::invalid_client("this is not the id and secret of an active service; `postern service add` makes one")
}

impl OAuth {
    pub(super) async fn client(&self, id: &str, from: IpAddr, now: Time) -> Result<Client, Error> {
        if !document::is_url(id) {
            let (name, redirect_uris, _) = self.registration(id, now).await?;
            return Ok(Client {
                id: id.to_owned(),
                name,
                redirect_uris: serde_json::from_str(&redirect_uris).map_err(db::corrupt)?,
            });
        }
        if !self.config.client_documents {
            let why = "this gateway has `client_documents = false`, so editors must register; remove the server from the editor and add it again";
            return Err(Error::invalid_client(why));
        }
        if let Some(client) = self.documents.cached(id, now) {
            return Ok(client);
        }
        self.throttles.take(&[(&self.new_clients, &Throttle::key_of(from))]).await?;
        self.documents
            .fetch(id, now)
            .await
            .map_err(|cause| Error::invalid_client(format!("the client's metadata document cannot be used: {cause}")))
    }

    /// Returns the client's id.
    pub(super) async fn authenticate(&self, Presented { id, secret }: Presented, now: Time) -> Result<String, Error> {
        let hash = match self.enterprise_secret(&id) {
            Some(expected) => Some(sha256_hex(expected)),
            // A document's client is public, and was checked when the person consented.
            None if document::is_url(&id) => None,
            None => self.registration(&id, now).await?.2,
        };
        if hash.is_some_and(|hash| !secret.is_some_and(|secret| secret.hash().matches(&hash))) {
            return Err(Error::invalid_client("the client secret is missing or wrong"));
        }
        Ok(id)
    }

    pub(super) async fn service(&self, presented: Presented, from: IpAddr, now: Time) -> Result<(User, Token), Error> {
        let secret = presented.secret.ok_or_else(no_service)?;
        Ok((self.identity.service(&presented.id, &secret, from, now).await?.ok_or_else(no_service)?, secret))
    }

    pub(super) fn enterprise_secret(&self, id: &str) -> Option<&str> {
        self.config.oidc.as_ref()?.enterprise_clients.get(id).map(ExposeSecret::expose_secret)
    }

    async fn registration(&self, id: &str, now: Time) -> Result<(String, String, Option<String>), Error> {
        let query = sql(
            "SELECT name, redirect_uris, secret_hash FROM oauth_clients WHERE id = $1 AND (expires_at IS NULL OR expires_at > $2)",
        );
        let found = query.bind(id).bind(now).optional(&self.db).await?;
        found.ok_or_else(|| {
            Error::invalid_client("this client is not registered; remove the server from the editor and add it again")
        })
    }
}

pub async fn insert(tx: &mut Tx, client: &Client, secret: Option<&Token>, now: Time, expires: Time) -> db::Result<()> {
    sql("INSERT INTO oauth_clients (id, name, redirect_uris, secret_hash, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(&client.id)
        .bind(&client.name)
        .bind(&serde_json::json!(client.redirect_uris).to_string())
        .bind(secret.map(Token::hash).as_ref())
        .bind(now)
        .bind(expires)
        .run(tx)
        .await?;
    Ok(())
}

/// Stops a registration from expiring as unused.
pub async fn keep(tx: &mut Tx, client_id: &str) -> db::Result<()> {
    sql("UPDATE oauth_clients SET expires_at = NULL WHERE id = $1").bind(client_id).run(tx).await?;
    Ok(())
}

fn basic_credentials(headers: &HeaderMap) -> Option<(String, Token)> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = String::from_utf8(
        BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?,
    )
    .ok()?;
    let (id, secret) = pair.rsplit_once(':')?;
    Some((percent_decode_str(id).decode_utf8().ok()?.into_owned(), secret.into()))
}
