//! A role as its form holds it: all text, so that a mistake comes back as it was typed.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::admin::{Error, Recipe, Result};
use crate::config::Rate;
use crate::crypto::sha256_hex;
use crate::guard::{GuardSettings, Known};
use crate::policy::{ApproveWith, Class, Decision, Patterns, Role, Rule};
use crate::upstream::Catalog;

/// A rule's choice for `allow` with `waive_approval`.
pub const WAIVE: &str = "waive";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RoleForm {
    pub name: String,
    /// The [`digest`] of the role that the form was opened on.
    pub base: String,
    pub read: Decision,
    pub write: Decision,
    pub destructive: Decision,
    pub everywhere: bool,
    pub upstreams: Vec<String>,
    pub boards: String,
    pub reviewers: Vec<String>,
    pub trust_editor_prompt: bool,
    pub allow_for: String,
    pub approve_with: ApproveWith,
    pub destinations: String,
    pub secrets: String,
    pub known: String,
    pub audit: bool,
    pub quota: String,
    pub write_quota: String,
    pub tools: Vec<String>,
    /// `ROW CLASS` for each ticked box. Rows count from 0.
    pub classes: Vec<String>,
    pub when: Vec<String>,
    pub decision: Vec<String>,
    pub rule_quota: Vec<String>,
    /// What was entered for a recipe.
    pub server: String,
    pub repository: String,
    pub folder: String,
    pub may_change: bool,
    /// The button that was pressed.
    pub action: String,
}

#[derive(Default)]
pub struct RuleFields {
    pub tools: String,
    pub classes: Vec<Class>,
    pub when: String,
    pub decision: String,
    pub quota: String,
}

/// Empty for a role that does not exist yet.
pub fn digest(role: Option<&Role>) -> String {
    role.map(|role| sha256_hex(json!(role).to_string())).unwrap_or_default()
}

impl RoleForm {
    pub fn of(name: &str, stored: Option<&Role>) -> RoleForm {
        let role = stored.cloned().unwrap_or_else(|| Role { read: Decision::Allow, ..Role::default() });
        RoleForm::filled(name, digest(stored), role)
    }

    /// The form with a recipe's rules added, which are not saved yet.
    pub fn with_recipe(&self, recipe: &str, catalog: &Catalog) -> Result<RoleForm> {
        let recipe = match recipe {
            "repository" => Recipe::Repository(self.repository.trim()),
            "folder" => Recipe::Folder { path: self.folder.trim(), may_change: self.may_change },
            _ => Recipe::ReadOnly,
        };
        if self.server.is_empty() {
            return Err(Error::Refused("choose the server first".into()));
        }
        let mut role = self.to_role()?;
        // Otherwise a role for one folder would also read every other server.
        if self.base.is_empty() && role.rules.is_empty() {
            role.upstreams.get_or_insert_default();
        }
        recipe.add_to(&mut role, &self.server, catalog)?;
        Ok(RoleForm { server: self.server.clone(), ..RoleForm::filled(&self.name, self.base.clone(), role) })
    }

    fn filled(name: &str, base: String, role: Role) -> RoleForm {
        let mut form = RoleForm {
            name: name.into(),
            base,
            audit: role.audit,
            read: role.read,
            write: role.write,
            destructive: role.destructive,
            everywhere: role.upstreams.is_none(),
            upstreams: role.upstreams.unwrap_or_default(),
            // An empty field stands for every board, so a lone comma stands for none.
            boards: role
                .boards
                .map(|boards| if boards.is_empty() { ",".into() } else { boards.join(", ") })
                .unwrap_or_default(),
            reviewers: role.reviewers,
            trust_editor_prompt: role.trust_editor_prompt,
            allow_for: role.allow_for.map(String::from).unwrap_or_default(),
            approve_with: role.approve_with,
            destinations: json!(role.guard.destinations).as_str().unwrap_or_default().into(),
            secrets: json!(role.guard.secrets).as_str().unwrap_or_default().into(),
            known: Vec::from_iter(role.guard.known.into_iter().map(String::from)).join(", "),
            quota: spelled(&role.quota),
            write_quota: spelled(&role.write_quota),
            ..RoleForm::default()
        };
        form.set_rules(role.rules.into_iter().map(|rule| {
            let decision = if rule.waive_approval { WAIVE } else { rule.decision.as_str() };
            RuleFields {
                tools: rule.tools.to_string(),
                classes: rule.classes.unwrap_or_default(),
                when: rule.when.unwrap_or_default(),
                decision: decision.into(),
                quota: spelled(&rule.quota),
            }
        }));
        form
    }

    /// The usual lengths of an allowance, and the role's own if it is another. Each is a value and its label.
    pub fn allowance_lengths(&self) -> Vec<(&str, &str)> {
        let mut all = vec![
            ("", "Never: ask each time"),
            ("15m", "Up to 15 minutes"),
            ("1h", "Up to 1 hour"),
            ("8h", "Up to 8 hours"),
        ];
        if all.iter().all(|(value, _)| *value != self.allow_for) {
            all.push((&self.allow_for, &self.allow_for));
        }
        all
    }

    /// Each is a value and its label.
    pub fn destination_choices(&self) -> [(&str, &str); 5] {
        [
            ("", "Let it go"),
            ("watch", "Let it go, and record it"),
            ("confirm", "The caller confirms"),
            ("review", "A second person reviews"),
            ("deny", "Refuse it"),
        ]
    }

    pub fn secret_choices(&self) -> [(&str, &str); 4] {
        [
            ("", "Let it through"),
            ("watch", "Let it through, and record it"),
            ("mask", "Mask the secret"),
            ("deny", "Withhold the whole result"),
        ]
    }

    pub fn rules(&self) -> Vec<RuleFields> {
        let ticked = BTreeSet::from_iter(&self.classes);
        let rules = (0..self.tools.len()).map(|row| {
            let columns = [&self.tools, &self.when, &self.decision, &self.rule_quota];
            let [tools, when, decision, quota] = columns.map(|column| column.get(row).cloned().unwrap_or_default());
            let classes = Class::ALL.into_iter().filter(|class| ticked.contains(&format!("{row} {class}"))).collect();
            RuleFields { tools, classes, when, decision, quota }
        });
        rules.collect()
    }

    pub fn set_rules(&mut self, rules: impl IntoIterator<Item = RuleFields>) {
        let mut ticked = Vec::new();
        let rows = rules.into_iter().enumerate().map(|(row, rule)| {
            ticked.extend(rule.classes.iter().map(|class| format!("{row} {class}")));
            (rule.tools, rule.when, rule.decision, rule.quota)
        });
        (self.tools, self.when, self.decision, self.rule_quota) = rows.collect();
        self.classes = ticked;
    }

    fn reach(&self) -> Result<Option<Vec<String>>> {
        if self.everywhere && !self.upstreams.is_empty() {
            return Err(Error::Refused("for upstreams, choose \"Only these\", or untick each one to reach all".into()));
        }
        Ok((!self.everywhere).then(|| self.upstreams.clone()))
    }

    pub fn to_role(&self) -> Result<Role> {
        let rule = |RuleFields { tools, classes, when, decision, quota }| {
            let named = Decision::ALL.into_iter().find(|known| known.as_str() == decision);
            Ok(Rule {
                tools: Patterns(items(&tools).collect()),
                classes: Some(classes).filter(|classes| !classes.is_empty()),
                when: Some(when.trim().replace("\r\n", "\n")).filter(|when| !when.is_empty()),
                decision: if decision == WAIVE { Decision::Allow } else { named.unwrap_or_default() },
                waive_approval: decision == WAIVE,
                quota: rates(&quota)?,
            })
        };
        let is_filled_in =
            |RuleFields { tools, when, .. }: &RuleFields| !(tools.trim().is_empty() && when.trim().is_empty());
        let allow_for = Some(self.allow_for.trim()).filter(|period| !period.is_empty());
        Ok(Role {
            read: self.read,
            write: self.write,
            destructive: self.destructive,
            upstreams: self.reach()?,
            boards: (!self.boards.trim().is_empty()).then(|| items(&self.boards).collect()),
            reviewers: self.reviewers.clone(),
            trust_editor_prompt: self.trust_editor_prompt,
            allow_for: allow_for.map(str::parse).transpose().map_err(Error::Refused)?,
            approve_with: self.approve_with,
            guard: GuardSettings {
                destinations: chosen(&self.destinations)?,
                secrets: chosen(&self.secrets)?,
                known: Result::from_iter(
                    items(&self.known).map(|known| Known::try_from(known).map_err(Error::Refused)),
                )?,
            },
            audit: self.audit,
            quota: rates(&self.quota)?,
            write_quota: rates(&self.write_quota)?,
            rules: self.rules().into_iter().filter(is_filled_in).map(rule).collect::<Result<_>>()?,
        })
    }
}

fn chosen<T: DeserializeOwned>(value: &str) -> Result<Option<T>> {
    let given = Some(value).filter(|value| !value.is_empty());
    serde_json::from_value(json!(given)).map_err(|error| Error::Refused(error.to_string()))
}

fn items(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from)
}

fn rates(list: &str) -> Result<Vec<Rate>> {
    items(list).map(|rate| Rate::try_from(rate).map_err(Error::Refused)).collect()
}

fn spelled(rates: &[Rate]) -> String {
    Vec::from_iter(rates.iter().map(Rate::to_string)).join(", ")
}
