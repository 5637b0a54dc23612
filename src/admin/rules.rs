//! Changes to the policy and to tools' classes.

use std::sync::Arc;

use serde_json::json;

use super::{Admin, Result, refused};
use crate::audit::Record;
use crate::clock::Time;
use crate::db::Area;
use crate::identity::users;
use crate::policy::{self, PolicyFile};
use crate::upstream::{self, Tool};

pub enum Selection {
    Named(Vec<String>),
    Upstream(String),
    All,
}

impl Admin {
    /// Replaces the whole policy. Returns what changed.
    pub async fn apply_policy(&self, file: &PolicyFile, now: Time) -> Result<Vec<String>> {
        let mut tx = self.db.begin().await?;
        Area::Policy.bump(&mut tx).await?;
        let before = policy::stored(&mut tx).await?;
        if before != *file {
            policy::store(&mut tx, file).await?;
            self.audit
                .commit_with(tx, Record::event(now, "policy.applied", None, json!({ "before": before, "after": file })))
                .await?;
        }
        Ok(file.changes_from(&before))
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
        let unknown = file.tools.keys().filter(|tool| catalog.find(None, tool).is_none());
        warnings.extend(unknown.map(|tool| format!("the class of {tool} is overridden, but no such tool is known")));
        Ok(warnings)
    }

    /// Accepts the guessed reads among the selection, and returns them.
    pub async fn accept_tools(&self, selection: &Selection, now: Time) -> Result<Vec<Arc<Tool>>> {
        let catalog = self.upstreams.catalog();
        let mut tools: Vec<Arc<Tool>> = match selection {
            Selection::All => catalog.tools(None).cloned().collect(),
            Selection::Upstream(name) if self.upstreams.has(name) => catalog.tools(Some(name)).cloned().collect(),
            Selection::Upstream(name) => return Err(refused(format!("there is no upstream {name:?}"))),
            Selection::Named(names) => {
                let unknown =
                    |name: &str| refused(format!("there is no tool {name:?}; `postern tools list` gives the names"));
                names
                    .iter()
                    .map(|name| catalog.find(None, name).cloned().ok_or_else(|| unknown(name)))
                    .collect::<Result<_>>()?
            }
        };
        tools.retain(|tool| tool.awaits_acceptance());
        if !tools.is_empty() {
            let mut tx = self.db.begin().await?;
            upstream::accept(&mut tx, &tools, now).await?;
            let names = Vec::from_iter(tools.iter().map(|tool| &tool.name));
            self.audit.commit_with(tx, Record::event(now, "tools.accepted", None, json!({ "tools": names }))).await?;
        }
        Ok(tools)
    }
}
