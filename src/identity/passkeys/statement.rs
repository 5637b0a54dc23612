//! What a passkey is asked to sign. Nothing is stored until it has signed, so asking costs nothing on any replica.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Result, refused};
use crate::crypto;
use crate::db::{self, Tx, sql};
use crate::identity::Identity;
use crate::util::clock::Time;

pub const LIFETIME: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
pub struct Statement {
    /// JSON, whose SHA-256 is the challenge.
    pub(super) text: String,
    nonce: String,
    expires_at: Time,
}

impl Identity {
    /// A signed nonce and expiry, which one browser sends back with its passkey's answer.
    pub fn passkey_ticket(&self, browser: &str, now: Time) -> String {
        let nonce = crypto::new_id() + &crypto::new_id();
        self.signer().sign(&purpose(browser), &format!("{nonce} {}", (now + LIFETIME).0))
    }

    /// `subject` is an object that says what is being done. It is made anew from the form, so a changed form fails.
    pub fn statement(&self, browser: &str, ticket: &str, mut subject: Value, now: Time) -> Result<Statement> {
        let read = || {
            let (nonce, end) = self.signer().verify(&purpose(browser), ticket)?.split_once(' ')?;
            Some((nonce.to_owned(), Time(end.parse().ok()?))).filter(|(_, end)| *end > now)
        };
        let (nonce, expires_at) =
            read().ok_or_else(|| refused("the request to your passkey has expired; try again"))?;
        (subject["nonce"], subject["expires"]) = (json!(nonce), json!(expires_at));
        Ok(Statement { text: subject.to_string(), nonce, expires_at })
    }
}

fn purpose(browser: &str) -> String {
    format!("passkey {browser}")
}

impl Statement {
    pub(super) fn challenge(&self) -> Vec<u8> {
        crypto::sha256(&self.text).into()
    }

    /// True only the first time.
    pub(super) async fn spend(&self, tx: &mut Tx) -> db::Result<bool> {
        let spend = sql("INSERT INTO used_challenges (nonce, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        Ok(spend.bind(&self.nonce).bind(self.expires_at).run(tx).await? == 1)
    }
}
