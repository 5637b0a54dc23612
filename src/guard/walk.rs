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
    /// Tells apart the outermost objects that are items of a list, if it is in one.
    pub record: Option<usize>,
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
    // For each open container: the length of the path outside it, its bracket, and its record.
    let (mut path, mut open) = (Vec::new(), Vec::<(usize, &str, Option<usize>)>::new());
    for token in json::tokens(json) {
        let unquoted = |raw| json::unquote(raw).unwrap_or_default();
        let (outside, bracket, record) = open.last().copied().unwrap_or_default();
        match token {
            Token::Open(own) => {
                open.push((path.len(), own, record.or((bracket == "[" && own == "{").then_some(own.as_ptr().addr()))));
            }
            Token::Close(_) => {
                open.pop();
                path.truncate(outside);
            }
            Token::Key(raw) => {
                path.truncate(outside);
                let leaf = Leaf { raw, text: unquoted(raw), is_key: true, path: &path, record };
                visit(&leaf);
                path.push(leaf.text);
            }
            Token::String(raw) => visit(&Leaf { raw, text: unquoted(raw), is_key: false, path: &path, record }),
            Token::Literal(raw) => visit(&Leaf { raw, text: raw.into(), is_key: false, path: &path, record }),
        }
    }
}
