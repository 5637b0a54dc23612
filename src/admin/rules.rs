//! Changes to the policy.

use serde_json::json;

use super::{Admin, By, Result};
use crate::identity::users;
use crate::policy::{self, PolicyFile};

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
}
