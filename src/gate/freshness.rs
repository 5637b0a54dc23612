//! Whether the snapshots in memory can be trusted. One that cannot be reloaded may be hiding a revocation.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::db;

const STALE_AFTER: Duration = Duration::from_secs(5);
/// Classifying a great many tools takes a while, which must not stop the calls to the others.
const CATALOG_BUILD: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Snapshot {
    Identity,
    Policy,
    Catalog,
}

pub struct Freshness {
    started: Instant,
    /// For each snapshot, in milliseconds since `started`: until when it counts, and when it last was reloaded.
    times: [[AtomicU64; 2]; 3],
}

impl Freshness {
    /// All have just been loaded.
    pub fn new() -> Freshness {
        let times = [(); 3].map(|()| [millis(STALE_AFTER).into(), 0.into()]);
        Freshness { started: Instant::now(), times }
    }

    pub async fn reload(&self, which: Snapshot, reloading: impl Future<Output = db::Result<()>>) -> db::Result<()> {
        let [fresh_until, reloaded] = &self.times[which as usize];
        let outcome = reloading.await;
        let mut lasts = STALE_AFTER;
        if outcome.is_ok() {
            reloaded.store(millis(self.started.elapsed()), Ordering::Relaxed);
            lasts = if matches!(which, Snapshot::Catalog) { CATALOG_BUILD } else { lasts };
        }
        fresh_until.store(reloaded.load(Ordering::Relaxed) + millis(lasts), Ordering::Relaxed);
        outcome
    }

    /// The name of a snapshot that is stale.
    pub fn stale(&self) -> Option<&'static str> {
        let now = millis(self.started.elapsed());
        let mut all = ["people and tokens", "the policy", "the catalog"].into_iter().zip(&self.times);
        all.find(|(_, [fresh_until, _])| fresh_until.load(Ordering::Relaxed) < now).map(|(name, _)| name)
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
