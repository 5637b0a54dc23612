//! What an import found.

use serde::Serialize;

use crate::builtin::board::freshness::{STALE_AFTER_DAYS, is_finished};
use crate::builtin::board::size::shortened;
use crate::builtin::board::{Board, Kind};
use crate::util::clock::Time;

const SAMPLE: usize = 5;

#[derive(Serialize)]
pub struct Report {
    pub board: String,
    /// Apart from the archived ones.
    pub cards: usize,
    pub archived: usize,
    /// Each with how many cards it has.
    pub columns: Vec<(String, usize)>,
    pub properties: Vec<(String, Kind)>,
    /// The columns whose cards are never overdue.
    pub finished: Vec<String>,
    /// The property by which a card is overdue, and how many are.
    pub deadline: Option<(String, usize)>,
    /// The title, column and deadline of the first cards.
    pub sample: Vec<[String; 3]>,
    pub changed: Time,
    /// What was skipped, or read in a way that may surprise.
    pub notes: Vec<String>,
}

impl Report {
    pub(super) fn of(board: &Board, notes: Vec<String>, now: Time) -> Report {
        let (cards, deadline) = (board.open_cards().count(), board.deadline());
        let sample = board.open_cards().take(SAMPLE).map(|card| {
            let due = deadline.and_then(|name| card.values.get(name)).map(ToString::to_string);
            [shortened(&card.title, 200), card.column.clone(), due.unwrap_or_default()]
        });
        Report {
            board: board.name.clone(),
            cards,
            archived: board.cards.len() - cards,
            columns: board.counts().map(|(column, count)| (column.clone(), count)).collect(),
            properties: board.schema.properties().iter().map(|each| (each.name.clone(), each.kind)).collect(),
            finished: board.schema.columns().iter().filter(|column| is_finished(column)).cloned().collect(),
            deadline: deadline.map(|name| (name.clone(), board.freshness(now, STALE_AFTER_DAYS).overdue.len())),
            sample: sample.collect(),
            changed: board.changed,
            notes,
        }
    }

    /// Without a status that the import had to add.
    pub fn file_columns(&self) -> impl Iterator<Item = &String> {
        let is_added = |kind: Kind| kind == Kind::Status && matches!(&self.columns[..], [(only, _)] if only == "Inbox");
        self.properties.iter().filter(move |(_, kind)| !is_added(*kind)).map(|(name, _)| name)
    }

    /// The name of the first property of a kind.
    pub fn named(&self, kind: Kind) -> &str {
        self.properties.iter().find(|(_, own)| *own == kind).map_or("", |(name, _)| name)
    }
}
