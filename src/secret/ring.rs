//! The keys that sign, in all their versions, as they are held in memory.

use std::sync::Arc;

use aws_lc_rs::hmac;
use secrecy::{ExposeSecret, SecretSlice};

use crate::clock::Time;

pub struct Ring {
    pub audit: Versions,
    /// P-256 keys in PKCS #8.
    pub access_tokens: Versions,
    pub notes: Versions,
}

#[derive(Clone)]
pub struct Versions {
    oldest: Key,
    newer: Vec<Key>,
}

#[derive(Clone)]
pub struct Key {
    pub version: i64,
    pub(super) active_at: Time,
    pub(super) expires_at: Option<Time>,
    secret: Arc<SecretSlice<u8>>,
    pub hmac: hmac::Key,
}

impl Key {
    pub(super) fn new(version: i64, secret: Vec<u8>) -> Key {
        let hmac = hmac::Key::new(hmac::HMAC_SHA256, &secret);
        Key { version, active_at: Time(0), expires_at: None, secret: Arc::new(secret.into()), hmac }
    }

    pub fn expose(&self) -> &[u8] {
        self.secret.expose_secret()
    }
}

impl Versions {
    /// Oldest first.
    pub(super) fn new(mut keys: Vec<Key>) -> Option<Versions> {
        (!keys.is_empty()).then(|| Versions { oldest: keys.remove(0), newer: keys })
    }

    pub(super) fn ending(&self, end: impl Fn(i64) -> Option<Time>) -> Versions {
        let ending = |key: &Key| Key { expires_at: end(key.version), ..key.clone() };
        Versions { oldest: ending(&self.oldest), newer: self.newer.iter().map(ending).collect() }
    }

    /// The one to sign with.
    pub fn current(&self, now: Time) -> &Key {
        self.newer.iter().rfind(|key| key.active_at <= now).unwrap_or(&self.oldest)
    }

    /// Those whose signatures count, newest first. One that is not yet current here may be so on another replica.
    pub fn honoured(&self, now: Time) -> impl Iterator<Item = &Key> {
        self.all().filter(move |key| key.expires_at.is_none_or(|end| end > now))
    }

    pub fn get(&self, version: i64) -> Option<&Key> {
        self.all().find(|key| key.version == version)
    }

    fn all(&self) -> impl Iterator<Item = &Key> {
        self.newer.iter().rev().chain([&self.oldest])
    }
}
