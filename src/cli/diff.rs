//! `postern tools diff`: how tools differ from what was first seen or last accepted.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::{Parts, output};
use crate::policy::Class;
use crate::upstream::{Novelty, mark_shown, pinned_definition};

#[derive(Serialize)]
struct Changed<'a> {
    name: &'a str,
    change: Novelty,
    withheld: bool,
    class: Class,
    class_if_accepted: Class,
    fields: Vec<Field>,
}

#[derive(Serialize)]
struct Field {
    path: String,
    before: Option<Value>,
    after: Option<Value>,
}

pub async fn run(Parts { upstreams, policies, db, .. }: &Parts, json: bool) -> Result<()> {
    let (catalog, policy) = (upstreams.catalog(), policies.get());
    let mut changed = Vec::new();
    let tools = Vec::from_iter(catalog.all_tools().into_iter().filter(|tool| tool.novelty.is_some()));
    mark_shown(db, &tools).await?;
    for (tool, change) in tools.into_iter().filter_map(|tool| Some((tool, tool.novelty?))) {
        let before = pinned_definition(db, tool).await?.filter(|_| change == Novelty::Changed);
        changed.push(Changed {
            name: &tool.name,
            change,
            withheld: tool.is_withheld,
            class: policy.class_of(&**tool),
            class_if_accepted: policy.override_of(&**tool).unwrap_or(tool.verdict.class),
            fields: differences(before.as_deref(), &tool.definition)?,
        });
    }
    if json {
        return Ok(output::line(&serde_json::to_string_pretty(&changed)?)?);
    }
    if changed.is_empty() {
        output::note("No tool is waiting with a change.");
    }
    Ok(changed.iter().flat_map(lines).try_for_each(|line| output::line(&output::printable(&line)))?)
}

fn lines(tool: &Changed<'_>) -> Vec<String> {
    let change = if tool.change == Novelty::New { "new" } else { "changed" };
    let now = if tool.withheld { "withheld" } else { tool.class.as_str() };
    let mut lines = vec![format!("{}: {change}; now {now}, and {} once accepted", tool.name, tool.class_if_accepted)];
    for Field { path, before, after } in &tool.fields {
        lines.extend(
            [('-', before), ('+', after)]
                .into_iter()
                .filter_map(|(sign, value)| Some(format!("  {sign} {path}: {}", value.as_ref()?))),
        );
    }
    lines
}

fn differences(before: Option<&str>, after: &str) -> Result<Vec<Field>> {
    let (mut old, mut new) = (BTreeMap::new(), BTreeMap::new());
    if let Some(before) = before {
        flatten(String::new(), serde_json::from_str(before)?, &mut old);
    }
    flatten(String::new(), serde_json::from_str(after)?, &mut new);
    let paths: BTreeSet<String> = old.keys().chain(new.keys()).cloned().collect();
    let fields = paths.into_iter().map(|path| Field { before: old.remove(&path), after: new.remove(&path), path });
    Ok(fields.filter(|field| field.before != field.after).collect())
}

fn flatten(path: String, value: Value, leaves: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(members) if !members.is_empty() => {
            for (key, member) in members {
                // Quoted, or a key with a dot could hide a change to the field that it spells.
                let key = if key.contains(['.', '"']) || key.is_empty() { format!("{key:?}") } else { key };
                flatten(if path.is_empty() { key } else { format!("{path}.{key}") }, member, leaves);
            }
        }
        leaf => drop(leaves.insert(path, leaf)),
    }
}
