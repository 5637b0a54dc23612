//! Who someone is: people, their browser sessions, and the grants that their editors and scripts hold.

mod access;
mod bearer;
pub mod codes;
pub mod grants;
pub mod links;
pub mod members;
pub mod own_password;
pub mod password;
pub mod provider;
mod refresh;
pub mod sessions;
pub mod users;

use std::sync::Arc;
use std::time::Duration;

pub use bearer::Caller;
pub use provider::Unconfirmed;
pub use sessions::SignInError;
pub use users::User;

use crate::audit::Audit;
use crate::clock::Time;
use crate::config::{Config, Lifetimes};
use crate::db::{self, Area, Db, Snapshot, sql};
use crate::quota::Throttle;
use crate::secret::{Keys, Signer};

pub struct Identity {
    db: Db,
    audit: Audit,
    signer: Signer,
    lifetimes: Lifetimes,
    refresh_grace: Duration,
    local_passwords: bool,
    provider: Option<Arc<provider::Provider>>,
    access_tokens: access::AccessTokens,
    callers: Snapshot<bearer::Callers>,
    failures_by_account: Throttle,
    failures_by_address: Throttle,
}

impl Identity {
    pub async fn load(config: &Config, db: Db, audit: Audit, keys: &Keys) -> anyhow::Result<Identity> {
        let identity = Identity {
            provider: provider::Provider::new(config, &db, &audit, &keys.cipher).map(Arc::new),
            db,
            audit,
            signer: keys.signer.clone(),
            lifetimes: config.lifetimes.clone(),
            refresh_grace: config.refresh_grace.0,
            local_passwords: config.local_passwords,
            access_tokens: access::AccessTokens::new(config.public_url(), keys)?,
            callers: Snapshot::new(Area::Identity, bearer::no_callers()),
            failures_by_account: Throttle::new(&config.limits.sign_in_failures_per_account),
            failures_by_address: Throttle::new(&config.limits.sign_in_failures_per_address),
        };
        identity.sync().await?;
        Ok(identity)
    }

    /// Forgets every checked token if anyone's access has changed.
    pub async fn sync(&self) -> db::Result<()> {
        self.callers.sync(&self.db, async { Ok(bearer::no_callers()) }).await
    }

    pub fn jwks(&self) -> &jsonwebtoken::jwk::JwkSet {
        &self.access_tokens.jwks
    }
}

pub async fn sweep(tx: &mut db::Tx, before: Time) -> db::Result<()> {
    for statement in [
        "DELETE FROM oauth_codes WHERE expires_at < $1",
        "DELETE FROM links WHERE expires_at < $1",
        "DELETE FROM provider_sign_ins WHERE expires_at < $1",
        "DELETE FROM sessions WHERE expires_at < $1",
        "DELETE FROM grants WHERE expires_at < $1",
    ] {
        sql(statement).bind(before).run(tx).await?;
    }
    Ok(())
}
