//! What a model's API may refuse in an input schema, and has no equivalent form.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::mend::TYPES;
use super::{HOLDS_LIST, HOLDS_MAP, HOLDS_ONE};

const MAX_CONCERNS: usize = 8;

/// Each names the place, and who refuses it.
pub fn concerns(root: &Value) -> Vec<String> {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    let odd = root["properties"].as_object().into_iter().flatten().filter(|(name, _)| !is_plain(name));
    let mut found = BTreeSet::from_iter(odd.map(|(name, _)| {
        format!("the name `{name:.70}` is not 1 to 64 letters, digits, dots, hyphens or underscores, which Anthropic and Bedrock refuse")
    }));
    if root.get("$ref").is_some() {
        found.insert("it has a `$ref` at the top that cannot be merged, so a model may not see its arguments".into());
    }
    visit(root, root, "the input", &mut found);
    found.into_iter().take(MAX_CONCERNS).collect()
}

/// `place` is the nearest name above the schema.
fn visit(root: &Value, schema: &Value, place: &str, found: &mut BTreeSet<String>) {
    found.extend(own_concerns(root, schema).into_iter().map(|concern| format!("`{place:.70}` {concern}")));
    for (key, value) in schema.as_object().into_iter().flatten() {
        match value {
            _ if HOLDS_ONE.contains(&key.as_str()) => visit(root, value, place, found),
            Value::Array(items) if HOLDS_LIST.contains(&key.as_str()) => {
                items.iter().for_each(|item| visit(root, item, place, found))
            }
            Value::Object(named) if HOLDS_MAP.contains(&key.as_str()) => {
                named.iter().for_each(|(name, item)| visit(root, item, name, found))
            }
            _ => {}
        }
    }
}

fn own_concerns(root: &Value, schema: &Value) -> Vec<&'static str> {
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    let has_valid_type = match &schema["type"] {
        Value::Array(names) => names.iter().all(is_type),
        name => name.is_null() || is_type(name),
    };
    let is_found = |target: &str| match target.strip_prefix('#') {
        Some(pointer) if pointer.starts_with('/') => {
            root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()).is_some()
        }
        anchor => anchor.is_some(),
    };
    let choices = schema["enum"].as_array().map_or(&[][..], Vec::as_slice);
    let is_mistyped = |keys: &[&str], fits: fn(&Value) -> bool| {
        keys.iter().any(|key| schema.get(key).is_some_and(|value| !fits(value)))
    };
    let is_invalid = is_mistyped(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], Value::is_number)
        || is_mistyped(&["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"], is_count)
        || is_mistyped(&["multipleOf"], |value| value.as_f64().is_some_and(|number| number > 0.0))
        || is_mistyped(&["enum", "examples"], Value::is_array)
        || is_mistyped(&["required"], |value| value.as_array().is_some_and(|all| all.iter().all(Value::is_string)))
        || is_mistyped(&["description", "title", "pattern", "format"], Value::is_string)
        || is_mistyped(&["uniqueItems", "deprecated", "readOnly", "writeOnly"], Value::is_boolean)
        || is_mistyped(&HOLDS_ONE, is_schema)
        || is_mistyped(&HOLDS_LIST, |value| {
            value.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(is_schema))
        })
        || is_mistyped(&HOLDS_MAP, |value| value.as_object().is_some_and(|all| all.values().all(is_schema)));
    let checks = [
        (!has_valid_type, "has a type that JSON Schema lacks, which every API refuses"),
        (is_invalid, "has a keyword with the wrong kind of value, which Anthropic, Bedrock and OpenAI refuse"),
        (
            schema["$ref"].as_str().is_some_and(|target| !is_found(target)),
            "has a `$ref` to something outside the schema, which Gemini and OpenAI refuse",
        ),
        (
            schema["type"] == "array" && schema["items"].is_null(),
            "is an array without `items`, which Gemini, OpenAI and VS Code refuse",
        ),
        (
            choices.iter().any(|choice| !choice.is_string() && !choice.is_null()),
            "has an `enum` of other things than text, which Gemini may refuse",
        ),
        (choices.iter().any(|choice| choice == ""), "has empty text in its `enum`, which Gemini may refuse"),
    ];
    checks.into_iter().filter_map(|(holds, concern)| holds.then_some(concern)).collect()
}

fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

fn is_count(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number >= 0.0 && number.fract() == 0.0)
}
