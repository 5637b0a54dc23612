//! A board as CSV: a header and a row for each card. Columns at the right hold what a card has
//! beside its properties, so that an import gives the same board again.

use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Board, Card, Kind, Property, Value};
use crate::clock::Time;
use crate::spreadsheet::{guarded, line};

pub(super) const ID: &str = "postern:id";
pub(super) const BODY: &str = "postern:body";
pub(super) const ARCHIVED: &str = "postern:archived";
pub(super) const CREATED: &str = "postern:created";
pub(super) const EDITED: &str = "postern:edited";
pub(super) const MOVED: &str = "postern:moved";
/// One cell of it holds the [`Outline`].
pub(super) const OUTLINE: &str = "postern:board";

/// What no card's row says: the types, and the options in their order, unused ones too.
#[derive(Deserialize, Serialize)]
pub(super) struct Outline {
    pub properties: Vec<Property>,
    pub changed: i64,
}

pub fn csv(board: &Board, to: &mut impl Write) -> anyhow::Result<()> {
    let properties = board.schema.properties();
    let names = properties.iter().map(|property| &*property.name);
    let header = Vec::from_iter(names.chain([ID, BODY, ARCHIVED, CREATED, EDITED, MOVED, OUTLINE]).map(guarded));
    // Without the mark, Excel reads the file in the system's old encoding.
    to.write_all("\u{feff}".as_bytes())?;
    to.write_all(&line(&header)?)?;

    let mut outline = json!(Outline { properties: properties.to_vec(), changed: board.changed.0 }).to_string();
    let time = |time: Option<Time>| time.map(|time| time.to_string()).unwrap_or_default();
    let rows = board.cards.iter().map(|card| {
        let mut row = Vec::from_iter(properties.iter().map(|property| cell(card, property)));
        row.extend([card.id.clone(), guarded(&card.body), Value::Checkbox(card.archived).to_string()]);
        row.extend([card.created, card.edited, card.moved].map(time));
        row
    });
    for mut row in rows.chain(board.cards.is_empty().then(|| vec![String::new(); header.len() - 1])) {
        row.push(std::mem::take(&mut outline));
        to.write_all(&line(&row)?)?;
    }
    Ok(())
}

fn cell(card: &Card, property: &Property) -> String {
    match (property.kind, card.values.get(&property.name)) {
        (Kind::Title, _) => guarded(&card.title),
        (Kind::Status, _) => guarded(&card.column),
        (Kind::Checkbox, None) => Value::Checkbox(false).to_string(),
        (_, None) => String::new(),
        // A negative number is no formula, and should add up.
        (_, Some(Value::Number(number))) => number.to_string(),
        (_, Some(Value::List(items))) if items.iter().any(|item| item.contains([',', '['])) => json!(items).to_string(),
        (_, Some(value)) => guarded(&value.to_string()),
    }
}
