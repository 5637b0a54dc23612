//! Connecting an account by OAuth, in a signed-in browser.

use std::collections::BTreeMap;
use std::time::Duration;

use oauth2::{AuthorizationCode, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope};
use serde::{Deserialize, Serialize};
use url::Url;

use super::client::{Party, TokenFault, Tokens};
use super::discovery::Discovered;
use super::{ConnectError, OAuth, union};
use crate::crypto::Token;
use crate::db::{self, sql};
use crate::identity::User;
use crate::net::TokenEndpoint;
use crate::util::clock::Time;
use crate::util::text::printable;

const TIME_TO_CONNECT: Duration = Duration::from_secs(10 * 60);

#[derive(Deserialize, Serialize)]
struct Attempt {
    party: Party,
    verifier: String,
    /// The upstream may be replaced while the person is away.
    #[serde(default)]
    source: String,
}

/// The authorization server's answer.
#[derive(Deserialize)]
pub struct Callback {
    state: Option<Token>,
    code: Option<Token>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

impl OAuth {
    /// Where to send the browser whose cookie is `session`. `more` is a scope that the upstream has asked for.
    pub async fn begin(
        &self,
        user: &User,
        session: &Token,
        more: Option<&str>,
        now: Time,
    ) -> Result<Url, ConnectError> {
        let Discovered { server, resource, mut scopes } = self.discover().await.map_err(ConnectError::Upstream)?;
        if let Some(more) = more {
            scopes = union(union(scopes, self.scopes_of(user).await?), more.split_whitespace().map(String::from));
        }
        let party = Party { client: self.client_at(&server, &scopes, now).await?, server, resource, scopes };
        let (state, (challenge, verifier)) = (Token::generate(""), PkceCodeChallenge::new_random_sha256());
        let oauth = self.oauth(&party).set_redirect_uri(self.redirect()?);
        let request = (oauth.authorize_url(|| CsrfToken::new(state.expose().to_owned())))
            .add_scopes(party.scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge);
        let (url, _) = self
            .parameters(&party)
            .into_iter()
            .fold(request, |request, (name, value)| request.add_extra_param(name, value))
            .url();

        let mut tx = self.store.db.begin().await?;
        sql("INSERT INTO connect_attempts (state_hash, session_hash, upstream, sealed, expires_at) VALUES ($1, $2, $3, $4, $5)")
            .bind(&state.hash())
            .bind(&session.hash())
            .bind(&self.store.upstream)
            .bind(&self.store.seal(state.expose(), &Attempt { party, verifier: verifier.into_secret(), source: self.store.source.to_string() }))
            .bind(now + TIME_TO_CONNECT)
            .run(&mut tx)
            .await?;
        tx.commit().await?;
        Ok(url)
    }

    /// Google gives a refresh token only with both defaults. Other servers ignore the first (RFC 6749 §3.1).
    fn parameters<'a>(&'a self, party: &'a Party) -> BTreeMap<&'a str, &'a str> {
        let is_google = party.server.authorization_endpoint.host_str() == Some("accounts.google.com");
        let defaults = [("access_type", "offline")].into_iter().chain(is_google.then_some(("prompt", "consent")));
        let chosen = self.settings.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let mut all = BTreeMap::from_iter(defaults.chain(self.resource(party)));
        all.extend(chosen);
        all.retain(|_, value| !value.is_empty());
        all
    }

    /// A wider grant replaces the user's present one, so it must have all of that.
    async fn scopes_of(&self, user: &User) -> db::Result<Vec<String>> {
        let row = sql("SELECT id, sealed FROM connections WHERE upstream = $1 AND user_id = $2 AND sealed IS NOT NULL");
        let row: Option<(String, String)> =
            row.bind(&self.store.upstream).bind(&user.id).optional(&self.store.db).await?;
        let tokens =
            row.and_then(|(id, sealed)| self.store.unseal::<Tokens>(&self.store.place(&user.id, &id), &sealed).ok());
        Ok(tokens.map(|tokens| tokens.party.scopes).unwrap_or_default())
    }

    pub async fn finish(
        &self,
        user: &User,
        session: &Token,
        callback: Callback,
        now: Time,
    ) -> Result<(), ConnectError> {
        let Attempt { party, verifier, source } = self.spend_attempt(session, callback.state, now).await?;
        if source != *self.store.source {
            return Err(ConnectError::Refused("the upstream was changed in the meantime; connect again"));
        }
        // RFC 9207 §2.4, before anything else in the answer is believed.
        let promises_issuer = party.server.authorization_response_iss_parameter_supported == Some(true);
        if callback.iss.map_or(promises_issuer, |issuer| issuer != party.server.issuer) {
            return Err(ConnectError::Refused("the answer did not come from the server that was asked"));
        }
        let Some(code) = callback.code else {
            return Err(self.not_granted(callback.error.as_deref(), callback.error_description.as_deref()).await?);
        };
        let oauth = self.oauth(&party).set_redirect_uri(self.redirect()?);
        let exchange = oauth
            .exchange_code(AuthorizationCode::new(code.expose().to_owned()))
            .set_pkce_verifier(PkceCodeVerifier::new(verifier));
        let extras = self.resource(&party).into_iter().chain(self.repeated_id(&party));
        let exchange = extras.fold(exchange, |exchange, (name, value)| exchange.add_extra_param(name, value));
        let reply = exchange.request_async(&TokenEndpoint(&self.http)).await;

        let mut tx = self.store.db.begin().await?;
        let tokens = match self.tokens(party, reply, now) {
            Ok(tokens) => tokens,
            Err(TokenFault::Passing(cause)) => return Err(ConnectError::Upstream(cause)),
            Err(TokenFault::Dead(cause)) => {
                self.forget_client(&mut tx).await?;
                tx.commit().await?;
                return Err(ConnectError::Upstream(format!(
                    "it refused the code or Postern's client: {cause}; try connecting again"
                )));
            }
        };
        Ok(self.store.replace(tx, user, &tokens, self.store.event(now, "upstream.connected", &user.email)).await?)
    }

    /// The server's own words, for the page and the log (RFC 6749 §4.1.2.1).
    async fn not_granted(&self, error: Option<&str>, description: Option<&str>) -> db::Result<ConnectError> {
        let description = description.map(|description| format!(" ({description:.400})")).unwrap_or_default();
        let cause = printable(&format!("{:.60}{description}", error.unwrap_or("neither a code nor an error")));
        tracing::warn!(upstream = self.store.upstream, cause, "access to an account was not granted");
        if matches!(error, Some("invalid_client" | "unauthorized_client" | "invalid_scope")) {
            let mut tx = self.store.db.begin().await?;
            self.forget_client(&mut tx).await?;
            tx.commit().await?;
        }
        Ok(ConnectError::NotGranted(cause))
    }

    /// A state works once, and only in the browser that began with it.
    async fn spend_attempt(&self, session: &Token, state: Option<Token>, now: Time) -> Result<Attempt, ConnectError> {
        let unknown = || ConnectError::Refused("this attempt is used or expired, or began in another browser");
        let state = state.ok_or_else(unknown)?;
        let mut tx = self.store.db.begin().await?;
        let spent: Option<(String,)> = sql(
            "DELETE FROM connect_attempts WHERE state_hash = $1 AND session_hash = $2 AND upstream = $3 AND expires_at > $4 RETURNING sealed",
        )
        .bind(&state.hash())
        .bind(&session.hash())
        .bind(&self.store.upstream)
        .bind(now)
        .optional(&mut tx)
        .await?;
        tx.commit().await?;
        Ok(self.store.unseal(state.expose(), &spent.ok_or_else(unknown)?.0)?)
    }

    fn redirect(&self) -> Result<RedirectUrl, ConnectError> {
        RedirectUrl::new(self.redirect_uri()).map_err(|_| ConnectError::Refused("`public_url` is not a URL"))
    }
}
