//! Rotating keys, and settling a database that has come back from a backup.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::By;
use super::commit::Committer;
use crate::audit::Audit;
use crate::cluster::Area;
use crate::config::Config;
use crate::crypto::{self, Keys, Overlap, Rotation, SPREAD};
use crate::db::{Db, Tx};
use crate::util::clock;
use crate::{approval, guard, identity};

pub struct KeyAdmin {
    pub(super) committer: Arc<Committer>,
    pub(super) config: Arc<Config>,
    pub(super) db: Db,
    pub(super) keys: Keys,
    pub(super) audit: Audit,
}

impl KeyAdmin {
    /// Gives the new keys' version. Keys that have leaked take the storage key with them.
    pub async fn rotate_signing_keys(&self, by: &By, overlap: Overlap) -> Result<i64> {
        let has_leaked = overlap == Overlap::None;
        let mut tx = self.begin_key_change().await?;
        let rotation = Rotation { signing: Some(overlap), storage: has_leaked.then(|| clock::now() + SPREAD) };
        let version = self.rotate(&mut tx, by, rotation).await?;
        let detail = json!({ "version": version, "old_tokens_ended": has_leaked });
        self.committer.commit(tx, by.event("keys.signing_rotated", detail)).await?;
        self.reseal_values(rotation).await?;
        Ok(version)
    }

    /// Gives the path of the old key, if it was a file. The caller holds the lock on its folder.
    ///
    /// Whoever has the old key may have the working keys too. So no seal of the new one ever holds the old storage
    /// key without its successor, or the old audit key without its end.
    pub async fn rotate_master_key(&self, by: &By, has_leaked: bool) -> Result<Option<PathBuf>> {
        loop {
            let mut tx = self.begin_key_change().await?;
            let is_new = self.keys.replace_master()?;
            self.keys.reseal(&mut tx).await?;
            let rotation =
                Rotation { signing: has_leaked.then_some(Overlap::None), storage: Some(clock::now() + SPREAD) };
            let detail =
                json!({ "version": self.rotate(&mut tx, by, rotation).await?, "old_tokens_ended": has_leaked });
            self.committer.commit(tx, by.event("keys.master_rotated", detail)).await?;
            let retired = crypto::finish_master_rotation(&self.config, clock::now())?;
            if is_new {
                return self.reseal_values(rotation).await.map(|()| retired);
            }
        }
    }

    /// Format 9 gave an audit key no end when it was replaced. It gets one here.
    pub async fn end_replaced_audit_keys(&self, by: &By) -> Result<()> {
        let ring = self.keys.ring();
        if !ring.audit.has_unretired() || ring.is_rolled_back {
            return Ok(());
        }
        let mut tx = self.begin_key_change().await?;
        self.audit.retire_keys(&mut tx).await?;
        Ok(self.committer.commit(tx, by.event("keys.audit_retired", json!({}))).await?)
    }

    /// What works once may have been used since the backup was taken, and must not work again. Nor must keys from
    /// before the master key was replaced, which may have leaked with it. True if there were such keys.
    pub async fn settle_restored(&self, by: &By) -> Result<bool> {
        let last = self.audit.checkpoint().await?;
        let mut tx = self.begin_key_change().await?;
        identity::void_one_time_secrets(&mut tx).await?;
        let voided = approval::void_all(&mut tx).await?;
        guard::forget_all(&mut tx).await?;
        let has_old_keys = self.keys.reseal(&mut tx).await?;
        if has_old_keys {
            self.rotate(&mut tx, by, Rotation { signing: Some(Overlap::None), storage: Some(by.now) }).await?;
        }
        let detail =
            json!({ "checkpoint": last.to_string(), "approvals_voided": voided, "keys_replaced": has_old_keys });
        self.committer.commit(tx, by.event("backup.restored", detail)).await?;
        self.keys.reseal_values(&self.db).await?;
        Ok(has_old_keys)
    }

    async fn begin_key_change(&self) -> Result<Tx> {
        let mut tx = self.db.begin().await?;
        Area::Identity.bump(&mut tx).await?;
        Ok(tx)
    }

    /// The record that commits `tx` is the first under the new audit key.
    async fn rotate(&self, tx: &mut Tx, by: &By, rotation: Rotation) -> Result<i64> {
        let version = self.keys.rotate(tx, rotation, by.now).await?;
        self.audit.retire_keys(tx).await?;
        Ok(version)
    }

    /// Waits until every replica seals with the new storage key, given that their clocks agree within a second.
    async fn reseal_values(&self, rotation: Rotation) -> Result<()> {
        let Some(active_at) = rotation.storage else { return Ok(()) };
        tokio::time::sleep((active_at + Duration::from_secs(1)).since(clock::now())).await;
        self.keys.reseal_values(&self.db).await?;
        // SQLite's log still has the values as they were. If it stays in use, later writes overwrite them.
        let _ = self.db.fold_log().await;
        Ok(())
    }
}
