//! Group commit: whatever arrives while one batch is being written makes up the next.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::chain::Chain;
use super::record::INTENT;
use super::{Checkpoint, Record};
use crate::db::{self, Db, Survives};

pub type Waiting = (Record, oneshot::Sender<i64>);

const BATCH_RECORDS: usize = 64;
/// Keeps a batch of large approved calls from outlasting the database's time limit.
const BATCH_BYTES: usize = 4 << 20;

pub async fn run(db: Db, chain: Arc<Chain>, mut queue: mpsc::UnboundedReceiver<Waiting>) {
    let mut head = None;
    while let Some(first) = queue.recv().await {
        let (records, senders) = gather(first, &mut queue);
        match write(&db, &chain, head.take(), &records).await {
            Ok(new) => {
                for (seq, sender) in (0..=new.seq).rev().zip(senders.into_iter().rev()) {
                    let _ = sender.send(seq);
                }
                head = Some(new);
            }
            Err(error) => {
                // Those queued behind would each wait out the same fault, so they fail now too.
                let behind: Vec<Waiting> = std::iter::from_fn(|| queue.try_recv().ok()).collect();
                for record in records.iter().chain(behind.iter().map(|(record, _)| record)) {
                    let record = serde_json::to_string(record).unwrap_or_default();
                    tracing::error!(%error, %record, "audit record not stored");
                }
            }
        }
    }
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

async fn write(db: &Db, chain: &Chain, head: Option<Checkpoint>, records: &[Record]) -> db::Result<Checkpoint> {
    let has_intent = records.iter().any(|record| record.kind == INTENT);
    let survives = if has_intent { Survives::PowerLoss } else { Survives::KilledProcess };
    if let Some(head) = head {
        match chain.append_after(db, &head, records, survives).await {
            Err(error) if db::is_conflict(&error) => {}
            written => return written,
        }
    }
    let mut tx = db.begin().await?;
    let head = chain.append(db, &mut tx, records).await?;
    tx.commit().await?;
    Ok(head)
}
