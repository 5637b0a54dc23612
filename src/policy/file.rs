//! The policy as an admin writes it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Class, Patterns};
use crate::config::document::{Document, Mistake};
use crate::config::{Period, Rate};
use crate::guard::GuardSettings;
use crate::util::text::folded;

pub const ADMIN: &str = "admin";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    pub roles: BTreeMap<String, Role>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub groups: BTreeMap<String, Group>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, Override>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub toolsets: BTreeMap<String, Toolset>,
}

/// From the strictest to the most generous.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    #[default]
    Deny,
    /// Someone else approves.
    Review,
    /// The caller approves.
    Confirm,
    Allow,
}

/// What an approval by a role's holders, or of their calls, takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ApproveWith {
    /// A browser that is signed in.
    #[default]
    Session,
    Passkey,
}

impl ApproveWith {
    pub fn is_session(&self) -> bool {
        *self == ApproveWith::Session
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Role {
    pub read: Decision,
    pub write: Decision,
    pub destructive: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstreams: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boards: Option<Vec<String>>,
    #[serde(skip_serializing_if = "are_admins")]
    pub reviewers: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub trust_editor_prompt: bool,
    /// The longest allowance that its holders may give for calls that they confirm.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "1h")]
    pub allow_for: Option<Period>,
    #[serde(skip_serializing_if = "ApproveWith::is_session")]
    pub approve_with: ApproveWith,
    #[serde(skip_serializing_if = "GuardSettings::is_default")]
    pub guard: GuardSettings,
    /// Its holders may read every audit record.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub audit: bool,
    pub quota: Vec<Rate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write_quota: Vec<Rate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub tools: Patterns,
    /// The classes of call that it matches. Without them it matches all, but a wildcard does not loosen the role's
    /// decision for destructive tools, unless it has `waive_approval`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<Vec<Class>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waive_approval: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quota: Vec<Rate>,
}

/// What is served at `/mcp/sets/NAME`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Toolset {
    pub tools: Patterns,
    /// The model finds the tools with `postern_find_tools`, and they are not listed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub search: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Override {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    /// Listed in place of the upstream's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// In place of its `openWorldHint`. The guards do not ask about a tool that reaches no outside world.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open_world: Option<bool>,
    /// Postern set the class, in place of an override for the server that had this upstream's name before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub carried_over: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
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
            boards: None,
            reviewers: vec![ADMIN.into()],
            trust_editor_prompt: false,
            allow_for: None,
            approve_with: ApproveWith::Session,
            guard: GuardSettings::default(),
            audit: false,
            quota: vec![Rate::per_minute(180)],
            write_quota: Vec::new(),
            rules: Vec::new(),
        }
    }
}

fn are_admins(reviewers: &[String]) -> bool {
    reviewers == [ADMIN]
}

impl Decision {
    pub const ALL: [Decision; 4] = [Decision::Allow, Decision::Confirm, Decision::Review, Decision::Deny];

    pub fn as_str(self) -> &'static str {
        match self {
            Decision::Deny => "deny",
            Decision::Review => "review",
            Decision::Confirm => "confirm",
            Decision::Allow => "allow",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The calls that it matches.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tools.fmt(f)?;
        if let Some(classes) = &self.classes {
            write!(f, " ({})", Vec::from_iter(classes.iter().map(|class| class.as_str())).join(", "))?;
        }
        self.when.iter().try_for_each(|when| write!(f, " when {when}"))
    }
}

impl Rule {
    pub(super) fn has_class(&self, class: Class) -> bool {
        self.classes.as_ref().is_none_or(|classes| classes.contains(&class))
    }

    /// Whether its author has shown that they mean this tool, should it be destructive.
    pub(super) fn means_destructive(&self, tool: &str) -> bool {
        self.waive_approval || self.classes.is_some() || self.tools.0.iter().any(|name| name == tool)
    }

    /// The widest class of call that it could let through.
    fn widest_class(&self) -> Option<Class> {
        let may_mean_destructive = self.waive_approval || self.tools.0.iter().any(|name| !name.contains(['*', '?']));
        let unnamed = if may_mean_destructive { Class::Destructive } else { Class::Write };
        self.classes.iter().flatten().copied().max().or(Some(unnamed)).filter(|_| self.decision != Decision::Deny)
    }
}

impl Role {
    pub fn built_in() -> BTreeMap<String, Role> {
        let viewer = Role { read: Decision::Allow, ..Role::default() };
        let editor = Role { write: Decision::Allow, destructive: Decision::Confirm, ..viewer.clone() };
        let auditor = Role { audit: true, upstreams: Some(Vec::new()), ..Role::default() };
        let all = [("viewer", viewer), ("editor", editor.clone()), (ADMIN, editor), ("auditor", auditor)];
        all.map(|(name, role)| (name.into(), role)).into()
    }

    /// The widest class of call that it could let through.
    pub(super) fn widest_class(&self) -> Option<Class> {
        let open = Class::ALL.into_iter().filter(|class| self.of(*class) != Decision::Deny);
        open.chain(self.rules.iter().filter_map(Rule::widest_class)).max()
    }

    pub fn of(&self, class: Class) -> Decision {
        match class {
            Class::Read => self.read,
            Class::Write => self.write,
            Class::Destructive => self.destructive,
        }
    }

    pub fn reaches(&self, upstream: &str) -> bool {
        self.partitions(upstream).is_none_or(|names| !names.is_empty())
            && self.upstreams.as_ref().is_none_or(|names| names.iter().any(|name| name.eq_ignore_ascii_case(upstream)))
    }

    /// The upstream's partitions that the role is limited to, if it is. Each has a key of its own in the file.
    pub(super) fn partitions(&self, upstream: &str) -> Option<&[String]> {
        self.boards.as_deref().filter(|_| upstream == "board")
    }

    /// `None` stands for a partition that no role names.
    pub(super) fn reaches_partition(&self, upstream: &str, partition: Option<&str>) -> bool {
        let is_among =
            |names: &[String]| partition.is_some_and(|wanted| names.iter().any(|name| folded(name) == folded(wanted)));
        self.reaches(upstream) && self.partitions(upstream).is_none_or(is_among)
    }
}

impl PolicyFile {
    pub fn parse(name: &str, text: &str) -> Result<PolicyFile, Mistake> {
        // A failed export leaves such a file, and applying it would drop every rule.
        if text.trim_start_matches('\u{feff}').trim().is_empty() {
            return Err(Mistake(format!("{name} is empty; to keep only the built-in roles, write `[roles]` in it")));
        }
        let document = Document::parse(name, text)?;
        let file: PolicyFile = document.read()?;
        file.check().map_err(|fault| document.mistake_at(&fault.path, &fault.message))?;
        Ok(file)
    }

    /// As `parse` takes it, with the built-in roles written out.
    pub fn to_toml(&self) -> String {
        toml::to_string(&PolicyFile { roles: self.all_roles(), ..self.clone() }).unwrap_or_default()
    }

    /// Changes whenever the policy does, so that an edit of an older one can be refused.
    pub fn digest(&self) -> String {
        crate::crypto::sha256_hex(self.to_toml())
    }

    /// The file's roles, and each built-in role that it does not replace.
    pub fn all_roles(&self) -> BTreeMap<String, Role> {
        Role::built_in().into_iter().chain(self.roles.clone()).collect()
    }

    pub fn class_override(&self, tool: &str) -> Option<Class> {
        self.tools.get(tool)?.class
    }

    /// `None` removes the override, and leaves the rest.
    pub fn set_class_override(&mut self, tool: &str, class: Option<Class>, carried_over: bool) {
        let set = self.tools.remove(tool).unwrap_or_default();
        self.set_override(tool, Override { class, carried_over, ..set });
    }

    pub fn set_description(&mut self, tool: &str, description: Option<String>) {
        let set = self.tools.remove(tool).unwrap_or_default();
        self.set_override(tool, Override { description, ..set });
    }

    pub fn set_open_world(&mut self, tool: &str, open_world: Option<bool>) {
        let set = self.tools.remove(tool).unwrap_or_default();
        self.set_override(tool, Override { open_world, ..set });
    }

    fn set_override(&mut self, tool: &str, set: Override) {
        if set.class.is_some() || set.description.is_some() || set.open_world.is_some() {
            self.tools.insert(tool.into(), set);
        }
    }

    /// The tools whose class is newly overridden, or to another than in `before`. A new description vouches for nothing.
    pub fn overridden_since<'a>(&'a self, before: &'a PolicyFile) -> impl Iterator<Item = &'a String> {
        let class = |set: &Override| (set.class, set.carried_over);
        let is_new = move |name: &str, set: &Override| before.tools.get(name).map(class) != Some(class(set));
        self.tools.iter().filter(move |(name, set)| set.class.is_some() && is_new(name, set)).map(|(name, _)| name)
    }

    /// Drops each role that only repeats a built-in one.
    pub fn tidy(&mut self) {
        let built_in = Role::built_in();
        self.roles.retain(|name, role| built_in.get(name) != Some(role));
    }
}
