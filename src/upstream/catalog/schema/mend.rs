//! Rewrites what models' APIs refuse in an input schema, wherever another form allows the very same arguments.

use std::collections::HashSet;

use super::{is_open, object_of, replace_subschemas, required, set_required};
use crate::mcp::{Object, json};

pub(super) const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
/// As Python and other languages spell them.
#[rustfmt::skip]
const ALIASES: [(&str, &str); 7] = [
    ("bool", "boolean"), ("dict", "object"), ("double", "number"), ("float", "number"), ("int", "integer"),
    ("list", "array"), ("str", "string"),
];

/// The schema is in the dialect of 2020-12, and the caller has bounded its depth.
pub fn mend(text: &str) -> String {
    let Some(mut schema) = Object::open(text) else { return text.into() };
    // Serializers write these for a field that is not set, and PHP writes an empty object as a list.
    schema.retain(|key, value| value != "null" || ["const", "default"].contains(&key));
    for key in ["properties", "additionalProperties"] {
        if schema.get(key).and_then(json::elements).is_some_and(|items| items.is_empty()) {
            schema.set(key, "{}");
        }
    }
    mend_type(&mut schema);
    mend_required(&mut schema);
    mend_items(&mut schema);
    replace_subschemas(&mut schema, |item, _| mend(item));
    schema.to_json()
}

/// Anthropic's API checks a schema against the dialect, and Gemini's wants a type beside an `enum`.
fn mend_type(schema: &mut Object) {
    match schema.text("type").map(|name| name.to_lowercase()) {
        Some(name) if name.is_empty() || name == "any" => drop(schema.remove("type")),
        Some(name) => standard_type(&name).into_iter().for_each(|name| schema.set("type", json::quote(name))),
        None => {
            let names = schema.get("type").and_then(json::elements).unwrap_or_default();
            let names: Option<Vec<_>> = names.iter().map(|name| standard_type(&json::unquote(name)?)).collect();
            if let Some(mut names) = names.filter(|names| !names.is_empty()) {
                let mut seen = HashSet::new();
                names.retain(|name| seen.insert(*name));
                schema.set("type", json::array(names.into_iter().map(json::quote)));
            }
        }
    }
    let choices = schema.get("enum").and_then(json::elements).unwrap_or_default();
    if schema.get("type").is_none() && !choices.is_empty() && choices.iter().all(|choice| choice.starts_with('"')) {
        schema.set("type", "\"string\"");
    }
}

fn standard_type(name: &str) -> Option<&'static str> {
    let names = ALIASES.into_iter().chain(TYPES.map(|own| (own, own)));
    names.filter(|(alias, _)| alias.eq_ignore_ascii_case(name)).map(|(_, own)| own).next()
}

/// Draft 3 had `required: true` on the property. Gemini's API refuses a required name that is no property.
fn mend_required(schema: &mut Object) {
    if matches!(schema.get("required"), Some("true" | "false")) {
        schema.remove("required");
    }
    let Some(mut properties) = schema.object("properties") else {
        let names = required(schema);
        if !names.is_empty() {
            set_required(schema, names);
        }
        return;
    };
    let is_flagged = |property: &str| Object::open(property).is_some_and(|own| own.get("required") == Some("true"));
    let flagged = properties.iter().filter(|(_, property)| is_flagged(property)).map(|(name, _)| name.to_owned());
    set_required(schema, required(schema).into_iter().chain(flagged).collect());

    let (names, known) = (required(schema), HashSet::<&str>::from_iter(properties.iter().map(|(name, _)| name)));
    let missing =
        object_of(names.iter().filter(|name| !known.contains(name.as_str())).map(|name| (name.as_str(), "{}")));
    if !missing.is_empty() && is_open(schema) {
        properties.merge(&missing);
        schema.set("properties", properties.to_json());
    }
}

/// OpenAI's API, Gemini's and VS Code all want an array's `items`, and VS Code takes `false` for none.
fn mend_items(schema: &mut Object) {
    let tuple = schema.get("prefixItems").and_then(json::elements).map(|items| items.len());
    if tuple == Some(0) {
        schema.remove("prefixItems");
    }
    if !schema.get("type").is_some_and(|kinds| kinds.contains("\"array\"")) {
        return;
    }
    match schema.get("items") {
        // `items` would leave it nothing to apply to.
        None if schema.get("unevaluatedItems").is_some() => {}
        None | Some("true") => schema.set("items", "{}"),
        Some("false") => {
            let most = schema.get("maxItems").and_then(|most| most.parse().ok()).unwrap_or(usize::MAX);
            schema.set("maxItems", most.min(tuple.unwrap_or(0)).to_string());
            schema.set("items", "{}");
        }
        Some(_) => {}
    }
}
