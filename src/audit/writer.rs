//! Group commit: whatever arrives while one batch is being written makes up the next.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::chain::Chain;
use super::record::INTENT;
use super::{Checkpoint, Record};
use crate::db::{self, Db, Survives, Tx};
use crate::telemetry::METRICS;

pub type Waiting = (Record, oneshot::Sender<i64>);

const BATCH_RECORDS: usize = 64;
/// Keeps a batch of large approved calls from outlasting the database's time limit.
const BATCH_BYTES: usize = 4 << 20;

/// State that must be stored before a result leaves, and so shares the records' commit.
pub trait Rider: Send + Sync {
    fn is_waiting(&self) -> bool;
    fn write<'a>(&'a self, tx: &'a mut Tx) -> BoxFuture<'a, db::Result<()>>;
    /// What it last wrote was not committed.
    fn was_lost(&self);
}

pub struct Writer {
    db: Db,
    pub chain: Chain,
    pub rider: OnceLock<Arc<dyn Rider>>,
    pub abandoned: CancellationToken,
}

impl Writer {
    pub fn new(db: Db, chain: Chain) -> Writer {
        Writer { db, chain, rider: OnceLock::new(), abandoned: CancellationToken::new() }
    }

    pub async fn run(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Waiting>) {
        let mut head = None;
        while let Some(Some(first)) = self.abandoned.run_until_cancelled(queue.recv()).await {
            let (records, senders) = gather(first, &mut queue);
            let timer = METRICS.audit_commit.start_timer();
            let written = self.abandoned.run_until_cancelled(self.write(head.take(), &records)).await;
            timer.observe_duration();
            match written.unwrap_or(Err(db::Error::PoolClosed)) {
                Ok(new) => {
                    for (seq, sender) in (0..=new.seq).rev().zip(senders.into_iter().rev()) {
                        let _ = sender.send(seq);
                    }
                    head = Some(new);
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
        let rider = self.waiting_rider();
        let committed = async move {
            if let Some(rider) = rider {
                rider.write(&mut tx).await?;
            }
            let head = self.chain.append(&self.db, &mut tx, records).await?;
            tx.commit().await?;
            METRICS.audit_records.inc_by(records.len() as u64);
            Ok(head)
        };
        committed.await.inspect_err(|_| rider.into_iter().for_each(|rider| rider.was_lost()))
    }

    async fn write(&self, head: Option<Checkpoint>, records: &[Record]) -> db::Result<Checkpoint> {
        // PostgreSQL can restart under a living process, so there every record is synced.
        let is_synced = self.db.is_shared() || records.iter().any(|record| record.kind == INTENT);
        let survives = if is_synced { Survives::PowerLoss } else { Survives::KilledProcess };
        if let Some(head) = head.filter(|_| !self.db.is_shared() && self.waiting_rider().is_none()) {
            match self.chain.append_after(&self.db, &head, records, survives).await {
                Err(error) if db::is_conflict(&error) => {}
                written => return written.inspect(|_| METRICS.audit_records.inc_by(records.len() as u64)),
            }
        }
        self.commit(self.db.begin_surviving(survives).await?, records).await
    }

    fn waiting_rider(&self) -> Option<&dyn Rider> {
        self.rider.get().map(|rider| &**rider).filter(|rider| rider.is_waiting())
    }
}

pub fn log_lost(record: &Record, error: &db::Error) {
    let record = serde_json::to_string(record).unwrap_or_default();
    tracing::error!(%error, %record, "audit record not stored");
    METRICS.audit_failures.inc();
}

fn fail_waiting(queue: &mut mpsc::UnboundedReceiver<Waiting>, error: &db::Error) {
    let waiting: Vec<Waiting> = std::iter::from_fn(|| queue.try_recv().ok()).collect();
    waiting.iter().for_each(|(record, _)| log_lost(record, error));
}

fn gather(first: Waiting, queue: &mut mpsc::UnboundedReceiver<Waiting>) -> (Vec<Record>, Vec<oneshot::Sender<i64>>) {
    let size = |(record, _): &Waiting| record.arguments.as_ref().map_or(0, String::len);
    let mut bytes = size(&first);
    let mut batch = vec![first];
    while batch.len() < BATCH_RECORDS
        && bytes < BATCH_BYTES
        && let Ok(waiting) = queue.try_recv()
    {
        bytes += size(&waiting);
        batch.push(waiting);
    }
    batch.into_iter().unzip()
}
