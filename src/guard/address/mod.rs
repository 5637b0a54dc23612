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
pub use keys::Key;

/// A URL inside a URL is encoded once more at each step.
const MAX_DECODINGS: usize = 3;
const LONGEST_FIELD: usize = 4096;
const LONGEST_NAME: usize = 300;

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

/// Without invisible characters, and with letters, signs and spaces of other widths as ASCII has them.
fn plain(text: &str) -> Cow<'_, str> {
    static ODD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(\p{Default_Ignorable_Code_Point})|[\u{FF01}-\u{FF5E}\u{2024}\u{FE52}\u{FE6B}\p{Zs}--[ ]]|((?-u:\b)[。｡](?-u:\b))|([\u{2010}-\u{2012}])",
        )
    });
    if text.is_ascii() {
        return text.into();
    }
    ODD.replace_all(text, |odd: &Captures<'_>| match (odd.get(1), odd.get(2), odd.get(3)) {
        (Some(_), ..) => String::new(),
        (_, Some(_), _) => ".".into(),
        (.., Some(_)) => "-".into(),
        _ => odd[0].nfkc().collect(),
    })
}

/// Without percent-encoding, and without the character references of HTML that can spell an address.
fn decoded(text: &str) -> Option<String> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"&(?:#([0-9]{1,9});?|#[xX]([0-9a-fA-F]{1,8});?|(period|commat|colon|sol);)"));
    memchr::memchr2(b'%', b'&', text.as_bytes())?;
    let character = |found: &Captures<'_>| match (found.get(1), found.get(2), found.get(3).map(|name| name.as_str())) {
        (Some(decimal), ..) => char::from_u32(decimal.as_str().parse().ok()?),
        (_, Some(hex), _) => char::from_u32(u32::from_str_radix(hex.as_str(), 16).ok()?),
        (.., Some("period")) => Some('.'),
        (.., Some("commat")) => Some('@'),
        (.., Some("colon")) => Some(':'),
        _ => Some('/'),
    };
    let unescaped = REFERENCE.replace_all(text, |found: &Captures<'_>| character(found).unwrap_or(' ').to_string());
    let decoded = percent_decode_str(&unescaped).decode_utf8_lossy();
    (decoded != text).then(|| plain(&decoded).into_owned())
}

impl Address {
    /// One address by itself, as an admin writes it.
    pub fn parse(text: &str) -> Option<Address> {
        let mut whole = None;
        let is_number = text.chars().all(|c| c.is_ascii_digit() || "+ ()/-".contains(c));
        let key = if is_number { "phone" } else { "host" };
        let bare = text.trim_end_matches('/');
        find(bare, key, &mut |found| _ = (found.range.len() == found.text.len()).then(|| whole = Some(found.address)));
        let is_one_label = || bare.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') && !bare.is_empty();
        whole.or_else(|| is_one_label().then(|| Address { kind: Kind::Host, name: bare.to_ascii_lowercase() }))
    }

    /// What a short value could come back as in a field of another name.
    pub fn possible(value: &str) -> Vec<Address> {
        let mut all = Vec::new();
        if value.len() <= LONGEST_NAME && (value.contains('.') || value.starts_with(|c: char| c.is_ascii_digit())) {
            for key in ["domain", "phone", "iban"] {
                find(value, key, &mut |found| all.extend((found.range.start == 0).then_some(found.address)));
            }
        }
        all
    }

    pub fn domain(&self) -> Option<Address> {
        Some(Address { kind: Kind::Host, name: self.host().filter(|_| self.kind == Kind::Mail)?.into() })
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
                static PEOPLE: LazyLock<Regex> = LazyLock::new(|| {
                    let one = r#"(?:"[^"]*"|[^\s<>,;"]+(?: [^\s<>,;"]+){0,3})? *<[^\s<>]+>|[^\s<>,;"]+@[^\s<>,;"]+"#;
                    pattern(&format!(r"\A *(?:{one})(?: *[,;] *(?:{one}))*[,; ]*\z"))
                });
                let is_in_name =
                    before.matches('"').count() % 2 == 1 || !after.is_empty() && !after.starts_with(['>', ',', ';']);
                !is_in_name && self.key.names_people() && PEOPLE.is_match(self.text)
            }
            Kind::Account | Kind::Phone => false,
        };
        is_whole && !self.key.holds_prose()
    }
}
