//! The policy as an admin writes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Class;
use crate::config::Rate;
use crate::config::document::{Document, Mistake};

pub const ADMIN: &str = "admin";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    pub roles: BTreeMap<String, Role>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub groups: BTreeMap<String, Group>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, Override>,
}

/// From the strictest to the most generous.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    #[default]
    Deny,
    Confirm,
    Allow,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Role {
    pub read: Decision,
    pub write: Decision,
    pub destructive: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstreams: Option<Vec<String>>,
    pub quota: Vec<Rate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write_quota: Vec<Rate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub tools: String,
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waive_approval: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quota: Vec<Rate>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Override {
    pub class: Class,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub roles: Vec<String>,
}

impl Default for Role {
    fn default() -> Role {
        Role {
            read: Decision::Deny,
            write: Decision::Deny,
            destructive: Decision::Deny,
            upstreams: None,
            quota: vec![Rate::per_minute(180)],
            write_quota: Vec::new(),
            rules: Vec::new(),
        }
    }
}

impl PolicyFile {
    pub fn parse(name: &str, text: &str) -> Result<PolicyFile, Mistake> {
        let document = Document::parse(name, text)?;
        let file: PolicyFile = document.read()?;
        for (name, role) in &file.roles {
            check_role(name, role).map_err(|(keys, message)| {
                document.mistake_at(&[vec!["roles".to_owned(), name.clone()], keys].concat(), message)
            })?;
        }
        Ok(file)
    }

    /// The file's roles, and each built-in role that it does not replace.
    pub fn all_roles(&self) -> BTreeMap<String, Role> {
        let viewer = Role { read: Decision::Allow, ..Role::default() };
        let editor = Role { write: Decision::Allow, destructive: Decision::Confirm, ..viewer.clone() };
        let built_in = [("viewer", viewer), ("editor", editor.clone()), (ADMIN, editor)];
        built_in.map(|(name, role)| (name.to_owned(), role)).into_iter().chain(self.roles.clone()).collect()
    }

    /// One line for each role and override that differs from `before`.
    pub fn changes_from(&self, before: &PolicyFile) -> Vec<String> {
        let mut changes = changes("role", &before.all_roles(), &self.all_roles());
        changes.extend(self::changes("group", &before.groups, &self.groups));
        changes.extend(self::changes("class override", &before.tools, &self.tools));
        changes
    }
}

fn changes<T: PartialEq>(kind: &str, before: &BTreeMap<String, T>, after: &BTreeMap<String, T>) -> Vec<String> {
    let set = after.iter().filter_map(|(name, value)| match before.get(name) {
        None => Some(format!("added {kind} {name}")),
        Some(old) => (old != value).then(|| format!("changed {kind} {name}")),
    });
    let removed = before.keys().filter(|name| !after.contains_key(*name)).map(|name| format!("removed {kind} {name}"));
    set.chain(removed).collect()
}

/// An error is the path to the value within the role, and what is wrong with it.
fn check_role(name: &str, role: &Role) -> Result<(), (Vec<String>, &'static str)> {
    let is_name = |text: &str, extra: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c) || extra.contains(c))
    };
    if !is_name(name, "") {
        return Err((vec![], "a role's name has only letters, digits, `_` and `-`"));
    }
    if role.destructive == Decision::Allow {
        let message = "\"allow\" is refused for destructive tools; use \"confirm\", or a rule with waive_approval";
        return Err((vec!["destructive".into()], message));
    }
    if role.quota.is_empty() {
        return Err((vec!["quota".into()], "needs at least one rate, such as \"180/min\""));
    }
    for (index, rule) in role.rules.iter().enumerate() {
        let at = |key: &str| vec!["rules".to_owned(), index.to_string(), key.to_owned()];
        // A deny rule that silently matched nothing would leave its tools open.
        if !is_name(&rule.tools, "*?") {
            return Err((at("tools"), "can match no tool: write a name as on /mcp, with `*` or `?` as wildcards"));
        }
        if rule.waive_approval && rule.decision != Decision::Allow {
            return Err((at("waive_approval"), "needs decision = \"allow\""));
        }
    }
    Ok(())
}
