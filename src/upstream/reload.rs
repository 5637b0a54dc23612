//! Puts the settings file's upstreams in force again, while the server runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Upstreams;
use crate::audit::Record;
use crate::cluster::Area;
use crate::config::UpstreamTables;
use crate::db;

/// Upstreams' names.
#[derive(Default, Deserialize, Serialize)]
pub struct Reloaded {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl Upstreams {
    pub fn is_configured(&self, name: &str) -> bool {
        self.catalogs.configured().contains_key(name)
    }

    /// Those that are as they were keep their sessions and children. The change commits with its `record`.
    pub async fn reload(
        &self,
        after: UpstreamTables,
        record: impl FnOnce(&Reloaded) -> Record,
    ) -> db::Result<Reloaded> {
        let (before, mut reloaded) = (self.catalogs.configured(), Reloaded::default());
        for (name, settings) in &after {
            match before.get(name) {
                None => reloaded.added.push(name.0.clone()),
                Some(old) if old.written != settings.written => reloaded.changed.push(name.0.clone()),
                Some(_) => {}
            }
        }
        reloaded.removed.extend(before.keys().filter(|name| !after.contains_key(*name)).map(|name| name.0.clone()));
        self.note_settings(&after).await?;
        let mut tx = self.db.begin().await?;
        Area::Catalog.bump(&mut tx).await?;
        // Before the commit, so that whoever sees the counter move reads the new ones.
        self.catalogs.configure(Arc::new(after));
        self.audit.commit_with(tx, record(&reloaded)).await.inspect_err(|_| self.catalogs.configure(before))?;
        self.sync().await?;
        // A document may have changed, though its table has not.
        let remotes = self.remotes.load();
        let apis = remotes.values().filter(|accounts| accounts.remote.kind.api().is_some());
        for accounts in apis {
            accounts.remote.kind.api().inspect(|api| api.doubt());
            accounts.lister.as_ref().inspect(|lister| lister.mark_stale(Default::default()));
        }
        Ok(reloaded)
    }
}
