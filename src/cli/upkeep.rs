//! What the server does on a timer.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::Parts;
use crate::gate::{Gate, Watch};
use crate::{approval, clock, db, identity, oauth, upstream};

/// Well inside the second within which a change made elsewhere must be in force.
const SYNC: Duration = Duration::from_millis(250);
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
/// An expired approval's page, and a spent code's replay, are still recognised for this long.
const KEPT_AFTER_EXPIRY: Duration = Duration::from_secs(24 * 3600);

pub fn start(parts: &Arc<Parts>, gate: &Arc<Gate>, stopping: &CancellationToken) {
    // Each on its own, so that a slow catalog cannot delay a revocation.
    every(SYNC, "reload identity", stopping, parts.identity.clone(), |identity| async move { identity.sync().await });
    every(SYNC, "reload the policy", stopping, parts.policies.clone(), |policies| async move { policies.sync().await });
    every(
        SYNC,
        "reload the catalog",
        stopping,
        parts.upstreams.clone(),
        |upstreams| async move { upstreams.sync().await },
    );
    every(SYNC, "index the audit", stopping, parts.clone(), |parts| async move { parts.audit.catch_up().await });
    let watching = Arc::new((gate.clone(), Mutex::new(Watch::default())));
    every(SYNC, "settle approvals", stopping, watching, |watching| async move {
        watching.0.settle_all(&mut *watching.1.lock().await).await
    });
    if let Some(notes) = parts.upstreams.notes() {
        every(SECOND, "index the notes", stopping, notes.clone(), |notes| async move { notes.catch_up().await });
        every(SECOND, "embed the notes", stopping, notes.clone(), |notes| async move { notes.embed_backlog().await });
        every(SECOND, "summarise the notes", stopping, notes.clone(), |notes| async move {
            notes.summarise_backlog().await
        });
    }
    every(MINUTE, "record counts", stopping, gate.clone(), |gate| async move {
        gate.record_counts(clock::now()).await;
        Ok(())
    });
    every(HOUR, "sweep", stopping, parts.clone(), |parts| async move {
        log_checkpoint(&parts).await;
        sweep(&parts).await
    });
}

/// Runs `job` now and after each pause. An outage is logged once, not at every try.
fn every<T, F>(pause: Duration, name: &'static str, stopping: &CancellationToken, on: Arc<T>, job: fn(Arc<T>) -> F)
where
    T: Send + Sync + 'static,
    F: Future<Output = db::Result<()>> + Send + 'static,
{
    tokio::spawn(stopping.clone().run_until_cancelled_owned(async move {
        let mut was_failing = false;
        loop {
            let outcome = job(on.clone()).await;
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::error!(%error, "cannot {name}");
            }
            was_failing = outcome.is_err();
            tokio::time::sleep(pause).await;
        }
    }));
}

async fn sweep(parts: &Parts) -> db::Result<()> {
    let before = clock::now() - KEPT_AFTER_EXPIRY;
    let mut tx = parts.db.begin().await?;
    approval::sweep(&mut tx, before).await?;
    oauth::sweep(&mut tx, before).await?;
    upstream::credentials::sweep(&mut tx, before).await?;
    identity::sweep(&mut tx, before).await?;
    tx.commit().await
}

/// Leaves a checkpoint outside the database, with which a cut tail can be found.
pub async fn log_checkpoint(parts: &Parts) {
    if let Ok(checkpoint) = parts.audit.checkpoint().await
        && checkpoint.seq > 0
    {
        tracing::info!(%checkpoint, "audit checkpoint");
    }
}
