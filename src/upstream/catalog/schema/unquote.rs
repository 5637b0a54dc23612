//! Models often send an object, a list, a number or a flag as a string that holds its JSON.

use serde_json::Value;

use crate::mcp::{Object, json};

const DEEPEST: u16 = 32;

/// The value with each such string replaced, where the schema takes no string. `None` if there is none.
pub fn unquote(schema: &Value, value: &str) -> Option<String> {
    let kind = schema["type"].as_str().filter(|kind| *kind != "string")?;
    if let Some(text) = json::unquote(value) {
        let text = if kind == "boolean" { text.trim().to_lowercase() } else { text.trim().to_owned() };
        // As for the request itself: the gate and the tool must not read a repeated key differently.
        let fits = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok()
            && json::check(&text, DEEPEST).is_ok()
            && is_of(kind, &text);
        return fits.then(|| unquote(schema, &text).unwrap_or(text));
    }
    let mut is_changed = false;
    let mut inner = |schema: &Value, value: &str| unquote(schema, value).inspect(|_| is_changed = true);
    let whole = match kind {
        "object" => {
            let mut object = Object::open(value)?;
            object.replace_each(|key, member| inner(&schema["properties"][key], member));
            is_changed.then(|| object.to_json())?
        }
        "array" => json::array(
            json::elements(value)?.into_iter().map(|item| inner(&schema["items"], item).unwrap_or_else(|| item.into())),
        ),
        _ => return None,
    };
    is_changed.then_some(whole)
}

fn is_of(kind: &str, json: &str) -> bool {
    match kind {
        "object" => json.starts_with('{'),
        "array" => json.starts_with('['),
        "boolean" => matches!(json, "true" | "false"),
        _ => json.starts_with(|first: char| first == '-' || first.is_ascii_digit()),
    }
}
