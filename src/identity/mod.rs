//! Who someone is: people, their browser sessions, and the grants that their editors and scripts hold.

mod access;
mod bearer;
pub mod codes;
mod email;
pub mod ends;
pub mod grants;
pub mod links;
pub mod members;
pub mod own_password;
pub mod passkeys;
pub mod password;
pub mod provider;
mod refresh;
pub mod services;
pub mod sessions;
pub mod users;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use bearer::Caller;
pub use provider::Unconfirmed;
pub use sessions::SignInError;
pub use users::User;

use crate::audit::Audit;
use crate::cluster::{Area, Snapshot};
use crate::config::{Config, Lifetimes, Rate};
use crate::crypto::{Keys, Signer};
use crate::db::{self, Db, sql};
use crate::quota::{Throttle, ThrottleStore};
use crate::util::clock::Time;

pub struct Identity {
    db: Db,
    audit: Audit,
    keys: Keys,
    lifetimes: Lifetimes,
    refresh_grace: Duration,
    local_passwords: bool,
    sign_in_url: String,
    provider: Option<Arc<provider::Provider>>,
    /// Or why there can be no passkeys.
    relying_party: Result<passkeys::RelyingParty, String>,
    access_tokens: access::AccessTokens,
    callers: Snapshot<bearer::Callers>,
    /// When the next access, role or group ends, as of the last change.
    next_end: Mutex<Option<Time>>,
    throttles: ThrottleStore,
    failures_by_account: Throttle,
    failures_by_address: Throttle,
    /// Bounds the audit records that guesses at made-up accounts can add.
    audited_failures: Throttle,
    /// Each one that is taken makes every replica check its tokens again.
    assertions: Throttle,
}

impl Identity {
    pub async fn load(config: &Config, db: Db, audit: Audit, keys: &Keys) -> db::Result<Identity> {
        let identity = Identity {
            provider: provider::Provider::new(config, &db, &audit, &keys.cipher).map(Arc::new),
            relying_party: passkeys::RelyingParty::new(config),
            throttles: ThrottleStore::new(db.clone(), keys.signer.clone()),
            db,
            audit,
            keys: keys.clone(),
            lifetimes: config.lifetimes.clone(),
            refresh_grace: config.refresh_grace.0,
            local_passwords: config.local_passwords,
            sign_in_url: format!("{}/sign-in", config.public_url()),
            access_tokens: access::AccessTokens::new(config.public_url(), keys.clone()),
            callers: Snapshot::new(Area::Identity, bearer::no_callers()),
            next_end: Mutex::default(),
            assertions: Throttle::new("assertions", &[Rate::per_minute(60)]),
            failures_by_account: Throttle::new("account", &config.limits.sign_in_failures_per_account),
            failures_by_address: Throttle::new("address", &config.limits.sign_in_failures_per_address),
            audited_failures: Throttle::new("audited", &[Rate::per_day(1000)]),
        };
        identity.sync().await?;
        Ok(identity)
    }

    /// Forgets every checked token if anyone's access, or a key, has changed.
    pub async fn sync(&self) -> db::Result<()> {
        if self.keys.is_behind() {
            self.keys.reload(&self.db).await?;
        }
        let reload = async {
            self.keys.reload(&self.db).await?;
            let next_end = ends::next(&self.db).await?;
            *self.next_end.lock() = next_end;
            Ok(bearer::no_callers())
        };
        self.callers.sync(&self.db, reload).await
    }

    pub fn has_end_due(&self, now: Time) -> bool {
        self.next_end.lock().is_some_and(|end| end <= now)
    }

    pub fn signer(&self) -> &Signer {
        &self.keys.signer
    }

    pub fn jwks(&self, now: Time) -> jsonwebtoken::jwk::JwkSet {
        self.access_tokens.jwks(now)
    }
}

pub async fn void_one_time_secrets(tx: &mut db::Tx) -> db::Result<()> {
    for statement in [
        "DELETE FROM oauth_codes WHERE grant_id IS NULL",
        "DELETE FROM links",
        "DELETE FROM provider_sign_ins",
        "UPDATE grants SET is_unused = 0",
    ] {
        sql(statement).run(tx).await?;
    }
    Ok(())
}

pub async fn sweep(tx: &mut db::Tx, before: Time) -> db::Result<()> {
    for statement in [
        "DELETE FROM oauth_codes WHERE expires_at < $1",
        "DELETE FROM links WHERE expires_at < $1",
        "DELETE FROM provider_sign_ins WHERE expires_at < $1",
        "DELETE FROM used_challenges WHERE expires_at < $1",
        "DELETE FROM sessions WHERE expires_at < $1",
        "DELETE FROM grants WHERE expires_at < $1",
    ] {
        sql(statement).bind(before).run(tx).await?;
    }
    ThrottleStore::sweep(tx, before).await
}
