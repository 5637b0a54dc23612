//! The quotas of replicas, which are decided against the user's row. Whatever arrives while one batch
//! is being stored makes up the next, so one user's calls do not queue for the row one by one.
//!
//! A replica remembers each row as it last wrote it. While nobody else changes the row, a batch is one
//! compare-and-swap. Otherwise it locks the row, reads it and writes it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::bucket::{Bucket, Buckets};
use super::rows;
use crate::db::{self, BatchConnection, Db, Durability};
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
    /// The longest wait that the caller accepts, and where their turn is sent. Without it, this is a refund.
    charge: Option<(Duration, oneshot::Sender<Turn>)>,
}

impl Shared {
    pub fn start(db: Db) -> Shared {
        let (queue, requests) = mpsc::unbounded_channel();
        let connection = BatchConnection::new(db.clone());
        tokio::spawn(Worker { db: db.clone(), connection, last_written: HashMap::new() }.run(requests));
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

struct Worker {
    db: Db,
    connection: BatchConnection,
    /// By user: their row, and whether it was then still as this replica had left it.
    last_written: HashMap<String, (Buckets, bool)>,
}

impl Worker {
    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Request>) {
        let mut batch = Vec::new();
        while !batch.is_empty() || self.connection.idle_until(queue.recv_many(&mut batch, BATCH)).await > 0 {
            // Calls that are about to arrive join this batch.
            tokio::task::yield_now().await;
            let capacity = BATCH.saturating_sub(batch.len());
            batch.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(capacity));
            let settled = async {
                self.settle_by_swap(&mut batch).await?;
                self.settle_under_lock(&mut batch).await
            };
            if let Err(error) = settled.await {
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

    /// Answers and takes out the charges of users whose rows are as remembered.
    async fn settle_by_swap(&mut self, batch: &mut Vec<Request>) -> db::Result<()> {
        // A swap that fails may still have landed, and a refund must be neither lost nor made twice.
        if batch.iter().any(|request| request.charge.is_none()) {
            return Ok(());
        }
        let remembered = |request: &Request| {
            let (buckets, _) = self.last_written.get(&request.email).filter(|(_, is_uncontended)| *is_uncontended)?;
            Some((request.email.clone(), buckets.clone()))
        };
        let users = BTreeMap::from_iter(batch.iter().map(|request| (&request.email, request)));
        let before = BTreeMap::from_iter(users.into_values().filter_map(remembered));
        if before.is_empty() {
            return Ok(());
        }
        let mut after = before.clone();
        let turns = apply(batch, &mut after);
        let changes = before.iter().zip(after.values()).map(|((email, before), after)| (&**email, [before, after]));
        let swapped = rows::compare_and_swap((&self.db, &mut self.connection), &Vec::from_iter(changes)).await?;
        after.retain(|email, _| swapped.contains(email));
        answer(batch, turns, &after);
        self.last_written.extend(after.into_iter().map(|(email, buckets)| (email, (buckets, true))));
        Ok(())
    }

    /// Empties the batch. After an error, it keeps only the refunds that were not made.
    async fn settle_under_lock(&mut self, batch: &mut Vec<Request>) -> db::Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let emails = Vec::from_iter(BTreeSet::from_iter(batch.iter().map(|request| request.email.as_str())));
        // It need not be synced: the call's audit record is, and takes all earlier commits to disk with it.
        let mut tx = self.db.begin_with(Durability::ProcessCrash).await?;
        let before = BTreeMap::from_iter(rows::lock(&self.db, &mut tx, &emails).await?);
        let mut after = before.clone();
        let turns = apply(batch, &mut after);
        rows::store(&self.db, &mut tx, &Vec::from_iter(after.clone())).await?;
        // A commit that fails may still have landed, so its refunds are not made again.
        let mut settled = std::mem::take(batch);
        tx.commit().await?;
        answer(&mut settled, turns, &after);
        for ((email, after), before) in after.into_iter().zip(before.into_values()) {
            let is_uncontended = self.last_written.get(&email).is_none_or(|(written, _)| *written == before);
            self.last_written.insert(email, (after, is_uncontended));
        }
        Ok(())
    }
}

/// Charges or refunds each request whose user is in `by_email`, and gives the turns of those charges.
fn apply(batch: &[Request], by_email: &mut BTreeMap<String, Buckets>) -> Vec<Option<Turn>> {
    let now = clock::now();
    let turns = batch.iter().map(|Request { email, buckets, charge }| {
        let (used, buckets) = (by_email.get_mut(email)?, Vec::from_iter(buckets));
        let Some((max_wait, _)) = charge else {
            used.refund(&buckets);
            return None;
        };
        Some(used.charge(&buckets, *max_wait, now))
    });
    turns.collect()
}

/// Tells the users whose rows were `stored` their turns, and leaves the others' requests in the batch.
fn answer(batch: &mut Vec<Request>, turns: Vec<Option<Turn>>, stored: &BTreeMap<String, Buckets>) {
    for (request, turn) in std::mem::take(batch).into_iter().zip(turns) {
        if !stored.contains_key(&request.email) {
            batch.push(request);
        } else if let Some(((_, caller), turn)) = request.charge.zip(turn) {
            let _ = caller.send(turn);
        }
    }
}
