//! The token endpoint (OAuth 2.1 §3.2).

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, State};
use axum::response::Response;
use http::HeaderMap;
use serde_json::json;

use super::OAuth;
use super::clients::{Presented, no_service};
use super::error::{Error, private};
use super::params::Params;
use crate::crypto::{self, Token};
use crate::identity::grants::{self, CLIENT_CREDENTIALS, Grant, JWT_BEARER};
use crate::identity::{User, codes};
use crate::mcp::Endpoint;
use crate::policy::Class;
use crate::util::clock::{self, Time};

pub async fn token(
    State(oauth): State<Arc<OAuth>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Error> {
    let params = oauth.read_form(&headers, body).await?;
    let (now, grant_type) = (clock::now(), params.required("grant_type")?);
    if !oauth.grant_types().contains(&grant_type) {
        let known = oauth.grant_types().join(", ");
        return Err(Error::new("unsupported_grant_type", format!("`grant_type` must be one of {known}")));
    }
    let client = Presented::read(&headers, &params, None)?;
    let grant = match grant_type {
        CLIENT_CREDENTIALS => oauth.for_service(&params, client, peer.ip(), now).await?,
        JWT_BEARER => oauth.for_assertion(&params, &oauth.authenticate(client, now).await?, peer.ip(), now).await?,
        "refresh_token" => oauth.refresh(&params, &oauth.authenticate(client, now).await?, now).await?,
        _ => oauth.redeem(&params, &oauth.authenticate(client, now).await?, now).await?,
    };

    let issued = oauth.identity.issue(&grant, now).map_err(Error::internal)?;
    let mut reply = json!({
        "access_token": issued.access_token.expose(),
        "token_type": "Bearer",
        "expires_in": issued.expires_in.as_secs(),
        "scope": grant.scope.scopes(),
    });
    if let Some(token) = issued.refresh_token {
        reply["refresh_token"] = token.expose().into();
    }
    Ok(private(reply))
}

/// What is asked for, as far as it was `granted`. Clients repeat the scope that they first asked for.
pub fn narrowed_scope(params: &Params, granted: Class) -> Result<Class, Error> {
    Ok(params.optional("scope")?.and_then(Class::widest_in).map_or(granted, |asked| asked.min(granted)))
}

impl OAuth {
    /// §4.1.3.
    async fn redeem(&self, params: &Params, client_id: &str, now: Time) -> Result<Grant, Error> {
        let invalid = || Error::invalid_grant("the code is unknown, expired or already used");
        let (code, verifier) = (Token::from(params.required("code")?), params.required("code_verifier")?);
        let consent =
            codes::find(&self.db, &code).await?.filter(|consent| consent.client_id == client_id).ok_or_else(invalid)?;
        if params.optional("redirect_uri")?.is_some_and(|uri| uri != consent.redirect_uri) {
            return Err(Error::invalid_grant("`redirect_uri` differs from the authorization request's"));
        }
        if !(43..=128).contains(&verifier.len())
            || !crypto::same(&crypto::encode(crypto::sha256(verifier)), &consent.challenge)
        {
            return Err(Error::invalid_grant("`code_verifier` does not match the challenge"));
        }
        let endpoint = self.narrowed(params, &consent.endpoint)?;

        let user = User { id: consent.user_id, email: consent.email };
        let mut grant = Grant {
            client_id: Some(consent.client_id),
            endpoint: consent.endpoint,
            ..Grant::new(user, consent.client_name, consent.scope, now)
        };
        let mut tx = self.db.begin().await?;
        if !codes::spend(&mut tx, &code, &grant.id, now).await? {
            drop(tx);
            // Two parties hold the code and its verifier, and there is no telling which is the thief.
            if let Some(id) = codes::spent_on(&self.db, &code).await?
                && let Some(first) = grants::find(&self.db, &id, now).await?
            {
                self.identity.revoke(&first, Some(&first.email), "authorization code reuse", now).await?;
            }
            return Err(invalid());
        }
        self.identity.create_grant(&mut tx, &mut grant).await?;
        self.audit.commit_with(tx, grant.event(now, "grant.created", Some(&grant.email), None)).await?;
        Ok(Grant { endpoint, ..grant })
    }

    /// §4.3.
    async fn refresh(&self, params: &Params, client_id: &str, now: Time) -> Result<Grant, Error> {
        let invalid = || Error::invalid_grant("the refresh token is unknown, expired or revoked");
        let found = self.identity.grant_to_refresh(&params.required("refresh_token")?.into(), now).await?;
        let (grant, generation) =
            found.filter(|(grant, _)| grant.client_id.as_deref() == Some(client_id)).ok_or_else(invalid)?;
        let scope = narrowed_scope(params, grant.scope)?;
        let endpoint = self.narrowed(params, &grant.endpoint)?;
        let grant = self.identity.rotate(&grant, generation, now).await?.ok_or_else(invalid)?;
        Ok(Grant { scope, endpoint, ..grant })
    }

    /// §4.2.
    async fn for_service(&self, params: &Params, client: Presented, from: IpAddr, now: Time) -> Result<Grant, Error> {
        let (service, secret) = self.service(client, from, now).await?;
        let (scope, endpoint) = (narrowed_scope(params, Class::Destructive)?, self.resource(params)?);
        let grant = self.identity.service_grant(service, &secret, now).await?.ok_or_else(no_service)?;
        Ok(Grant { scope, endpoint, ..grant })
    }

    /// RFC 8707 §2.2: a token may be for less than was granted, never for more.
    fn narrowed(&self, params: &Params, granted: &Endpoint) -> Result<Endpoint, Error> {
        match self.resource(params)? {
            _ if params.all("resource").is_empty() => Ok(granted.clone()),
            asked if granted.covers(&asked) => Ok(asked),
            _ => Err(Error::new("invalid_target", "`resource` is not the one that was granted")),
        }
    }
}
