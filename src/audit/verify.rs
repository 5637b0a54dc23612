//! Proof that the record is whole.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};

use super::{Audit, chain};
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

    /// Walks the whole chain, and gives its end.
    pub async fn verify(&self, earlier: Option<&Checkpoint>) -> Result<Checkpoint> {
        let mut previous = Checkpoint::default();
        let mut after = i64::MIN;
        while let page = chain::page(&self.db, after, i64::MAX, "TRUE").await?
            && !page.is_empty()
        {
            for stored in page {
                let expected = previous.seq + 1;
                ensure!(
                    stored.seq == expected,
                    "audit record {expected} is missing; record {} is in its place",
                    stored.seq
                );
                ensure!(self.chain.follows(&previous, &stored), "audit record {expected} was changed or moved");
                previous = Checkpoint { seq: stored.seq, hash: stored.hash };
                let differs = earlier.is_some_and(|earlier| earlier.seq == previous.seq && *earlier != previous);
                ensure!(
                    !differs,
                    "audit record {expected} is not the one in the checkpoint: the record was cut and has grown again"
                );
            }
            after = previous.seq;
        }
        let reached = earlier.map_or(0, |earlier| earlier.seq);
        ensure!(
            previous.seq >= reached,
            "the audit ends at record {}, but the checkpoint is of record {reached}: its tail was cut",
            previous.seq
        );
        Ok(previous)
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
