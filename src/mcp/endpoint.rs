//! Which of the gateway's MCP URLs is meant. Each is also an OAuth resource.

use std::collections::BTreeSet;
use std::sync::Arc;

const SETS: &str = "sets/";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Endpoint {
    /// `/mcp`.
    #[default]
    All,
    /// `/mcp/UPSTREAM`, where tools have their own names.
    Upstream(Arc<str>),
    /// `/mcp/sets/NAME`: a toolset of the policy, or else upstreams' names joined by `+`.
    Set(Arc<str>),
}

impl Endpoint {
    /// `path` is what follows `/mcp/`. Whether there is such an endpoint is not checked.
    pub fn at(path: &str) -> Endpoint {
        match path.strip_prefix(SETS) {
            Some(name) => Endpoint::Set(name.into()),
            None if path.is_empty() => Endpoint::All,
            None => Endpoint::Upstream(path.into()),
        }
    }

    /// What follows `/mcp/`. A grant stores it.
    pub fn path(&self) -> Option<String> {
        match self {
            Endpoint::All => None,
            Endpoint::Upstream(name) => Some(name.to_string()),
            Endpoint::Set(name) => Some(format!("{SETS}{name}")),
        }
    }

    pub fn url(&self, base: &str) -> String {
        self.path().map_or_else(|| format!("{base}/mcp"), |path| format!("{base}/mcp/{path}"))
    }

    pub fn upstream(&self) -> Option<&str> {
        if let Endpoint::Upstream(name) = self { Some(name) } else { None }
    }

    pub fn set(&self) -> Option<&str> {
        if let Endpoint::Set(name) = self { Some(name) } else { None }
    }

    /// A token for `/mcp` serves every endpoint, and any other token only its own.
    pub fn covers(&self, other: &Endpoint) -> bool {
        match (self, other) {
            (Endpoint::All, _) => true,
            (Endpoint::Set(own), Endpoint::Set(other)) if own != other => {
                BTreeSet::from_iter(own.split('+')) == BTreeSet::from_iter(other.split('+'))
            }
            _ => self == other,
        }
    }
}

impl From<Option<String>> for Endpoint {
    fn from(path: Option<String>) -> Endpoint {
        Endpoint::at(path.as_deref().unwrap_or_default())
    }
}
