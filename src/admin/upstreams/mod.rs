//! Adding, changing and removing the upstreams that the database keeps.

mod draft;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

pub use draft::{UpstreamAuth, UpstreamDraft};
pub use view::{DefinedIn, UpstreamSettings, UpstreamView, UpstreamViews};

use super::commit::Committer;
use super::people::find_user;
use super::{By, Error, Result, conflict, refused};
use crate::audit::Record;
use crate::cluster::Area;
use crate::config::{Definition, UpstreamName};
use crate::db::{Db, Tx};
use crate::net::mask;
use crate::policy::{self, Class, PolicyFile, Subject};
use crate::upstream::credentials::Revocation;
use crate::upstream::{Catalog, Tested, Tool, Upstreams, keep_in_use};

/// How a refusal by the address guard begins.
pub const BAD_ADDRESS: &str = "that server cannot be used";

pub struct UpstreamAdmin {
    pub(super) committer: Arc<Committer>,
    pub(super) db: Db,
    pub(super) upstreams: Arc<Upstreams>,
}

impl UpstreamAdmin {
    /// Returns its name. It need not be up: [`Admin::test_upstream`] tells.
    pub async fn add_upstream(&self, by: &By, draft: &UpstreamDraft) -> Result<String> {
        let name = draft.name.as_deref().unwrap_or_default().trim();
        UpstreamName::try_from(name.to_owned()).map_err(refused)?;
        let after = draft.over(None).map_err(refused)?;
        self.check_address(&after).await?;
        let mut tx = self.begin_upstream_change().await?;
        if self.upstreams.is_configured(name) || self.upstreams.stored(&mut tx, name).await?.is_some() {
            return Err(refused(format!("there is already an upstream named {name}")));
        }
        self.upstreams.store(&mut tx, name, None, &after).await?;
        // An upstream that has left the settings file leaves its overrides behind.
        let dropped = self.drop_overrides(&mut tx, name).await?;
        let detail =
            json!({ "upstream": name, "before": null, "after": on_record(&after), "overrides_removed": dropped });
        self.committer.commit(tx, by.event("upstream.added", detail)).await?;
        Ok(name.to_owned())
    }

    pub async fn change_upstream(&self, by: &By, name: &str, draft: &UpstreamDraft) -> Result<()> {
        if draft.name.as_ref().is_some_and(|given| given != name) {
            return Err(refused("an upstream cannot be renamed; add it under the new name, and remove this one"));
        }
        self.upstreams.sync().await?;
        let catalog = self.upstreams.catalog();
        let known = catalog.entry(name).and_then(|entry| entry.stored.clone()).ok_or_else(|| self.not_stored(name))?;
        check_unchanged(&catalog, name, draft.digest.as_deref())?;
        let after = draft.over(Some(&known)).map_err(refused)?;
        if after == known {
            return Ok(());
        }
        // Before the transaction, which must not wait for DNS.
        self.check_address(&after).await?;
        let mut tx = self.begin_upstream_change().await?;
        let before = self.upstreams.stored(&mut tx, name).await?.filter(|before| before.definition == known);
        let before = before.ok_or_else(|| conflict(&format!("the upstream {name}")))?;
        let forgets_accounts = !known.has_accounts_of(&after);
        let revocation = if forgets_accounts { self.upstreams.revocation(&mut tx, name, None).await? } else { None };
        self.upstreams.store(&mut tx, name, Some(&before), &after).await?;
        let dropped =
            if known.has_address_of(&after) { BTreeMap::new() } else { self.drop_overrides(&mut tx, name).await? };
        let mut detail = json!({
            "upstream": name, "before": on_record(&known), "after": on_record(&after),
            // The two can look the same, because they hide these.
            "hidden_values_changed": known.headers != after.headers
                || known.client_secret != after.client_secret
                || known.openapi != after.openapi
                || (known.url != after.url && known.has_address_of(&after))
                || (known.url != after.url && mask::masked(&known.url) == mask::masked(&after.url)),
            "overrides_removed": dropped,
        });
        if after.pin && !known.pin && known.has_address_of(&after) {
            // The catalog is locked and the change not committed, so these are the tools in use.
            self.upstreams.sync().await?;
            detail["tools_in_use"] = json!(keep_in_use(&mut tx, &self.upstreams.catalog(), name).await?);
        }
        self.commit_and_revoke(tx, by.event("upstream.changed", detail), revocation).await
    }

    /// What `change_upstream` would take away, in words. Nothing is changed.
    pub async fn try_change(&self, name: &str, draft: &UpstreamDraft) -> Result<Vec<String>> {
        let catalog = self.upstreams.catalog();
        let known = catalog.entry(name).and_then(|entry| entry.stored.as_ref()).ok_or_else(|| self.not_stored(name))?;
        check_unchanged(&catalog, name, draft.digest.as_deref())?;
        let (after, mut effects) = (draft.over(Some(known)).map_err(refused)?, Vec::new());
        if let accounts @ 1.. = catalog.connected_users(name)
            && !known.has_accounts_of(&after)
        {
            effects.push(format!("everyone must connect their account again ({accounts} connected now)"));
        }
        if known.has_address_of(&after) {
            return Ok(effects);
        }
        let mut file = policy::stored(&self.db).await?;
        for (tool, class) in replace_overrides(&mut file, &catalog, name) {
            let then = if file.class_override(&tool).is_some() {
                "counts as destructive until you set one again"
            } else {
                "is classed by Postern again"
            };
            effects.push(format!("{tool} loses its override to {class}, and {then}"));
        }
        let accepted = catalog
            .all_tools()
            .iter()
            .filter(|tool| tool.upstream == name && !tool.is_withheld && (tool.accepted || after.pin))
            .count();
        if accepted > 0 {
            effects.push(format!("its tools count as new, and {accepted} of them may have to be accepted again"));
        }
        Ok(effects)
    }

    pub async fn remove_upstream(&self, by: &By, name: &str, digest: Option<&str>) -> Result<()> {
        let mut tx = self.begin_upstream_change().await?;
        self.upstreams.sync().await?;
        let revocation = self.upstreams.revocation(&mut tx, name, None).await?;
        let removed = self.upstreams.remove(&mut tx, name).await?.ok_or_else(|| self.not_stored(name))?;
        check_unchanged(&self.upstreams.catalog(), name, digest)?;
        let dropped = if removed.was_in_force { self.drop_overrides(&mut tx, name).await? } else { BTreeMap::new() };
        let before = removed.definition.as_ref().map(on_record);
        let detail = json!({ "upstream": name, "before": before, "after": null, "overrides_removed": dropped });
        self.commit_and_revoke(tx, by.event("upstream.removed", detail), revocation.filter(|_| removed.was_in_force))
            .await
    }

    async fn commit_and_revoke(&self, tx: Tx, record: Record, revocation: Option<Revocation>) -> Result<()> {
        self.committer.commit(tx, record).await?;
        if let Some(revocation) = revocation {
            revocation.send().await;
        }
        Ok(())
    }

    /// Asks the server now, through the admin's own account where it takes one.
    pub async fn test_upstream(&self, by: &By, name: &str) -> Result<Tested> {
        if !self.upstreams.has(name) {
            return Err(no_upstream(name));
        }
        let user_id = match &by.email {
            Some(email) => find_user(&self.db, email).await?.id,
            None => String::new(),
        };
        Ok(self.upstreams.test(name, &user_id).await)
    }

    /// Takes its turn with changes to the policy too, because it may drop overrides.
    async fn begin_upstream_change(&self) -> Result<Tx> {
        let (mut tx, _) = self.committer.begin_access_change().await?;
        Area::Catalog.bump(&mut tx).await?;
        Ok(tx)
    }

    /// Trust in one server's tools must not pass to the next with its name. Distrust may.
    /// This shares the transaction that replaces the server, so no call falls in between.
    async fn drop_overrides(&self, tx: &mut Tx, upstream: &str) -> Result<BTreeMap<String, Class>> {
        // The catalog is locked and the change not committed, so these are the old server's tools.
        self.upstreams.sync().await?;
        let mut file = policy::stored(&mut *tx).await?;
        let dropped = replace_overrides(&mut file, &self.upstreams.catalog(), upstream);
        for name in dropped.keys() {
            Tool::mark_reviewed(tx, name, &[]).await?;
        }
        if !dropped.is_empty() {
            policy::store(tx, &file).await?;
        }
        Ok(dropped)
    }

    async fn check_address(&self, definition: &Definition) -> Result<()> {
        let settings = definition.settings().map_err(refused)?;
        for (what, url) in
            [(BAD_ADDRESS, settings.server.url()), ("that document cannot be used", settings.document_url())]
        {
            if let Some((url, guard)) = url.and_then(|url| Some((url, self.upstreams.guard_for(url)?)))
                && let Some(why) = guard.refuses(url).await
            {
                return Err(refused(format!("{what}: {why}")));
            }
        }
        Ok(())
    }

    fn not_stored(&self, name: &str) -> Error {
        match self.upstreams.has(name) {
            true => refused(format!("only the settings file can change or remove the upstream {name}")),
            false => no_upstream(name),
        }
    }
}

/// Returns the overrides that were dropped.
fn replace_overrides(file: &mut PolicyFile, catalog: &Catalog, upstream: &str) -> BTreeMap<String, Class> {
    let (tools, prefix) = (catalog.all_tools(), format!("{upstream}_"));
    let own_class = |name: &str| tools.iter().filter(|tool| tool.name == name).map(|tool| tool.class()).max();
    let own = file.tools.iter().filter(|(name, _)| name.starts_with(&prefix));
    let milder = own.filter_map(|(name, set)| Some((name.clone(), set.class.filter(|set| *set < Class::Destructive)?)));
    let dropped = BTreeMap::from_iter(milder);
    for (name, class) in &dropped {
        // Kept, such an override could lower the next server's tool. Dropped, it could open it to viewers.
        let may_have_raised = *class == Class::Write && own_class(name) != Some(Class::Destructive);
        file.set_class_override(name, may_have_raised.then_some(Class::Destructive), may_have_raised);
    }
    // Nor is the next server's tool exempt from the guards.
    let exempt = file.tools.iter().filter(|(name, set)| name.starts_with(&prefix) && set.open_world == Some(false));
    Vec::from_iter(exempt.map(|(name, _)| name.clone())).iter().for_each(|name| file.set_open_world(name, None));
    dropped
}

fn check_unchanged(catalog: &Catalog, name: &str, digest: Option<&str>) -> Result<()> {
    let current = catalog.entry(name).and_then(|entry| view::digest(entry)).unwrap_or_default();
    match digest {
        Some(digest) if digest != current => Err(conflict(&format!("the upstream {name}"))),
        _ => Ok(()),
    }
}

fn on_record(definition: &Definition) -> Value {
    json!(definition.settings().ok().as_ref().map(UpstreamSettings::from))
}

pub(super) fn no_upstream(name: &str) -> Error {
    Error::Missing(format!("there is no upstream {name:?}"))
}
