//! Sending a browser to the provider, and taking it back. Any replica can do either half.

use std::net::IpAddr;
use std::time::Duration;

use openidconnect::{Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RefreshToken};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::claims::Profile;
use super::client::{Fault, unusable};
use super::{Provider, accounts};
use crate::cluster::Area;
use crate::crypto::Token;
use crate::db::{self, Durability, sql};
use crate::identity::Identity;
use crate::quota::{Throttle, ThrottleError};
use crate::util::clock::Time;
use crate::util::text::printable;

pub const CALLBACK_PATH: &str = "/sign-in/callback";
const LIFETIME: Duration = Duration::from_secs(15 * 60);
const MAX_ATTEMPTS: i64 = 10_000;

#[derive(Deserialize)]
pub struct Callback {
    state: Option<Token>,
    code: Option<Token>,
    error: Option<String>,
    error_description: Option<String>,
    iss: Option<String>,
}

pub enum Failure {
    NotSetUp,
    Throttled(Duration),
    /// The attempt is used, expired, or another browser's.
    Stale,
    /// Tells the person why.
    Refused(String),
    /// The cause is in the log.
    Unreachable,
    Db(db::Error),
}

#[derive(Deserialize, Serialize)]
struct Attempt {
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    next: String,
}

/// Who the provider says has signed in.
struct Visit {
    subject: String,
    profile: Profile,
    refresh_token: Option<RefreshToken>,
}

impl Identity {
    /// `browser` is a secret that only this browser can show again, and `next` is where it goes afterwards.
    pub async fn leave_for_provider(
        &self,
        browser: &Token,
        next: &str,
        from: IpAddr,
        now: Time,
    ) -> Result<Url, Failure> {
        let provider = self.provider.as_ref().ok_or(Failure::NotSetUp)?;
        // An attempt counts as failed until it succeeds, so strangers cannot fill the table.
        self.throttles.take(&[(&self.failures_by_address, &Throttle::key_of(from))]).await?;
        let (state, nonce) = (Token::generate(""), Nonce::new_random());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let url = provider.party.discover().await?.authorization_url(&state, nonce.clone(), challenge);
        let attempt = json!(Attempt { nonce, verifier, next: next.into() }).to_string();
        sql("INSERT INTO provider_sign_ins (hash, browser, sealed, expires_at) VALUES ($1, $2, $3, $4)")
            .bind(&state.hash())
            .bind(&browser.hash())
            .bind(&provider.cipher.seal(&place(&state), attempt.as_bytes()))
            .bind(now + LIFETIME)
            .commit(&self.db, Durability::ProcessCrash)
            .await?;
        // Strangers have many addresses, so past a bound the oldest attempts go.
        let oldest = "DELETE FROM provider_sign_ins WHERE expires_at <=
                      (SELECT expires_at FROM provider_sign_ins ORDER BY expires_at DESC LIMIT 1 OFFSET $1)";
        sql(oldest).bind(MAX_ATTEMPTS).commit(&self.db, Durability::ProcessCrash).await?;
        Ok(url)
    }

    /// Gives a browser session, and where to go next.
    pub async fn return_from_provider(
        &self,
        browser: &Token,
        callback: Callback,
        from: IpAddr,
        now: Time,
    ) -> Result<(Token, String), Failure> {
        let provider = self.provider.as_ref().ok_or(Failure::NotSetUp)?;
        let attempt = provider.spend(callback.state.as_ref().ok_or(Failure::Stale)?, browser, now).await?;
        let visit = provider.redeem(callback, &attempt.nonce, attempt.verifier).await?;
        let session = self.admit(provider, &visit, from, now).await;
        if let Err(Failure::Refused(reason)) = &session {
            let detail = json!({ "address": from, "subject": visit.subject, "reason": reason });
            let _ =
                self.audit.commit(provider.event(now, "sign_in.failed", visit.profile.email.as_deref(), detail)).await;
        }
        let session = session?;
        self.throttles.give_back(&[(&self.failures_by_address, &Throttle::key_of(from))]).await;
        // The sign-in stands even if this fails, and the timer tries it again.
        let _ = self.sync().await;
        Ok((session, attempt.next))
    }

    async fn admit(&self, provider: &Provider, visit: &Visit, from: IpAddr, now: Time) -> Result<Token, Failure> {
        let mut tx = self.db.begin().await?;
        // First, so that two sign-ins cannot both claim an address.
        Area::Identity.bump(&mut tx).await?;
        let (user, change) = provider.enrol(&mut tx, &visit.subject, &visit.profile, now).await?;
        provider.record_sign_in(&mut tx, &user, &visit.subject, visit.refresh_token.as_ref(), now).await?;
        let groups = accounts::set_groups(&mut tx, &user, visit.profile.groups()).await?;
        let session = self.start_session(&mut tx, &user.id, now).await?;
        let signed_in = ("sign_in", json!({ "address": from, "subject": visit.subject }));
        let events = [change, groups.map(|detail| ("user.groups", detail)), Some(signed_in)].into_iter().flatten();
        let records = Vec::from_iter(events.map(|(name, detail)| provider.event(now, name, Some(&user.email), detail)));
        self.audit.commit_all_with(tx, &records).await?;
        Ok(session)
    }
}

impl Provider {
    async fn spend(&self, state: &Token, browser: &Token, now: Time) -> Result<Attempt, Failure> {
        let mut tx = self.db.begin().await?;
        let spend =
            "DELETE FROM provider_sign_ins WHERE hash = $1 AND browser = $2 AND expires_at > $3 RETURNING sealed";
        let row = sql(spend).bind(&state.hash()).bind(&browser.hash()).bind(now).optional(&mut tx).await?;
        let (sealed,): (String,) = row.ok_or(Failure::Stale)?;
        tx.commit().await?;
        let attempt = self.cipher.open(&place(state), &sealed).and_then(|plain| serde_json::from_slice(&plain).ok());
        attempt.ok_or(Failure::Stale)
    }

    async fn redeem(&self, callback: Callback, nonce: &Nonce, verifier: PkceCodeVerifier) -> Result<Visit, Failure> {
        // RFC 9207 §2.4.
        if callback.iss.is_some_and(|issuer| issuer != self.settings.issuer.text) {
            return Err(unusable("answer", "it names another issuer").into());
        }
        let description = printable(callback.error_description.as_deref().unwrap_or_default());
        let code = match (callback.error.as_deref(), callback.code) {
            (None, Some(code)) => code,
            (Some("access_denied"), _) => {
                tracing::warn!(cause = format!("{description:.400}"), "the identity provider turned a person away");
                return Err(Failure::Refused("the provider did not let you in".into()));
            }
            (Some(error), _) => return Err(unusable("answer", format!("{error:.60} ({description:.400})")).into()),
            (None, None) => return Err(unusable("answer", "it has no code").into()),
        };
        let client = self.party.discover().await?;
        let tokens = client.redeem(&code, verifier).await?;
        let (subject, profile) =
            client.verify(&tokens, nonce)?.ok_or_else(|| unusable("answer", "it has no ID token"))?;
        let profile = client.complete(Some(profile), &tokens, &subject).await?.unwrap_or_default();
        Ok(Visit { subject, profile, refresh_token: tokens.refresh_token().cloned() })
    }
}

fn place(state: &Token) -> String {
    format!("provider sign-in {}", state.expose())
}

impl From<db::Error> for Failure {
    fn from(error: db::Error) -> Failure {
        Failure::Db(error)
    }
}

impl From<ThrottleError> for Failure {
    fn from(error: ThrottleError) -> Failure {
        match error {
            ThrottleError::Exceeded(wait) => Failure::Throttled(wait),
            ThrottleError::Busy => Failure::Throttled(Duration::from_secs(1)),
            ThrottleError::Db(error) => Failure::Db(error),
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Failure {
        tracing::warn!(cause = fault.to_string(), "a sign-in at the identity provider failed");
        match fault {
            Fault::Refused(_) => Failure::Stale,
            Fault::ClientRefused(_) | Fault::Unusable(_) => Failure::Unreachable,
        }
    }
}
