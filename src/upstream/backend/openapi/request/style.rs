//! One value as OpenAPI's `style` and `explode` write it.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::mcp::{Object, json};
use crate::upstream::backend::openapi::operation::{Argument, Style};

/// All but RFC 3986's unreserved characters, so that no value can hold a delimiter.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub type Escape = fn(&str) -> String;

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, ENCODED).to_string()
}

enum Value {
    One(String),
    List(Vec<String>),
    Map(Vec<(String, String)>),
}

/// A string's text, or else the JSON as it came, with every digit.
pub fn text_of(json: &str) -> Cow<'_, str> {
    json::unquote(json).unwrap_or(json.into())
}

impl Value {
    fn of(argument: &Argument, json: &str, escape: Escape) -> Result<Value, String> {
        let leaf = |json: &str| escape(&text_of(json));
        match json.as_bytes().first() {
            _ if argument.style == Style::Json => Ok(Value::One(escape(&json::on_one_line(json)))),
            Some(b'[') if argument.takes_list => {
                let items = json::elements(json).unwrap_or_default().into_iter();
                Ok(Value::List(items.filter(|item| *item != "null").map(leaf).collect()))
            }
            Some(b'{') if argument.takes_object => {
                let object = Object::open(json).unwrap_or_default();
                let members = object.iter().filter(|(_, value)| *value != "null").flat_map(|(key, value)| {
                    let values = json::elements(value).filter(|_| argument.explode).unwrap_or(vec![value]);
                    values.into_iter().map(move |value| (escape(key), leaf(value)))
                });
                Ok(Value::Map(members.collect()))
            }
            Some(b'[') => Err(format!("`{}` cannot be a list.", argument.name)),
            Some(b'{') => Err(format!("`{}` cannot be an object.", argument.name)),
            _ => Ok(Value::One(leaf(json))),
        }
    }

    fn joined(self, between: &str, explode: bool) -> String {
        match self {
            Value::One(text) => text,
            Value::List(items) => items.join(between),
            Value::Map(members) => {
                let equals = if explode { "=" } else { between };
                Vec::from_iter(members.iter().map(|(key, value)| format!("{key}{equals}{value}"))).join(between)
            }
        }
    }
}

fn delimiter(style: Style, escape: Escape) -> String {
    match style {
        Style::SpaceDelimited => escape(" "),
        Style::PipeDelimited => escape("|"),
        Style::TabDelimited => escape("\t"),
        _ => ",".into(),
    }
}

/// For a path or a header.
pub fn inline(argument: &Argument, json: &str, escape: Escape) -> Result<String, String> {
    let (value, explode) = (Value::of(argument, json, escape)?, argument.explode);
    Ok(match argument.style {
        Style::Label => format!(".{}", value.joined(if explode { "." } else { "," }, explode)),
        Style::Matrix => {
            let pairs = pairs(argument, json, escape)?.into_iter();
            pairs.map(|(name, value)| format!(";{name}{}{value}", if value.is_empty() { "" } else { "=" })).collect()
        }
        style => value.joined(&delimiter(style, escape), explode),
    })
}

/// For a query, a cookie or a form: names with their values.
pub fn pairs(argument: &Argument, json: &str, escape: Escape) -> Result<Vec<(String, String)>, String> {
    let name = argument.wire_name();
    if argument.style == Style::DeepObject {
        return Ok(deep(name, json).into_iter().map(|(name, value)| (escape(&name), escape(&value))).collect());
    }
    Ok(match Value::of(argument, json, escape)? {
        Value::List(items) if argument.explode || items.is_empty() => {
            items.into_iter().map(|item| (escape(name), item)).collect()
        }
        Value::Map(members) if argument.explode => members,
        value => vec![(escape(name), value.joined(&delimiter(argument.style, escape), false))],
    })
}

/// OpenAPI stops at one level. Deeper ones are written as Rails, PHP and Stripe read them.
fn deep(name: &str, json: &str) -> Vec<(String, String)> {
    if let Some(object) = Object::open(json) {
        return object.iter().flat_map(|(key, value)| deep(&format!("{name}[{key}]"), value)).collect();
    }
    match json::elements(json) {
        Some(items) => {
            let place =
                |index: usize, item: &str| if item.starts_with(['{', '[']) { index.to_string() } else { String::new() };
            items
                .iter()
                .enumerate()
                .flat_map(|(index, item)| deep(&format!("{name}[{}]", place(index, item)), item))
                .collect()
        }
        None if json == "null" => Vec::new(),
        None => vec![(name.into(), text_of(json).into())],
    }
}
