//! Names a value so that only the key's holder can tell which it is.

use aws_lc_rs::hmac;

#[derive(Clone)]
pub struct KeyedHash(std::sync::Arc<hmac::Key>);

impl KeyedHash {
    pub fn new_secret() -> [u8; 32] {
        super::random()
    }

    pub fn new(secret: &[u8]) -> KeyedHash {
        KeyedHash(hmac::Key::new(hmac::HMAC_SHA256, secret).into())
    }

    pub fn of<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> String {
        let mut context = hmac::Context::with_key(&self.0);
        for part in parts {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part.as_bytes());
        }
        super::hex(&context.sign().as_ref()[..16])
    }
}
