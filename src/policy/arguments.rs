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
}

impl<'a> Arguments<'a> {
    pub fn of(json: &'a str) -> Arguments<'a> {
        Arguments { json: Some(json), parsed: OnceLock::new() }
    }

    pub(super) fn any() -> Arguments<'a> {
        Arguments { json: None, parsed: OnceLock::new() }
    }

    pub(super) fn parsed(&self) -> Option<&Parsed> {
        let parse = || {
            let mut count = 0;
            let value = convert(serde_json::from_str(self.json?).ok()?, &mut count)?;
            Some(Parsed { value, count })
        };
        self.parsed.get_or_init(|| self.without_stalling(parse)).as_ref()
    }

    pub(super) fn without_stalling<T>(&self, work: impl FnOnce() -> T) -> T {
        json::without_stalling(self.json.unwrap_or_default(), work)
    }
}

fn convert(json: Json, count: &mut u64) -> Option<Value> {
    *count += 1;
    Some(match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(value),
        Json::String(text) => text.into(),
        // Whole numbers are CEL's `int`, as its literals are, so that `args.n + 1` has a meaning.
        Json::Number(number) => (number.as_i64().map(Value::Int))
            .or(number.as_u64().map(Value::UInt))
            .or(number.as_f64().map(Value::Float))?,
        Json::Array(items) => items.into_iter().map(|item| convert(item, count)).collect::<Option<Vec<_>>>()?.into(),
        Json::Object(members) => {
            // Servers written in Go match keys in any case, and could take `Repo` where we checked `repo`.
            let folded: HashSet<String> = members.keys().map(|key| key.to_uppercase().to_lowercase()).collect();
            if folded.len() < members.len() {
                return None;
            }
            let members = members.into_iter().map(|(key, value)| Some((key, convert(value, count)?)));
            members.collect::<Option<HashMap<_, _>>>()?.into()
        }
    })
}
