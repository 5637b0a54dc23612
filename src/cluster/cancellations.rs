//! Cancellations that reached another replica than the one that runs their call.

use std::time::Duration;

use super::Cluster;
use crate::db::{self, Durability, Tx, sql};
use crate::util::clock::{self, Time};

/// How long a stored cancellation is looked for.
const KEPT: Duration = Duration::from_secs(10);

impl Cluster {
    pub async fn publish_cancellation(&self, key: &str, now: Time) -> db::Result<()> {
        if self.db.is_shared() {
            let store = "INSERT INTO cancellations (call_hash, cancelled_at) VALUES ($1, $2)
                         ON CONFLICT (call_hash) DO UPDATE SET cancelled_at = $2";
            sql(store).bind(key).bind(now).commit(&self.db, Durability::ProcessCrash).await?;
        }
        Ok(())
    }

    /// Each call's key, with when it was cancelled.
    pub async fn recent_cancellations(&self) -> db::Result<Vec<(String, Time)>> {
        if !self.db.is_shared() {
            return Ok(Vec::new());
        }
        let recent = sql("SELECT call_hash, cancelled_at FROM cancellations WHERE cancelled_at > $1");
        recent.bind(clock::now() - KEPT).all(&self.db).await
    }
}

pub async fn sweep(tx: &mut Tx) -> db::Result<()> {
    sql("DELETE FROM cancellations WHERE cancelled_at < $1").bind(clock::now() - KEPT).run(tx).await.map(drop)
}
