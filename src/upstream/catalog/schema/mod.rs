//! Tools' JSON Schemas. An editor sends all its tools in one request, so one that a model's API refuses stops them all.

mod concerns;
mod dialect;
mod mend;
mod top_level;
mod unquote;

pub use concerns::concerns;
pub use dialect::modernize;
pub use mend::mend;
pub use top_level::flatten;
pub use unquote::unquote;

use crate::mcp::{Object, json};

const HOLDS_ONE: [&str; 12] = [
    "items",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
    "contentSchema",
];
const HOLDS_LIST: [&str; 4] = ["allOf", "anyOf", "oneOf", "prefixItems"];
const HOLDS_MAP: [&str; 5] = ["properties", "patternProperties", "definitions", "$defs", "dependentSchemas"];
/// `new` is given each schema directly within this one, and whether it stands under a name.
fn replace_subschemas(schema: &mut Object, mut new: impl FnMut(&str, bool) -> String) {
    schema.replace_each(|key, value| {
        if HOLDS_ONE.contains(&key) {
            Some(new(value, false))
        } else if HOLDS_LIST.contains(&key) {
            Some(json::array(json::elements(value)?.into_iter().map(|item| new(item, false))))
        } else if HOLDS_MAP.contains(&key) {
            let mut map = Object::open(value)?;
            map.replace_each(|_, item| Some(new(item, true)));
            Some(map.to_json())
        } else {
            None
        }
    });
}

/// Whether it says nothing of the properties that it does not name, so that naming another changes nothing.
fn is_open(schema: &Object) -> bool {
    let allows_all = |key: &&str| matches!(schema.get(key), None | Some("true" | "{}"));
    ["additionalProperties", "unevaluatedProperties", "patternProperties"].iter().all(allows_all)
}

fn required(schema: &Object) -> Vec<String> {
    schema.get("required").and_then(|names| serde_json::from_str(names).ok()).unwrap_or_default()
}

/// Each name once, since a repeated one is not valid.
fn set_required(schema: &mut Object, mut names: Vec<String>) {
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    if names != required(schema) {
        schema.set("required", json::array(names.iter().map(|name| json::quote(name))));
    }
}

/// An object's text, from names and JSON texts.
fn object_of<'a>(members: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>) -> Object {
    Object::open(json::object(members)).unwrap_or_default()
}
