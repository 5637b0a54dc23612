//! The comment at the end of an export, with what its lines cannot say.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::escape;
use super::line::Line;
use crate::builtin::board::{Card, Kind, Property, Schema, Value};
use crate::builtin::{Result, refused};
use crate::crypto;
use crate::util::clock::Time;

pub const OPENING: &str = "<!-- postern:board";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    pub properties: Vec<Property>,
    pub changed: Option<i64>,
    pub cards: Vec<Entry>,
    #[serde(skip)]
    places: HashMap<String, usize>,
}

#[derive(Deserialize, Serialize)]
pub struct Entry {
    id: String,
    column: String,
    /// Created, edited and moved, in milliseconds.
    times: [Option<i64>; 3],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    exact: Option<Exact>,
}

/// For a card whose lines would be read differently, as with spaces at the start of its body.
#[derive(Deserialize, Serialize)]
struct Exact {
    /// Once the lines are edited, they win.
    lines: String,
    title: String,
    values: BTreeMap<String, Value>,
    body: String,
}

impl Record {
    pub const CLOSING: &str = "]}\n-->\n";

    pub fn parse(comment: &str) -> Result<Record> {
        let json = comment.trim_start_matches(OPENING).trim_end().trim_end_matches("-->");
        let damaged = |error| refused(format!("The comment `{OPENING}` is damaged: {error}. Mend it or remove it."));
        let mut record: Record = serde_json::from_str(json).map_err(damaged)?;
        record.places = record.cards.iter().enumerate().map(|(place, entry)| (entry.id.clone(), place)).collect();
        Ok(record)
    }

    /// The entries follow it, with commas between them.
    pub fn opening(schema: &Schema, changed: Time) -> String {
        let json = format!(r#"{{"properties":{},"changed":{},"cards":["#, json!(schema), changed.0);
        format!("{OPENING}\n{}", without_tags(&json))
    }

    pub fn place(&self, id: &str) -> Option<usize> {
        self.places.get(id).copied()
    }

    pub fn entry(&self, id: &str) -> Option<&Entry> {
        self.cards.get(self.place(id)?)
    }
}

impl Entry {
    /// `lines` are given if they do not say all of the card.
    pub fn new(card: &Card, lines: Option<&Line>) -> Entry {
        let Card { id, title, column, values, body, .. } = card.clone();
        let times = [card.created, card.edited, card.moved].map(|time| time.map(|time| time.0));
        Entry { id, column, times, exact: lines.map(|lines| Exact { lines: fingerprint(lines), title, values, body }) }
    }

    pub fn text(&self) -> String {
        without_tags(&json!(self).to_string())
    }

    /// The card's title, values and body, if `lines` are still as they were written.
    pub fn exact(&self, lines: &Line, schema: &Schema) -> Option<Card> {
        let Exact { title, values, body, .. } =
            self.exact.as_ref().filter(|exact| exact.lines == fingerprint(lines))?;
        let has_place = |(name, value): (&String, &Value)| {
            schema.properties().iter().any(|property| property.name == *name && fits(property.kind, value))
        };
        let card = Card { title: title.clone(), values: values.clone(), body: body.clone(), ..Card::default() };
        values.iter().all(has_place).then_some(card)
    }

    pub fn date(&self, card: &mut Card) {
        [card.created, card.edited, card.moved] = self.times.map(|time| time.map(Time));
        card.moved = card.moved.filter(|_| card.column == self.column);
    }
}

/// The same JSON, in which nothing can end the comment.
fn without_tags(json: &str) -> String {
    json.replace('<', "\\u003c").replace('>', "\\u003e")
}

fn fits(kind: Kind, value: &Value) -> bool {
    match value {
        Value::Checkbox(_) => kind == Kind::Checkbox,
        Value::Number(_) => kind == Kind::Number,
        Value::Text(_) => matches!(kind, Kind::Text | Kind::Select | Kind::Url),
        Value::List(_) => matches!(kind, Kind::MultiSelect | Kind::People),
        Value::Date { .. } => kind == Kind::Date,
    }
}

fn fingerprint(lines: &Line) -> String {
    crypto::sha256_hex(format!("{}\n{}", lines.text, escape::body_text(lines.body).trim_end()))[..16].into()
}
