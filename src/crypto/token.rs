//! Bearer secrets. A [`Token`] cannot be printed or bound to a query; its [`TokenHash`] can be stored.

use secrecy::{ExposeSecret, SecretString};

use crate::db::Param;

#[derive(Clone, Debug, serde::Deserialize)]
pub struct Token(SecretString);

#[derive(Clone, Debug)]
pub struct TokenHash(String);

impl Token {
    /// The prefix tells people and secret scanners what kind of token this is.
    pub fn generate(prefix: &str) -> Token {
        Token::from(format!("{prefix}{}", super::encode(super::random::<32>())).as_str())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    pub fn hash(&self) -> TokenHash {
        TokenHash(super::sha256_hex(self.expose()))
    }
}

impl From<&str> for Token {
    fn from(text: &str) -> Token {
        Token(text.into())
    }
}

impl TokenHash {
    pub fn matches(&self, stored: &str) -> bool {
        super::same(&self.0, stored)
    }
}

impl<'a> From<&'a TokenHash> for Param<'a> {
    fn from(hash: &'a TokenHash) -> Param<'a> {
        Some(hash).into()
    }
}

impl<'a> From<Option<&'a TokenHash>> for Param<'a> {
    fn from(hash: Option<&'a TokenHash>) -> Param<'a> {
        Param::Text(hash.map(|hash| hash.0.as_str()))
    }
}
