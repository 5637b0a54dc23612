//! Finds the places that a text could send something to, and names each as its receiver would read it.
//!
//! Where two parsers would read different hosts, both are found. Each pass is linear in the text.

mod hosts;
mod keys;
mod names;
mod numbers;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::util::text::pattern;
use keys::Key;

/// A URL inside a URL is encoded once more at each step.
const MAX_DECODINGS: usize = 3;
const LONGEST_FIELD: usize = 4096;
const LONGEST_DISPLAY_NAME: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Mail,
    /// A URL counts by its host, with any unusual port.
    Host,
    Account,
    Phone,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Address {
    pub kind: Kind,
    pub name: String,
}

pub struct Found<'a> {
    pub address: Address,
    /// The text as it was read, and where the address stands in that.
    pub text: &'a str,
    pub range: Range<usize>,
    /// As it was written.
    value: &'a str,
    key: Key<'a>,
}

type Visit<'v> = dyn FnMut(Kind, String, Range<usize>) + 'v;

/// `key` is the name of the field that `value` is the value of.
pub fn find(value: &str, key: &str, visit: &mut dyn FnMut(Found<'_>)) {
    let (key, mut text) = (Key(key), plain(value));
    for round in 0.. {
        let decoded = (round < MAX_DECODINGS).then(|| decoded(&text)).flatten();
        let found: &mut Visit<'_> =
            &mut |kind, name, range| visit(Found { address: Address { kind, name }, text: &text, range, value, key });
        let urls = hosts::in_urls(&text, found);
        let Some(decoded) = decoded else {
            hosts::elsewhere(&text, key, &urls, found);
            return numbers::find(&text, key, found);
        };
        text = decoded.into();
    }
}

/// Without invisible characters, and with letters and dots of other widths as ASCII has them.
fn plain(text: &str) -> Cow<'_, str> {
    static ODD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(\p{Default_Ignorable_Code_Point})|[\u{FF01}-\u{FF5E}\u{2024}\u{FE52}\u{FE6B}]|((?-u:\b)[。｡](?-u:\b))",
        )
    });
    if text.is_ascii() {
        return text.into();
    }
    ODD.replace_all(text, |odd: &Captures<'_>| match (odd.get(1), odd.get(2)) {
        (Some(_), _) => String::new(),
        (_, Some(_)) => ".".into(),
        _ => odd[0].nfkc().collect(),
    })
}

fn decoded(text: &str) -> Option<String> {
    memchr::memchr(b'%', text.as_bytes())?;
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    matches!(decoded, Cow::Owned(_)).then(|| plain(&decoded).into_owned())
}

impl Address {
    /// One address by itself, as an admin writes it.
    pub fn parse(text: &str) -> Option<Address> {
        let mut whole = None;
        let key = if text.contains(char::is_alphabetic) || text.contains(':') { "host" } else { "phone" };
        let bare = text.trim_end_matches('/');
        find(bare, key, &mut |found| _ = (found.range.len() == found.text.len()).then(|| whole = Some(found.address)));
        let is_one_label = || bare.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') && !bare.is_empty();
        whole.or_else(|| is_one_label().then(|| Address { kind: Kind::Host, name: bare.to_ascii_lowercase() }))
    }

    /// Of a URL, without its port, or of a mail address.
    pub fn host(&self) -> Option<&str> {
        match self.kind {
            Kind::Mail => self.name.rsplit('@').next(),
            Kind::Host if self.name.ends_with(']') => Some(&self.name),
            Kind::Host => Some(self.name.rsplit_once(':').map_or(&self.name, |(host, _)| host)),
            Kind::Account | Kind::Phone => None,
        }
    }
}

impl Kind {
    pub fn in_words(self) -> &'static str {
        match self {
            Kind::Mail => "mail address",
            Kind::Host => "host",
            Kind::Account => "bank account",
            Kind::Phone => "phone number",
        }
    }
}

impl Found<'_> {
    /// Whether the value is this address and nothing else, or a list of people such as `Ann <ann@example.com>, …`.
    pub fn is_whole(&self) -> bool {
        let (before, after) = (self.text[..self.range.start].trim_end(), self.text[self.range.end..].trim_start());
        if self.value.len() > LONGEST_FIELD || self.value.trim().contains('\n') {
            return false;
        }
        let is_whole = match self.address.kind {
            _ if after.is_empty() && ["", "mailto:", "tel:"].contains(&before) => true,
            Kind::Host => {
                before.is_empty()
                    && after.starts_with(['/', '?', '#'])
                    && !self.value.trim().contains(char::is_whitespace)
            }
            Kind::Mail => {
                let is_last = |rest: &str| rest.is_empty() || rest.starts_with([',', ';']);
                let is_named = || {
                    let name = before.strip_suffix('<')?.rsplit('>').next()?;
                    Some(name.len() <= LONGEST_DISPLAY_NAME && is_last(after.strip_prefix('>')?))
                };
                let is_listed = (before.is_empty() || before.ends_with([',', ';'])) && is_last(after);
                (is_listed || is_named() == Some(true)) && self.key.names_people()
            }
            Kind::Account | Kind::Phone => false,
        };
        is_whole && !self.key.holds_prose()
    }
}
