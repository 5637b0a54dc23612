//! A call's arguments as conditions see them. They are parsed only if a condition asks.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use cel::Value;
use serde_json::Value as Json;

use crate::mcp::json;

pub struct Arguments<'a> {
    /// `None` stands for any arguments.
    json: Option<&'a str>,
    parsed: OnceLock<Option<Parsed>>,
}

pub(super) struct Parsed {
    pub value: Value,
    /// Of values, at every depth.
    pub count: u64,
    /// Every key, by its form without letter case.
    pub spellings: HashMap<String, HashSet<String>>,
}

impl<'a> Arguments<'a> {
    pub fn of(json: &'a str) -> Arguments<'a> {
        Arguments { json: Some(json), parsed: OnceLock::new() }
    }

    pub(super) fn any() -> Arguments<'a> {
        Arguments { json: None, parsed: OnceLock::new() }
    }

    pub(super) fn text(&self) -> &str {
        self.json.unwrap_or("{}")
    }

    pub(super) fn parsed(&self) -> Option<&Parsed> {
        let parse = || {
            let mut parsed = Parsed { value: Value::Null, count: 0, spellings: HashMap::new() };
            parsed.value = convert(serde_json::from_str(self.json?).ok()?, &mut parsed)?;
            Some(parsed)
        };
        self.parsed.get_or_init(|| self.without_stalling(parse)).as_ref()
    }

    pub(super) fn without_stalling<T>(&self, work: impl FnOnce() -> T) -> T {
        json::without_stalling(self.json.unwrap_or_default(), work)
    }
}

pub(super) fn fold(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

fn convert(json: Json, seen: &mut Parsed) -> Option<Value> {
    seen.count += 1;
    Some(match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(value),
        Json::String(text) => text.into(),
        // Whole numbers are CEL's `int`, as its literals are, so that `args.n + 1` has a meaning.
        Json::Number(number) => (number.as_i64().map(Value::Int))
            .or(number.as_u64().map(Value::UInt))
            .or(number.as_f64().map(Value::Float))?,
        Json::Array(items) => items.into_iter().map(|item| convert(item, seen)).collect::<Option<Vec<_>>>()?.into(),
        Json::Object(members) => {
            let members = members.into_iter().map(|(key, value)| {
                seen.spellings.entry(fold(&key)).or_default().insert(key.clone());
                Some((key, convert(value, seen)?))
            });
            members.collect::<Option<HashMap<_, _>>>()?.into()
        }
    })
}
