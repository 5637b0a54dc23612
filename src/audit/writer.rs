//! Group commit: whatever arrives while one batch is being written makes up the next.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::chain::Chain;
use super::record::INTENT;
use super::{Checkpoint, Record};
use crate::db::{self, BatchDelay, Db, Durability, Query, Tx, sql};
use crate::telemetry::{METRICS, UNSTORED};

pub type Waiting = (Record, oneshot::Sender<i64>);

const BATCH_RECORDS: usize = 64;
/// Keeps a batch of large approved calls from outlasting the database's time limit.
const BATCH_BYTES: usize = 4 << 20;

/// State that must be stored before a result leaves, and so shares the records' commit.
pub trait CommitHook: Send + Sync {
    /// Called while the database's one writer is held, so an older state never lands on a newer.
    fn changes(&self) -> Changes;
    /// What it last wrote was not committed.
    fn was_lost(&self);
}

/// A statement, and its parameters for each time that it is to run.
pub struct Changes(pub &'static str, pub Vec<[String; 2]>);

impl Changes {
    pub fn queries(&self) -> impl Iterator<Item = Query<'_>> {
        self.1.iter().map(|[first, second]| sql(self.0).bind(first).bind(second))
    }
}

pub struct Writer {
    db: Db,
    pub chain: Chain,
    pub hook: OnceLock<Arc<dyn CommitHook>>,
    pub abandoned: CancellationToken,
}

impl Writer {
    pub fn new(db: Db, chain: Chain) -> Writer {
        Writer { db, chain, hook: OnceLock::new(), abandoned: CancellationToken::new() }
    }

    pub async fn run(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Waiting>) {
        let mut delay = BatchDelay::of(&self.db);
        while let Some(Some(first)) = self.abandoned.run_until_cancelled(queue.recv()).await {
            // Calls that are about to end join this batch, which costs them less than one of their own.
            tokio::task::yield_now().await;
            let (records, senders) = gather(first, &mut queue, &delay).await;
            let started = Instant::now();
            let written = self.abandoned.run_until_cancelled(self.write(&records)).await;
            METRICS.audit_commit.observe(started.elapsed().as_secs_f64());
            delay.rest_after(started.elapsed());
            match written.unwrap_or(Err(db::Error::PoolClosed)) {
                Ok(new) => {
                    for (seq, sender) in (0..=new.seq).rev().zip(senders.into_iter().rev()) {
                        let _ = sender.send(seq);
                    }
                }
                Err(error) => {
                    records.iter().for_each(|record| log_lost(record, &error));
                    // Those queued behind would each wait out the same fault, so they fail now too.
                    fail_waiting(&mut queue, &error);
                }
            }
        }
        fail_waiting(&mut queue, &db::Error::PoolClosed);
    }

    pub async fn commit(&self, mut tx: Tx, records: &[Record]) -> db::Result<Checkpoint> {
        let committed = async move {
            for query in self.hook_changes().queries() {
                query.run(&mut tx).await?;
            }
            let head = self.chain.append(&self.db, &mut tx, records).await?;
            tx.commit().await.map(|()| head)
        };
        self.noted(committed.await, records)
    }

    async fn write(self: &Arc<Self>, records: &Arc<[Record]>) -> db::Result<Checkpoint> {
        let Some(write_lock) = self.db.direct() else {
            // PostgreSQL can restart under a living process, so there every record is synced.
            return self.commit(self.db.begin().await?, records).await;
        };
        let is_synced = records.iter().any(|record| record.kind == INTENT);
        let (writer, batch) = (self.clone(), records.clone());
        let written =
            write_lock.write(if is_synced { Durability::PowerLoss } else { Durability::ProcessCrash }, move |direct| {
                writer.hook_changes().queries().try_for_each(|query| direct.run(&query))?;
                writer.chain.append_directly(direct, &batch)
            });
        match written.await.transpose() {
            Some(written) => self.noted(written, records),
            None => self.commit(self.db.begin().await?, records).await,
        }
    }

    fn hook_changes(&self) -> Changes {
        self.hook.get().map_or(Changes("", Vec::new()), |hook| hook.changes())
    }

    fn noted(&self, written: db::Result<Checkpoint>, records: &[Record]) -> db::Result<Checkpoint> {
        match written {
            Ok(_) => METRICS.audit_records.inc_by(records.len() as u64),
            Err(_) => self.hook.get().into_iter().for_each(|hook| hook.was_lost()),
        }
        written
    }
}

pub fn log_lost(record: &Record, error: &db::Error) {
    let record = serde_json::to_string(record).unwrap_or_default();
    tracing::error!(target: UNSTORED, %error, %record, "audit record not stored");
    METRICS.audit_failures.inc();
}

fn fail_waiting(queue: &mut mpsc::UnboundedReceiver<Waiting>, error: &db::Error) {
    let waiting: Vec<Waiting> = std::iter::from_fn(|| queue.try_recv().ok()).collect();
    waiting.iter().for_each(|(record, _)| log_lost(record, error));
}

async fn gather(
    first: Waiting,
    queue: &mut mpsc::UnboundedReceiver<Waiting>,
    delay: &BatchDelay,
) -> (Arc<[Record]>, Vec<oneshot::Sender<i64>>) {
    let size = |(record, _): &Waiting| record.arguments.as_ref().map_or(0, String::len);
    let mut bytes = size(&first);
    let mut batch = vec![first];
    while batch.len() < BATCH_RECORDS
        && bytes < BATCH_BYTES
        && let Some(waiting) = delay.more(queue, batch.len()).await
    {
        bytes += size(&waiting);
        batch.push(waiting);
    }
    let (records, senders): (Vec<Record>, _) = batch.into_iter().unzip();
    (records.into(), senders)
}
