//! What an import found.

use serde::Serialize;

use crate::builtin::board::{Board, Kind};
use crate::util::clock::Time;

#[derive(Serialize)]
pub struct Report {
    pub board: String,
    /// Apart from the archived ones.
    pub cards: usize,
    pub archived: usize,
    /// Each with how many cards it has.
    pub columns: Vec<(String, usize)>,
    pub properties: Vec<(String, Kind)>,
    pub changed: Time,
    /// What was skipped, or read in a way that may surprise.
    pub notes: Vec<String>,
}

impl Report {
    pub(super) fn of(board: &Board, notes: Vec<String>) -> Report {
        let cards = board.open_cards().count();
        Report {
            board: board.name.clone(),
            cards,
            archived: board.cards.len() - cards,
            columns: board.counts().map(|(column, count)| (column.clone(), count)).collect(),
            properties: board.schema.properties().iter().map(|each| (each.name.clone(), each.kind)).collect(),
            changed: board.changed,
            notes,
        }
    }
}
