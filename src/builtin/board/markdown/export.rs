//! A whole board as Markdown.

use std::collections::HashMap;

use super::document::{self, DONE, has_done, written};
use super::escape;
use super::line::{Line, mark};
use super::notation::Notation;
use super::record::{Entry, Record};
use crate::builtin::board::address::number;
use crate::builtin::board::freshness::is_finished;
use crate::builtin::board::size::LARGEST_CARD;
use crate::builtin::board::{Board, Card, Schema};

/// Writes a board section by section, so that no more than one card need be whole at a time.
pub struct Export {
    schema: Schema,
    /// Gains the options that reading a card back finds.
    scratch: Schema,
    notation: Notation,
    has_entries: bool,
}

/// A column, the archive or the record.
pub struct Section {
    pub opening: String,
    /// Of its cards.
    pub places: Vec<usize>,
    is_record: bool,
}

impl Export {
    /// Follows the last section.
    pub const CLOSING: &str = Record::CLOSING;

    pub fn new(board: &Board) -> (Export, Vec<Section>) {
        let mut places = HashMap::<Option<&str>, Vec<usize>>::new();
        for (place, card) in board.cards.iter().enumerate() {
            places.entry((!card.archived).then_some(&card.column)).or_default().push(place);
        }
        let section = |opening: String, places| Section { opening, places, is_record: false };
        let mut sections = vec![section(format!("# {}\n", escape::heading(&board.name)), Vec::new())];
        for column in board.schema.columns() {
            let cards = places.remove(&Some(column.as_str())).unwrap_or_default();
            sections.push(section(format!("\n## {}\n", escape::heading(column)), cards));
        }
        sections.extend(places.remove(&None).map(|archived| section("\n***\n\n## Archive\n".into(), archived)));
        let opening = format!("\n{}", Record::opening(&board.schema, board.changed));
        sections.push(Section { opening, places: Vec::from_iter(0..board.cards.len()), is_record: true });
        (
            Export {
                schema: board.schema.clone(),
                scratch: board.schema.clone(),
                notation: Notation::default(),
                has_entries: false,
            },
            sections,
        )
    }

    pub fn card(&mut self, section: &Section, card: &Card) -> String {
        let item = item(card, &self.schema, &self.notation);
        if !section.is_record {
            return item;
        }
        let lines = Line::of(&item);
        // Reading back a card over the limit is slow, so the record keeps it unasked.
        let is_whole = card.raw_size() <= LARGEST_CARD && says_all(&lines, card, &mut self.scratch, &self.notation);
        let entry = Entry::new(card, (!is_whole).then_some(&lines));
        format!("{}\n{}", if std::mem::replace(&mut self.has_entries, true) { "," } else { "" }, entry.text())
    }
}

/// For a board whose cards are all whole. Reading it gives the same board.
#[cfg(test)]
pub fn write(board: &Board) -> String {
    let ((mut export, sections), mut text) = (Export::new(board), String::new());
    for section in sections {
        text += &section.opening;
        text.extend(section.places.iter().map(|place| export.card(&section, &board.cards[*place])));
    }
    text + Export::CLOSING
}

fn item(card: &Card, schema: &Schema, notation: &Notation) -> String {
    let is_ticked = if has_done(schema) { card.values.contains_key(DONE) } else { is_finished(&card.column) };
    let marks = schema
        .properties()
        .iter()
        .filter_map(|property| Some(mark(property, &written(card, property, schema)?, notation)));
    format!(
        "- [{}] {}{}{}\n{}",
        if is_ticked { 'x' } else { ' ' },
        number(&card.id).map_or(String::new(), |_| format!("{} ", card.id)),
        escape::inline(&card.title),
        String::from_iter(marks),
        escape::body(card.body.trim_end(), "  ", "\n"),
    )
}

fn says_all(lines: &Line, card: &Card, schema: &mut Schema, notation: &Notation) -> bool {
    let mut read = document::card(lines, schema, notation, card.archived);
    if has_done(schema) {
        read.values.extend(card.values.get(DONE).map(|tick| (DONE.into(), tick.clone())));
    }
    (&read.title, &read.values, &read.body) == (&card.title, &card.values, &card.body)
}
