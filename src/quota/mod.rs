//! How much each user may call: rates, calls in flight, and refusals on record.

mod bucket;
mod throttle;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;

pub use bucket::Bucket;
pub use throttle::Throttle;

use crate::clock::Time;
use crate::config::Rate;
use bucket::Buckets;

const WINDOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Quotas {
    /// By email. Entries are small, and there is one for each person at most.
    users: Mutex<HashMap<String, Arc<Usage>>>,
}

#[derive(Default)]
pub struct Usage(Mutex<State>);

#[derive(Default)]
struct State {
    buckets: Buckets,
    in_flight: u32,
    streams: u32,
    window_start: Time,
    refusals: u32,
    unrecorded: u64,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Quota)]
pub struct Left {
    pub applies_to: String,
    pub rate: Rate,
    pub remaining: u32,
}

/// Holds a place among the user's calls in flight.
pub struct InFlight<'a>(&'a Usage);

/// A charge that is given back when dropped, unless it is kept.
pub struct Reservation<'a> {
    /// How long until this call's turn.
    pub wait: Duration,
    usage: &'a Usage,
    charged: Vec<&'a Bucket>,
}

impl Quotas {
    pub fn of(&self, email: &str) -> Arc<Usage> {
        let mut users = self.users.lock();
        users.get(email).cloned().unwrap_or_else(|| users.entry(email.to_owned()).or_default().clone())
    }

    /// For each user, how many calls [`Usage::may_record_refusal`] has turned away since last asked.
    pub fn take_unrecorded(&self) -> Vec<(String, u64)> {
        let users = self.users.lock();
        let counts = users.iter().map(|(email, usage)| (email, std::mem::take(&mut usage.0.lock().unrecorded)));
        counts.filter(|(_, count)| *count > 0).map(|(email, count)| (email.clone(), count)).collect()
    }
}

impl Usage {
    pub fn enter(&self, limit: u32) -> Option<InFlight<'_>> {
        let mut state = self.0.lock();
        (state.in_flight < limit).then(|| {
            state.in_flight += 1;
            InFlight(self)
        })
    }

    /// If this returns true, [`Usage::close_stream`] must follow.
    pub fn open_stream(&self, limit: u32) -> bool {
        let mut state = self.0.lock();
        let has_room = state.streams < limit;
        state.streams += u32::from(has_room);
        has_room
    }

    pub fn close_stream(&self) {
        self.0.lock().streams -= 1;
    }

    /// Charges all of `buckets` if the turn comes within `patience`. Otherwise charges none, and
    /// gives the true wait. Charging ahead of the turn is what keeps waiters in order.
    pub fn reserve<'a>(
        &'a self,
        buckets: impl Iterator<Item = &'a Bucket>,
        patience: Duration,
        now: Time,
    ) -> Result<Reservation<'a>, Duration> {
        let charged: Vec<&Bucket> = buckets.collect();
        let wait = self.0.lock().buckets.charge(&charged, patience, now)?;
        Ok(Reservation { wait, usage: self, charged })
    }

    pub fn left(&self, buckets: Vec<&Bucket>, now: Time) -> Vec<Left> {
        let left = |bucket: &Bucket| Left {
            applies_to: bucket.label.to_string(),
            rate: bucket.rate,
            remaining: self.remaining(bucket, now),
        };
        buckets.into_iter().map(left).collect()
    }

    fn remaining(&self, bucket: &Bucket, now: Time) -> u32 {
        self.0.lock().buckets.remaining(bucket, now)
    }

    /// Whether a refusal gets an audit record of its own, or only counts.
    pub fn may_record_refusal(&self, per_minute: u32, now: Time) -> bool {
        let mut state = self.0.lock();
        if now.since(state.window_start) >= WINDOW {
            (state.window_start, state.refusals) = (now, 0);
        }
        let within = state.refusals < per_minute;
        state.refusals += u32::from(within);
        state.unrecorded += u64::from(!within);
        within
    }
}

impl Reservation<'_> {
    pub fn keep(mut self) {
        self.charged.clear();
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if !self.charged.is_empty() {
            self.usage.0.lock().buckets.refund(&self.charged);
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.0.lock().in_flight -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time(1_800_000_000_000);
    const PATIENCE: Duration = Duration::from_secs(2);

    fn buckets(rates: &[&str]) -> Vec<Bucket> {
        rates.iter().map(|rate| Bucket::new("calls", rate.to_string().try_into().unwrap())).collect()
    }

    /// The wait in milliseconds, whether admitted or refused.
    fn call(usage: &Usage, buckets: &[Bucket], now: Time) -> Result<u128, u128> {
        let reservation = usage.reserve(buckets.iter(), PATIENCE, now).map_err(|wait| wait.as_millis())?;
        let wait = reservation.wait.as_millis();
        reservation.keep();
        Ok(wait)
    }

    #[test]
    fn waiters_queue_and_the_rest_are_told_the_true_wait() {
        let (usage, quota) = (Usage::default(), buckets(&["60/min"]));
        assert!((0..60).all(|_| call(&usage, &quota, NOW) == Ok(0)));
        let next = [(); 4].map(|()| call(&usage, &quota, NOW));
        assert_eq!(next, [Ok(1000), Ok(2000), Err(3000), Err(3000)]);
        assert_eq!(call(&usage, &quota, NOW + Duration::from_secs(3)), Ok(0));
    }

    #[test]
    fn a_call_takes_from_all_of_its_quotas_or_none() {
        let (usage, quota) = (Usage::default(), buckets(&["10/hour", "1/day", "10/hour"]));
        assert_eq!(call(&usage, &quota, NOW), Ok(0));
        assert_eq!(call(&usage, &quota, NOW), Err(86_400_000));
        assert_eq!(usage.remaining(&quota[0], NOW), 9);
    }

    #[test]
    fn a_dropped_reservation_is_given_back() {
        let (usage, quota) = (Usage::default(), buckets(&["2/day"]));
        drop(usage.reserve(quota.iter(), PATIENCE, NOW));
        assert_eq!(usage.remaining(&quota[0], NOW), 2);
    }

    #[test]
    fn refusals_past_the_limit_are_counted_until_the_minute_ends() {
        let quotas = Quotas::default();
        let usage = quotas.of("a@example.com");
        assert_eq!([(); 4].map(|()| usage.may_record_refusal(2, NOW)), [true, true, false, false]);
        assert_eq!(quotas.take_unrecorded(), [("a@example.com".to_owned(), 2)]);
        assert!(usage.may_record_refusal(2, NOW + WINDOW));
    }
}
