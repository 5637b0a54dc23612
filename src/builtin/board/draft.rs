//! A change to one card, checked against its board.

use serde_json::{Map, Value as Json};

use super::freshness;
use super::model::{Card, Kind, MAX_OPTIONS, Property, Schema, folded};
use super::value::{LONGEST_TEXT, checked_text};
use crate::builtin::{Problem, Result, refused};
use crate::util::clock::Time;

pub const LONGEST_TITLE: usize = 2000;
/// Ends the refusal of a change that expects another version.
pub const HAS_CHANGED: &str = "Nothing was changed. `fetch` it to see who changed what.";
/// Options are everyone's, so one card must not take all the room for them.
const MAX_NEW_OPTIONS: usize = 100;

#[derive(Clone, Copy)]
pub enum Edit<'a> {
    Add(&'a Draft),
    /// Each takes a card's id, as the caller wrote it.
    Update(&'a str, &'a Draft),
    Delete(&'a str),
}

/// What is `None` stays as it is.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub title: Option<String>,
    pub column: Option<String>,
    pub body: Option<String>,
    pub archived: Option<bool>,
    pub properties: Map<String, Json>,
    pub expected_version: Option<i64>,
    /// The arguments that a rule has looked at. A title or column must not come by another one.
    pub tested_arguments: Vec<String>,
}

impl Draft {
    /// A new card, yet without its id.
    pub fn create(&self, schema: &mut Schema, now: Time) -> Result<Card> {
        let column = freshness::entrance(schema.columns()).cloned();
        let blank =
            Card { column: column.unwrap_or_default(), created: Some(now), moved: Some(now), ..Card::default() };
        let card = self.apply(schema, &blank, now)?;
        if card.title.is_empty() { Err(needs_title()) } else { Ok(card) }
    }

    /// The card as it would be. `schema` gains the options that are new.
    pub fn apply(&self, schema: &mut Schema, before: &Card, now: Time) -> Result<Card> {
        if let Some(expected) = self.expected_version.filter(|expected| *expected != before.version) {
            return Err(refused(format!(
                "{} is at version {}, and not {expected}. {HAS_CHANGED}",
                before.id, before.version
            )));
        }
        self.check_tested_properties(schema)?;
        let (mut card, mut title, mut column) = (before.clone(), self.title.as_deref(), self.column.as_deref());
        let options = |schema: &Schema| schema.properties().iter().map(|each| each.options.len()).sum::<usize>();
        let (schema_size, known) = (schema.size(), options(schema));
        for (name, given) in &self.properties {
            let property = schema.property_mut(name)?;
            let text = || given.as_str().ok_or_else(|| refused(format!("{name:?} takes text.")));
            match property.kind {
                Kind::Title => title = Some(self.in_place_of("title", title, name, text()?)?),
                Kind::Status => column = Some(self.in_place_of("column", column, name, text()?)?),
                _ => match property.accept(given).map_err(|why| with_remedy(why, property))? {
                    Some(value) => _ = card.values.insert(property.name.clone(), value),
                    None => _ = card.values.remove(&property.name),
                },
            }
        }
        if options(schema) > known + MAX_NEW_OPTIONS {
            return Err(refused(format!("A change to a card can bring {MAX_NEW_OPTIONS} new options at most.")));
        }
        if let Some(title) = title {
            let title = checked_text("", title.trim(), LONGEST_TITLE).ok().filter(|title| !title.is_empty());
            card.title = title.ok_or_else(needs_title)?;
        }
        if let Some(column) = column {
            card.column.clone_from(schema.column(column)?);
        }
        if let Some(body) = &self.body {
            card.body = checked_text("The body", body.trim_end(), LONGEST_TEXT)?;
        }
        card.archived = self.archived.unwrap_or(card.archived);
        if card != *before {
            schema.check_size(schema_size)?;
            if (&card.title, &card.values, &card.body) != (&before.title, &before.values, &before.body) {
                card.check_size(before)?;
            }
            card.edited = Some(now);
            card.moved = if card.column == before.column { card.moved } else { Some(now) };
        }
        Ok(card)
    }

    /// A rule on the status or title among `properties` has not seen `column` or `title`.
    fn check_tested_properties(&self, schema: &Schema) -> Result<()> {
        for Property { name, kind, .. } in schema.properties() {
            let is_given =
                *kind == Kind::Status && self.column.is_some() || *kind == Kind::Title && self.title.is_some();
            if is_given
                && self.tested_arguments.contains(&format!("properties.{}", folded(name)))
                && !self.properties.keys().any(|key| folded(key) == folded(name))
            {
                return Err(refused(format!(
                    "Give {name:?} in the `properties` of `create_task` or `update_task`: your role has a rule about it."
                )));
            }
        }
        Ok(())
    }

    /// A `value` that came under a `property`'s name, if it may stand for the `argument`.
    fn in_place_of<'a>(&self, argument: &str, given: Option<&str>, property: &str, value: &'a str) -> Result<&'a str> {
        let why = match given {
            Some(given) if given == value => return Ok(value),
            Some(given) if folded(given) != folded(value) => "it is given twice, and differently",
            _ if self.tested_arguments.iter().any(|tested| tested == argument) => "your role has a rule about it",
            _ => return Ok(value),
        };
        Err(refused(format!("Give the {argument} in `{argument}`, and leave {property:?} out of `properties`: {why}.")))
    }
}

fn with_remedy(problem: Problem, property: &Property) -> Problem {
    match property.options.len() {
        MAX_OPTIONS.. => refused(format!("{problem} `update_board` with `remove_unused` makes room for new options.")),
        _ => problem,
    }
}

fn needs_title() -> Problem {
    refused(format!("A card's title must have 1 to {LONGEST_TITLE} characters, and no NUL. Nothing was changed."))
}
