//! How a tool differs from what was first seen or last accepted.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::pins::pinned_definition;
use super::{Novelty, Tool};
use crate::db::{self, Db};

/// One value of a definition that was added, removed or changed.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Difference {
    pub path: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// All of a tool that is new, and nothing for one that has not changed.
pub async fn differences(db: &Db, tool: &Tool) -> db::Result<Vec<Difference>> {
    let before = match tool.novelty {
        None => return Ok(Vec::new()),
        Some(Novelty::New) => None,
        Some(Novelty::Changed) => pinned_definition(db, tool).await?,
    };
    between(before.as_deref(), &tool.definition).map_err(db::corrupt)
}

fn between(before: Option<&str>, after: &str) -> serde_json::Result<Vec<Difference>> {
    let (mut old, mut new) = (BTreeMap::new(), BTreeMap::new());
    if let Some(before) = before {
        flatten(String::new(), serde_json::from_str(before)?, &mut old);
    }
    flatten(String::new(), serde_json::from_str(after)?, &mut new);
    let paths: BTreeSet<String> = old.keys().chain(new.keys()).cloned().collect();
    let fields = paths.into_iter().map(|path| Difference { before: old.remove(&path), after: new.remove(&path), path });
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
