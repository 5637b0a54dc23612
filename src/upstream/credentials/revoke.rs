//! Asks an authorization server to revoke tokens that Postern has forgotten (RFC 7009).

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, stream};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use oauth2::AsyncHttpClient;
use tokio::time::timeout;
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::OAuth;
use super::client::{Party, Tokens};
use crate::db::{self, Tx, sql};

const AT_ONCE: usize = 16;
/// Whoever asked waits for this long, and a process that is ending for the whole.
const WAIT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(20);

/// Tokens that are about to be deleted. Revoke them once that is committed.
pub struct Revocation {
    credentials: Arc<OAuth>,
    tokens: Vec<Tokens>,
}

impl OAuth {
    /// Of one user, or else of all. Tokens that cannot be read must not keep the others from going.
    pub async fn revocation(self: &Arc<Self>, tx: &mut Tx, user_id: Option<&str>) -> db::Result<Revocation> {
        let rows = sql(
            "SELECT user_id, id, sealed FROM connections
                        WHERE upstream = $1 AND source = $2 AND sealed IS NOT NULL AND user_id = COALESCE($3, user_id)",
        );
        let rows: Vec<(String, String, String)> =
            rows.bind(&self.store.upstream).bind(&*self.store.source).bind(user_id).all(tx).await?;
        let tokens = rows
            .iter()
            .filter_map(|(user_id, id, sealed)| self.store.unseal(&self.store.place(user_id, id), sealed).ok());
        Ok(Revocation { credentials: self.clone(), tokens: tokens.collect() })
    }

    /// Both tokens, since a server need not end the one with the other.
    async fn revoke(&self, Tokens { party, access, refresh, .. }: Tokens) {
        let Some(endpoint) = &party.server.revocation_endpoint else { return };
        for (hint, token) in [("refresh_token", refresh), ("access_token", Some(access))] {
            if let Some(token) = token
                && let Err(cause) = self.revoke_one(&party, endpoint, hint, &token).await
            {
                tracing::warn!(upstream = self.store.upstream, kind = hint, cause, "a token was not revoked");
            }
        }
    }

    /// The oauth2 crate's request is for https only, and an upstream may be configured without.
    async fn revoke_one(&self, party: &Party, endpoint: &Url, hint: &str, token: &str) -> Result<(), String> {
        let (id, secret) = (party.client.client_id.as_str(), self.secret(party));
        let mut request =
            http::Request::post(endpoint.as_str()).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut form = vec![("token", token), ("token_type_hint", hint)];
        match secret.filter(|_| !party.posts_secret()) {
            Some(secret) => {
                let pair = [id, secret].map(|part| String::from_iter(byte_serialize(part.as_bytes()))).join(":");
                request = request.header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(pair)));
                form.extend(self.repeated_id(party));
            }
            None => form.extend([("client_id", id)].into_iter().chain(secret.map(|secret| ("client_secret", secret)))),
        }
        let form = Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.body(form.into_bytes()).map_err(|error| error.to_string())?;
        let status = self.http.call(request).await.map_err(|fault| fault.to_string())?.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered HTTP {status}")) }
    }
}

impl Revocation {
    pub async fn send(self) {
        let Revocation { credentials, tokens } = self;
        let sending = credentials.tasks.clone().spawn(async move {
            let all = stream::iter(tokens).for_each_concurrent(AT_ONCE, |tokens| credentials.revoke(tokens));
            if timeout(TIMEOUT, all).await.is_err() {
                tracing::warn!(upstream = credentials.store.upstream, "not every token was revoked in time");
            }
        });
        let _ = timeout(WAIT, sending).await;
    }
}
