//! The working keys, in all their versions, as they are held in memory.

use std::sync::Arc;

use aws_lc_rs::hmac;
use secrecy::{ExposeSecret, SecretSlice};

use super::aead::AeadKey;
use crate::util::clock::Time;

pub(super) const KEY_BYTES: usize = 32;

pub struct Ring {
    pub audit: Versions,
    /// P-256 keys in PKCS #8.
    pub access_tokens: Versions,
    pub notes: Versions,
    pub(super) storage: Versions,
    /// An audit key was removed, or put back as it was before its retirement.
    pub is_rolled_back: bool,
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
    /// The number and hash of the audit's last record when this key was retired.
    pub retired_after: Option<(i64, String)>,
    /// Whether the audit keys before this one were retired when it was made, as they are since format 10.
    pub(super) retired_others: bool,
    /// As stored.
    pub(super) sealed: String,
    secret: Arc<SecretSlice<u8>>,
    pub hmac: hmac::Key,
    pub(super) aead: AeadKey,
}

impl Key {
    pub(super) fn new(version: i64, secret: Vec<u8>) -> Option<Key> {
        Some(Key {
            version,
            active_at: Time(0),
            expires_at: None,
            retired_after: None,
            retired_others: false,
            sealed: String::new(),
            hmac: hmac::Key::new(hmac::HMAC_SHA256, &secret),
            aead: AeadKey::new(secret.get(..KEY_BYTES)?)?,
            secret: Arc::new(secret.into()),
        })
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

    /// Whether a key has a successor and no end.
    pub fn has_unretired(&self) -> bool {
        self.all().skip(1).any(|key| key.retired_after.is_none())
    }

    pub fn newest(&self) -> &Key {
        self.newer.last().unwrap_or(&self.oldest)
    }

    /// The one to sign or seal with.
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

    pub fn all(&self) -> impl Iterator<Item = &Key> {
        self.newer.iter().rev().chain([&self.oldest])
    }
}
