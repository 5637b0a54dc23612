//! What a board holds, wherever it is kept.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Value;
use crate::builtin::{Problem, Result, refused};
use crate::util::clock::Time;
pub use crate::util::text::folded;

pub const MAX_PROPERTIES: usize = 100;
pub const MAX_OPTIONS: usize = 1000;
pub const MAX_CARDS: usize = 200_000;
/// In bytes, of its properties' names and options.
pub const LARGEST_SCHEMA: usize = 1 << 20;
pub const LONGEST_NAME: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct Board {
    pub name: String,
    pub schema: Schema,
    /// In the board's own order, archived ones too. Two versions of a board share the cards that did not change.
    pub cards: Vec<Arc<Card>>,
    /// The last change to any card. An import takes it from its file where that has times.
    pub changed: Time,
    /// Differs after every change, for whatever is made from the board and kept.
    pub version: String,
}

/// Exactly one property is the `Title`, and one the `Status`, whose options are the columns.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Schema(Vec<Property>);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Property {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// For select, multi_select and status.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Kind {
    Title,
    Text,
    Number,
    Select,
    #[serde(alias = "multi-select")]
    MultiSelect,
    Status,
    Date,
    Checkbox,
    People,
    Url,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Card {
    /// `T-001`, or `L-` and a hash for a line of a Markdown file that has no number.
    pub id: String,
    pub title: String,
    pub column: String,
    /// By property, apart from the title and the status. What is empty or unticked is absent.
    pub values: BTreeMap<String, Value>,
    /// Markdown: a description, or subtasks.
    pub body: String,
    pub archived: bool,
    pub created: Option<Time>,
    pub edited: Option<Time>,
    /// It has been in its column at least since then.
    pub moved: Option<Time>,
    /// From 1, once it is on a board. Each change adds one.
    pub version: i64,
}

impl Property {
    pub fn new(name: &str, kind: Kind) -> Property {
        Property { name: name.into(), kind, options: Vec::new() }
    }
}

impl Schema {
    pub fn new(properties: Vec<Property>) -> Result<Schema> {
        Schema::in_place_of(0, properties)
    }

    /// For a board whose schema had `size` before.
    pub fn in_place_of(size: usize, properties: Vec<Property>) -> Result<Schema> {
        for kind in [Kind::Title, Kind::Status] {
            if properties.iter().filter(|property| property.kind == kind).count() != 1 {
                return Err(refused(format!("A board has exactly one {} property.", kind.as_str())));
            }
        }
        distinct("property", properties.iter().map(|property| &property.name), MAX_PROPERTIES)?;
        for Property { name, kind, options } in &properties {
            distinct(if *kind == Kind::Status { "column" } else { "option" }, options.iter(), MAX_OPTIONS)?;
            match kind {
                Kind::Status if options.is_empty() => return Err(refused("A board needs at least one column.")),
                Kind::Status | Kind::Select | Kind::MultiSelect => {}
                _ if options.is_empty() => {}
                _ => return Err(refused(format!("{name:?} is a {} property, which has no options.", kind.as_str()))),
            }
        }
        let schema = Schema(properties);
        schema.check_size(size)?;
        Ok(schema)
    }

    pub fn size(&self) -> usize {
        self.0.iter().flat_map(|property| property.options.iter().chain([&property.name])).map(String::len).sum()
    }

    /// One that had more `before` is only kept from growing.
    pub fn check_size(&self, before: usize) -> Result<()> {
        match self.size() > LARGEST_SCHEMA.max(before) {
            true => {
                Err(refused(format!("A board's columns and options can have {} MiB together.", LARGEST_SCHEMA >> 20)))
            }
            false => Ok(()),
        }
    }

    pub fn properties(&self) -> &[Property] {
        &self.0
    }

    pub fn columns(&self) -> &[String] {
        self.0.iter().find(|property| property.kind == Kind::Status).map_or(&[], |status| &status.options)
    }

    /// The column's own spelling.
    pub fn column(&self, name: &str) -> Result<&String> {
        pick("column", name, self.columns().iter(), |column| column)
    }

    pub fn property(&self, name: &str) -> Result<&Property> {
        pick("property", name, self.0.iter(), |property| &property.name)
    }

    pub(super) fn property_mut(&mut self, name: &str) -> Result<&mut Property> {
        let (place, _) = pick("property", name, self.0.iter().enumerate(), |(_, property)| &property.name)?;
        Ok(&mut self.0[place])
    }
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Kind::Title => "title",
            Kind::Text => "text",
            Kind::Number => "number",
            Kind::Select => "select",
            Kind::MultiSelect => "multi_select",
            Kind::Status => "status",
            Kind::Date => "date",
            Kind::Checkbox => "checkbox",
            Kind::People => "people",
            Kind::Url => "url",
        }
    }
}

impl Board {
    pub fn card(&self, id: &str) -> Result<&Card> {
        let own = super::address::card_id(id);
        self.cards.iter().find(|card| Some(&card.id) == own.as_ref()).map(Arc::as_ref).ok_or_else(|| no_card(id))
    }

    /// Each column, with how many open cards it has.
    pub fn counts(&self) -> impl Iterator<Item = (&String, usize)> {
        let mut counts = HashMap::new();
        self.open_cards().for_each(|card| *counts.entry(&card.column).or_insert(0) += 1);
        self.schema.columns().iter().map(move |column| (column, counts.get(column).copied().unwrap_or(0)))
    }

    /// Those that are not archived.
    pub fn open_cards(&self) -> impl Iterator<Item = &Card> + Clone {
        self.cards.iter().map(Arc::as_ref).filter(|card| !card.archived)
    }
}

pub fn too_many_cards() -> Problem {
    refused(format!("The file has more than {MAX_CARDS} cards."))
}

pub fn no_card(id: &str) -> Problem {
    let id: String = id.chars().take(LONGEST_NAME).collect();
    refused(format!("There is no card {id:?}. `list_tasks` gives the numbers."))
}

/// Finds a name in any letter case. A wrong one is answered with the valid ones.
pub fn pick<T>(what: &str, wanted: &str, all: impl Iterator<Item = T> + Clone, name: fn(&T) -> &str) -> Result<T> {
    let key = folded(wanted);
    all.clone().find(|item| folded(name(item)) == key).ok_or_else(|| {
        let valid = Vec::from_iter(all.take(100).map(|item| name(&item).to_owned())).join(", ");
        let wanted: String = wanted.chars().take(LONGEST_NAME).collect();
        let hint = if valid.is_empty() { valid } else { format!(" The valid ones are: {valid}.") };
        refused(format!("There is no {what} {wanted:?}.{hint}"))
    })
}

pub fn check_name(what: &str, name: &str) -> Result<()> {
    match name.is_empty()
        || name != name.trim()
        || name.chars().count() > LONGEST_NAME
        || name.contains(char::is_control)
    {
        true => Err(refused(format!(
            "The name of a {what} is one line of 1 to {LONGEST_NAME} characters, with no space at either end."
        ))),
        false => Ok(()),
    }
}

fn distinct<'a>(what: &str, names: impl Iterator<Item = &'a String>, most: usize) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for name in names {
        check_name(what, name)?;
        if !seen.insert(folded(name)) {
            return Err(refused(format!("The {what} {name:?} is there twice.")));
        }
        if seen.len() > most {
            return Err(refused(format!("The {what} {name:?} is one more than the {most} that there is room for.")));
        }
    }
    Ok(())
}
