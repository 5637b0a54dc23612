//! Passkeys, by WebAuthn Level 3. Each challenge is the hash of a statement of what it is for.

mod enrol;
mod party;
mod sign_in;
mod statement;
mod store;

use serde_json::{Value, json};
use webauthn_rs_core::proto::{Credential, PublicKeyCredential};

pub use party::{RelyingParty, unavailable};
pub use statement::Statement;
pub use store::{Passkey, delete_all, of_user};

use super::{Identity, User};
use crate::audit::Record;
use crate::crypto;
use crate::db::{self, Tx, sql};
use crate::util::clock::Time;

#[derive(Debug, thiserror::Error)]
pub enum PasskeyError {
    /// Tells the person why.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Db(#[from] db::Error),
}

type Result<T> = std::result::Result<T, PasskeyError>;

fn refused(why: impl Into<String>) -> PasskeyError {
    PasskeyError::Refused(why.into())
}

/// A passkey's signature on one statement, with its user verified. It counts only once it is spent.
pub struct Assertion {
    /// For the audit: all that it takes to check the signature again.
    pub proof: Value,
    owner: User,
    statement: Statement,
    /// With its new counter.
    credential: Credential,
}

impl Identity {
    fn party(&self) -> Result<&RelyingParty> {
        self.relying_party.as_ref().map_err(refused)
    }

    /// What the browser passes to `navigator.credentials.get`. Without a user, it offers any passkey of this site.
    pub async fn request_options(&self, user: Option<&User>, statement: &Statement) -> Result<Value> {
        let (party, mut credentials) = (self.party()?, Vec::new());
        if let Some(user) = user {
            credentials = store::credentials(&self.db, user, party.host()).await?;
            if credentials.is_empty() {
                return Err(refused("you have no passkey for this site; add one on your account page"));
            }
        }
        Ok(json!(party.authentication(credentials, statement)?.0.public_key))
    }

    /// Checks what the browser answered. With `user`, the passkey must be theirs.
    pub async fn verify_passkey(
        &self,
        user: Option<&User>,
        statement: Statement,
        answer: &str,
        now: Time,
    ) -> Result<Assertion> {
        let verified = self.check_assertion(user, statement, answer).await;
        if let Err(PasskeyError::Refused(why)) = &verified {
            let email = user.map(|user| user.email.as_str());
            self.audit_failure(Record::event(now, "passkey.failed", email, json!({ "reason": why })), false).await;
        }
        verified
    }

    async fn check_assertion(&self, user: Option<&User>, statement: Statement, answer: &str) -> Result<Assertion> {
        let answer: PublicKeyCredential =
            serde_json::from_str(answer).map_err(|_| refused("no passkey has answered"))?;
        let (id, response) = (crypto::encode(&answer.raw_id), &answer.response);
        // §7.2, step 6.
        let is_owner = |(owner, ..): &(User, String, Credential)| {
            user.is_none_or(|user| user.id == owner.id)
                && response.user_handle.as_ref().is_none_or(|handle| handle.is_empty() || handle == owner.id.as_bytes())
        };
        let (owner, name, stored) = (store::find(&self.db, &id).await?)
            .filter(is_owner)
            .ok_or_else(|| refused("that passkey is not one of this account's"))?;
        let credential = self.party()?.verify(stored, &statement, &answer)?;
        let proof = json!({
            "name": name,
            "credential_id": id,
            "public_key": party::jwk(&credential),
            "statement": statement.text,
            "client_data": crypto::encode(&response.client_data_json),
            "authenticator_data": crypto::encode(&response.authenticator_data),
            "signature": crypto::encode(&response.signature),
        });
        Ok(Assertion { proof, owner, statement, credential })
    }
}

impl Assertion {
    /// False if it has been spent before, or its passkey has since been removed.
    pub async fn spend(&self, tx: &mut Tx, now: Time) -> db::Result<bool> {
        let used = sql("UPDATE passkeys SET credential = $2, used_at = $3 WHERE id = $1");
        let (id, credential) = (crypto::encode(&self.credential.cred_id), json!(self.credential).to_string());
        Ok(used.bind(&id).bind(&credential).bind(now).run(tx).await? == 1 && self.statement.spend(tx).await?)
    }
}

pub fn already_used() -> PasskeyError {
    refused("that answer of your passkey has been used already")
}
