//! Changes to the policy and to tools' classes.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::{Admin, By, Result, refused};
use crate::audit::Record;
use crate::clock::Time;
use crate::identity::users;
use crate::policy::{self, PolicyFile};
use crate::upstream::{self, Tool};

pub enum Selection {
    Named(Vec<String>),
    Upstream(String),
    All,
}

impl Admin {
    /// Edits the policy, all or nothing, and returns what changed.
    pub async fn change_policy(
        &self,
        by: &By,
        edit: impl FnOnce(&mut PolicyFile) -> Result<()>,
    ) -> Result<Vec<String>> {
        let (mut tx, admins) = self.begin_access_change().await?;
        let before = policy::stored(&mut tx).await?;
        let mut after = before.clone();
        edit(&mut after)?;
        if before != after {
            policy::store(&mut tx, &after).await?;
            let event = by.event("policy.applied", json!({ "before": before, "after": after }));
            self.commit_access_change(tx, admins, event).await?;
        }
        Ok(after.changes_from(&before))
    }

    /// What in a policy has no effect. None is an error: a server may be down, or added next.
    pub async fn policy_warnings(&self, file: &PolicyFile) -> Result<Vec<String>> {
        let (roles, catalog) = (file.all_roles(), self.upstreams.catalog());
        let mut warnings = Vec::new();
        for user in users::list(&self.db).await? {
            let gone = user.roles.iter().filter(|role| !roles.contains_key(*role));
            warnings.extend(
                gone.map(|role| format!("{} has the role {role}, which does not exist and allows nothing", user.email)),
            );
        }
        for (name, role) in &roles {
            let unknown = role.upstreams.iter().flatten().filter(|upstream| !self.upstreams.has(upstream));
            warnings.extend(
                unknown.map(|upstream| format!("role {name} names the upstream {upstream}, which is not configured")),
            );
        }
        let known = catalog.all_tools();
        let unknown = file.tools.keys().filter(|name| known.iter().all(|tool| tool.name != **name));
        warnings.extend(unknown.map(|tool| format!("the class of {tool} is overridden, but no such tool is known")));
        Ok(warnings)
    }

    /// Accepts the tools that wait among the selection, and returns them.
    pub async fn accept_tools(&self, selection: &Selection, now: Time) -> Result<Vec<Arc<Tool>>> {
        let catalog = self.upstreams.catalog();
        let mut tools: Vec<Arc<Tool>> = catalog.all_tools().into_iter().cloned().collect();
        match selection {
            Selection::All => {}
            Selection::Upstream(name) if self.upstreams.has(name) => tools.retain(|tool| tool.upstream == *name),
            Selection::Upstream(name) => return Err(refused(format!("there is no upstream {name:?}"))),
            Selection::Named(names) => {
                if let Some(name) = names.iter().find(|name| tools.iter().all(|tool| tool.name != **name)) {
                    return Err(refused(format!("there is no tool {name:?}; `postern tools list` gives the names")));
                }
                tools.retain(|tool| names.contains(&tool.name));
            }
        }
        // A name is accepted with every definition that anyone sees under it.
        let pending: BTreeSet<String> =
            tools.iter().filter(|tool| tool.is_pending()).map(|tool| tool.name.clone()).collect();
        tools.retain(|tool| pending.contains(&tool.name));
        if let Some(tool) = upstream::changed_since_shown(&self.db, &tools).await? {
            return Err(refused(format!(
                "{} has changed again since `postern tools diff` showed it; look once more",
                tool.name
            )));
        }
        if !tools.is_empty() {
            let mut tx = self.db.begin().await?;
            upstream::accept(&mut tx, &tools).await?;

            self.audit.commit_with(tx, Record::event(now, "tools.accepted", None, json!({ "tools": pending }))).await?;
        }
        Ok(tools)
    }
}
