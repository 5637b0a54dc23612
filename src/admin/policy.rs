//! Changes to the policy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::commit::{Committer, keep_an_admin};
use super::replay::{Replay, replay};
use super::tools::by_name;
use super::{By, Result, refused};
use crate::audit::Audit;
use crate::cluster::Area;
use crate::config::Config;
use crate::db::{Db, Tx};
use crate::identity::{grants, members, users};
use crate::mcp::Endpoint;
use crate::policy::{self, PolicyFile};
use crate::upstream::{Catalog, Tool, Upstreams};
use crate::util::clock;
use crate::util::text::INVISIBLE;

#[derive(Serialize, ToSchema)]
pub struct Trial {
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
    pub replay: Replay,
}

/// A change that is stored in a transaction, and not yet committed.
struct Staged {
    before: PolicyFile,
    after: PolicyFile,
    /// By role or group that is gone, the people who lose it.
    roles_taken: BTreeMap<String, Vec<String>>,
    groups_left: BTreeMap<String, Vec<String>>,
    /// By toolset that has come or gone, how many grants for its URL were ended.
    grants_ended: BTreeMap<String, u64>,
}

impl Staged {
    async fn new(tx: &mut Tx, edit: impl FnOnce(&mut PolicyFile) -> Result<()>) -> Result<Staged> {
        let before = policy::stored(&mut *tx).await?;
        let mut after = before.clone();
        edit(&mut after)?;
        after.check().map_err(|fault| refused(fault.to_string()))?;
        let mut new_groups = after.groups.keys().filter(|name| !before.groups.contains_key(*name));
        if let Some(name) = new_groups.find(|name| INVISIBLE.is_match(name)) {
            return Err(refused(format!(
                "the group {name:?} has an invisible character, so it could pass for another"
            )));
        }
        after.tidy();
        policy::store(tx, &after).await?;
        let (roles_taken, groups_left, grants_ended) = Default::default();
        let mut staged = Staged { before, after, roles_taken, groups_left, grants_ended };
        staged.drop_holders(tx).await?;
        staged.end_grants(tx).await?;
        Ok(staged)
    }

    /// A set's URL may pass to or from an upstream of its name, which nobody has consented to.
    async fn end_grants(&mut self, tx: &mut Tx) -> Result<()> {
        let [before, after] = [&self.before, &self.after].map(|file| BTreeSet::from_iter(file.toolsets.keys()));
        for name in before.symmetric_difference(&after) {
            let ended = grants::revoke_endpoint(tx, &Endpoint::Set(name.as_str().into()), clock::now()).await?;
            self.grants_ended.extend((ended > 0).then(|| (name.to_string(), ended)));
        }
        Ok(())
    }

    /// People keep only the roles and groups that exist both before and after, so a new one starts with nobody.
    async fn drop_holders(&mut self, tx: &mut Tx) -> Result<()> {
        let roles = [&self.before, &self.after].map(PolicyFile::all_roles);
        let groups = [&self.before.groups, &self.after.groups];
        for person in users::all(&mut *tx).await? {
            for role in person.roles.into_iter().filter(|role| !roles.iter().all(|all| all.contains_key(role))) {
                self.roles_taken.entry(role).or_default().push(person.email.clone());
            }
            for group in person.groups.into_iter().filter(|group| !groups.iter().all(|all| all.contains_key(group))) {
                self.groups_left.entry(group).or_default().push(person.email.clone());
            }
        }
        for role in self.roles_taken.keys() {
            members::remove_role(tx, role).await?;
        }
        for group in self.groups_left.keys() {
            members::remove_group(tx, group).await?;
        }
        Ok(())
    }

    fn changes(&self) -> Vec<String> {
        let taken = [("role", &self.roles_taken), ("group", &self.groups_left)].into_iter().flat_map(|(kind, all)| {
            all.iter().map(move |(name, people)| format!("took the deleted {kind} {name} from {}", people.join(", ")))
        });
        let ended =
            self.grants_ended.iter().map(|(set, count)| format!("ended the grants for /mcp/sets/{set}: {count}"));
        self.after.changes_from(&self.before).into_iter().chain(taken).chain(ended).collect()
    }
}

pub struct PolicyAdmin {
    pub(super) committer: Arc<Committer>,
    pub(super) config: Arc<Config>,
    pub(super) db: Db,
    pub(super) audit: Audit,
    pub(super) upstreams: Arc<Upstreams>,
}

impl PolicyAdmin {
    /// Edits the policy, all or nothing, and returns what changed.
    pub async fn change_policy(
        &self,
        by: &By,
        edit: impl FnOnce(&mut PolicyFile) -> Result<()>,
    ) -> Result<Vec<String>> {
        self.change_policy_for(by, &self.upstreams.catalog(), &[], edit).await
    }

    /// An override that is new or changed, or is among `reaffirmed`, is for its tool as `catalog` has it.
    /// One that the edit merely repeats is not, or applying a file on a schedule would vouch for every change.
    pub(super) async fn change_policy_for(
        &self,
        by: &By,
        catalog: &Catalog,
        reaffirmed: &[String],
        edit: impl FnOnce(&mut PolicyFile) -> Result<()>,
    ) -> Result<Vec<String>> {
        let (mut tx, admins) = self.committer.begin_access_change().await?;
        let staged = Staged::new(&mut tx, edit).await?;
        let Staged { before, after, roles_taken, groups_left, grants_ended } = &staged;
        let set = BTreeSet::from_iter(after.overridden_since(before).chain(reaffirmed).map(String::as_str));
        let mut reviewed = Vec::new();
        for (name, variants) in by_name(catalog) {
            // A tool that has not changed is covered by its pin.
            if set.contains(name) && variants.iter().any(|tool| tool.is_unreviewed) {
                Area::Catalog.bump(&mut tx).await?;
                Tool::mark_reviewed(&mut tx, name, &Vec::from_iter(variants.into_iter().cloned())).await?;
                reviewed.push(name);
            }
        }
        let mut changes = staged.changes();
        changes.extend(reviewed.iter().map(|name| format!("the override of {name} now covers its changed definition")));
        if before != after || !changes.is_empty() {
            let mut detail = json!({ "before": before, "after": after });
            for (key, taken) in [("roles_taken", roles_taken), ("groups_left", groups_left)] {
                if !taken.is_empty() {
                    detail[key] = json!(taken);
                }
            }
            if !grants_ended.is_empty() {
                detail["grants_ended"] = json!(grants_ended);
            }
            if !reviewed.is_empty() {
                detail["changed_tools"] = json!(reviewed);
            }
            self.committer.commit_access_change(tx, admins, by.event("policy.applied", detail)).await?;
        }
        Ok(changes)
    }

    pub async fn warnings(&self, file: &PolicyFile) -> Result<Vec<String>> {
        Ok(super::warnings::warnings(&self.config, &self.upstreams, file).await?)
    }

    /// What `change_policy` would do, or why it would refuse. Nothing is changed.
    pub async fn try_policy(&self, edit: impl FnOnce(&mut PolicyFile) -> Result<()>) -> Result<Trial> {
        let (mut tx, admins) = self.committer.begin_access_change().await?;
        let staged = Staged::new(&mut tx, edit).await?;
        keep_an_admin(&mut tx, admins).await?;
        drop(tx);
        let (changes, warnings) = (staged.changes(), self.warnings(&staged.after).await?);
        Ok(Trial {
            changes,
            warnings,
            replay: replay(&self.db, &self.audit, &self.upstreams.catalog(), staged.before, staged.after).await?,
        })
    }
}
