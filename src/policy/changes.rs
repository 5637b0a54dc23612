//! How two policies differ, in words.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Override, PolicyFile};

impl PolicyFile {
    /// A line for each role, group, override and toolset that differs from `before`, and indented lines that say how.
    pub fn changes_from(&self, before: &PolicyFile) -> Vec<String> {
        [
            changes("role", &before.all_roles(), &self.all_roles()),
            changes("group", &before.groups, &self.groups),
            changes("class override", &before.class_overrides(), &self.class_overrides()),
            changes("the description of", &before.descriptions(), &self.descriptions()),
            changes("the reach of", &before.reaches(), &self.reaches()),
            changes("toolset", &before.toolsets, &self.toolsets),
        ]
        .concat()
    }

    fn class_overrides(&self) -> BTreeMap<String, Override> {
        let classed = self.tools.iter().filter(|(_, set)| set.class.is_some());
        classed
            .map(|(name, set)| (name.clone(), Override { description: None, open_world: None, ..set.clone() }))
            .collect()
    }

    fn reaches(&self) -> BTreeMap<String, Value> {
        let set = self.tools.iter().filter(|(_, set)| set.open_world.is_some());
        set.map(|(name, set)| (name.clone(), json!({ "open_world": set.open_world }))).collect()
    }

    fn descriptions(&self) -> BTreeMap<String, Value> {
        let described = self.tools.iter().filter(|(_, set)| set.description.is_some());
        described.map(|(name, set)| (name.clone(), json!({ "description": set.description }))).collect()
    }
}

fn changes<T: Serialize>(kind: &str, before: &BTreeMap<String, T>, after: &BTreeMap<String, T>) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, value) in after {
        match before.get(name).map(|old| differences(&json!(old), &json!(value))) {
            None => lines.push(format!("added {kind} {name}")),
            Some(differences) if differences.is_empty() => {}
            Some(differences) => lines.extend([format!("changed {kind} {name}")].into_iter().chain(differences)),
        }
    }
    lines.extend(before.keys().filter(|name| !after.contains_key(*name)).map(|name| format!("removed {kind} {name}")));
    lines
}

fn differences(before: &Value, after: &Value) -> Vec<String> {
    let keys: BTreeSet<&String> =
        [before, after].into_iter().filter_map(Value::as_object).flat_map(|of| of.keys()).collect();
    let shown = |value: &Value| if value.is_null() { "not set".to_owned() } else { value.to_string() };
    let mut pairs: Vec<(String, &Value, &Value)> = Vec::new();
    for key in keys {
        let (old, new) = (&before[key], &after[key]);
        if key == "rules" {
            let count = [old, new].into_iter().filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0);
            pairs.extend((0..count).map(|index| (format!("rule {}", index + 1), &old[index], &new[index])));
        } else {
            pairs.push((key.clone(), old, new));
        }
    }
    pairs.retain(|(_, old, new)| old != new);
    pairs.into_iter().map(|(key, old, new)| format!("  {key}: {} -> {}", shown(old), shown(new))).collect()
}
