//! A whole board as Markdown.

use std::collections::HashMap;

use super::document::{self, DONE, has_done, written};
use super::escape;
use super::line::{Line, mark};
use super::record::{Entry, Record};
use crate::board::address::number;
use crate::board::freshness::is_finished;
use crate::board::{Board, Card, Schema};

/// Reading it gives the same board.
pub fn write(board: &Board) -> String {
    let (mut sections, mut entries) = (HashMap::<Option<&str>, String>::new(), Vec::new());
    let mut scratch = board.schema.clone();
    for card in &board.cards {
        let item = item(card, &board.schema);
        let lines = Line::of(&item);
        let is_whole = says_all(&lines, card, &mut scratch);
        entries.push(Entry::new(card, (!is_whole).then_some(&lines)));
        sections.entry((!card.archived).then_some(&card.column)).or_default().push_str(&item);
    }
    let mut text = format!("# {}\n", escape::heading(&board.name));
    for column in board.schema.columns() {
        text += &format!("\n## {}\n", escape::heading(column));
        text += sections.get(&Some(column.as_str())).map_or("", String::as_str);
    }
    if let Some(archived) = sections.get(&None) {
        text += &format!("\n***\n\n## Archive\n{archived}");
    }
    text + "\n" + &Record::write(&board.schema, board.changed, &entries)
}

fn item(card: &Card, schema: &Schema) -> String {
    let is_ticked = if has_done(schema) { card.values.contains_key(DONE) } else { is_finished(&card.column) };
    let marks =
        schema.properties().iter().filter_map(|property| Some(mark(property, &written(card, property, schema)?)));
    format!(
        "- [{}] {}{}{}\n{}",
        if is_ticked { 'x' } else { ' ' },
        number(&card.id).map_or(String::new(), |_| format!("{} ", card.id)),
        escape::inline(&card.title),
        String::from_iter(marks),
        escape::body(card.body.trim_end(), "  ", "\n"),
    )
}

fn says_all(lines: &Line, card: &Card, schema: &mut Schema) -> bool {
    let mut read = document::card(lines, schema, card.archived);
    if has_done(schema) {
        read.values.extend(card.values.get(DONE).map(|tick| (DONE.into(), tick.clone())));
    }
    (&read.title, &read.values, &read.body) == (&card.title, &card.values, &card.body)
}
