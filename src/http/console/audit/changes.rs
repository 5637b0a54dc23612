//! A record's JSON as people read it: member by member, and a change as what differs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::mcp::{Object, json};

pub struct Member {
    pub name: String,
    /// So that the text `5` is not taken for the number.
    pub is_text: bool,
    pub value: String,
}

pub struct Change {
    /// Empty where the value as a whole changed.
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// What is not an object is shown as one member, so nothing that was recorded is hidden.
pub fn members(text: &str) -> Vec<Member> {
    let member = |(name, value): (&str, &str)| match json::unquote(value) {
        Some(text) => Member { name: name.into(), is_text: true, value: text.into() },
        None => Member { name: name.into(), is_text: false, value: json::indent(value) },
    };
    match Object::parse(text) {
        Some(object) => object.iter().map(member).collect(),
        None => vec![Member { name: "(as recorded)".into(), is_text: false, value: text.into() }],
    }
}

/// The differences between a detail's `before` and `after`, if it has either.
pub fn changes(detail: &str) -> Option<Vec<Change>> {
    let detail: Value = serde_json::from_str(detail).ok()?;
    detail.get("before").or(detail.get("after"))?;
    let [mut before, mut after] = ["before", "after"].map(|side| {
        let mut leaves = BTreeMap::new();
        flatten(String::new(), &detail[side], &mut leaves);
        leaves
    });
    let paths: BTreeSet<String> = before.keys().chain(after.keys()).cloned().collect();
    let differing = paths.into_iter().filter_map(|path| {
        let (before, after) = (before.remove(&path), after.remove(&path));
        (before != after).then(|| Change { path, before: before.map(plain), after: after.map(plain) })
    });
    Some(differing.collect())
}

fn flatten<'a>(path: String, value: &'a Value, leaves: &mut BTreeMap<String, &'a Value>) {
    match value {
        Value::Null => {}
        Value::Object(members) if !members.is_empty() || path.is_empty() => {
            for (key, member) in members {
                // Quoted, or a key with a dot could hide a change to the field that it spells.
                let key =
                    if key.contains(['.', '"', '[']) || key.is_empty() { format!("{key:?}") } else { key.clone() };
                flatten(if path.is_empty() { key } else { format!("{path}.{key}") }, member, leaves);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().enumerate().for_each(|(index, item)| flatten(format!("{path}[{}]", index + 1), item, leaves));
        }
        leaf => drop(leaves.insert(path, leaf)),
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::Array(items) if !items.is_empty() => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// One line for a list. `arguments` may have been cut anywhere.
pub fn gist(arguments: &str) -> String {
    one_line(
        &Object::parse(arguments)
            .map_or(arguments.into(), |object| Vec::from_iter(object.iter().map(member)).join(" · ")),
    )
}

/// What an event is about, what it changed, and then the rest.
pub fn event_gist(detail: &str) -> String {
    let members = Object::parse(detail).unwrap_or_default();
    let (subject, rest): (Vec<_>, Vec<_>) =
        members.iter().partition(|(name, _)| ["user", "upstream", "tool", "title"].contains(name));
    let changes =
        changes(detail).unwrap_or_default().into_iter().map(|Change { path, before, after }| match (before, after) {
            (Some(before), Some(after)) => format!("{path}: {before} → {after}"),
            (None, after) => format!("{path}: {}", after.unwrap_or_default()),
            (Some(before), None) => format!("{path}: was {before}"),
        });
    let is_telling = |(name, value): &(&str, &str)| {
        !["before", "after", "request_id", "approval_id", "allowance_id", "grant", "client_id"].contains(name)
            && !["null", "{}", "[]"].contains(value)
    };
    let rest = rest.into_iter().filter(is_telling).map(member);
    one_line(&Vec::from_iter(subject.into_iter().map(member).chain(changes).chain(rest)).join(" · "))
}

fn member((name, value): (&str, &str)) -> String {
    // A passkey's proof is for the record's own page.
    let passkey =
        Object::parse(value).filter(|_| name == "passkey").and_then(|proof| Some(proof.text("name")?.into_owned()));
    format!("{name}: {}", passkey.unwrap_or_else(|| json::unquote(value).unwrap_or(value.into()).into()))
}

fn one_line(text: &str) -> String {
    const LENGTH: usize = 140;
    let shown: String = text.replace('\n', " ").chars().take(LENGTH).collect();
    if shown.len() < text.len() { shown + "…" } else { shown }
}

/// A recorded result: each text that the model read, and then its other members.
pub fn result_parts(result: &str) -> Vec<Member> {
    let mut rest = Object::parse(result).unwrap_or_default();
    let blocks = rest.get("content").and_then(json::elements).unwrap_or_default();
    let block = |block: &str| match Object::parse(block)
        .filter(|block| block.iter().count() == 2)
        .and_then(|block| Some(block.text("text")?.into_owned()))
    {
        Some(value) => Member { name: "text".into(), is_text: true, value },
        None => Member { name: "content".into(), is_text: false, value: json::indent(block) },
    };
    let parts = Vec::from_iter(blocks.into_iter().map(block));
    if parts.is_empty() {
        return members(result);
    }
    rest.remove("content");
    parts.into_iter().chain(members(&rest.to_json())).collect()
}
