//! A card as the fields of a form, and back. Only what the person has changed is sent on.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value as Json, json};

use crate::builtin::board::{Card, Kind, Property, Schema, Value};
use crate::http::console::edited::{changed, hash};
use crate::util::text::pattern;

pub use crate::http::console::edited::Typed;

pub struct Field<'a> {
    /// `None` for the body.
    pub property: Option<&'a Property>,
    pub name: String,
    pub text: String,
    /// A hash of the text that the form began with.
    pub original: String,
    /// What someone else has made of it, while the person changed it too.
    pub theirs: Option<String>,
}

impl Field<'_> {
    pub fn label(&self) -> &str {
        self.property.map_or("Description", |property| &property.name)
    }

    pub fn kind(&self) -> Kind {
        self.property.map_or(Kind::Text, |property| property.kind)
    }

    pub fn options(&self) -> &[String] {
        self.property.map_or(&[], |property| &property.options)
    }

    pub fn is_long(&self) -> bool {
        self.property.is_none() || self.text.contains(['\n', '\r'])
    }

    /// A browser's date field holds no time and no range.
    pub fn is_day(&self) -> bool {
        self.kind() == Kind::Date
            && (self.text.is_empty() || self.text.len() == 10 && self.text.parse::<jiff::civil::Date>().is_ok())
    }
}

/// The card's fields. Each that the person has changed in `typed` keeps their text.
pub fn of<'a>(schema: &'a Schema, card: &Card, typed: &Typed) -> Vec<Field<'a>> {
    let mut properties = Vec::from_iter(schema.properties());
    properties.sort_by_key(|property| (property.kind != Kind::Title, property.kind != Kind::Status));
    let field = |property: Option<&'a Property>| {
        let own = match property.map(|property| (property.kind, card.values.get(&property.name))) {
            None => card.body.clone(),
            Some((Kind::Title, _)) => card.title.clone(),
            Some((Kind::Status, _)) => card.column.clone(),
            Some((_, Some(Value::List(items)))) => Vec::from_iter(items.iter().map(|item| quoted(item))).join(", "),
            Some((_, value)) => value.map(Value::to_string).unwrap_or_default(),
        };
        let name = property.map_or("body".into(), |property| format!("value.{}", property.name));
        let (typed_text, original) = (changed(typed, &name), hash(&own));
        let is_outdated = typed_text.is_some() && typed.get(&format!("original.{name}")) != Some(&original);
        Field { property, theirs: is_outdated.then(|| own.clone()), text: typed_text.unwrap_or(own), original, name }
    };
    properties.into_iter().map(Some).chain([None]).map(field).collect()
}

/// For `create_task` or `update_task`.
pub fn arguments(schema: &Schema, typed: &Typed) -> Json {
    let (mut arguments, mut values) = (json!({}), Map::new());
    for field in of(schema, &Card::default(), typed) {
        let Some(text) = changed(typed, &field.name) else { continue };
        let value = match (field.kind(), text.split_once('→')) {
            (Kind::Checkbox, _) => json!(!text.is_empty()),
            (Kind::Date, Some((start, end))) => json!({ "start": start, "end": end }),
            (Kind::MultiSelect | Kind::People, _) => items(&text).collect(),
            _ => json!(text),
        };
        match field.property.map(|property| (property.kind, &property.name)) {
            None => arguments["body"] = value,
            Some((Kind::Title, _)) => arguments["title"] = value,
            Some((Kind::Status, _)) => arguments["column"] = value,
            Some((_, name)) => _ = values.insert(name.clone(), value),
        }
    }
    arguments["properties"] = values.into();
    arguments
}

/// Why the form no longer fits its board, with what was typed into the fields that are gone.
pub fn outdated(schema: &Schema, card: &Card, typed: &Typed) -> Option<String> {
    let fields = of(schema, card, typed);
    let names = typed
        .keys()
        .filter_map(|key| key.strip_prefix("original."))
        .filter(|name| fields.iter().all(|field| field.name != *name));
    let lost = Vec::from_iter(
        names.filter_map(|name| Some(format!("{}: {}", name.strip_prefix("value.")?, changed(typed, name)?))),
    );
    if !lost.is_empty() {
        return Some(format!(
            "The board's properties have changed meanwhile, so nothing was saved. You had typed {}",
            lost.join("; ")
        ));
    }
    let clashes = fields.iter().any(|field| field.theirs.is_some() && !card.id.is_empty());
    clashes.then(|| super::edit::CHANGED_MEANWHILE.into())
}

/// As in a spreadsheet, an item with a comma is in quotes.
fn quoted(item: &str) -> String {
    if item.contains([',', '"']) { format!("\"{}\"", item.replace('"', "\"\"")) } else { item.into() }
}

fn items(text: &str) -> impl Iterator<Item = String> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\s*"((?:[^"]|"")*)"\s*(?:,|$)|[^,]+,?"#));
    let item = |found: regex::Captures| {
        found.get(1).map_or(found[0].trim_end_matches(',').trim().into(), |own| own.as_str().replace("\"\"", "\""))
    };
    ITEM.captures_iter(text).map(item).filter(|item| !item.is_empty())
}
