//! Reads which properties a schema declares, at every depth.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::schema::Walk;
use crate::policy::Properties;

/// Schema nodes read for one tool. What lies beyond them counts as undeclared.
const BUDGET: usize = 50_000;

/// The nodes of a [`crate::policy::Declared`].
pub fn properties(schema: &Value) -> Vec<Properties> {
    let mut walk = Walk { root: schema, budget: BUDGET };
    // For each node, the schemas that describe it: alternatives can each declare a property of one name.
    let (mut schemas, mut nodes) = (vec![vec![schema]], Vec::new());
    let mut known: HashMap<Vec<*const Value>, usize> = HashMap::new();
    while let Some(next) = schemas.get(nodes.len()) {
        let forms = Vec::from_iter(next.iter().flat_map(|schema| walk.forms(schema)));
        let declared = Vec::from_iter(forms.iter().filter_map(|form| form.get("properties")?.as_object()));
        let is_open = declared.is_empty() && walk.budget > 0;
        let mut by_name: BTreeMap<&String, Vec<&Value>> = BTreeMap::new();
        for (name, property) in declared.into_iter().flatten().take(walk.budget) {
            walk.budget -= 1;
            by_name.entry(name).or_default().push(property);
        }
        let children = by_name.into_iter().map(|(name, child)| {
            let identity = child.iter().map(|schema| std::ptr::from_ref(*schema)).collect();
            let node = known.entry(identity).or_insert_with(|| {
                schemas.push(child);
                schemas.len() - 1
            });
            (name.clone(), *node)
        });
        nodes.push((!is_open).then(|| children.collect()));
    }
    nodes
}
