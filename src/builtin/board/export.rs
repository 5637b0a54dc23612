//! A board as a file, written a few cards at a time.

use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::markdown::Export;
use super::{Card, Kind, Property, Snapshot, Value};
use crate::util::clock::Time;
use crate::util::spreadsheet::{guarded, line};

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

pub async fn markdown(board: &Arc<Snapshot>, to: &mut impl Write) -> anyhow::Result<()> {
    let (mut export, sections) = Export::new(board);
    for section in sections {
        to.write_all(section.opening.as_bytes())?;
        let mut reader = board.read(section.places.clone());
        while let Some(batch) = reader.next().await? {
            batch.cards().try_for_each(|(_, card)| to.write_all(export.card(&section, card).as_bytes()))?;
        }
    }
    Ok(to.write_all(Export::CLOSING.as_bytes())?)
}

/// A header and a row for each card. Columns at the right hold what a card has beside its properties, so that an
/// import gives the same board again.
pub async fn csv(board: &Arc<Snapshot>, to: &mut impl Write) -> anyhow::Result<()> {
    let properties = board.schema.properties();
    let names = properties.iter().map(|property| &*property.name);
    let header = Vec::from_iter(names.chain([ID, BODY, ARCHIVED, CREATED, EDITED, MOVED, OUTLINE]).map(guarded));
    // Without the mark, Excel reads the file in the system's old encoding.
    to.write_all("\u{feff}".as_bytes())?;
    to.write_all(&line(&header)?)?;

    let mut outline = json!(Outline { properties: properties.to_vec(), changed: board.changed.0 }).to_string();
    let time = |time: Option<Time>| time.map(|time| time.to_string()).unwrap_or_default();
    let mut reader = board.read(board.places(|_| true));
    while let Some(batch) = reader.next().await? {
        for (_, card) in batch.cards() {
            let mut row = Vec::from_iter(properties.iter().map(|property| cell(card, property)));
            row.extend([card.id.clone(), guarded(&card.body), Value::Checkbox(card.archived).to_string()]);
            row.extend([card.created, card.edited, card.moved].map(time));
            row.push(std::mem::take(&mut outline));
            to.write_all(&line(&row)?)?;
        }
    }
    if !outline.is_empty() {
        to.write_all(&line(&[vec![String::new(); header.len() - 1], vec![outline]].concat())?)?;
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
