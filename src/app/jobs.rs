//! What the server does on a timer.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::App;
use crate::cluster::bus::{self, Bus};
use crate::gate::{Gate, Snapshot, Watch};
use crate::http::mcp::{self, Endpoint};
use crate::http::oauth;
use crate::telemetry::{CHECKPOINTS, METRICS};
use crate::util::clock;
use crate::{approval, crypto, db, identity, upstream};

/// Someone is waiting for each frame.
const BUS: Duration = Duration::from_millis(50);
/// Well inside the second within which a change made elsewhere must be in force.
const SYNC: Duration = Duration::from_millis(250);
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
/// An expired approval's page, and a spent code's replay, are still recognised for this long.
const KEPT_AFTER_EXPIRY: Duration = Duration::from_secs(24 * 3600);

pub fn start(app: &Arc<App>, gate: &Arc<Gate>, endpoint: &Arc<Endpoint>, until: &CancellationToken) {
    // Each on its own, so that a slow catalog cannot delay a revocation.
    every(SYNC, "reload identity", until, gate, |gate| async move {
        gate.freshness.reload(Snapshot::Identity, gate.identity.sync()).await
    });
    every(SYNC, "reload the policy", until, gate, |gate| async move {
        gate.freshness.reload(Snapshot::Policy, gate.policies.sync()).await
    });
    every(SYNC, "reload the catalog", until, gate, |gate| async move {
        gate.freshness.reload(Snapshot::Catalog, gate.upstreams.sync()).await
    });
    every(SYNC, "follow sessions", until, endpoint, |endpoint| async move { endpoint.follow_sessions().await });
    every(SYNC, "index the audit", until, app, |app| async move { app.audit.catch_up().await });
    let watching = Arc::new((gate.clone(), Mutex::new(Watch::default())));
    every(SYNC, "settle approvals", until, &watching, |watching| async move {
        watching.0.settle_all(&mut *watching.1.lock().await).await
    });
    every(SECOND, "save the quotas", until, gate, |gate| async move { gate.quotas.save().await });
    if let Some(notes) = app.upstreams.notes() {
        every(SECOND, "index the notes", until, notes, |notes| async move { notes.catch_up().await });
        every(SECOND, "embed the notes", until, notes, |notes| async move { notes.embed_backlog().await });
        every(SECOND, "summarise the notes", until, notes, |notes| async move { notes.summarise_backlog().await });
    }
    every(MINUTE, "record counts", until, gate, |gate| async move {
        gate.record_counts(clock::now()).await;
        Ok(())
    });
    every(HOUR, "sweep", until, app, |app| async move {
        log_checkpoint(&app).await;
        sweep(&app).await
    });
    // Finishes the work of a key rotation that was killed.
    every(HOUR, "reseal stored values", until, app, |app| async move { app.keys.reseal_values(&app.db).await });
    every(HOUR, "expire the audit", until, app, |app| async move {
        let (Some(kept), now) = (app.config.lifetimes.audit, clock::now()) else { return Ok(()) };
        app.audit.expire(now - kept.0, now).await
    });
}

pub fn follow_replicas(endpoint: &Arc<Endpoint>, bus: &Arc<Bus>, until: &CancellationToken) {
    every(BUS, "collect mail", until, bus, |bus| async move { bus.collect().await });
    every(
        SYNC,
        "follow cancellations",
        until,
        endpoint,
        |endpoint| async move { endpoint.follow_cancellations().await },
    );
}

/// Runs `job` now and after each pause. An outage is logged once, not at every try.
fn every<T, F>(pause: Duration, name: &'static str, until: &CancellationToken, on: &Arc<T>, job: fn(Arc<T>) -> F)
where
    T: Send + Sync + 'static,
    F: Future<Output = db::Result<()>> + Send + 'static,
{
    let (on, failures) = (on.clone(), METRICS.job_failures.with_label_values(&[name]));
    tokio::spawn(until.clone().run_until_cancelled_owned(async move {
        let mut was_failing = false;
        loop {
            let outcome = job(on.clone()).await;
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::error!(%error, "cannot {name}");
            }
            was_failing = outcome.is_err();
            failures.inc_by(was_failing.into());
            tokio::time::sleep(if was_failing { pause.min(MINUTE) } else { pause }).await;
        }
    }));
}

async fn sweep(app: &App) -> db::Result<()> {
    let now = clock::now();
    let before = now - KEPT_AFTER_EXPIRY;
    let mut tx = app.db.begin().await?;
    // Replicas that sweep together could otherwise deadlock.
    tx.advisory_lock("revisions").await?;
    approval::sweep(&mut tx, before).await?;
    oauth::sweep(&mut tx, before).await?;
    upstream::credentials::sweep(&mut tx, before).await?;
    identity::sweep(&mut tx, before).await?;
    crypto::sweep(&mut tx, before).await?;
    bus::sweep(&mut tx, before).await?;
    mcp::sweep(&mut tx, now).await?;
    tx.commit().await
}

/// Leaves a checkpoint outside the database, with which a cut tail can be found.
pub async fn log_checkpoint(app: &App) {
    if let Ok(checkpoint) = app.audit.checkpoint().await
        && checkpoint.seq > 0
    {
        tracing::info!(target: CHECKPOINTS, %checkpoint, "audit checkpoint");
    }
}
