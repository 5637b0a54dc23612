//! Group commit: whatever arrives while one batch is being written makes up the next.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::chain::Chain;
use super::{Checkpoint, Record};
use crate::db::{self, BatchConnection, Db, SideWrite, Tx, sql};
use crate::telemetry::{METRICS, UNSTORED};

pub type Waiting = (Record, oneshot::Sender<i64>);

const BATCH_RECORDS: usize = 64;
/// Keeps a batch of large approved calls from outlasting the database's time limit.
const BATCH_BYTES: usize = 4 << 20;

/// State that must be stored before a result leaves, and so shares the records' commit.
pub trait CommitHook: Send + Sync {
    /// Called while the database's one writer is held, so an older state never lands on a newer.
    fn pending(&self) -> Option<SideWrite>;
    /// What it last wrote was not committed.
    fn was_lost(&self);
}

pub struct Writer {
    db: Db,
    pub chain: Chain,
    pub hook: OnceLock<Arc<dyn CommitHook>>,
    pub abandoned: CancellationToken,
    last_written: Mutex<LastWritten>,
}

#[derive(Clone, Default)]
struct LastWritten {
    head: Checkpoint,
    /// No other process had written since this one's record before, so `head` is probably still the last.
    is_uncontended: bool,
}

impl Writer {
    pub fn new(db: Db, chain: Chain) -> Writer {
        Writer { db, chain, hook: OnceLock::new(), abandoned: CancellationToken::new(), last_written: Mutex::default() }
    }

    pub async fn run(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Waiting>) {
        let mut connection = BatchConnection::new(self.db.clone());
        while let Some(Some(first)) = self.abandoned.run_until_cancelled(connection.idle_until(queue.recv())).await {
            // Calls that are about to end join this batch, which costs them less than one of their own.
            tokio::task::yield_now().await;
            let ((records, senders), started) = (gather(first, &mut queue), Instant::now());
            let written = self.abandoned.run_until_cancelled(self.write(&mut connection, &records)).await;
            METRICS.audit_commit.observe(started.elapsed().as_secs_f64());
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
            if let Some(SideWrite { text, param }) = self.side_write() {
                sql(text).bind(&param).run(&mut tx).await?;
            }
            let (before, head) = self.chain.append(&self.db, &mut tx, records).await?;
            tx.commit().await?;
            let mut last = self.last_written.lock();
            *last = LastWritten { is_uncontended: before == last.head, head: head.clone() };
            Ok(head)
        };
        self.noted(committed.await, records)
    }

    /// One statement while this process is the only writer, and otherwise a transaction under the chain's lock.
    async fn write(&self, connection: &mut BatchConnection, records: &[Record]) -> db::Result<Checkpoint> {
        let LastWritten { head, is_uncontended } = self.last_written.lock().clone();
        if is_uncontended && records.iter().all(|record| record.result.is_none()) {
            if let Some(written) =
                self.chain.append_after(&head, connection, records, || self.side_write()).await.transpose()
            {
                written.iter().for_each(|head| self.last_written.lock().head.clone_from(head));
                return self.noted(written, records);
            }
            self.side_write_was_lost();
        }
        self.commit(self.db.begin().await?, records).await
    }

    fn side_write(&self) -> Option<SideWrite> {
        self.hook.get()?.pending()
    }

    fn side_write_was_lost(&self) {
        self.hook.get().into_iter().for_each(|hook| hook.was_lost());
    }

    fn noted(&self, written: db::Result<Checkpoint>, records: &[Record]) -> db::Result<Checkpoint> {
        match written {
            Ok(_) => METRICS.audit_records.inc_by(records.len() as u64),
            Err(_) => {
                // The next write starts from what is stored.
                self.last_written.lock().is_uncontended = false;
                self.side_write_was_lost();
            }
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

fn gather(first: Waiting, queue: &mut mpsc::UnboundedReceiver<Waiting>) -> (Vec<Record>, Vec<oneshot::Sender<i64>>) {
    let size = |(record, _): &Waiting| {
        record.arguments.as_ref().map_or(0, String::len) + record.result.as_ref().map_or(0, |result| result.bytes())
    };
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
