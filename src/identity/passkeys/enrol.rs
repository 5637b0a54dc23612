//! Adding and removing one's own passkeys. A session alone can do neither.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Assertion, Result, Statement, already_used, party, refused, store};
use crate::audit::Record;
use crate::crypto::{self, Token};
use crate::db::{self, Source, sql};
use crate::identity::{Identity, User};
use crate::util::clock::Time;

/// A first passkey has none to vouch for it, so it takes a sign-in this recent.
const RECENT_SIGN_IN: Duration = Duration::from_secs(10 * 60);
const MAX_PASSKEYS: usize = 20;
const LONGEST_NAME: usize = 100;
/// In bytes (§7.1, step 25).
const LONGEST_ID: usize = 1023;

impl Identity {
    pub async fn has_just_signed_in(&self, session: &Token, now: Time) -> db::Result<bool> {
        is_recent(&self.db, session, now).await
    }

    /// What the browser passes to `navigator.credentials.create`.
    pub async fn creation_options(
        &self,
        user: &User,
        session: &Token,
        name: &str,
        statement: &Statement,
        now: Time,
    ) -> Result<Value> {
        let party = self.party()?;
        // Before the authenticator keeps a passkey that would be refused.
        check_new(&self.db, user, session, name, now).await?;
        let existing = store::credentials(&self.db, user, party.host()).await?;
        Ok(json!(party.registration(user, existing, statement)?.0.public_key))
    }

    /// `vouching` is an assertion on the same statement, by a passkey that they have.
    pub async fn add_passkey(
        &self,
        (user, session): (&User, &Token),
        name: &str,
        statement: &Statement,
        answer: &str,
        vouching: Option<&Assertion>,
        now: Time,
    ) -> Result<()> {
        let party = self.party()?;
        let credential = party.register(user, statement, answer)?;
        let mut tx = self.db.begin().await?;
        store::lock_owner(&mut tx, user).await?;
        let is_unused = match (check_new(&mut tx, user, session, name, now).await?, vouching) {
            (_, Some(assertion)) => assertion.spend(&mut tx, now).await?,
            (0, None) => statement.spend(&mut tx).await?,
            (_, None) => return Err(refused("adding a passkey needs one that you already have")),
        };
        if !is_unused {
            return Err(already_used());
        }
        if credential.cred_id.len() > LONGEST_ID
            || !store::insert(&mut tx, user, name, party.host(), &credential, now).await?
        {
            return Err(refused("that passkey is in use already, or its id is too long"));
        }
        let detail = json!({
            "user": user.email, "name": name, "credential_id": crypto::encode(&credential.cred_id),
            "public_key": party::jwk(&credential), "passkey": vouching.map(|assertion| &assertion.proof),
        });
        self.audit.commit_with(tx, Record::event(now, "passkey.added", Some(&user.email), detail)).await?;
        Ok(())
    }

    pub async fn remove_passkey(&self, id: &str, vouching: &Assertion, now: Time) -> Result<()> {
        let (user, mut tx) = (&vouching.owner, self.db.begin().await?);
        store::lock_owner(&mut tx, user).await?;
        if !vouching.spend(&mut tx, now).await? {
            return Err(already_used());
        }
        let name = store::delete(&mut tx, user, id).await?.ok_or_else(|| refused("you have no such passkey"))?;
        let detail = json!({ "user": user.email, "name": name, "credential_id": id, "passkey": vouching.proof });
        self.audit.commit_with(tx, Record::event(now, "passkey.removed", Some(&user.email), detail)).await?;
        Ok(())
    }
}

/// Returns how many they have.
async fn check_new<'a>(
    source: impl Into<Source<'a>>,
    user: &User,
    session: &Token,
    name: &str,
    now: Time,
) -> Result<usize> {
    let mut source = source.into();
    if name.is_empty() || name.chars().count() > LONGEST_NAME || name.contains(char::is_control) {
        return Err(refused(format!("give the passkey a name of one line, with at most {LONGEST_NAME} characters")));
    }
    match store::of_user(source.again(), user).await?.len() {
        0 if !is_recent(source, session, now).await? => Err(refused("sign in again before you add your first passkey")),
        MAX_PASSKEYS.. => Err(refused(format!("you have {MAX_PASSKEYS} passkeys; remove one first"))),
        count => Ok(count),
    }
}

async fn is_recent<'a>(source: impl Into<Source<'a>>, session: &Token, now: Time) -> db::Result<bool> {
    let recent = sql("SELECT hash FROM sessions WHERE hash = $1 AND created_at > $2");
    Ok(recent.bind(&session.hash()).bind(now - RECENT_SIGN_IN).optional::<(String,)>(source).await?.is_some())
}
