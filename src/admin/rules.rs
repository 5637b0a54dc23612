//! Changes to the policy.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::access::keep_an_admin;
use super::replay::Replay;
use super::{Admin, By, Result, refused};
use crate::db::Tx;
use crate::identity::users;
use crate::policy::{self, Decision, Member, Policy, PolicyFile};
use crate::upstream::Tool;

#[derive(Serialize, ToSchema)]
pub struct Trial {
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
    pub replay: Replay,
}

/// Stores the edited policy in `tx`, and gives it as it was and as it is.
async fn stage(tx: &mut Tx, edit: impl FnOnce(&mut PolicyFile) -> Result<()>) -> Result<(PolicyFile, PolicyFile)> {
    let before = policy::stored(&mut *tx).await?;
    let mut after = before.clone();
    edit(&mut after)?;
    after.check().map_err(|fault| refused(fault.to_string()))?;
    after.tidy();
    policy::store(tx, &after).await?;
    Ok((before, after))
}

impl Admin {
    /// Edits the policy, all or nothing, and returns what changed.
    pub async fn change_policy(
        &self,
        by: &By,
        edit: impl FnOnce(&mut PolicyFile) -> Result<()>,
    ) -> Result<Vec<String>> {
        let (mut tx, admins) = self.begin_access_change().await?;
        let (before, after) = stage(&mut tx, edit).await?;
        if before != after {
            let event = by.event("policy.applied", json!({ "before": before, "after": after }));
            self.commit_access_change(tx, admins, event).await?;
        }
        Ok(after.changes_from(&before))
    }

    /// What `change_policy` would do, or why it would refuse. Nothing is changed.
    pub async fn try_policy(&self, edit: impl FnOnce(&mut PolicyFile) -> Result<()>) -> Result<Trial> {
        let (mut tx, admins) = self.begin_access_change().await?;
        let (before, after) = stage(&mut tx, edit).await?;
        keep_an_admin(&mut tx, admins).await?;
        drop(tx);
        let (changes, warnings) = (after.changes_from(&before), self.policy_warnings(&after).await?);
        Ok(Trial { changes, warnings, replay: self.replay(before, after).await? })
    }

    /// What in a policy has no effect, or a surprising one. None is an error: a server may be down, or added next.
    pub async fn policy_warnings(&self, file: &PolicyFile) -> Result<Vec<String>> {
        let (roles, catalog) = (file.all_roles(), self.upstreams.catalog());
        let mut warnings = Vec::new();
        for user in users::list(&self.db).await? {
            let gone = user.roles.iter().filter(|role| !roles.contains_key(*role));
            warnings.extend(
                gone.map(|role| format!("{} has the role {role}, which does not exist and allows nothing", user.email)),
            );
            let gone = user.groups.iter().filter(|group| !file.groups.contains_key(*group));
            warnings.extend(
                gone.map(|group| format!("{} is still in the group {group}, which does not exist", user.email)),
            );
        }
        for (name, role) in &roles {
            let unknown = role.upstreams.iter().flatten().filter(|upstream| !self.upstreams.has(upstream));
            warnings.extend(
                unknown.map(|upstream| format!("role {name} names the upstream {upstream}, which is not configured")),
            );
        }
        let known = catalog.all_tools();
        let policy = Policy::new(file.clone());
        for (name, role) in &roles {
            let member = Member { roles: vec![name.clone()], groups: Vec::new() };
            let mut reviewed = known.iter().filter(|tool| role.of(policy.class_of(&****tool)) == Decision::Review);
            let skips_review = |tool: &&Arc<Tool>| {
                let answer = policy.at_best(&member, &***tool).filter(|answer| answer.decision == Decision::Confirm)?;
                let (number, _) = answer.rule.filter(|(_, rule)| rule.decision == Decision::Allow)?;
                Some(format!(
                    "role {name} asks for reviews, but by its rule {number} the caller alone confirms {}",
                    tool.name
                ))
            };
            warnings.extend(reviewed.find_map(skips_review));
            let idle = role.rules.iter().filter(|rule| known.iter().all(|tool| !rule.covers(&tool.name)));
            warnings.extend(
                idle.map(|rule| format!("role {name} has a rule for {}, which matches no known tool", rule.tools)),
            );
        }
        let unknown = file.tools.keys().filter(|name| known.iter().all(|tool| tool.name != **name));
        warnings.extend(unknown.map(|tool| format!("the class of {tool} is overridden, but no such tool is known")));
        Ok(warnings)
    }
}
