//! Signed notes: text that Postern hands out, and later recognises as its own without storing it.

use aws_lc_rs::hmac;

#[derive(Clone)]
pub struct Signer(hmac::Key);

impl Signer {
    pub fn new(key: &[u8]) -> Signer {
        Signer(hmac::Key::new(hmac::HMAC_SHA256, key))
    }

    /// `purpose` keeps a tag made for one use from passing for another.
    pub fn tag(&self, purpose: &str, text: &str) -> String {
        let mut context = hmac::Context::with_key(&self.0);
        for part in [purpose, "\n", text] {
            context.update(part.as_bytes());
        }
        super::encode(context.sign())
    }

    pub fn sign(&self, purpose: &str, text: &str) -> String {
        format!("{text}.{}", self.tag(purpose, text))
    }

    pub fn verify<'a>(&self, purpose: &str, note: &'a str) -> Option<&'a str> {
        let (text, tag) = note.rsplit_once('.')?;
        super::same(tag, &self.tag(purpose, text)).then_some(text)
    }
}
