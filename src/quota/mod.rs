//! How much each user may call: rates, and refusals on record.

mod bucket;
mod own;
mod rows;
mod shared;
mod throttle;
mod usage;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::Either;
use parking_lot::Mutex;
use serde::Serialize;

pub use bucket::Bucket;
pub use throttle::{Throttle, ThrottleError, ThrottleStore};
pub use usage::Usage;

use crate::audit::Audit;
use crate::cluster::Cluster;
use crate::config::Rate;
use crate::db::{self, Db};
use crate::util::clock::Time;
use own::Own;
use shared::Shared;

pub struct Quotas {
    /// By email. Entries are small, and there is one for each person at most.
    users: Mutex<HashMap<String, Arc<Usage>>>,
    ledger: Ledger,
}

enum Ledger {
    Own(Arc<Own>),
    Shared(Shared),
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Quota)]
pub struct Left {
    pub applies_to: String,
    pub rate: Rate,
    pub remaining: u32,
}

/// Why nothing was charged.
pub enum Denied {
    /// Holds the true wait.
    Spent(Duration),
    /// The log has the cause.
    Unavailable,
}

/// A charge that is given back when dropped, unless it is kept.
pub struct Reservation<'a> {
    /// How long until this call's turn.
    pub wait: Duration,
    ledger: &'a Ledger,
    email: &'a str,
    charged: Vec<Bucket>,
}

impl Quotas {
    pub async fn load(db: Db, cluster: &Cluster, audit: &Audit) -> db::Result<Quotas> {
        let in_memory = async {
            let own = Arc::new(Own::load(db.clone()).await?);
            audit.set_commit_hook(own.clone());
            db::Result::Ok(Ledger::Own(own))
        };
        let in_database = async { Ok(Ledger::Shared(Shared::start(db.clone()))) };
        let ledger = cluster.choose(Either::Left(in_memory), Either::Right(in_database)).await?;
        Ok(Quotas { users: Mutex::default(), ledger })
    }

    pub fn of(&self, email: &str) -> Arc<Usage> {
        let mut users = self.users.lock();
        let new = || Arc::new(Usage::new());
        users.get(email).cloned().unwrap_or_else(|| users.entry(email.to_owned()).or_insert_with(new).clone())
    }

    /// Charges all of `charged` if the turn comes within `max_wait`, and otherwise none. Charging
    /// ahead of the turn is what keeps waiters in order.
    pub async fn reserve<'a>(
        &'a self,
        email: &'a str,
        charged: Vec<Bucket>,
        max_wait: Duration,
        now: Time,
    ) -> Result<Reservation<'a>, Denied> {
        let turn = match &self.ledger {
            _ if charged.is_empty() => Ok(Duration::ZERO),
            Ledger::Own(own) => own.charge(email, &Vec::from_iter(&charged), max_wait, now),
            Ledger::Shared(shared) => {
                shared.charge(email, &Vec::from_iter(&charged), max_wait).await.ok_or(Denied::Unavailable)?
            }
        };
        Ok(Reservation { wait: turn.map_err(Denied::Spent)?, ledger: &self.ledger, email, charged })
    }

    pub async fn left(&self, email: &str, buckets: Vec<&Bucket>, now: Time) -> db::Result<Vec<Left>> {
        let used = match &self.ledger {
            Ledger::Own(own) => own.of(email),
            Ledger::Shared(shared) => rows::of(&shared.db, email).await?,
        };
        let left = |bucket: &Bucket| Left {
            applies_to: bucket.label.to_string(),
            rate: bucket.rate,
            remaining: used.remaining(bucket, now),
        };
        Ok(buckets.into_iter().map(left).collect())
    }

    pub async fn save(&self) -> db::Result<()> {
        match &self.ledger {
            Ledger::Own(own) => own.save().await,
            Ledger::Shared(_) => Ok(()),
        }
    }

    /// For each user, how many calls have gone without a record of their own since last asked.
    pub fn take_unrecorded(&self) -> Vec<(String, u64)> {
        let users = self.users.lock();
        let counts = users.iter().map(|(email, usage)| (email, usage.take_unrecorded()));
        counts.filter(|(_, count)| *count > 0).map(|(email, count)| (email.clone(), count)).collect()
    }
}

impl Reservation<'_> {
    pub fn keep(mut self) {
        self.charged.clear();
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        match self.ledger {
            _ if self.charged.is_empty() => {}
            Ledger::Own(own) => own.refund(self.email, &Vec::from_iter(&self.charged)),
            Ledger::Shared(shared) => shared.refund(self.email, &Vec::from_iter(&self.charged)),
        }
    }
}
