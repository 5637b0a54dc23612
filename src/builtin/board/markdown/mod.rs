//! Boards as Markdown: headings are columns, and list items are cards. Nothing here touches a file.

mod document;
mod edit;
mod escape;
mod export;
mod limits;
mod line;
mod notation;
mod outline;
#[cfg(test)]
mod properties;
mod record;
mod splice;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

pub use document::Document;
pub use export::Export;
pub use outline::Layout;

#[cfg(test)]
use export::write;
use regex::{Captures, Regex};

use super::Board;
use super::address::{number, numbered};
use super::dates::DateOrder;
use crate::builtin::Result;
use crate::util::clock::Time;
use crate::util::text::pattern;
use line::DUE;

/// What an import knows beside the text.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    pub date_order: Option<DateOrder>,
    /// Its `###` headings are groups, whatever they are called.
    pub has_groups: bool,
}

/// Lines that an import should name, each with its number.
pub struct Remarks {
    pub skipped: Vec<(usize, String)>,
    pub undated: Vec<(usize, String)>,
}

/// For an import: with the line endings and spaces that Markdown needs.
pub fn normalized(text: &str) -> Result<String> {
    let text = if text.contains('\n') { text.into() } else { text.replace('\r', "\n") };
    limits::check(&text)?;
    Ok(with_plain_spaces(if text.ends_with('\n') { text } else { text + "\n" }))
}

/// For an import. A card without a number of its own gets the next one.
pub fn read(name: &str, text: &str, hints: Hints, now: Time) -> Result<(Board, Remarks)> {
    let document = Document::parse_with(text, Some(hints))?;
    let (mut last, remarks) = (document.last_number(), remarks(&document));
    let Document { schema, mut cards, record, notation, outline, .. } = document;
    // Obsidian takes a date from any line of a card.
    for card in
        cards.iter_mut().filter(|card| outline.is_kanban && outline.record.is_none() && !card.values.contains_key(DUE))
    {
        card.values.extend(notation.last_date(&card.body).map(|due| (DUE.into(), due)));
    }
    cards.sort_by_cached_key(|card| record.place(&card.id).unwrap_or(usize::MAX));
    for card in cards.iter_mut().filter(|card| number(&card.id).is_none()) {
        last = document::next_number(last)?;
        card.id = numbered(last);
    }
    let (cards, changed) = (cards.into_iter().map(Arc::new).collect(), record.changed.map_or(now, Time));
    Ok((Board { name: name.into(), schema, cards, changed, version: String::new() }, remarks))
}

fn remarks(Document { text, outline, cards, notation, .. }: &Document) -> Remarks {
    let breaks = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let line = |start: usize| {
        (
            breaks.partition_point(|at| *at < start) + 1,
            text[start..].lines().next().unwrap_or_default().trim().to_owned(),
        )
    };
    let undated =
        outline.items.iter().zip(cards).filter(|(_, card)| outline.record.is_none() && notation.has_date(&card.title));
    Remarks {
        skipped: outline.skipped.iter().copied().map(line).collect(),
        undated: undated.map(|(item, _)| line(item.lines.start)).collect(),
    }
}

/// What follows a heading, as the lines below a list item. Rules between cards become blank.
pub fn as_body(below: &str) -> String {
    let kept = below.trim_end_matches(|c: char| c.is_whitespace() || "-*_".contains(c));
    let kept = &below[..below[kept.len()..].find('\n').map_or(below.len(), |at| kept.len() + at)];
    let body = escape::body(kept.trim_end(), "  ", "\n");
    let blanks = below.matches('\n').count().saturating_sub(body.matches('\n').count());
    body + &"\n".repeat(blanks)
}

/// Text from a web page has no-break spaces where Markdown needs plain ones. In an export they are a card's own.
fn with_plain_spaces(text: String) -> String {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t\u{a0}]*(?:[-*+]|#+)\u{a0}(?:\[.\]\u{a0})?"));
    if text.lines().any(|line| line == record::OPENING) {
        return text;
    }
    START.replace_all(&text, |found: &Captures| found[0].replace('\u{a0}', " ")).into()
}
