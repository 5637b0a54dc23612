//! Rates for callers who are not signed in, by account name or network address. The counts are in
//! the database, so they hold across replicas and restarts.

use std::net::IpAddr;
use std::time::Duration;

use moka::sync::Cache;
use tokio::sync::{Mutex, MutexGuard, Semaphore};
use tokio::time::timeout;

use super::bucket::{Bucket, Buckets};
use crate::config::Rate;
use crate::crypto::Signer;
use crate::db::{self, Db, Durability, Tx, sql};
use crate::telemetry::{Limit, METRICS};
use crate::util::clock::{self, Time};

/// Strangers choose the keys. Cutting their hashes to this many base64 digits bounds a throttle at
/// 262,144 rows with no eviction, which would let a flood reset an account's count.
const HASH_DIGITS: usize = 3;
const MAX_QUEUED: usize = 128;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
/// Short, because another replica may give a try back.
const REFUSAL_TTL: Duration = Duration::from_secs(1);

/// One limit, which each key has for itself.
pub struct Throttle {
    name: &'static str,
    buckets: Vec<Bucket>,
}

/// One key's count under a throttle.
pub type Counter<'a> = (&'a Throttle, &'a str);

/// Keeps the counts, over one database connection at a time.
pub struct ThrottleStore {
    db: Db,
    signer: Signer,
    queue: Semaphore,
    connection: Mutex<()>,
    /// When a row allows its next try. A flood that is already refused never reaches the queue.
    refused_until: Cache<String, Time>,
}

#[derive(Debug)]
pub enum ThrottleError {
    /// How long to wait.
    Exceeded(Duration),
    /// Too many tries are waiting to be counted.
    Busy,
    Db(db::Error),
}

impl From<db::Error> for ThrottleError {
    fn from(error: db::Error) -> ThrottleError {
        ThrottleError::Db(error)
    }
}

impl Throttle {
    pub fn new(name: &'static str, rates: &[Rate]) -> Throttle {
        Throttle { name, buckets: rates.iter().map(|rate| Bucket::new("", *rate)).collect() }
    }

    /// An IPv6 subscriber has a whole /64 to choose addresses from.
    pub fn key_of(address: IpAddr) -> String {
        match address.to_canonical() {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("{:x}", address.to_bits() >> 64),
        }
    }

    /// When all that `used` counts has been forgiven.
    fn expiry(&self, used: &Buckets, now: Time) -> Time {
        let spent = |bucket: &Bucket| bucket.rate.count.get().saturating_sub(used.remaining(bucket, now));
        now + self.buckets.iter().map(|bucket| bucket.rate.interval() * spent(bucket)).max().unwrap_or_default()
    }
}

impl ThrottleStore {
    pub fn new(db: Db, signer: Signer) -> ThrottleStore {
        let refused_until = Cache::builder().max_capacity(10_000).time_to_live(REFUSAL_TTL).build();
        ThrottleStore { db, signer, queue: Semaphore::new(MAX_QUEUED), connection: Mutex::new(()), refused_until }
    }

    /// Takes a try from all of `counters`, or from none.
    pub async fn take(&self, counters: &[Counter<'_>]) -> Result<(), ThrottleError> {
        let ids = Vec::from_iter(counters.iter().map(|counter| self.row_id(counter)));
        self.check_refused(&ids)?;
        let _place = self.queue.try_acquire().map_err(|_| busy())?;
        let _connection = self.connection().await?;
        self.check_refused(&ids)?;
        let (mut tx, now) = self.begin().await?;
        for ((throttle, _), id) in counters.iter().zip(ids) {
            let mut used = load(&mut tx, &id).await?;
            if let Err(wait) = used.charge(&Vec::from_iter(&throttle.buckets), Duration::ZERO, now) {
                self.refused_until.insert(id, now + wait);
                return Err(ThrottleError::Exceeded(wait));
            }
            store(&mut tx, &id, &used, throttle.expiry(&used, now)).await?;
        }
        // Each try clears more rows than it can add.
        let expired = "DELETE FROM throttles WHERE id IN (SELECT id FROM throttles WHERE expires_at <= $1 LIMIT 100)";
        sql(expired).bind(now).run(&mut tx).await?;
        Ok(tx.commit().await?)
    }

    /// If this fails, the try stays counted.
    pub async fn give_back(&self, counters: &[Counter<'_>]) {
        if let Err(ThrottleError::Db(error)) = self.refund(counters).await {
            tracing::warn!(%error, "cannot give a try back to its throttle");
        }
    }

    pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
        tx.advisory_lock("throttles").await?;
        sql("DELETE FROM throttles WHERE expires_at < $1").bind(before).run(tx).await.map(drop)
    }

    async fn refund(&self, counters: &[Counter<'_>]) -> Result<(), ThrottleError> {
        let _connection = self.connection().await?;
        let (mut tx, now) = self.begin().await?;
        for counter @ (throttle, _) in counters {
            let id = self.row_id(counter);
            let mut used = load(&mut tx, &id).await?;
            used.refund(&Vec::from_iter(&throttle.buckets));
            store(&mut tx, &id, &used, throttle.expiry(&used, now)).await?;
            self.refused_until.invalidate(&id);
        }
        Ok(tx.commit().await?)
    }

    /// The hash is keyed, so nobody can pick a key that shares another's row.
    fn row_id(&self, (throttle, key): &Counter<'_>) -> String {
        format!("{} {:.HASH_DIGITS$}", throttle.name, self.signer.tag("throttle", key))
    }

    fn check_refused(&self, ids: &[String]) -> Result<(), ThrottleError> {
        let now = clock::now();
        match ids.iter().filter_map(|id| self.refused_until.get(id)).max() {
            Some(until) if until > now => Err(ThrottleError::Exceeded(until.since(now))),
            _ => Ok(()),
        }
    }

    async fn connection(&self) -> Result<MutexGuard<'_, ()>, ThrottleError> {
        timeout(QUEUE_TIMEOUT, self.connection.lock()).await.map_err(|_| busy())
    }

    /// The time is read under the lock, so that it never runs backwards from one try to the next.
    async fn begin(&self) -> db::Result<(Tx, Time)> {
        let mut tx = self.db.begin_with(Durability::ProcessCrash).await?;
        tx.advisory_lock("throttles").await?;
        Ok((tx, clock::now()))
    }
}

fn busy() -> ThrottleError {
    METRICS.overloaded(Limit::SignIns);
    ThrottleError::Busy
}

async fn load(tx: &mut Tx, id: &str) -> db::Result<Buckets> {
    match sql("SELECT buckets FROM throttles WHERE id = $1").bind(id).optional::<(String,)>(tx).await? {
        Some((text,)) => serde_json::from_str(&text).map_err(db::corrupt),
        None => Ok(Buckets::default()),
    }
}

async fn store(tx: &mut Tx, id: &str, used: &Buckets, expires: Time) -> db::Result<()> {
    let upsert = "INSERT INTO throttles (id, buckets, expires_at) VALUES ($1, $2, $3)
                  ON CONFLICT (id) DO UPDATE SET buckets = excluded.buckets, expires_at = excluded.expires_at";
    sql(upsert).bind(id).bind(&super::rows::text(used)).bind(expires).run(tx).await.map(drop)
}
