//! Governor, run on a copy of the state, which gives it the peek and refund that it lacks.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use governor::middleware::StateInformationMiddleware;
use governor::nanos::Nanos;
use governor::state::{NotKeyed, StateStore};
use governor::{Quota, RateLimiter};
use serde::{Deserialize, Serialize};

use crate::config::Rate;
use crate::util::clock::Time;

/// One rate on one kind of call. Roles that name the same bucket share it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bucket {
    pub label: Arc<str>,
    pub rate: Rate,
}

impl Bucket {
    pub fn new(label: &str, rate: Rate) -> Bucket {
        Bucket { label: label.into(), rate }
    }
}

/// For each bucket in use, when it is full again, in nanoseconds since the epoch.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Buckets(Vec<(Bucket, u64)>);

impl Buckets {
    /// `Ok` is the wait until the call's turn; `Err` is a wait past `max_wait`, with nothing charged.
    pub fn charge(&mut self, buckets: &[&Bucket], max_wait: Duration, now: Time) -> Result<Duration, Duration> {
        let now = nanos(now);
        self.0.retain(|(_, full_at)| *full_at > now);
        let turns: Vec<Turn> = buckets.iter().map(|bucket| turn(bucket.rate, self.full_at(bucket), now)).collect();
        let wait = turns.iter().map(|turn| turn.wait).max().unwrap_or_default();
        if wait > max_wait {
            return Err(wait);
        }
        for (bucket, turn) in buckets.iter().zip(turns) {
            match self.0.iter_mut().find(|(known, _)| known == *bucket) {
                Some((_, full_at)) => *full_at = turn.full_at,
                None => self.0.push(((*bucket).clone(), turn.full_at)),
            }
        }
        Ok(wait)
    }

    pub fn refund(&mut self, buckets: &[&Bucket]) {
        for (bucket, full_at) in self.0.iter_mut().filter(|(bucket, _)| buckets.contains(&bucket)) {
            *full_at = full_at.saturating_sub(Nanos::from(bucket.rate.interval()).as_u64());
        }
    }

    pub fn remaining(&self, bucket: &Bucket, now: Time) -> u32 {
        turn(bucket.rate, self.full_at(bucket), nanos(now)).available
    }

    pub fn are_full_by(&self, time: Time) -> bool {
        self.0.iter().all(|(_, full_at)| *full_at <= nanos(time))
    }

    fn full_at(&self, bucket: &Bucket) -> u64 {
        self.0.iter().find(|(known, _)| known == bucket).map_or(0, |(_, full_at)| *full_at)
    }
}

/// What taking one call from a bucket would mean.
struct Turn {
    wait: Duration,
    full_at: u64,
    available: u32,
}

fn turn(rate: Rate, full_at: u64, now: u64) -> Turn {
    let (state, time) = (Cell::new(full_at), Cell::new(0));
    let quota = Quota::with_period(rate.interval()).unwrap_or(Quota::per_second(rate.count)).allow_burst(rate.count);
    // Governor counts from the time that it was built at, so it is built at the epoch.
    let limiter = RateLimiter::<_, _, _, StateInformationMiddleware>::new(quota, Slot(&state), Slot(&time));
    time.set(now);
    let available = match limiter.check() {
        Ok(after) => after.remaining_burst_capacity().saturating_add(1),
        Err(not_until) => {
            time.set(not_until.earliest_possible().as_u64());
            let _ = limiter.check();
            0
        }
    };
    Turn { wait: Duration::from_nanos(time.get().saturating_sub(now)), full_at: state.get(), available }
}

fn nanos(time: Time) -> u64 {
    u64::try_from(time.0).unwrap_or(0).saturating_mul(1_000_000)
}

/// A number that governor reads as its state, or as its clock.
struct Slot<'a>(&'a Cell<u64>);

impl StateStore for Slot<'_> {
    type Key = NotKeyed;

    fn measure_and_replace<T, F, E>(&self, _: &NotKeyed, decide: F) -> Result<T, E>
    where
        F: Fn(Option<Nanos>) -> Result<(T, Nanos), E>,
    {
        let (outcome, next) = decide(Some(self.0.get().into()))?;
        self.0.set(next.as_u64());
        Ok(outcome)
    }
}

impl governor::clock::Clock for Slot<'_> {
    type Instant = Nanos;

    fn now(&self) -> Nanos {
        self.0.get().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time(1_800_000_000_000);

    fn buckets(rates: &[&str]) -> Vec<Bucket> {
        rates.iter().map(|rate| Bucket::new("calls", rate.to_string().try_into().unwrap())).collect()
    }

    /// The wait in milliseconds, whether admitted or refused.
    fn call(used: &mut Buckets, buckets: &[Bucket], now: Time) -> Result<u128, u128> {
        let turn = used.charge(&Vec::from_iter(buckets), Duration::from_secs(2), now);
        turn.map(|wait| wait.as_millis()).map_err(|wait| wait.as_millis())
    }

    #[test]
    fn waiters_queue_and_the_rest_are_told_the_true_wait() {
        let (mut used, quota) = (Buckets::default(), buckets(&["60/min"]));
        assert!((0..60).all(|_| call(&mut used, &quota, NOW) == Ok(0)));
        let next = [(); 4].map(|()| call(&mut used, &quota, NOW));
        assert_eq!(next, [Ok(1000), Ok(2000), Err(3000), Err(3000)]);
        assert_eq!(call(&mut used, &quota, NOW + Duration::from_secs(3)), Ok(0));
    }

    #[test]
    fn a_call_takes_from_all_of_its_quotas_or_none() {
        let (mut used, quota) = (Buckets::default(), buckets(&["10/hour", "1/day", "10/hour"]));
        assert_eq!(call(&mut used, &quota, NOW), Ok(0));
        assert_eq!(call(&mut used, &quota, NOW), Err(86_400_000));
        assert_eq!(used.remaining(&quota[0], NOW), 9);
    }

    #[test]
    fn a_refund_gives_the_call_back() {
        let (mut used, quota) = (Buckets::default(), buckets(&["2/day"]));
        assert_eq!(call(&mut used, &quota, NOW), Ok(0));
        used.refund(&[&quota[0]]);
        assert_eq!(used.remaining(&quota[0], NOW), 2);
    }
}
