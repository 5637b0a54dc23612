//! What stands in for CEL's `==`, `!=`, `in` and `matches`, and what guards its tests of text.
//!
//! In CEL `"7" == 7` is false, but many servers take one for the other, and a rule that denies 7
//! would let `"7"` through. Here values of different kinds cannot be compared.

use std::mem::discriminant;
use std::sync::{Arc, LazyLock};

use cel::{Context, ExecutionError, Value};
use regex::Regex;

use super::{LANGUAGE, within};
use crate::util::text::pattern;

// No condition can spell these names.
pub const SAME: &str = "@same";
pub const DIFFERENT: &str = "@different";
pub const AMONG: &str = "@among";
/// Takes the place of its pattern, which is compiled once.
pub const MATCHES: &str = "@matches";
/// Gives its text back, or fails if that has a `..` segment: `docs/../secret` starts with `docs/` and is not in it.
pub const WITHOUT_DOT_DOT: &str = "@without_dot_dot";

/// Also as a URL spells it: percent-encoded any number of times, before a query, or with the tabs and line breaks
/// that URL parsers drop.
pub static DOT_DOT: LazyLock<Regex> = LazyLock::new(|| {
    let (dot, slash) = (r"[\t\r\n]*(\.|%(25)*2[eE])", r"[/\\]|%(25)*(2[fF]|5[cC])");
    pattern(&format!(r"(^ *|^[a-zA-Z]:|{slash}){dot}{dot}[ \t\r\n]*($|[?#;\x00]|{slash})"))
});

type Truth = Result<bool, ExecutionError>;

pub fn functions(patterns: Vec<Regex>) -> Result<Context<'static, 'static>, cel::DeclarationError> {
    let mut context = Context::with_env(LANGUAGE.clone());
    context.add_function(SAME, |left: Value, right: Value| same(&left, &right))?;
    context.add_function(DIFFERENT, |left: Value, right: Value| same(&left, &right).map(|same| !same))?;
    context.add_function(AMONG, among)?;
    context.add_function(WITHOUT_DOT_DOT, without_dot_dot)?;
    context.add_function(within::NAME, |path: Arc<String>, folder: Arc<String>| within::within(&path, &folder))?;
    context.add_function(MATCHES, move |text: Arc<String>, place: u64| {
        patterns.get(place as usize).is_some_and(|pattern| pattern.is_match(&text))
    })?;
    Ok(context)
}

fn without_dot_dot(text: Arc<String>) -> Result<Arc<String>, ExecutionError> {
    match DOT_DOT.is_match(&text) {
        true => Err(ExecutionError::function_error(WITHOUT_DOT_DOT, "the text has a `..` segment")),
        false => Ok(text),
    }
}

fn same(left: &Value, right: &Value) -> Truth {
    let is_number = |value: &Value| matches!(value, Value::Int(_) | Value::UInt(_) | Value::Float(_));
    match discriminant(left) == discriminant(right) || is_number(left) && is_number(right) {
        true => Ok(left == right),
        false => Err(mismatch()),
    }
}

fn among(item: Value, collection: Value) -> Truth {
    match (&item, collection) {
        (_, Value::List(items)) if items.contains(&item) => Ok(true),
        (_, Value::List(items)) => items.iter().try_fold(false, |_, other| same(&item, other)),
        (Value::String(key), Value::Map(map)) => Ok(map.map.contains_key(&cel::objects::Key::from(key.clone()))),
        _ => Err(mismatch()),
    }
}

fn mismatch() -> ExecutionError {
    ExecutionError::function_error("==", "the values are of different types")
}
