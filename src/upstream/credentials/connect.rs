//! Connecting and disconnecting an account, in a signed-in browser.

use std::time::Duration;

use oauth2::{
    AuthorizationCode, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RevocationUrl, Scope,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::client::{Party, TokenFault, Tokens};
use super::discovery::Discovered;
use super::{ConnectError, Credentials};
use crate::approval;
use crate::audit::Record;
use crate::crypto::{self, Token};
use crate::db::{self, sql};
use crate::identity::User;
use crate::util::clock::Time;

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
}

impl Credentials {
    /// Where to send the browser whose cookie is `session`.
    pub async fn begin(&self, session: &Token, now: Time) -> Result<Url, ConnectError> {
        let Discovered { server, resource, scopes } = self.discover().await.map_err(ConnectError::Upstream)?;
        let party = Party { client: self.client_at(&server, now).await?, server, resource };
        let (state, (challenge, verifier)) = (Token::generate(""), PkceCodeChallenge::new_random_sha256());
        let (url, _) = (self.oauth(&party).set_redirect_uri(self.redirect()?))
            .authorize_url(|| CsrfToken::new(state.expose().to_owned()))
            .add_scopes(scopes.into_iter().map(Scope::new))
            .set_pkce_challenge(challenge)
            .add_extra_param("resource", &party.resource)
            .url();

        let mut tx = self.db.begin().await?;
        sql("INSERT INTO connect_attempts (state_hash, session_hash, upstream, sealed, expires_at) VALUES ($1, $2, $3, $4, $5)")
            .bind(&state.hash())
            .bind(&session.hash())
            .bind(&self.upstream)
            .bind(&self.seal(state.expose(), &Attempt { party, verifier: verifier.into_secret(), source: self.source.to_string() }))
            .bind(now + TIME_TO_CONNECT)
            .run(&mut tx)
            .await?;
        tx.commit().await?;
        Ok(url)
    }

    pub async fn finish(
        &self,
        user: &User,
        session: &Token,
        callback: Callback,
        now: Time,
    ) -> Result<(), ConnectError> {
        let Attempt { party, verifier, source } = self.spend_attempt(session, callback.state, now).await?;
        if source != *self.source {
            return Err(ConnectError::Refused("the upstream was changed in the meantime; connect again"));
        }
        // RFC 9207 §2.4, before anything else in the answer is believed.
        let promises_issuer = party.server.authorization_response_iss_parameter_supported == Some(true);
        if callback.iss.map_or(promises_issuer, |issuer| issuer != party.server.issuer) {
            return Err(ConnectError::Refused("the answer did not come from the server that was asked"));
        }
        let code = callback.code.ok_or(ConnectError::Refused("access was not granted"))?;
        let oauth = self.oauth(&party).set_redirect_uri(self.redirect()?);
        let exchange = oauth
            .exchange_code(AuthorizationCode::new(code.expose().to_owned()))
            .set_pkce_verifier(PkceCodeVerifier::new(verifier));
        let reply = exchange.add_extra_param("resource", &party.resource).request_async(&self.http).await;

        let mut tx = self.db.begin().await?;
        let tokens = match self.tokens(party, reply, now) {
            Ok(tokens) => tokens,
            Err(TokenFault::Passing(cause)) => return Err(ConnectError::Upstream(cause)),
            Err(TokenFault::Dead) => {
                self.forget_client(&mut tx).await?;
                tx.commit().await?;
                return Err(ConnectError::Upstream(
                    "it refused the code or Postern's client; try connecting again".into(),
                ));
            }
        };
        // It may be another account than before, so what the old one listed goes, and what was approved for it.
        self.catalogs.forget(&mut tx, &self.upstream, &user.id).await?;
        approval::void_upstream(&mut tx, &self.upstream, Some(&user.id)).await?;
        let id = crypto::new_id();
        sql("INSERT INTO connections (upstream, user_id, id, source, sealed, created_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (upstream, user_id) DO UPDATE
             SET id = excluded.id, source = excluded.source, sealed = excluded.sealed, created_at = excluded.created_at,
                 refreshing_until = 0")
            .bind(&self.upstream)
            .bind(&user.id)
            .bind(&id)
            .bind(&*self.source)
            .bind(&self.seal(&self.place(&user.id, &id), &tokens))
            .bind(now)
            .run(&mut tx)
            .await?;
        self.audit.commit_with(tx, self.event(now, "upstream.connected", &user.email)).await?;
        Ok(self.catalogs.sync().await?)
    }

    pub async fn disconnect(&self, user: &User, now: Time) -> db::Result<()> {
        let mut tx = self.db.begin().await?;
        self.catalogs.forget(&mut tx, &self.upstream, &user.id).await?;
        let delete = sql("DELETE FROM connections WHERE upstream = $1 AND user_id = $2 RETURNING id, sealed")
            .bind(&self.upstream)
            .bind(&user.id);
        let Some((id, sealed)) = delete.optional::<(String, Option<String>)>(&mut tx).await? else {
            return Ok(());
        };
        self.audit.commit_with(tx, self.event(now, "upstream.disconnected", &user.email)).await?;
        self.catalogs.sync().await?;
        if let Some(tokens) = sealed.and_then(|sealed| self.unseal(&self.place(&user.id, &id), &sealed).ok()) {
            self.revoke(tokens).await;
        }
        Ok(())
    }

    /// A courtesy: Postern has already forgotten the tokens.
    async fn revoke(&self, Tokens { party, refresh, .. }: Tokens) {
        if let (Some(endpoint), Some(refresh)) = (party.server.revocation_endpoint.clone(), refresh) {
            let oauth = self.oauth(&party).set_revocation_url(RevocationUrl::from_url(endpoint));
            if let Ok(request) = oauth.revoke_token(RefreshToken::new(refresh).into()) {
                let _ = request.request_async(&self.http).await;
            }
        }
    }

    /// A state works once, and only in the browser that began with it.
    async fn spend_attempt(&self, session: &Token, state: Option<Token>, now: Time) -> Result<Attempt, ConnectError> {
        let unknown = || ConnectError::Refused("this attempt is used or expired, or began in another browser");
        let state = state.ok_or_else(unknown)?;
        let mut tx = self.db.begin().await?;
        let spent: Option<(String,)> = sql(
            "DELETE FROM connect_attempts WHERE state_hash = $1 AND session_hash = $2 AND upstream = $3 AND expires_at > $4 RETURNING sealed",
        )
        .bind(&state.hash())
        .bind(&session.hash())
        .bind(&self.upstream)
        .bind(now)
        .optional(&mut tx)
        .await?;
        tx.commit().await?;
        Ok(self.unseal(state.expose(), &spent.ok_or_else(unknown)?.0)?)
    }

    fn redirect(&self) -> Result<RedirectUrl, ConnectError> {
        RedirectUrl::new(self.redirect_uri()).map_err(|_| ConnectError::Refused("`public_url` is not a URL"))
    }

    /// Binds sealed tokens to their user and upstream.
    pub(super) fn place(&self, user_id: &str, connection_id: &str) -> String {
        format!("connection {} {user_id} {connection_id}", self.upstream)
    }

    pub(super) fn event(&self, now: Time, name: &str, email: &str) -> Record {
        Record::event(now, name, Some(email), json!({ "upstream": self.upstream }))
    }
}
