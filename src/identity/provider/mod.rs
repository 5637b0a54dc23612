//! The team's OpenID Connect provider: signing in there, and asking it again later.

mod accounts;
mod claims;
mod client;
mod enrol;
mod recheck;
mod sign_in;

pub(super) use accounts::has_lapsed;
pub use accounts::unlink;
pub(super) use recheck::Credential;
pub use recheck::Unconfirmed;
pub use sign_in::{CALLBACK_PATH, Callback, Failure};

use crate::audit::Audit;
use crate::config::{Config, Oidc};
use crate::crypto::Cipher;
use crate::db::Db;
use crate::net::Guarded;

pub(super) struct Provider {
    settings: Oidc,
    redirect_uri: String,
    http: Guarded,
    db: Db,
    audit: Audit,
    cipher: Cipher,
}

impl Provider {
    /// Asks nothing of the provider yet, so Postern starts while it is down.
    pub fn new(config: &Config, db: &Db, audit: &Audit, cipher: &Cipher) -> Option<Provider> {
        let settings = config.oidc.clone()?;
        Some(Provider {
            redirect_uri: format!("{}{CALLBACK_PATH}", config.public_url()),
            http: Guarded::new(&config.network.provider, Some(settings.issuer.url.origin())),
            settings,
            db: db.clone(),
            audit: audit.clone(),
            cipher: cipher.clone(),
        })
    }
}
