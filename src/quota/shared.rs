//! The quotas of replicas: decided under a lock on the user's row. Whatever arrives while one
//! transaction runs makes up the next, so one user's calls do not queue for it one by one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::bucket::{Bucket, Buckets};
use super::rows;
use crate::db::{self, BatchDelay, Db, Durability};
use crate::util::clock;

const BATCH: usize = 256;
const REFUND_AGAIN: Duration = Duration::from_secs(1);

type Turn = Result<Duration, Duration>;

pub struct Shared {
    pub db: Db,
    /// No longer than the calls in flight.
    queue: mpsc::UnboundedSender<Request>,
}

struct Request {
    email: String,
    buckets: Vec<Bucket>,
    /// The caller's patience, and the way back to them. Without it, this is a refund.
    charge: Option<(Duration, oneshot::Sender<Turn>)>,
}

impl Shared {
    pub fn start(db: Db) -> Shared {
        let (queue, requests) = mpsc::unbounded_channel();
        tokio::spawn(run(db.clone(), requests));
        Shared { db, queue }
    }

    /// `None` if the database failed.
    pub async fn charge(&self, email: &str, buckets: &[&Bucket], max_wait: Duration) -> Option<Turn> {
        let (answer, answered) = oneshot::channel();
        self.send(email, buckets, Some((max_wait, answer)));
        answered.await.ok()
    }

    pub fn refund(&self, email: &str, buckets: &[&Bucket]) {
        self.send(email, buckets, None);
    }

    fn send(&self, email: &str, buckets: &[&Bucket], charge: Option<(Duration, oneshot::Sender<Turn>)>) {
        let _ = self.queue.send(Request {
            email: email.into(),
            buckets: buckets.iter().copied().cloned().collect(),
            charge,
        });
    }
}

async fn run(db: Db, mut queue: mpsc::UnboundedReceiver<Request>) {
    let (mut batch, mut delay) = (Vec::new(), BatchDelay::of(&db));
    while !batch.is_empty() || queue.recv_many(&mut batch, BATCH).await > 0 {
        while batch.len() < BATCH
            && let Some(request) = delay.more(&mut queue, batch.len()).await
        {
            batch.push(request);
        }
        let started = Instant::now();
        let settled = settle(&db, &mut batch).await;
        delay.rest_after(started.elapsed());
        match settled {
            Ok(turns) => {
                for ((_, answer), turn) in batch.drain(..).filter_map(|request| request.charge).zip(turns) {
                    let _ = answer.send(turn);
                }
            }
            Err(error) => {
                tracing::error!(%error, "cannot charge quotas");
                // Those queued behind would each wait out the same fault, so they fail now too.
                batch.extend(std::iter::from_fn(|| queue.try_recv().ok()));
                // Refunds wait for the database to return. One for an unreadable row would fail every batch.
                batch.retain(|request| request.charge.is_none() && !matches!(error, db::Error::Decode(_)));
                if !batch.is_empty() && timeout(REFUND_AGAIN, queue.recv_many(&mut batch, BATCH)).await == Ok(0) {
                    return;
                }
            }
        }
    }
}

/// Gives a turn for each charge, and takes out the refunds that may have been made.
async fn settle(db: &Db, batch: &mut Vec<Request>) -> db::Result<Vec<Turn>> {
    let emails = Vec::from_iter(BTreeSet::from_iter(batch.iter().map(|request| request.email.as_str())));
    // It need not be synced: the call's audit record is, and takes all earlier commits to disk with it.
    let mut tx = db.begin_with(Durability::ProcessCrash).await?;
    let mut by_email: BTreeMap<String, Buckets> = rows::lock(db, &mut tx, &emails).await?.into_iter().collect();
    let (now, mut turns) = (clock::now(), Vec::new());
    for Request { email, buckets, charge } in &*batch {
        let (used, buckets) = (by_email.get_mut(email).ok_or(db::Error::RowNotFound)?, Vec::from_iter(buckets));
        match charge {
            Some((max_wait, _)) => turns.push(used.charge(&buckets, *max_wait, now)),
            None => used.refund(&buckets),
        }
    }
    rows::store(db, &mut tx, &Vec::from_iter(by_email)).await?;
    // A commit that fails may still have landed.
    batch.retain(|request| request.charge.is_some());
    tx.commit().await?;
    Ok(turns)
}
