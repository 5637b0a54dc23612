//! Encryption under one key, with ChaCha20-Poly1305.

use std::sync::Arc;

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

#[derive(Clone)]
pub struct AeadKey(Arc<LessSafeKey>);

impl AeadKey {
    /// `None` unless the key has 32 bytes.
    pub fn new(key: &[u8]) -> Option<AeadKey> {
        Some(AeadKey(Arc::new(LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key).ok()?))))
    }

    /// `place` names where the value is kept, so that it cannot be moved to another row.
    #[expect(clippy::expect_used, reason = "sealing fails only past 256 GiB")]
    pub fn seal(&self, place: &str, plain: &[u8]) -> String {
        let nonce = super::random::<NONCE_LEN>();
        let mut sealed = plain.to_vec();
        (self.0.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(place), &mut sealed))
            .expect("value too long to seal");
        super::encode([&nonce[..], &sealed].concat())
    }

    pub fn open(&self, place: &str, sealed: &str) -> Option<Vec<u8>> {
        let mut bytes = super::decode(sealed)?;
        let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let plain = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), rest).ok()?;
        Some(plain.to_vec())
    }
}
