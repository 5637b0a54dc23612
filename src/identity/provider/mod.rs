//! The team's OpenID Connect provider: signing in there, and asking it again later.

mod accounts;
mod assertion;
mod check;
mod claims;
mod client;
mod enrol;
mod recheck;
mod request;
mod sign_in;

pub(super) use accounts::has_lapsed;
pub use accounts::unlink;
pub use assertion::AssertionError;
pub use check::{Finding, check};
pub(super) use recheck::Credential;
pub use recheck::Unconfirmed;
pub use sign_in::{CALLBACK_PATH, Callback, Failure};

use crate::audit::Audit;
use crate::config::{Config, Oidc};
use crate::crypto::Cipher;
use crate::db::Db;
use client::RelyingParty;

pub(super) struct Provider {
    settings: Oidc,
    party: RelyingParty,
    db: Db,
    audit: Audit,
    cipher: Cipher,
    /// Postern's own issuer, which an assertion must be for.
    audience: String,
    signing_keys: assertion::KeyCache,
}

impl Provider {
    /// Asks nothing of the provider yet, so Postern starts while it is down.
    pub fn new(config: &Config, db: &Db, audit: &Audit, cipher: &Cipher) -> Option<Provider> {
        let party = RelyingParty::new(config)?;
        Some(Provider {
            settings: party.settings.clone(),
            party,
            audience: config.public_url(),
            signing_keys: Default::default(),
            db: db.clone(),
            audit: audit.clone(),
            cipher: cipher.clone(),
        })
    }
}
