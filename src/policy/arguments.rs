//! A call's arguments as conditions see them. They are parsed only if a condition asks.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use cel::Value;
use cel::objects::Opaque;
use serde::de::IgnoredAny;

use crate::mcp::json::{self, Token};

/// The library converts and evaluates by recursion.
const MAX_DEPTH: usize = 128;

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
    /// Some value is [`Malformed`].
    pub has_malformed: bool,
}

/// Stands for a value that parsers read differently: text with a lone surrogate, or a number such as `1e999`.
#[derive(Debug, PartialEq, Eq)]
struct Malformed;

impl Opaque for Malformed {
    fn runtime_type_name(&self) -> &str {
        "malformed"
    }
}

impl<'a> Arguments<'a> {
    pub fn of(json: &'a str) -> Arguments<'a> {
        Arguments { json: Some(json), parsed: OnceLock::new() }
    }

    pub(super) fn any() -> Arguments<'a> {
        Arguments { json: None, parsed: OnceLock::new() }
    }

    pub(super) fn is_any(&self) -> bool {
        self.json.is_none()
    }

    pub(super) fn text(&self) -> &str {
        self.json.unwrap_or("{}")
    }

    pub(super) fn parsed(&self) -> Option<&Parsed> {
        let parse = || {
            let mut parsed = Parsed { value: Value::Null, count: 0, spellings: HashMap::new(), has_malformed: false };
            serde_json::from_str::<IgnoredAny>(self.json?).ok()?;
            let mut tokens = json::tokens(self.json?);
            parsed.value = parsed.convert(tokens.next()?, &mut tokens, 0)?;
            Some(parsed)
        };
        self.parsed.get_or_init(|| self.without_stalling(parse)).as_ref()
    }

    pub(super) fn without_stalling<T>(&self, work: impl FnOnce() -> T) -> T {
        json::without_stalling(self.json.unwrap_or_default(), work)
    }
}

/// The form in which a decoder that ignores letter case compares keys.
pub fn fold(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

impl Parsed {
    /// Reads the value that starts with `first`.
    fn convert<'j>(
        &mut self,
        first: Token<'j>,
        rest: &mut impl Iterator<Item = Token<'j>>,
        depth: usize,
    ) -> Option<Value> {
        self.count += 1;
        let value = match first {
            Token::Open(_) if depth >= MAX_DEPTH => return None,
            Token::Open("[") => {
                let mut items = Vec::new();
                while let Some(token) = rest.next().filter(|token| !matches!(token, Token::Close(_))) {
                    items.push(self.convert(token, rest, depth + 1)?);
                }
                Some(items.into())
            }
            Token::Open(_) => {
                let mut members = HashMap::new();
                while let Some(Token::Key(key)) = rest.next() {
                    let key = json::unquote(key)?.into_owned();
                    self.spellings.entry(fold(&key)).or_default().insert(key.clone());
                    members.insert(key, self.convert(rest.next()?, rest, depth + 1)?);
                }
                Some(members.into())
            }
            Token::String(text) => serde_json::from_str::<String>(text).ok().map(Value::from),
            Token::Literal(text) => literal(text),
            Token::Key(_) | Token::Close(_) => return None,
        };
        self.has_malformed |= value.is_none();
        Some(value.unwrap_or_else(|| Value::Opaque(Arc::new(Malformed))))
    }
}

fn literal(text: &str) -> Option<Value> {
    match text {
        "null" => Some(Value::Null),
        "true" | "false" => Some(Value::Bool(text == "true")),
        // Whole numbers are CEL's `int`, as its literals are, so that `args.n + 1` has a meaning.
        _ => (text.parse().ok().map(Value::Int))
            .or_else(|| text.parse().ok().map(Value::UInt))
            .or_else(|| text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float)),
    }
}

/// Whether the value is [`Malformed`], or holds one that is.
pub(super) fn is_malformed(value: &Value) -> bool {
    match value {
        Value::Opaque(_) => true,
        Value::List(items) => items.iter().any(is_malformed),
        Value::Map(members) => members.map.values().any(is_malformed),
        _ => false,
    }
}
