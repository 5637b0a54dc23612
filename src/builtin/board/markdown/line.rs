//! A card's first line: `- [ ] T-001 Title #tag @{2026-11-30} [Name:: value] ^block`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value as Json, json};

use super::document::DONE;
use super::notation::{Notation, PLUGINS};
use super::{escape, pattern};
use crate::builtin::board::model::folded;
use crate::builtin::board::{Kind, Property, Schema, Value};

pub const DUE: &str = "Due";
pub const TAGS: &str = "Tags";
pub const TAG: &str = r"[0-9]*[\p{L}_][\w/-]*";

/// An item cut into its parts, which together are all of it.
#[derive(Clone, Copy, Default)]
pub struct Line<'a> {
    /// With the space around it.
    pub bullet: &'a str,
    pub checkbox: &'a str,
    pub label: &'a str,
    pub text: &'a str,
    /// Spaces at the end, and the newline.
    pub ending: &'a str,
    pub body: &'a str,
}

/// A value that is written in a card's text.
pub struct Mark {
    pub range: Range<usize>,
    /// Its property and value. Obsidian's `^block` ids and `%%comments%%` have none.
    pub holds: Option<(String, Value)>,
}

impl<'a> Line<'a> {
    pub fn of(item: &'a str) -> Line<'a> {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"^([ \t]*(?:[-*+]|[0-9]+[.)])(?:[ \t]+|$))(\[(?:[ xX/>!?-]|[✓✔✅]\u{fe0f}?)\](?:[ \t]+|$))?",
                r"((?:\*\*|\[)?T-[0-9]{1,15}(?:\*\*|\])?:?(?:[ \t]+|$))?"
            ))
        });
        let (first, body) = item.split_at(item.find('\n').map_or(item.len(), |at| at + 1));
        let (filled, ending) = first.split_at(first.trim_end().len());
        let Some(found) = START.captures(filled) else { return Line::default() };
        let [bullet, checkbox, label] = [1, 2, 3].map(|group| found.get(group).map_or("", |part| part.as_str()));
        Line { bullet, checkbox, label, text: &filled[found[0].len()..], ending, body }
    }

    pub fn is_card(&self) -> bool {
        !self.label.is_empty() || !self.text.is_empty()
    }

    pub fn is_ticked(&self) -> bool {
        self.checkbox.contains(['x', 'X', '✓', '✔', '✅'])
    }

    pub fn number(&self) -> Option<i64> {
        self.label.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()
    }

    pub fn indent(&self) -> &'a str {
        &self.bullet[..self.bullet.len() - self.bullet.trim_start().len()]
    }

    /// The title as it is written, and all marks. Only those at the end are no part of the title.
    /// `schema` gains the options that are new.
    pub fn parts(&self, schema: &mut Schema, notation: &Notation, is_archived: bool) -> (&'a str, Vec<Mark>) {
        let marks = Vec::from_iter(notation.marks.captures_iter(self.text).filter_map(|found| {
            let whole = found.get(1).or(found.name("date")).filter(|_| found.name("escaped").is_none())?;
            let is_bare = whole.as_str().starts_with('^') || whole.as_str().starts_with("%%");
            let holds = if is_bare { None } else { Some(value(&found, schema, notation, is_archived)?) };
            Some(Mark { range: whole.range(), holds })
        }));
        let mut title = self.text;
        for mark in marks.iter().rev() {
            if mark.range.end != title.len() || mark.range.start == 0 {
                break;
            }
            title = title[..mark.range.start].trim_end();
            // Obsidian's way to put a date on a line of its own.
            title = title
                .strip_suffix("<br>")
                .filter(|rest| !rest.is_empty() && !rest.ends_with('\\'))
                .unwrap_or(title)
                .trim_end();
        }
        (title, marks)
    }
}

pub fn starts_with_tag(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{TAG}")));
    START.is_match(text)
}

/// The name of the property that a mark is for.
pub fn property_of(found: &Captures) -> String {
    let part = |name| found.name(name).map(|part| part.as_str());
    let of_emoji = |emoji| PLUGINS.iter().find(|(.., own)| own.contains(emoji)).map(|(name, ..)| *name);
    let implied = part("emoji").and_then(of_emoji).unwrap_or(if part("tag").is_some() { TAGS } else { DUE });
    part("name").or(part("key")).map_or(implied.into(), escape::plain)
}

/// `None` for what the board has no place for, which then stays in the title.
fn value(found: &Captures, schema: &mut Schema, notation: &Notation, is_archived: bool) -> Option<(String, Value)> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\\.|[^,\\])+"));
    let (name, part) = (property_of(found), |name| found.name(name).map(|part| part.as_str()));
    let key = folded(&name);
    schema.properties().iter().find(|property| folded(&property.name) == key)?;
    let property = schema.property_mut(&name).ok()?;
    let given: Json = match (property.kind, part("value").or(part("text")).or(part("iso"))) {
        (Kind::MultiSelect, None) => part("tag")?.into(),
        (Kind::Date, None) => return Some((property.name.clone(), notation.read(part("day")?, part("time"))?)),
        (Kind::MultiSelect | Kind::People, Some(list)) => {
            ITEM.find_iter(list).map(|item| escape::plain_name(item.as_str())).collect()
        }
        (Kind::Date, Some(dates)) => {
            dates.split_once('→').map_or(dates.into(), |(start, end)| json!({ "start": start, "end": end }))
        }
        (Kind::Number, Some(number)) => Json::Number(escape::plain(number).trim().parse().ok()?),
        (Kind::Select, Some(option)) => escape::plain_name(option).into(),
        (Kind::Status, Some(column)) if is_archived => escape::plain(column).into(),
        // Only the box says it, and the property comes and goes with other cards' boxes.
        (Kind::Checkbox, _) if property.name == DONE => return None,
        (Kind::Title | Kind::Status, _) | (_, None) => return None,
        (_, Some(text)) => escape::plain(text).into(),
    };
    Some((property.name.clone(), property.accept(&given).ok()??))
}

/// With a space before it.
pub fn mark(property: &Property, value: &Value, notation: &Notation) -> String {
    static WHOLE_TAG: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^{TAG}$")));
    let is = |name, kind| property.name == name && property.kind == kind;
    let text = match value {
        Value::List(tags) if is(TAGS, Kind::MultiSelect) && tags.iter().all(|tag| WHOLE_TAG.is_match(tag)) => {
            return tags.iter().map(|tag| format!(" #{tag}")).collect();
        }
        Value::Date { start, end: None }
            if is(DUE, Kind::Date)
                && let Some(written) = notation.write(start) =>
        {
            return format!(" {written}");
        }
        Value::List(items) => Vec::from_iter(items.iter().map(|item| escape::field(item, true))).join(", "),
        Value::Checkbox(is_ticked) => is_ticked.to_string(),
        Value::Text(column) if property.kind == Kind::Status => escape::field_name(column),
        value => escape::field(&value.to_string(), false),
    };
    format!(" [{}:: {text}]", escape::field_name(&property.name))
}
