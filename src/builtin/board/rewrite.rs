//! What renaming or removing a column, property or option does to a card.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::{Card, Value};

/// `to` is `None` for a removal.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rewrite {
    Property { from: String, to: Option<String> },
    Columns { from: BTreeSet<String>, to: Option<String> },
    Options { property: String, from: BTreeSet<String>, to: Option<String> },
}

pub enum Effect {
    None,
    Changed,
    Lost(Value),
}

/// The rewrites that some of a board's stored cards have yet to get, each with the revision that made it.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Pending(pub Vec<(i64, Rewrite)>);

impl Pending {
    /// For a card that was stored at `revision`. Tells whether any of them changed it.
    pub fn apply(&self, card: &mut Card, revision: i64) -> bool {
        let later = self.0.iter().filter(|(made, _)| *made > revision);
        later.filter(|(_, rewrite)| !matches!(rewrite.apply(card), Effect::None)).count() > 0
    }
}

impl Rewrite {
    pub fn apply(&self, card: &mut Card) -> Effect {
        match self {
            Rewrite::Property { from, to } => match (card.values.remove(from), to) {
                (None, _) => Effect::None,
                (Some(value), None) => Effect::Lost(value),
                (Some(value), Some(to)) => {
                    card.values.insert(to.clone(), value);
                    Effect::Changed
                }
            },
            Rewrite::Columns { from, .. } if !from.contains(&card.column) => Effect::None,
            Rewrite::Columns { to: None, .. } => Effect::Lost(Value::Text(card.column.clone())),
            Rewrite::Columns { to: Some(to), .. } => {
                card.column.clone_from(to);
                Effect::Changed
            }
            Rewrite::Options { property, from, to } => {
                let Some(value) = card.values.get(property) else { return Effect::None };
                let gone = Vec::from_iter(value.items().iter().filter(|item| from.contains(*item)).cloned());
                if gone.is_empty() {
                    return Effect::None;
                }
                let mut seen = HashSet::new();
                let new =
                    value.items().iter().filter_map(|item| if from.contains(item) { to.as_ref() } else { Some(item) });
                let mut new = Vec::from_iter(new.filter(|item| seen.insert(*item)).cloned());
                match (new.is_empty(), value) {
                    (true, _) => card.values.remove(property),
                    (_, Value::List(_)) => card.values.insert(property.clone(), Value::List(new)),
                    _ => card.values.insert(property.clone(), Value::Text(new.remove(0))),
                };
                if to.is_some() { Effect::Changed } else { Effect::Lost(Value::List(gone)) }
            }
        }
    }
}
