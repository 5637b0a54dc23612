//! The token endpoint (OAuth 2.1 §3.2).

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use http::HeaderMap;
use serde_json::json;

use super::OAuth;
use super::error::{Error, private};
use super::params::Params;
use crate::crypto::{self, Token};
use crate::identity::grants::{self, Grant};
use crate::identity::{User, codes};
use crate::policy::Class;
use crate::util::clock::{self, Time};

pub async fn token(State(oauth): State<Arc<OAuth>>, headers: HeaderMap, body: Body) -> Result<Response, Error> {
    let params = oauth.read_form(&headers, body).await?;
    let now = clock::now();
    let is_refresh = match params.required("grant_type")? {
        "authorization_code" => false,
        "refresh_token" => true,
        _ => {
            return Err(Error::new(
                "unsupported_grant_type",
                "`grant_type` must be `authorization_code` or `refresh_token`",
            ));
        }
    };
    let client_id = oauth.authenticate(&headers, &params, None, now).await?;
    let grant = if is_refresh {
        oauth.refresh(&params, &client_id, now).await?
    } else {
        oauth.redeem(&params, &client_id, now).await?
    };

    let issued = oauth.identity.issue(&grant, now).map_err(Error::internal)?;
    Ok(private(json!({
        "access_token": issued.access_token.expose(),
        "token_type": "Bearer",
        "expires_in": issued.expires_in.as_secs(),
        "refresh_token": issued.refresh_token.expose(),
        "scope": grant.scope.scopes(),
    })))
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
        let upstream = self.narrowed(params, &consent.upstream)?;

        let user = User { id: consent.user_id, email: consent.email };
        let mut grant = Grant {
            client_id: Some(consent.client_id),
            upstream: consent.upstream,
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
        Ok(Grant { upstream, ..grant })
    }

    /// §4.3.
    async fn refresh(&self, params: &Params, client_id: &str, now: Time) -> Result<Grant, Error> {
        let invalid = || Error::invalid_grant("the refresh token is unknown, expired or revoked");
        let found = self.identity.grant_to_refresh(&params.required("refresh_token")?.into(), now).await?;
        let (grant, generation) =
            found.filter(|(grant, _)| grant.client_id.as_deref() == Some(client_id)).ok_or_else(invalid)?;
        // Clients repeat the scope that they first asked for, even when the person granted less.
        let scope =
            params.optional("scope")?.and_then(Class::widest_in).map_or(grant.scope, |asked| asked.min(grant.scope));
        let upstream = self.narrowed(params, &grant.upstream)?;
        let grant = self.identity.rotate(&grant, generation, now).await?.ok_or_else(invalid)?;
        Ok(Grant { scope, upstream, ..grant })
    }

    /// RFC 8707 §2.2: a token may be for less than was granted, never for more.
    fn narrowed(&self, params: &Params, granted: &Option<String>) -> Result<Option<String>, Error> {
        let asked = self.resource(params)?;
        match granted {
            None => Ok(asked),
            Some(_) if asked == *granted || params.all("resource").is_empty() => Ok(granted.clone()),
            Some(_) => Err(Error::new("invalid_target", "`resource` is not the one that was granted")),
        }
    }
}
