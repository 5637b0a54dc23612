//! Which tools an endpoint serves. This only narrows: roles and scope decide a call as they do on `/mcp`.

use std::collections::BTreeMap;

use super::rule_index::RuleIndex;
use super::{Policy, Toolset};
use crate::mcp::Endpoint;

pub(super) struct CompiledToolset {
    set: Toolset,
    index: RuleIndex,
}

pub(super) fn compile(sets: BTreeMap<String, Toolset>) -> BTreeMap<String, CompiledToolset> {
    let compiled = sets.into_iter().map(|(name, set)| {
        let index = RuleIndex::new(&Vec::from_iter(set.tools.0.iter().map(String::as_str)));
        (name, CompiledToolset { set, index })
    });
    compiled.collect()
}

impl Policy {
    pub fn toolsets(&self) -> impl Iterator<Item = (&str, &Toolset)> {
        self.toolsets.iter().map(|(name, compiled)| (name.as_str(), &compiled.set))
    }

    pub fn toolset(&self, name: &str) -> Option<&Toolset> {
        self.toolsets.get(name).map(|compiled| &compiled.set)
    }

    pub fn is_searched(&self, endpoint: &Endpoint) -> bool {
        endpoint.set().and_then(|name| self.toolset(name)).is_some_and(|set| set.search)
    }

    /// `tool` is a name as on `/mcp`, or `UPSTREAM_` for that upstream's prompts and resources.
    pub fn serves(&self, endpoint: &Endpoint, tool: &str) -> bool {
        match endpoint.set().and_then(|name| self.toolsets.get(name)) {
            Some(compiled) => !compiled.index.matching(tool).is_empty(),
            None => self.may_serve_from(endpoint, tool.split('_').next().unwrap_or_default()),
        }
    }

    /// Whether it could serve a tool of this upstream, whose tools may not be known yet.
    pub fn may_serve_from(&self, endpoint: &Endpoint, upstream: &str) -> bool {
        match endpoint {
            Endpoint::All => true,
            Endpoint::Upstream(name) => **name == *upstream,
            Endpoint::Set(name) => match self.toolset(name) {
                Some(set) => set.tools.0.iter().any(|pattern| may_start_with(pattern, &format!("{upstream}_"))),
                None => name.split('+').any(|part| part == upstream),
            },
        }
    }

    /// The set's patterns that match none of these tools.
    pub fn idle_set_patterns<'a>(&self, name: &str, tools: impl Iterator<Item = &'a str>) -> Vec<&str> {
        let Some(CompiledToolset { set, index }) = self.toolsets.get(name) else { return Vec::new() };
        let mut patterns = Vec::from_iter(set.tools.0.iter().map(|pattern| Some(pattern.as_str())));
        tools.flat_map(|tool| index.matching(tool)).for_each(|used| patterns[used] = None);
        patterns.into_iter().flatten().collect()
    }
}

fn may_start_with(pattern: &str, start: &str) -> bool {
    let fixed = pattern.split('*').next().unwrap_or_default();
    (pattern.contains('*') || fixed.len() >= start.len())
        && fixed.chars().zip(start.chars()).all(|(own, other)| own == other || own == '?')
}
