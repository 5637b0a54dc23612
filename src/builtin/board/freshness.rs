//! Whether a board is still kept up.

use std::time::Duration;

use super::address::number;
use super::vocabulary::{DEADLINE, FINISHED, INBOX, RECORD, STATUS_CATEGORY, WAITING, Words};
use super::{Board, Card, Kind, Moment, Property, Value};
use crate::util::clock::Time;

pub const STALE_AFTER_DAYS: u64 = 14;
const DAY: Duration = Duration::from_secs(86_400);

pub struct Freshness<'a> {
    pub days_idle: u64,
    pub is_stale: bool,
    pub newest: Option<&'a Card>,
    pub overdue: Vec<(&'a Card, &'a Moment)>,
    /// Each with its days in its column.
    pub stuck: Vec<(&'a Card, u64)>,
}

impl Board {
    pub fn freshness(&self, now: Time, stale_after_days: u64) -> Freshness<'_> {
        let days = |since: Time| now.since(since).as_secs() / DAY.as_secs();
        let named =
            |words: &Words| Vec::from_iter(self.schema.columns().iter().filter(|column| words.has_stage(column)));
        let (finished, waiting, deadline) = (named(&FINISHED), named(&WAITING), self.deadline());
        let marks = Vec::from_iter(self.completion_properties());
        let is_marked = |card: &Card| {
            marks.iter().filter_map(|property| card.values.get(&property.name)).any(|value| match value {
                Value::Text(category) => is_finished(category),
                // As a fraction, or in percent.
                Value::Number(share) => share.as_f64().is_some_and(|share| share == 1.0 || share == 100.0),
                _ => true,
            })
        };
        let unfinished =
            Vec::from_iter(self.open_cards().filter(|card| !finished.contains(&&card.column) && !is_marked(card)))
                .into_iter();
        let overdue = unfinished.clone().filter_map(|card| {
            let Value::Date { start, end } = card.values.get(deadline?)? else { return None };
            let due = end.as_ref().unwrap_or(start);
            (due.time()? + if due.has_time() { Duration::ZERO } else { DAY } <= now).then_some((card, due))
        });
        let at_work = unfinished.filter(|card| !waiting.contains(&&card.column));
        let stuck =
            at_work.map(|card| (card, days(card.moved.or(card.edited).or(card.created).unwrap_or(self.changed))));
        Freshness {
            days_idle: days(self.changed),
            is_stale: days(self.changed) >= stale_after_days && self.open_cards().next().is_some(),
            newest: self.open_cards().max_by_key(|card| (card.created, number(&card.id))),
            overdue: overdue.collect(),
            stuck: stuck.filter(|(_, days)| *days >= stale_after_days).collect(),
        }
    }

    /// The date property that says when a card is due.
    pub fn deadline(&self) -> Option<&String> {
        let dates = self.schema.properties().iter().filter(|property| property.kind == Kind::Date);
        let mut names = dates.map(|property| &property.name);
        let deadline =
            names.clone().filter(|name| DEADLINE.has_part_of(name)).min_by_key(|name| RECORD.has_part_of(name));
        deadline.or_else(|| names.find(|name| !RECORD.has_part_of(name) && !is_finished(name)))
    }

    /// Those that can say that a card is finished, in whichever column it is.
    fn completion_properties(&self) -> impl Iterator<Item = &Property> {
        self.schema.properties().iter().filter(|property| match property.kind {
            Kind::Checkbox | Kind::Date | Kind::Number => is_finished(&property.name),
            Kind::Select | Kind::Text => STATUS_CATEGORY.has(&property.name),
            _ => false,
        })
    }

    /// Those whose values [`Board::freshness`] looks at.
    pub fn freshness_properties(&self) -> Vec<String> {
        self.completion_properties().map(|property| &property.name).chain(self.deadline()).cloned().collect()
    }
}

/// Where a new card goes. An imported board has its columns in any order.
pub fn entrance(columns: &[String]) -> Option<&String> {
    columns.iter().min_by_key(|column| (!INBOX.has(column), !WAITING.has(column), is_finished(column)))
}

/// Where an archived card is that has no column of its own.
pub(super) fn exit(columns: &[String]) -> Option<&String> {
    columns.iter().find(|column| is_finished(column)).or(columns.last())
}

pub(super) fn is_finished(column: &str) -> bool {
    FINISHED.has_stage(column)
}
