//! Random values, hashes and the keys that Postern holds.

mod aead;
mod cipher;
mod detect;
mod keyed;
mod keys;
mod master;
mod reseal;
mod ring;
mod rotate;
mod signer;
mod token;

use std::cell::RefCell;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

pub use aead::AeadKey;
pub use cipher::Cipher;
pub use detect::{MASK, Secret, is_secret_name, masked, secrets_in};
pub use keyed::KeyedHash;
pub use keys::Keys;
pub use master::finish_master_rotation;
pub use ring::{Key, Ring};
pub use rotate::{Overlap, Rotation, SPREAD, sweep};
pub use signer::Signer;
pub use token::{Token, TokenHash};

#[expect(clippy::expect_used, reason = "nothing is safe to do without randomness")]
fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system's random source failed");
    bytes
}

/// An identifier that is unique but not secret.
pub fn new_id() -> String {
    thread_local! {
        /// Each request takes one, and drawing 32 costs little more than drawing one.
        static DRAWN: RefCell<Vec<[u8; 12]>> = const { RefCell::new(Vec::new()) };
    }
    DRAWN.with_borrow_mut(|drawn| {
        loop {
            match drawn.pop() {
                Some(id) => return hex(id),
                None => drawn.extend(random::<{ 32 * 12 }>().as_chunks::<12>().0),
            }
        }
    })
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(digest(&SHA256, bytes.as_ref()).as_ref());
    hash
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex(sha256(bytes))
}

/// Several times quicker than `hex::encode`, and each call needs a few.
pub fn hex(bytes: impl AsRef<[u8]>) -> String {
    let mut text = vec![0; 2 * bytes.as_ref().len()];
    let _ = hex::encode_to_slice(bytes, &mut text);
    String::from_utf8(text).unwrap_or_default()
}

/// Compares in constant time.
pub fn same(a: &str, b: &str) -> bool {
    aws_lc_rs::constant_time::verify_slices_are_equal(a.as_bytes(), b.as_bytes()).is_ok()
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text).ok()
}
