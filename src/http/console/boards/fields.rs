//! A card as the fields of a form, and back. Only what the person has changed is sent on.

use std::collections::HashMap;

use serde_json::{Map, Value as Json, json};

use crate::builtin::board::{Card, Kind, Property, Schema, Value};
use crate::crypto;

pub type Typed = HashMap<String, String>;

pub struct Field<'a> {
    /// `None` for the body.
    pub property: Option<&'a Property>,
    pub name: String,
    pub text: String,
    /// A hash of the text that the form began with.
    pub original: String,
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
            Some((_, Some(Value::List(items)))) if items.iter().any(|item| item.contains([',', '['])) => {
                json!(items).to_string()
            }
            Some((_, value)) => value.map(Value::to_string).unwrap_or_default(),
        };
        let name = property.map_or("body".into(), |property| format!("value.{}", property.name));
        Field { property, text: changed(typed, &name).unwrap_or_else(|| own.clone()), original: hash(&own), name }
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
            (Kind::MultiSelect | Kind::People, _) if !text.starts_with('[') => {
                text.split([',', '，', '、']).map(str::trim).filter(|item| !item.is_empty()).collect()
            }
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

/// A box that is not ticked sends nothing.
fn changed(typed: &Typed, name: &str) -> Option<String> {
    let text = typed.get(name).map_or(String::new(), |text| text.replace("\r\n", "\n"));
    typed.get(&format!("original.{name}")).filter(|original| **original != hash(&text)).map(|_| text)
}

/// Browsers send each line break as CRLF.
fn hash(text: &str) -> String {
    crypto::sha256_hex(text.replace("\r\n", "\n").replace('\r', "\n"))[..16].into()
}
