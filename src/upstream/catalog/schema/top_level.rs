//! The APIs of Anthropic, Bedrock and OpenAI take only a plain object at the top of an input schema.

use std::collections::BTreeMap;

use super::{is_open, object_of, required, set_required};
use crate::mcp::{Object, json};

const REFUSED: [&str; 6] = ["allOf", "anyOf", "oneOf", "not", "enum", "const"];
const CONDITIONAL: [&str; 3] = ["if", "then", "else"];
const PLAIN: [&str; 5] = ["type", "properties", "required", "title", "description"];

/// Gives the keyword that could not be merged, and that now stands one level down with the same meaning.
pub fn flatten(root: &mut Object) -> Option<&'static str> {
    inline_reference(root);
    merge_all_of(root);
    let keyword = REFUSED.into_iter().find(|keyword| root.get(keyword).is_some())?;
    show_properties(root);
    let moved = Vec::from_iter(REFUSED.into_iter().chain(CONDITIONAL).filter_map(|key| Some((key, root.remove(key)?))));
    // An empty `if` always holds.
    root.set("if", "{}");
    root.set("then", object_of(moved.iter().map(|(key, value)| (*key, value))).to_json());
    let repoint =
        |text: String, (key, _): &(&str, String)| text.replace(&format!("\"#/{key}/"), &format!("\"#/then/{key}/"));
    *root = Object::open(moved.iter().fold(root.to_json(), repoint)).unwrap_or_default();
    Some(keyword)
}

/// For a root that only refers to its definition, as generators write a recursive or named type.
fn inline_reference(root: &mut Object) {
    let Some(target) = referred(root, root) else { return };
    let is_beside =
        |key: &str| ["$ref", "$defs", "definitions", "$schema", "title", "description", "type"].contains(&key);
    let has_own_scope = ["$defs", "definitions", "$id", "$anchor", "$ref"].iter().any(|key| target.get(key).is_some());
    if root.iter().all(|(key, _)| is_beside(key)) && !has_own_scope {
        root.remove("$ref");
        root.merge(&target);
    }
}

fn merge_all_of(root: &mut Object) {
    let branches = branches(root, "allOf");
    let is_plain = |branch: &Object| {
        branch.iter().all(|(key, _)| PLAIN.contains(&key)) && branch.text("type").is_none_or(|kind| kind == "object")
    };
    let is_whole = root.get("allOf").and_then(json::elements).is_some_and(|all| all.len() == branches.len());
    if !is_whole || !branches.iter().all(is_plain) || !is_open(root) || root.to_json().contains("\"#/allOf/") {
        return;
    }
    root.remove("allOf");
    let all = [std::slice::from_ref(root), &branches].concat();
    let both = |variants: &[String]| format!("{{\"allOf\":{}}}", json::array(variants.iter().cloned()));
    let merged = properties(&all);
    let merged = merged.iter().map(|(name, variants)| {
        (name.as_str(), if let [only] = &variants[..] { only.clone() } else { both(variants) })
    });
    add_properties(root, &object_of(merged));
    set_required(root, all.iter().flat_map(required).collect());
}

/// Editors that drop `then` must still learn the arguments, so the top names them, and restricts none further.
fn show_properties(root: &mut Object) {
    let all = ["allOf", "anyOf", "oneOf"].map(|keyword| branches(root, keyword)).concat();
    let mut found = properties(&all);
    root.object("properties").unwrap_or_default().iter().for_each(|(name, _)| drop(found.remove(name)));
    let loosely = |variants: &Vec<String>| {
        let choices = json::array(variants.iter().map(String::as_str).chain(["{}"]));
        let description = Object::open(variants[0].as_str()).and_then(|mut first| first.remove("description"));
        Object::default().with(&[("description", description.as_deref()), ("anyOf", Some(&choices))])
    };
    if is_open(root) && !found.is_empty() {
        add_properties(root, &object_of(found.iter().map(|(name, variants)| (name.as_str(), loosely(variants)))));
    }
}

fn add_properties(root: &mut Object, more: &Object) {
    let mut all = root.object("properties").unwrap_or_default();
    all.merge(more);
    root.set("properties", all.to_json());
}

/// By name, each schema that any of these gives the property.
fn properties(schemas: &[Object]) -> BTreeMap<String, Vec<String>> {
    let mut found: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for own in schemas.iter().filter_map(|schema| schema.object("properties")) {
        own.iter().for_each(|(name, schema)| found.entry(name.into()).or_default().push(schema.into()));
    }
    for variants in found.values_mut() {
        variants.sort();
        variants.dedup();
    }
    found
}

/// A branch that is only a reference is given as what it refers to.
fn branches(root: &Object, keyword: &str) -> Vec<Object> {
    let mut all = root.get(keyword).and_then(json::elements).unwrap_or_default();
    // Each reference is opened anew, so a great many would multiply the schema.
    all.truncate(32);
    let resolve = |branch: Object| referred(root, &branch).filter(|_| branch.iter().count() == 1).unwrap_or(branch);
    all.into_iter().filter_map(Object::open).map(resolve).collect()
}

fn referred(root: &Object, schema: &Object) -> Option<Object> {
    let target = schema.text("$ref")?;
    let (table, name) = target.strip_prefix("#/")?.split_once('/')?;
    root.object(table).filter(|_| ["$defs", "definitions"].contains(&table))?.object(name)
}
