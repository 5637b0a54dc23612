//! Signing a browser in and out.

use std::net::IpAddr;
use std::time::Duration;

use secrecy::SecretString;
use serde_json::json;

use super::provider::Credential;
use super::{Identity, Unconfirmed, User, password, users};
use crate::audit::Record;
use crate::crypto::Token;
use crate::db::{self, Tx, sql};
use crate::quota::{Throttle, ThrottleError};
use crate::util::clock::Time;

pub const PREFIX: &str = "psb_";

#[derive(Debug)]
pub enum SignInError {
    Wrong,
    Throttled(Duration),
    /// Too many passwords are being checked.
    Busy,
    Db(db::Error),
}

impl From<db::Error> for SignInError {
    fn from(error: db::Error) -> SignInError {
        SignInError::Db(error)
    }
}

impl From<ThrottleError> for SignInError {
    fn from(error: ThrottleError) -> SignInError {
        match error {
            ThrottleError::Exceeded(wait) => SignInError::Throttled(wait),
            ThrottleError::Busy => SignInError::Busy,
            ThrottleError::Db(error) => SignInError::Db(error),
        }
    }
}

/// A value for a browser's cookie. It is nobody's session until it is stored.
pub fn new_cookie() -> Token {
    Token::generate(PREFIX)
}

impl Identity {
    /// Whether the person can sign in with a password. One who uses the identity provider has none.
    pub async fn has_password(&self, user: &User) -> db::Result<bool> {
        Ok(self.local_passwords && users::has_password(&self.db, user).await?)
    }

    pub async fn sign_in(
        &self,
        email: &str,
        password: SecretString,
        from: IpAddr,
        now: Time,
    ) -> Result<Token, SignInError> {
        let (email, address) = (users::normalize(email), Throttle::key_of(from));
        // Charged before the check and given back after, so parallel guesses all count.
        let counters = [(&self.failures_by_address, address.as_str()), (&self.failures_by_account, email.as_str())];
        self.throttles.take(&counters).await?;
        let signed_in = self.check_password(&email, password, from, now).await;
        if !matches!(signed_in, Err(SignInError::Wrong)) {
            self.throttles.give_back(&counters).await;
        }
        signed_in
    }

    async fn check_password(
        &self,
        email: &str,
        password: SecretString,
        from: IpAddr,
        now: Time,
    ) -> Result<Token, SignInError> {
        let account = sql("SELECT id, password_hash FROM users WHERE email = $1 AND disabled_at IS NULL").bind(email);
        let (id, hash): (Option<String>, Option<String>) = account.optional(&self.db).await?.unwrap_or_default();
        let detail = json!({ "address": from });
        let right = self.local_passwords && password::verify(password, hash.clone()).await?;
        let Some(id) = id.clone().filter(|_| right) else {
            // An unknown name is not recorded: people do type their password into that field.
            let record = Record::event(now, "sign_in.failed", id.as_ref().map(|_| email), detail);
            self.audit_failure(record, id.is_some()).await;
            return Err(SignInError::Wrong);
        };
        let mut tx = self.db.begin().await?;
        // A reset that landed while the hash was being checked wins.
        let unchanged =
            sql("UPDATE users SET password_hash = $2 WHERE id = $1 AND password_hash = $2").bind(&id).bind(&hash);
        if unchanged.run(&mut tx).await? == 0 {
            return Err(SignInError::Wrong);
        }
        let session = self.start_session(&mut tx, &id, now).await?;
        self.audit.commit_with(tx, Record::event(now, "sign_in", Some(email), detail)).await?;
        Ok(session)
    }

    /// In a flood, only failures at real accounts are recorded, and their own throttles bound those.
    pub(super) async fn audit_failure(&self, record: Record, is_account: bool) {
        if self.throttles.take(&[(&self.audited_failures, "")]).await.is_ok() {
            let _ = self.audit.commit(record).await;
        } else if is_account {
            // Waiting for it would show who has an account.
            let audit = self.audit.clone();
            tokio::spawn(async move { audit.commit(record).await.is_ok() });
        }
    }

    pub async fn start_session(&self, tx: &mut Tx, user_id: &str, now: Time) -> db::Result<Token> {
        let token = new_cookie();
        sql("INSERT INTO sessions (hash, user_id, expires_at, created_at) VALUES ($1, $2, $3, $4)")
            .bind(&token.hash())
            .bind(user_id)
            .bind(now + self.lifetimes.browser_session.0)
            .bind(now)
            .run(tx)
            .await?;
        Ok(token)
    }

    pub async fn session_user(&self, token: &Token, now: Time) -> Result<Option<User>, Unconfirmed> {
        let live = "SELECT id, email FROM sessions JOIN users ON id = user_id
                    WHERE hash = $1 AND expires_at > $2 AND disabled_at IS NULL";
        let Some(user) = sql(live).bind(&token.hash()).bind(now).optional::<User>(&self.db).await? else {
            return Ok(None);
        };
        self.confirm(&user.id, Credential::FromSignIn, now).await?;
        Ok(Some(user))
    }

    pub async fn sign_out(&self, token: &Token, now: Time) -> db::Result<()> {
        let mut tx = self.db.begin().await?;
        let end = "DELETE FROM sessions WHERE hash = $1 RETURNING (SELECT email FROM users WHERE id = user_id)";
        if let Some((email,)) = sql(end).bind(&token.hash()).optional::<(String,)>(&mut tx).await? {
            self.audit.commit_with(tx, Record::event(now, "sign_out", Some(&email), json!({}))).await?;
        }
        Ok(())
    }
}

pub(super) async fn end_all(tx: &mut Tx, user: &User) -> db::Result<()> {
    sql("DELETE FROM sessions WHERE user_id = $1").bind(&user.id).run(tx).await?;
    Ok(())
}
