//! What makes a policy unfit to apply, however it was written.

use super::condition::Condition;
use super::{Decision, Override, Patterns, PolicyFile, Role, Rule, Toolset};

const LONGEST_DESCRIPTION: usize = 8000;

pub struct Fault {
    /// The keys that lead to the value. A number picks an array's element.
    pub path: Vec<String>,
    pub message: String,
}

/// For a policy that came from no file, and so has no lines.
impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (within, rest) = match &Vec::from_iter(self.path.iter().map(String::as_str))[..] {
            ["roles", name, "rules", index, rest @ ..] => {
                (format!("rule {} of the role {name:?}", index.parse::<usize>().unwrap_or(0) + 1), rest.concat())
            }
            [kind, name, rest @ ..] => (format!("the {} {name:?}", kind.trim_end_matches('s')), rest.concat()),
            _ => ("the policy".into(), String::new()),
        };
        write!(f, "in {within}{}{rest}: {}", if rest.is_empty() { "" } else { ", " }, self.message)
    }
}

fn fault(key: &str, message: impl Into<String>) -> Result<(), Fault> {
    Err(Fault { path: Vec::from_iter((!key.is_empty()).then(|| key.to_owned())), message: message.into() })
}

fn within(keys: [&str; 2], checked: Result<(), Fault>) -> Result<(), Fault> {
    checked.map_err(|fault| Fault { path: keys.map(String::from).into_iter().chain(fault.path).collect(), ..fault })
}

impl PolicyFile {
    pub fn check(&self) -> Result<(), Fault> {
        let roles = Vec::from_iter(self.all_roles().into_keys());
        for (name, role) in &self.roles {
            within(["roles", name], check_role(name, role, &roles))?;
        }
        for (name, group) in &self.groups {
            // Identity providers name groups freely: `/eng/ops`, `Sales EMEA`.
            if name.is_empty() || name.trim() != name || name.len() > 256 || name.contains(char::is_control) {
                within(["groups", name], fault("", "a group's name is one line, with no space at either end"))?;
            }
            within(["groups", name], all_known("roles", &group.roles, &roles))?;
        }
        for (name, set) in &self.toolsets {
            within(["toolsets", name], check_toolset(name, set))?;
        }
        self.tools.iter().try_for_each(|(name, set)| within(["tools", name], check_override(name, set)))
    }
}

fn check_toolset(name: &str, set: &Toolset) -> Result<(), Fault> {
    if !is_name(name, "") || name.len() > 64 {
        return fault("", "a toolset's name has only letters, digits, `_` and `-`, and at most 64 of them");
    }
    check_patterns(&set.tools)
}

fn check_override(name: &str, set: &Override) -> Result<(), Fault> {
    match &set.description {
        _ if !is_name(name, "") => fault("", "write one tool's whole name, as on /mcp"),
        None if set.class.is_none() && set.open_world.is_none() => {
            fault("", "needs `class`, `description` or `open_world`")
        }
        Some(text) if text.trim().is_empty() || text.len() > LONGEST_DESCRIPTION => {
            fault("description", format!("is some text, of at most {LONGEST_DESCRIPTION} bytes"))
        }
        _ => Ok(()),
    }
}

fn check_patterns(Patterns(patterns): &Patterns) -> Result<(), Fault> {
    if patterns.is_empty() || !patterns.iter().all(|pattern| is_name(pattern, "*?")) {
        return fault(
            "tools",
            "can match no tool: write a name as on /mcp, or a list of them, with `*` or `?` as wildcards",
        );
    }
    Ok(())
}

fn check_role(name: &str, role: &Role, roles: &[String]) -> Result<(), Fault> {
    if !is_name(name, "") || name.len() > 64 {
        return fault("", "a role's name has only letters, digits, `_` and `-`, and at most 64 of them");
    }
    if role.destructive == Decision::Allow {
        let message = "\"allow\" is refused for destructive tools; use \"confirm\", or a rule with waive_approval";
        return fault("destructive", message);
    }
    if role.allow_for.is_some_and(|period| period.0.as_secs() == 0) {
        return fault("allow_for", "is at least a second, such as \"1h\"; leave it out for no allowances");
    }
    if role.trust_editor_prompt && !role.approve_with.is_session() {
        return fault("approve_with", "an editor's prompt cannot use a passkey; turn off trust_editor_prompt");
    }
    if role.quota.is_empty() {
        return fault("quota", "needs at least one rate, such as \"180/min\"");
    }
    if role.reviewers.is_empty() {
        return fault("reviewers", "needs at least one role");
    }
    all_known("reviewers", &role.reviewers, roles)?;
    let mut rules = role.rules.iter().enumerate();
    rules.try_for_each(|(index, rule)| within(["rules", &index.to_string()], check_rule(rule)))
}

fn check_rule(rule: &Rule) -> Result<(), Fault> {
    // A deny rule that silently matched nothing would leave its tools open.
    check_patterns(&rule.tools)?;
    if rule.classes.as_ref().is_some_and(Vec::is_empty) {
        return fault(
            "classes",
            "can match no tool: name at least one of read, write and destructive, or leave it out",
        );
    }
    if rule.waive_approval && rule.decision != Decision::Allow {
        return fault("waive_approval", "needs decision = \"allow\"");
    }
    match rule.when.as_deref().map(Condition::compile) {
        Some(Err(why)) => fault("when", why),
        _ => Ok(()),
    }
}

fn all_known(key: &str, names: &[String], roles: &[String]) -> Result<(), Fault> {
    match names.iter().find(|name| !roles.contains(name)) {
        Some(name) => fault(key, format!("there is no role {name:?}; the roles are {}", roles.join(", "))),
        None => Ok(()),
    }
}

fn is_name(text: &str, extra: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c) || extra.contains(c))
}
