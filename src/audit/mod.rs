//! The record of every call and change: append-only, and chained with a keyed hash.

mod batch;
mod chain;
mod entry;
mod export;
mod guard;
mod index;
pub mod outcome;
mod overview;
mod recent;
mod record;
mod redact;
mod results;
mod retention;
mod retire;
mod search;
mod ship;
mod verify;
mod writer;

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc, oneshot};

pub use entry::{Entry, Line};
pub use export::Format;
pub use guard::{ANY_GUARD, GuardAction};
pub use index::UNRECORDED;
pub use overview::{Busy, Figures, Overview, Period};
pub use record::{CallRecord, Record};
pub use redact::{redact, redact_refused, redact_result};
pub use results::Recorded;
pub use search::{Criteria, Filter, Found, Length};
pub use ship::{Shipper, Shipping};
pub use verify::Checkpoint;
pub use writer::CommitHook;

use crate::crypto::Keys;
use crate::db::{self, Db, Tx};
use crate::telemetry;
use chain::Chain;
use writer::Writer;

#[derive(Clone)]
pub struct Audit {
    db: Db,
    writer: Arc<Writer>,
    queue: mpsc::UnboundedSender<writer::Waiting>,
    /// Searches take turns, a batch each, so that together they hold one connection.
    searching: Arc<Mutex<()>>,
}

/// The record is not in the database. The log has it, with the cause.
#[derive(Debug)]
pub struct NotRecorded;

impl Audit {
    pub fn start(db: Db, keys: &Keys) -> Audit {
        let writer = Arc::new(Writer::new(db.clone(), Chain { keys: keys.clone() }));
        // Every sender waits for its answer, so the queue is no longer than the calls in flight.
        let (queue, waiting) = mpsc::unbounded_channel();
        tokio::spawn(writer.clone().run(waiting));
        Audit { db, writer, queue, searching: Arc::default() }
    }

    /// Only the first hook is kept. The quotas are the one user.
    pub fn set_commit_hook(&self, hook: Arc<dyn CommitHook>) {
        self.writer.hook.get_or_init(|| hook);
    }

    /// Commits the record along with others that are waiting, and gives its number.
    pub async fn commit(&self, record: Record) -> Result<i64, NotRecorded> {
        let committed = self.submit(record);
        if let Ok(seq) = committed.await {
            return Ok(seq);
        }
        // The log never drops such a record, so while nobody reads it, their callers must wait.
        telemetry::log_drained().await;
        Err(NotRecorded)
    }

    /// Queues the record, for a caller that cannot wait. It is stored or logged either way.
    pub fn submit(&self, record: Record) -> oneshot::Receiver<i64> {
        let (done, committed) = oneshot::channel();
        if let Err(mpsc::error::SendError((record, _))) = self.queue.send((record, done)) {
            writer::log_lost(&record, &db::Error::PoolClosed);
        }
        committed
    }

    /// For a process that is about to end: what is still waiting for the database goes to the log.
    pub async fn abandon(&self) {
        self.writer.abandoned.cancel();
        self.queue.closed().await;
    }

    /// Commits `tx` with the record in it, so that a change and its record stand or fall together.
    pub async fn commit_with(&self, tx: Tx, record: Record) -> db::Result<i64> {
        self.commit_all_with(tx, &[record]).await
    }

    pub async fn commit_all_with(&self, tx: Tx, records: &[Record]) -> db::Result<i64> {
        Ok(self.writer.commit(tx, records).await?.seq)
    }
}
