//! Ends the old audit keys, so that one which has leaked can neither add to the record nor rewrite it.

use anyhow::{Context, Result};

use super::{Audit, retention};
use crate::db::{Tx, sql};

impl Audit {
    /// Ends every key but the newest at the last record. `tx` must be committed with a record of its own.
    pub async fn retire_keys(&self, tx: &mut Tx) -> Result<()> {
        let chain = &self.writer.chain;
        // Before the lock on the audit, which is the order in which retention takes them.
        sql("UPDATE audit_start SET id = id").run(tx).await?;
        let (last, ring) = chain.lock_head(tx).await?;
        let start = retention::stored_start(&mut *tx).await?.and_then(|start| start.verified(&ring));

        chain.keys.retire_audit_keys(tx, last.seq, &last.hash).await?;
        let ring = chain.keys.reload_from(&mut *tx).await?.context("cannot open the new keys")?;
        // A start that does not verify stays as it is, as evidence.
        if let Some(start) = start {
            retention::sign_start(tx, &start, &ring).await?;
        }
        Ok(())
    }
}
