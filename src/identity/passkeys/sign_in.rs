//! Signing in with a passkey.

use std::net::IpAddr;

use serde_json::json;

use super::{PasskeyError, Result, Statement, already_used, refused};
use crate::audit::Record;
use crate::crypto::Token;
use crate::identity::provider::Credential;
use crate::identity::{Identity, Unconfirmed};
use crate::quota::{Throttle, ThrottleError};
use crate::util::clock::{self, Time};

impl Identity {
    /// Returns a browser session. Failures count with those of passwords from the same address.
    pub async fn sign_in_with_passkey(
        &self,
        statement: Statement,
        answer: &str,
        from: IpAddr,
        now: Time,
    ) -> Result<Token> {
        if !self.local_passwords {
            return Err(refused("people sign in through the identity provider here"));
        }
        let address = Throttle::key_of(from);
        let counters = [(&self.failures_by_address, address.as_str())];
        self.throttles.take(&counters).await?;
        let assertion = self.verify_passkey(None, statement, answer, now).await?;
        self.throttles.give_back(&counters).await;
        let user = &assertion.owner;
        // A passkey must not outlive the person's account at the provider.
        self.confirm(&user.id, Credential::FromSignIn, now).await?;

        let mut tx = self.db.begin().await?;
        super::store::lock_owner(&mut tx, user).await?;
        if !assertion.spend(&mut tx, now).await? {
            return Err(already_used());
        }
        let session = self.start_session(&mut tx, &user.id, now).await?;
        let detail = json!({ "address": from, "passkey": assertion.proof });
        self.audit.commit_with(tx, Record::event(now, "sign_in", Some(&user.email), detail)).await?;
        Ok(session)
    }
}

impl From<ThrottleError> for PasskeyError {
    fn from(error: ThrottleError) -> PasskeyError {
        match error {
            ThrottleError::Exceeded(wait) => {
                refused(format!("too many failed attempts; try again in {} seconds", clock::whole_seconds(wait)))
            }
            ThrottleError::Busy => refused("too many people are signing in; try again in a moment"),
            ThrottleError::Db(error) => error.into(),
        }
    }
}

impl From<Unconfirmed> for PasskeyError {
    fn from(error: Unconfirmed) -> PasskeyError {
        match error {
            Unconfirmed::SignInAgain(_) => refused("sign in through the identity provider this time"),
            Unconfirmed::Unreachable => refused("the identity provider cannot be reached; try again later"),
            Unconfirmed::Db(error) => error.into(),
        }
    }
}
