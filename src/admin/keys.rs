//! Rotating keys, and settling a database that has come back from a backup.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Admin, By};
use crate::db::{Area, Tx};
use crate::secret::Overlap;
use crate::{approval, identity};

impl Admin {
    /// Gives the new keys' version.
    pub async fn rotate_signing_keys(&self, by: &By, overlap: Overlap) -> Result<i64> {
        let mut tx = self.begin_key_change().await?;
        let version = self.keys.rotate_signing(&mut tx, overlap, by.now).await?;
        let detail = json!({ "version": version, "old_tokens_ended": overlap == Overlap::None });
        self.commit(tx, by.event("keys.signing_rotated", detail)).await?;
        Ok(version)
    }

    /// Gives the path of the old key, if it was a file.
    pub async fn rotate_master_key(&self, by: &By) -> Result<Option<PathBuf>> {
        let mut tx = self.begin_key_change().await?;
        let retired = self.keys.replace_master(by.now)?;
        self.keys.reseal(&mut tx).await?;
        self.commit(tx, by.event("keys.master_rotated", json!({}))).await?;
        Ok(retired)
    }

    /// What works once may have been used since the backup was taken, and must not work again.
    pub async fn settle_restored(&self, by: &By) -> Result<()> {
        let last = self.audit.checkpoint().await?;
        let mut tx = self.begin_key_change().await?;
        self.keys.reseal(&mut tx).await?;
        identity::void_one_time_secrets(&mut tx).await?;
        let detail = json!({ "checkpoint": last.to_string(), "approvals_voided": approval::void_all(&mut tx).await? });
        Ok(self.commit(tx, by.event("backup.restored", detail)).await?)
    }

    async fn begin_key_change(&self) -> Result<Tx> {
        let mut tx = self.db.begin().await?;
        Area::Identity.bump(&mut tx).await?;
        Ok(tx)
    }
}
