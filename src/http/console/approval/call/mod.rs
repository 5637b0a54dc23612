//! A stored call as its approver reads it. All of it is shown, at a size in proportion to its own.

mod diff;
mod exact;
pub mod fields;

use std::fmt;

use askama::Template;

use crate::approval::StoredCall;
use crate::http::html::Visible;
use crate::http::html::text::count;
use crate::mcp::{Object, json};
use diff::{Change, Diff};
use exact::Exact;
use fields::{Field, fields};

/// What marks and layout may add to a page, beyond doubling the call.
const SLACK: usize = 256 << 10;
/// In bytes. The exact JSON of a larger call has a page of its own.
const LONGEST_SHOWN_TWICE: usize = 64 << 10;
const MAX_COMPARED_LINES: usize = 50_000;
/// The words by which tools name a text and what replaces it.
const PAIRS: [(&str, &str); 7] = [
    ("old", "new"),
    ("before", "after"),
    ("search", "replace"),
    ("find", "replace"),
    ("original", "updated"),
    ("original", "modified"),
    ("original", "replacement"),
];

#[derive(Template)]
#[template(path = "approvals/call.html")]
struct Laid<'a> {
    id: &'a str,
    parts: Vec<Part<'a>>,
    /// The call's params beside its arguments and `_meta`.
    extras: Vec<Part<'a>>,
    meta_keys: usize,
    exact: Option<&'a StoredCall>,
}

#[derive(Template)]
#[template(path = "approvals/exact.html")]
struct AsJson<'a> {
    call: &'a StoredCall,
}

enum Part<'a> {
    /// Short enough to stand beside its name.
    Value(&'a Field),
    /// With what kind it is, and whether it is code.
    Block(&'a Field, &'static str, bool),
    Diff(&'a Field, &'a Field, Diff<'a>),
}

/// The call as HTML. One that is too large to lay out is shown as JSON.
pub fn html(id: &str, call: &StoredCall, as_json: bool) -> askama::Result<String> {
    let laid_out = json::without_stalling(&call.arguments, || (!as_json).then(|| lay_out(id, call)).flatten());
    laid_out.map_or_else(|| AsJson { call }.render(), Ok)
}

fn lay_out(id: &str, call: &StoredCall) -> Option<String> {
    let (size, extras) = (call.arguments.len() + call.extras.len(), Object::parse(&call.extras)?);
    let meta = extras.object("_meta");
    let others = if meta.is_some() { extras.with(&[("_meta", None)]) } else { extras.to_json() };
    let (arguments, others) = (fields(&call.arguments)?, fields(&others)?);
    let meta_keys = meta.iter().flat_map(Object::iter).count();
    let exact = Some(call).filter(|_| size <= LONGEST_SHOWN_TWICE);
    let mut html = Capped { text: String::new(), limit: 2 * size + SLACK };
    Laid { id, parts: parts(&arguments), extras: parts(&others), meta_keys, exact }.render_into(&mut html).ok()?;
    Some(html.text)
}

fn parts(fields: &[Field]) -> Vec<Part<'_>> {
    let (mut left, mut parts) = (Vec::from_iter(fields.iter().map(|field| (field, field.words()))), Vec::new());
    while !left.is_empty() {
        let first = left.remove(0);
        let other = left.iter().position(|other| is_replaced_by(&first, other) || is_replaced_by(other, &first));
        parts.push(match other.map(|index| left.remove(index)) {
            Some(other) => {
                let (old, new) = if is_replaced_by(&first, &other) { (first.0, other.0) } else { (other.0, first.0) };
                Part::Diff(old, new, Diff::of(&old.value, &new.value))
            }
            None => single(first),
        });
    }
    parts
}

type Named<'a> = (&'a Field, Vec<String>);

fn is_replaced_by((old, old_words): &Named<'_>, (new, new_words): &Named<'_>) -> bool {
    let differing = Vec::from_iter(old_words.iter().zip(new_words).filter(|(old, new)| old != new));
    let is_comparable = |field: &Field| field.is_text && field.value.lines().nth(MAX_COMPARED_LINES).is_none();
    matches!(differing[..], [(from, to)] if PAIRS.contains(&(from, to)))
        && old_words.len() == new_words.len()
        && old.parent().is_some_and(|parent| Some(parent) == new.parent())
        && is_comparable(old)
        && is_comparable(new)
}

fn single((field, words): Named<'_>) -> Part<'_> {
    let is_named = |names: &[&str]| words.last().is_some_and(|word| names.contains(&word.as_str()));
    let is_long = field.value.len() > 80 || field.value.contains('\n');
    match field.is_text && !field.value.is_empty() {
        true if is_named(&["sql"])
            || is_named(&["query", "statement", "queries", "statements"]) && is_sql(&field.value) =>
        {
            Part::Block(field, "SQL", true)
        }
        true if is_named(&["command", "commands", "cmd", "shell"]) => Part::Block(field, "command", true),
        true if is_named(&["script", "code", "function", "expression", "patch", "diff"]) => {
            Part::Block(field, "code", true)
        }
        _ if !is_long => Part::Value(field),
        // Where spacing or single characters matter, so does a fixed width.
        true => Part::Block(
            field,
            "text",
            !field.value.contains(' ') || field.value.contains("  ") || field.value.contains('\t'),
        ),
        false => Part::Block(field, "JSON", true),
    }
}

fn is_sql(text: &str) -> bool {
    const VERBS: [&str; 12] = [
        "select", "insert", "update", "delete", "with", "create", "alter", "drop", "truncate", "grant", "merge",
        "begin",
    ];
    text.split_whitespace().next().is_some_and(|first| VERBS.iter().any(|verb| first.eq_ignore_ascii_case(verb)))
}

/// A text that refuses to grow past its limit.
struct Capped {
    text: String,
    limit: usize,
}

impl fmt::Write for Capped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.text.len() + text.len() <= self.limit).then(|| self.text.push_str(text)).ok_or(fmt::Error)
    }
}
