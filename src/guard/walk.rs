//! The keys and values of a JSON text, each with its place.

use std::borrow::Cow;

use crate::mcp::json::{self, Token};

pub struct Leaf<'a, 'k> {
    /// As it is written, with any quotes.
    pub raw: &'a str,
    pub text: Cow<'a, str>,
    pub is_key: bool,
    /// The keys that lead to it. A list adds none.
    pub path: &'k [Cow<'a, str>],
}

impl Leaf<'_, '_> {
    /// That of the field whose value it is.
    pub fn key(&self) -> &str {
        self.path.last().filter(|_| !self.is_key).map_or("", |key| key)
    }

    /// For a string that is itself an object or a list in JSON.
    pub fn nested(&self) -> Option<&str> {
        let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(&self.text).is_ok();
        Some(&*self.text).filter(|text| text.trim_start().starts_with(['{', '[']) && is_json())
    }
}

pub fn leaves<'a>(json: &'a str, mut visit: impl FnMut(&Leaf<'a, '_>)) {
    // The length of the path outside each open container.
    let (mut path, mut open) = (Vec::new(), Vec::new());
    for token in json::tokens(json) {
        let unquoted = |raw| json::unquote(raw).unwrap_or_default();
        match token {
            Token::Open(_) => open.push(path.len()),
            Token::Close(_) => path.truncate(open.pop().unwrap_or(0)),
            Token::Key(raw) => {
                path.truncate(open.last().copied().unwrap_or(0));
                let leaf = Leaf { raw, text: unquoted(raw), is_key: true, path: &path };
                visit(&leaf);
                path.push(leaf.text);
            }
            Token::String(raw) => visit(&Leaf { raw, text: unquoted(raw), is_key: false, path: &path }),
            Token::Literal(raw) => visit(&Leaf { raw, text: raw.into(), is_key: false, path: &path }),
        }
    }
}
