//! Rates for callers who are not signed in, by account name or network address.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;

use super::bucket::{Bucket, Buckets};
use crate::clock::Time;
use crate::config::Rate;
use crate::secret::sha256;

pub struct Throttle {
    buckets: Vec<Bucket>,
    /// Strangers choose the keys, so both their size and their number are bounded.
    used: Cache<[u8; 32], Arc<Mutex<Buckets>>>,
}

impl Throttle {
    pub fn new(rates: &[Rate]) -> Throttle {
        let longest = rates.iter().map(|rate| rate.interval() * rate.count.get()).max().unwrap_or_default();
        Throttle {
            buckets: rates.iter().map(|rate| Bucket::new("", *rate)).collect(),
            used: Cache::builder()
                .max_capacity(100_000)
                .time_to_idle(longest)
                .eviction_policy(EvictionPolicy::lru())
                .build(),
        }
    }

    /// An IPv6 subscriber has a whole /64 to choose addresses from.
    pub fn key_of(address: IpAddr) -> String {
        match address.to_canonical() {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("{:x}", address.to_bits() >> 64),
        }
    }

    /// `Err` is how long to wait.
    pub fn take(&self, key: &str, now: Time) -> Result<(), Duration> {
        let used = self.used.get_with(sha256(key), Arc::default);
        used.lock().charge(&Vec::from_iter(&self.buckets), Duration::ZERO, now).map(drop)
    }

    pub fn give_back(&self, key: &str) {
        if let Some(used) = self.used.get(&sha256(key)) {
            used.lock().refund(&Vec::from_iter(&self.buckets));
        }
    }
}
