//! Sends every record to a collector, in order and at least once. One replica sends at a time, off the call path.

mod body;

use std::time::Duration;

use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde::Serialize;
use tokio::sync::Mutex;
use utoipa::ToSchema;

use super::{Audit, chain};
use crate::config::Ship;
use crate::crypto;
use crate::db::{self, Db, Durability, sql};
use crate::net::{self, Egress};
use crate::telemetry::METRICS;
use crate::util::clock::{self, Time};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Outlasts a request, so that two replicas never send at once.
const LEASE: Duration = Duration::from_secs(15);

pub struct Shipper {
    audit: Audit,
    settings: Ship,
    client: reqwest::Client,
    /// This process's name in the lease. It is locked while a batch is on its way.
    holder: Mutex<String>,
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct Shipping {
    /// The last record that the collector has taken.
    pub shipped: i64,
    /// How many records wait.
    pub waiting: i64,
    /// The time of the first of them.
    pub waiting_since: Option<Time>,
    /// Why the last try failed, if it did.
    pub failure: Option<String>,
}

enum Refused {
    TooLarge,
    Other(String),
}

impl From<String> for Refused {
    fn from(cause: String) -> Refused {
        Refused::Other(cause)
    }
}

impl Audit {
    pub async fn shipping(&self) -> db::Result<Shipping> {
        sql("SELECT seq AS shipped, failure,
                 COALESCE((SELECT MAX(seq) FROM audit) - (SELECT MIN(seq) FROM audit WHERE seq > s.seq) + 1, 0) AS waiting,
                 (SELECT time FROM audit WHERE seq > s.seq ORDER BY seq LIMIT 1) AS waiting_since
             FROM audit_shipping s")
        .one(&self.db)
        .await
    }
}

impl Shipper {
    pub fn new(audit: Audit, settings: &Ship, egress: &Egress) -> reqwest::Result<Shipper> {
        let client = egress.client_for(settings.url.expose()).timeout(TIMEOUT).build()?;
        Ok(Shipper { audit, settings: settings.clone(), client, holder: crypto::new_id().into() })
    }

    /// Sends all that waits, unless another replica is at it. What the collector does not take stays for the next time.
    pub async fn catch_up(&self) -> db::Result<()> {
        let (holder, db) = (self.holder.lock().await, &self.audit.db);
        let mut batch_size = usize::MAX;
        loop {
            let Shipping { waiting, waiting_since, failure, .. } = self.audit.shipping().await?;
            let now = clock::now();
            METRICS.audit_ship_lag_records.set(waiting);
            METRICS
                .audit_ship_lag_seconds
                .set(waiting_since.map_or(0, |since| Time(clock::millis(now.since(since))).seconds()));
            let Some(shipped) = (if waiting > 0 { acquire(db, &holder, now).await? } else { None }) else {
                return Ok(());
            };
            let mut page = chain::page(db, shipped, i64::MAX).await?;
            page.truncate(batch_size.max(1));
            if batch_size == 0 {
                page.iter_mut().for_each(abridge);
            }
            let (count, last) = (page.len(), page.last().map_or(shipped, |stored| stored.seq));
            let cause = match self.send(page).await {
                Err(Refused::TooLarge) if batch_size > 0 => {
                    batch_size = count / 2;
                    continue;
                }
                Err(Refused::TooLarge) => {
                    Some(format!("the collector answered HTTP {}", StatusCode::PAYLOAD_TOO_LARGE))
                }
                Err(Refused::Other(cause)) => Some(cause),
                Ok(()) => None,
            };
            batch_size = batch_size.saturating_mul(2).max(1);
            if let Some(cause) = cause.as_ref().filter(|_| failure.is_none()) {
                tracing::warn!(cause, "the audit cannot be shipped, and waits");
            }
            // If this is lost, the batch is sent again.
            let release = sql("UPDATE audit_shipping SET seq = $2, failure = $3, leased_until = 0 WHERE holder = $1");
            let reached = if cause.is_none() { last } else { shipped };
            release.bind(&*holder).bind(reached).bind(&cause).commit(db, Durability::ProcessCrash).await?;
            if cause.is_some() {
                return Ok(());
            }
        }
    }

    async fn send(&self, page: Vec<chain::Stored>) -> Result<(), Refused> {
        let format = self.settings.format();
        let (kind, body) =
            tokio::task::spawn_blocking(move || body::of(format, page)).await.map_err(|error| error.to_string())?;
        let request = self.client.post(self.settings.endpoint()).headers(self.settings.headers.clone());
        let response = request.header(CONTENT_TYPE, kind).body(body).send().await;
        let response = response.map_err(|error| format!("the collector cannot be reached: {}", net::cause(error)))?;
        match response.status() {
            StatusCode::PAYLOAD_TOO_LARGE => return Err(Refused::TooLarge),
            status if !status.is_success() => return Err(format!("the collector answered HTTP {status}").into()),
            _ => {}
        }
        let reply = net::read_reply(response, net::SMALL_BODY).await.unwrap_or_default();
        match body::rejected(&reply) {
            0 => Ok(()),
            // OTLP has the sender give these up. An audit with holes is worse than one that waits.
            count => Err(format!("the collector rejected {count} records").into()),
        }
    }
}

/// For a record that is too large even alone, and would hold up all those after it.
fn abridge(stored: &mut chain::Stored) {
    stored.record.arguments = None;
    stored.record.detail = r#"{"too_large_to_ship":true}"#.into();
}

/// The last record that was shipped, once the lease is ours.
async fn acquire(db: &Db, holder: &str, now: Time) -> db::Result<Option<i64>> {
    let mut tx = db.begin_with(Durability::ProcessCrash).await?;
    let take = sql(
        "UPDATE audit_shipping SET holder = $1, leased_until = $2 WHERE holder = $1 OR leased_until < $3 RETURNING seq",
    );
    let row: Option<(i64,)> = take.bind(holder).bind(now + LEASE).bind(now).optional(&mut tx).await?;
    tx.commit().await?;
    Ok(row.map(|(seq,)| seq))
}
