//! When a batch is full enough. A transaction on PostgreSQL costs as much as dozens of rows in it, and
//! a writer that starts one whenever it can spends the whole machine on small ones.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout_at};

use super::Db;
use crate::telemetry::METRICS;

const LONGEST_REST: Duration = Duration::from_millis(5);

/// After a commit, a writer rests for as long as that took, or until half of all calls wait for it.
/// So a call on a quiet server never waits.
pub struct BatchDelay {
    longest: Duration,
    rests_until: Option<Instant>,
}

impl BatchDelay {
    /// SQLite's transactions are cheap, so there it never rests.
    pub fn of(db: &Db) -> BatchDelay {
        BatchDelay { longest: if db.is_shared() { LONGEST_REST } else { Duration::ZERO }, rests_until: None }
    }

    /// One more for a batch that has `gathered`, or `None` if it is time to write.
    pub async fn more<T>(&self, queue: &mut UnboundedReceiver<T>, gathered: usize) -> Option<T> {
        if let Ok(next) = queue.try_recv() {
            return Some(next);
        }
        let are_few = (gathered as i64) < METRICS.calls_in_flight.get() / 2;
        let until = self.rests_until.filter(|until| are_few && *until > Instant::now())?;
        timeout_at(until, queue.recv()).await.ok()?
    }

    pub fn rest_after(&mut self, commit: Duration) {
        self.rests_until = Some(Instant::now() + commit.min(self.longest));
    }
}
