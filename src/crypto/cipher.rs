//! Encryption of stored values, under the storage key in all its versions.
//!
//! A sealed value is `VERSION.DATA`, or just `DATA` under version 1. After a rotation it is `VERSION+DATA`, where
//! the data is the first form encrypted once more. That needs no knowledge of the value's place, which may be secret.

use std::borrow::Cow;
use std::sync::Arc;

use arc_swap::ArcSwap;

use super::aead::AeadKey;
use super::ring::Ring;
use crate::util::clock;

const WRAPPED: &str = "wrapped value";

#[derive(Clone)]
pub struct Cipher(Arc<ArcSwap<Ring>>);

impl Cipher {
    pub(super) fn new(ring: Arc<ArcSwap<Ring>>) -> Cipher {
        Cipher(ring)
    }

    /// `place` names where the value is kept, so that it cannot be moved to another row.
    pub fn seal(&self, place: &str, plain: &[u8]) -> String {
        let ring = self.0.load();
        let key = ring.storage.current(clock::now());
        let data = key.aead.seal(place, plain);
        if key.version == 1 { data } else { format!("{}.{data}", key.version) }
    }

    pub fn open(&self, place: &str, sealed: &str) -> Option<Vec<u8>> {
        let inner = self.unwrapped(sealed)?;
        let (version, data) = split(&inner);
        self.key(version)?.open(place, data)
    }

    /// Whether the value is sealed under a key that this process has not got yet.
    pub fn lacks_key(&self, sealed: &str) -> bool {
        split(sealed).0 > self.0.load().storage.newest().version
    }

    /// The same value, which no key before `version` opens. `None` if that is so already, or it was altered.
    pub(super) fn wrap(&self, sealed: &str, version: i64) -> Option<String> {
        let key = self.key(version).filter(|_| split(sealed).0 < version)?;
        Some(format!("{version}+{}", key.seal(WRAPPED, self.unwrapped(sealed)?.as_bytes())))
    }

    fn unwrapped<'a>(&self, sealed: &'a str) -> Option<Cow<'a, str>> {
        let Some((version, data)) = sealed.split_once('+') else { return Some(sealed.into()) };
        String::from_utf8(self.key(version.parse().ok()?)?.open(WRAPPED, data)?).ok().map(Cow::Owned)
    }

    fn key(&self, version: i64) -> Option<AeadKey> {
        Some(self.0.load().storage.get(version)?.aead.clone())
    }
}

fn split(sealed: &str) -> (i64, &str) {
    let (version, rest) = sealed.split_at(sealed.bytes().take_while(u8::is_ascii_digit).count());
    version.parse().ok().zip(rest.strip_prefix(['.', '+'])).unwrap_or((1, sealed))
}
