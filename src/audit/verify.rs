//! Proof that the record is whole.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use super::{Audit, Recorded, chain};
use crate::db;

/// A record's number and hash. Kept outside the database, it later shows a cut tail.
#[derive(Clone, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
pub struct Checkpoint {
    pub seq: i64,
    pub hash: String,
}

impl Audit {
    pub async fn checkpoint(&self) -> db::Result<Checkpoint> {
        chain::head(&self.db).await
    }

    /// Walks the whole chain. Gives the last record that has expired, and the last of all.
    pub async fn verify(&self, earlier: Option<&Checkpoint>) -> Result<(Checkpoint, Checkpoint)> {
        let signed_start =
            async || self.start_of_chain().await?.context("the mark of where the audit starts was changed or removed");
        let agrees = |link: &Checkpoint| {
            ensure!(
                earlier.is_none_or(|earlier| earlier.seq != link.seq || earlier == link),
                "audit record {} is not the one in the checkpoint: the record was cut and has grown again",
                link.seq
            );
            Ok(())
        };
        let ring = self.writer.chain.keys.ring();
        let last_retirement = ring.audit.all().filter_map(|key| Some(key.retired_after.as_ref()?.0)).max();
        let mut start = signed_start().await?;
        let (mut previous, mut after) = (start.clone(), i64::MIN);
        agrees(&start)?;
        while let page = chain::page(&self.db, after, i64::MAX).await?
            && !page.is_empty()
        {
            for stored in page {
                // Retention may be at work meanwhile.
                if stored.seq > previous.seq + 1
                    && let moved = signed_start().await?
                    && moved.seq > previous.seq
                {
                    (start, previous) = (moved.clone(), moved);
                    agrees(&start)?;
                    break;
                }
                let expected = previous.seq + 1;
                ensure!(
                    stored.seq == expected,
                    "audit record {expected} is missing; record {} is in its place",
                    stored.seq
                );
                self.learn_key(stored.key_version).await?;
                if let Some(fault) = self.writer.chain.fault(&previous, &stored) {
                    bail!("audit record {expected} {fault}");
                }
                if let Recorded::Altered = self.result(stored.seq, &stored.record.detail).await? {
                    let has_expired = signed_start().await?.seq >= stored.seq;
                    ensure!(has_expired, "the result of audit record {expected} was changed or removed");
                }
                previous = Checkpoint { seq: stored.seq, hash: stored.hash };
                agrees(&previous)?;
            }
            after = previous.seq;
        }
        // Each removal leaves a record of itself.
        ensure!(start.seq == 0 || previous.seq > start.seq, "audit record {} is missing", start.seq + 1);
        // So does each rotation.
        if let Some(last) = last_retirement.filter(|last| previous.seq <= *last) {
            bail!("audit record {}, of a key rotation, is missing: the tail was cut", last + 1);
        }
        let reached = earlier.map_or(0, |earlier| earlier.seq);
        ensure!(
            previous.seq >= reached,
            "the audit ends at record {}, but the checkpoint is of record {reached}: its tail was cut",
            previous.seq
        );
        Ok((start, previous))
    }

    /// The keys may have been rotated since this process read them.
    pub(super) async fn learn_key(&self, version: i64) -> db::Result<()> {
        let keys = &self.writer.chain.keys;
        if keys.ring().audit.get(version).is_none() { keys.reload(&self.db).await } else { Ok(()) }
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash)
    }
}

impl FromStr for Checkpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Checkpoint, Self::Err> {
        let parts = text.trim().split_once(':');
        let checkpoint =
            parts.and_then(|(seq, hash)| Some(Checkpoint { seq: seq.parse().ok()?, hash: hash.to_owned() }));
        checkpoint
            .filter(|found| (found.seq > 0 && found.hash.len() == 64) || *found == Checkpoint::default())
            .ok_or("expected NUMBER:HASH, as `postern audit verify` prints it")
    }
}
