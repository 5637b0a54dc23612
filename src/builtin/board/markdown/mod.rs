//! Boards as Markdown: headings are columns, and list items are cards. Nothing here touches a file.

mod document;
mod edit;
mod escape;
mod export;
mod limits;
mod line;
mod outline;
#[cfg(test)]
mod properties;
mod record;
mod splice;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub use document::Document;
pub use export::Export;

#[cfg(test)]
use export::write;
use regex::{Captures, Regex};

use super::Board;
use super::address::{number, numbered};
use crate::builtin::Result;
use crate::util::clock::Time;
use crate::util::text::pattern;

/// For an import. A card without a number of its own gets the next one.
pub fn read(name: &str, text: &str, now: Time) -> Result<Board> {
    let text = if text.contains('\n') { text.into() } else { text.replace('\r', "\n") };
    let document = Document::parse(&with_plain_spaces(text))?;
    let mut last = document.last_number();
    let Document { schema, mut cards, record, .. } = document;
    cards.sort_by_cached_key(|card| record.place(&card.id).unwrap_or(usize::MAX));
    for card in cards.iter_mut().filter(|card| number(&card.id).is_none()) {
        last = document::next_number(last)?;
        card.id = numbered(last);
    }
    Ok(Board { name: name.into(), schema, cards, changed: record.changed.map_or(now, Time), version: String::new() })
}

/// Text from a web page has no-break spaces where Markdown needs plain ones. In an export they are a card's own.
fn with_plain_spaces(text: String) -> String {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t\u{a0}]*(?:[-*+]|#+)\u{a0}(?:\[.\]\u{a0})?"));
    if text.lines().any(|line| line == record::OPENING) {
        return text;
    }
    START.replace_all(&text, |found: &Captures| found[0].replace('\u{a0}', " ")).into()
}
