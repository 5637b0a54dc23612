//! Allowances: a person lets one grant's calls to some tools run for a while without asking.

#[cfg(test)]
mod properties;
mod store;

use std::collections::BTreeMap;
use std::time::Duration;

pub use store::void_for_tool;
pub(super) use store::{end_given_by, insert};

use crate::mcp::{Object, json};
use crate::policy::{Decision, Terms, fold_key};
use crate::util::clock::Time;

#[derive(Clone, Debug)]
pub struct Allowance {
    pub id: String,
    pub user_id: String,
    /// Who gave it.
    pub email: String,
    pub grant_id: String,
    pub client: String,
    pub scope: Scope,
    pub destination: Option<String>,
    pub with_passkey: bool,
    pub calls: i64,
    pub created_at: Time,
    pub expires_at: Time,
}

/// The calls that an allowance is for.
#[derive(Clone, Debug)]
pub struct Scope {
    pub upstream: String,
    /// Each name, with the digest of its definition.
    pub tools: BTreeMap<String, String>,
    /// The arguments that must keep their values.
    pub values: Object,
}

/// A call that might run under an allowance.
pub struct Candidate<'a> {
    pub grant_id: &'a str,
    pub tool: &'a str,
    pub digest: &'a str,
    pub arguments: &'a str,
    pub terms: &'a Terms,
}

impl Allowance {
    pub fn covers(&self, call: &Candidate<'_>, now: Time) -> bool {
        now < self.expires_at
            && call.grant_id == self.grant_id
            && self.scope.tools.get(call.tool).is_some_and(|digest| digest == call.digest)
            && self.fits(call.terms)
            && self.scope.has_values(call.arguments)
    }

    /// Whether it could still be given under these terms.
    pub fn fits(&self, terms: &Terms) -> bool {
        terms.decision == Decision::Confirm
            && terms.allow_for >= Some(self.length())
            && (self.with_passkey || !terms.needs_passkey)
    }

    pub fn length(&self) -> Duration {
        self.expires_at.since(self.created_at)
    }
}

impl Scope {
    /// Some servers read `Path` as `path`, so a bound argument must come once, in its own spelling.
    fn has_values(&self, arguments: &str) -> bool {
        let given = Object::parse(arguments).unwrap_or_default();
        self.values.iter().all(|(name, bound)| {
            let folded = fold_key(name);
            let spellings = Vec::from_iter(given.iter().filter(|(key, _)| fold_key(key) == folded));
            matches!(spellings[..], [(key, value)] if key == name && is_same(value, bound))
        })
    }
}

fn is_same(value: &str, other: &str) -> bool {
    json::without_stalling(value, || json::fingerprint(value) == json::fingerprint(other))
}
