//! What one user has going on in this process. None of it is stored.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::bucket::{Bucket, Buckets};
use crate::config::Rate;
use crate::telemetry::METRICS;
use crate::util::clock::Time;

const WINDOW: Duration = Duration::from_secs(60);
const THROTTLE_PER_MINUTE: u32 = 600;
const DB_PERMITS: usize = 2;

pub struct Usage {
    state: Mutex<State>,
    db_permits: Arc<Semaphore>,
}

#[derive(Default)]
struct State {
    throttles: Buckets,
    streams: u32,
    window_start: Time,
    refusals: u32,
    unrecorded: u64,
}

impl Usage {
    pub(super) fn new() -> Usage {
        Usage { state: Mutex::default(), db_permits: Arc::new(Semaphore::new(DB_PERMITS)) }
    }

    /// If this returns true, [`Usage::close_stream`] must follow.
    pub fn open_stream(&self, limit: u32) -> bool {
        let mut state = self.state.lock();
        let has_capacity = state.streams < limit;
        state.streams += u32::from(has_capacity);
        METRICS.streams.add(has_capacity.into());
        has_capacity
    }

    pub fn close_stream(&self) {
        self.state.lock().streams -= 1;
        METRICS.streams.dec();
    }

    /// Bounds something that costs no quota and yet writes to the database. `Err` is how long to wait.
    pub fn throttle(&self, what: &str, now: Time) -> Result<(), Duration> {
        self.throttle_at(Rate::per_minute(THROTTLE_PER_MINUTE), what, now)
    }

    pub fn throttle_at(&self, rate: Rate, what: &str, now: Time) -> Result<(), Duration> {
        let bucket = Bucket::new(what, rate);
        self.state.lock().throttles.charge(&[&bucket], Duration::ZERO, now).map(drop)
    }

    /// Held over a trip to the database that costs no quota, so that one user cannot take all its connections.
    pub async fn db_permit(&self) -> Option<OwnedSemaphorePermit> {
        self.db_permits.clone().acquire_owned().await.ok()
    }

    /// Whether a refusal gets an audit record of its own, or only counts.
    pub fn may_record_refusal(&self, per_minute: u32, now: Time) -> bool {
        let mut state = self.state.lock();
        if now.since(state.window_start) >= WINDOW {
            (state.window_start, state.refusals) = (now, 0);
        }
        let within = state.refusals < per_minute;
        state.refusals += u32::from(within);
        state.unrecorded += u64::from(!within);
        within
    }

    pub fn count_unrecorded(&self) {
        self.state.lock().unrecorded += 1;
    }

    pub(super) fn take_unrecorded(&self) -> u64 {
        std::mem::take(&mut self.state.lock().unrecorded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_past_the_limit_are_counted_until_the_minute_ends() {
        let (usage, now) = (Usage::new(), Time(1_800_000_000_000));
        assert_eq!([(); 4].map(|()| usage.may_record_refusal(2, now)), [true, true, false, false]);
        assert_eq!(usage.take_unrecorded(), 2);
        assert!(usage.may_record_refusal(2, now + WINDOW));
    }
}
