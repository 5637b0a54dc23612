//! The arguments that a tool's schema declares. A server may ignore any other, so no rule may rely on one.

use std::collections::HashMap;

use cel::Value;
use cel::objects::Key;

/// Each property's name, with the index of its own node. `None` for a schema with no `properties`, which takes any.
pub type Properties = Option<HashMap<String, usize>>;

/// A graph, since a schema can refer to itself. An array shares its node with its items.
#[derive(Debug, Default)]
pub struct Declared {
    /// The root comes first.
    pub nodes: Vec<Properties>,
    /// The server is known to take some arguments under a second, undeclared name.
    pub has_aliases: bool,
}

impl Declared {
    fn properties(&self, node: usize) -> Option<&HashMap<String, usize>> {
        self.nodes.get(node)?.as_ref()
    }

    /// Whether the schema names this top-level argument. `None` if it names none, and so takes any.
    pub fn names(&self, argument: &str) -> Option<bool> {
        Some(self.properties(0)?.contains_key(argument))
    }

    pub(super) fn has(&self, path: &[String]) -> bool {
        let mut node = 0;
        for key in path {
            let Some(properties) = self.properties(node) else { return true };
            let Some(next) = properties.get(key) else { return false };
            node = *next;
        }
        true
    }

    /// The arguments without the undeclared ones, if they have any.
    pub(super) fn strip(&self, arguments: &Value) -> Option<Value> {
        let mut has_stripped = false;
        Some(self.keep_declared(arguments, 0, &mut has_stripped)).filter(|_| has_stripped)
    }

    fn keep_declared(&self, value: &Value, node: usize, has_stripped: &mut bool) -> Value {
        match (value, self.properties(node)) {
            (Value::List(items), Some(_)) => {
                Vec::from_iter(items.iter().map(|item| self.keep_declared(item, node, has_stripped))).into()
            }
            (Value::Map(members), Some(properties)) => {
                let kept = members.map.iter().filter_map(|(key, member)| {
                    let Key::String(name) = key else { return None };
                    Some((name.clone(), self.keep_declared(member, *properties.get(name.as_str())?, has_stripped)))
                });
                let kept: HashMap<_, _> = kept.collect();
                *has_stripped |= kept.len() < members.map.len();
                kept.into()
            }
            _ => value.clone(),
        }
    }
}
