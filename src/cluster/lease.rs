//! The right to refresh the tokens in one row, which one request has at a time, on whichever replica.
//!
//! A holder can outlast its lease, so each lease has a fence: a number that grows from one to the
//! next. The row remembers the fence of its last write, and takes none with a lower one.

use std::time::Duration;

use sqlx::AssertSqlSafe;

use crate::db::{self, Db, Durability, Query, Tx, sql};
use crate::util::clock::Time;

/// A table with the column `fence`.
pub struct Leases {
    pub table: &'static str,
    pub key: &'static str,
    /// The column that holds the lease's end, which is also its fence.
    pub until: &'static str,
    pub length: Duration,
}

pub struct Lease {
    of: &'static Leases,
    key: String,
    fence: i64,
    /// The fence of the tokens that are being refreshed.
    seen: i64,
}

impl Leases {
    /// For a write that needs no lease, and that no holder so far may overwrite.
    pub fn overruling_fence(&self, now: Time) -> i64 {
        (now + self.length).0 + 1
    }

    /// `None` if the row has been written since its fence was `seen`, or has a lease that ends after `lapsed`.
    pub async fn acquire(
        &'static self,
        db: &Db,
        key: &str,
        seen: i64,
        lapsed: Time,
        now: Time,
    ) -> db::Result<Option<Lease>> {
        let (until, fence) = (self.until, (now + self.length).0.max(seen + 1));
        let lease = Lease { of: self, key: key.to_owned(), fence, seen };
        let take = lease.update(&format!("{until} = $2"), &format!("fence = $3 AND {until} <= $4"));
        let is_taken = take.bind(seen).bind(lapsed).commit(db, Durability::ProcessCrash).await? == 1;
        Ok(is_taken.then_some(lease))
    }
}

impl Lease {
    /// Whether `tx` may write new tokens, which it may unless a later holder has. This ends the lease.
    pub async fn claim_write(&self, tx: &mut Tx) -> db::Result<bool> {
        Ok(self.update(&self.written(), "fence <= $2").run(tx).await? == 1)
    }

    /// Whether `tx` may act on a refusal, which says nothing about tokens that were stored since.
    pub async fn claim_refusal(&self, tx: &mut Tx) -> db::Result<bool> {
        Ok(self.update(&self.written(), "fence = $3").bind(self.seen).run(tx).await? == 1)
    }

    /// For a holder with nothing to write. A failure only makes the next one wait.
    pub async fn release(&self, db: &Db) {
        let until = self.of.until;
        let release = self.update(&format!("{until} = 0"), &format!("{until} = $2"));
        let _ = release.commit(db, Durability::ProcessCrash).await;
    }

    /// A later holder keeps its lease.
    fn written(&self) -> String {
        let until = self.of.until;
        format!("fence = $2, {until} = CASE WHEN {until} = $2 THEN 0 ELSE {until} END")
    }

    /// `$2` is the fence.
    fn update(&self, set: &str, condition: &str) -> Query<'_> {
        let Leases { table, key, .. } = self.of;
        let update = format!("UPDATE {table} SET {set} WHERE {key} = $1 AND {condition}");
        sql(AssertSqlSafe(update)).bind(&self.key).bind(self.fence)
    }
}
