//! Signed notes: text that Postern hands out, and later recognises as its own without storing it.

use std::sync::Arc;

use arc_swap::ArcSwap;
use aws_lc_rs::hmac;

use super::ring::{Key, Ring};
use crate::util::clock;

#[derive(Clone)]
pub struct Signer(Arc<ArcSwap<Ring>>);

impl Signer {
    pub(super) fn new(ring: Arc<ArcSwap<Ring>>) -> Signer {
        Signer(ring)
    }

    /// `purpose` keeps a tag made for one use from passing for another.
    pub fn tag(&self, purpose: &str, text: &str) -> String {
        self.0.load().notes.current(clock::now()).tag(purpose, text)
    }

    /// A tag outlives a rotation, so it is checked with this and never by making it again.
    pub fn is_tag(&self, tag: &str, purpose: &str, text: &str) -> bool {
        self.0.load().notes.honoured(clock::now()).any(|key| super::same(tag, &key.tag(purpose, text)))
    }

    pub fn sign(&self, purpose: &str, text: &str) -> String {
        format!("{text}.{}", self.tag(purpose, text))
    }

    pub fn verify<'a>(&self, purpose: &str, note: &'a str) -> Option<&'a str> {
        let (text, tag) = note.rsplit_once('.')?;
        self.is_tag(tag, purpose, text).then_some(text)
    }
}

impl Key {
    pub fn tag(&self, purpose: &str, text: &str) -> String {
        let mut context = hmac::Context::with_key(&self.hmac);
        for part in [purpose, "\n", text] {
            context.update(part.as_bytes());
        }
        super::encode(context.sign())
    }
}
