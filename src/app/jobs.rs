//! What the server does on a timer.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::App;
use super::gateway::Gateway;
use crate::gate::{self, Snapshot, Watch};
use crate::http::{console, oauth};
use crate::telemetry::{CHECKPOINTS, METRICS};
use crate::util::clock;
use crate::{approval, cluster, crypto, db, guard, identity, upstream};

/// Someone is waiting for each frame.
const BUS: Duration = Duration::from_millis(50);
/// Well inside the second within which a change made elsewhere must be in force.
const SYNC: Duration = Duration::from_millis(250);
const CHECKPOINT: Duration = Duration::from_millis(100);
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
/// An expired approval's page, and a spent code's replay, are still recognised for this long.
const KEPT_AFTER_EXPIRY: Duration = Duration::from_secs(24 * 3600);

pub fn start(gateway: &Arc<Gateway>) {
    let until = &gateway.shutdown.cut_off;
    // One commit can change both. The policy comes first, so that people's new roles do not meet the old one.
    every(SYNC, "reload policy and identity", until, gateway, |it| async move {
        let policy = it.access.freshness.reload(Snapshot::Policy, it.app.policies.sync()).await;
        policy.and(it.access.freshness.reload(Snapshot::Identity, it.app.admin.ends.sync(clock::now())).await)
    });
    // On its own, so that a slow catalog cannot delay a revocation.
    every(SYNC, "reload the catalog", until, gateway, |it| async move {
        it.access.freshness.reload(Snapshot::Catalog, it.app.upstreams.sync()).await
    });
    every(SYNC, "reload the settings", until, gateway, |it| async move { it.reloader.follow_requests(&it.app).await });
    every(BUS, "collect frames", until, &gateway.app.cluster.bus, |bus| async move { bus.collect().await });
    every(SYNC, "follow cancellations", until, &gateway.calls, |it| async move { it.follow_cancellations().await });
    every(SYNC, "follow sessions", until, &gateway.sessions, |sessions| async move { sessions.follow().await });
    every(SYNC, "index the audit", until, gateway, |it| async move { it.app.audit.catch_up().await });
    let watching = Arc::new((gateway.clone(), Mutex::new(Watch::default())));
    every(SYNC, "settle approvals", until, &watching, |it| async move { settle(&it.0, &mut *it.1.lock().await).await });
    every(CHECKPOINT, "checkpoint the database", until, gateway, |it| async move { it.app.db.checkpoint().await });
    every(SECOND, "save the quotas", until, &gateway.quotas, |quotas| async move { quotas.save().await });
    every(SECOND, "index the tools", until, gateway, |it| async move {
        it.app.upstreams.tool_search.catch_up((&it.app.policies.get(), &it.app.upstreams.catalog())).await
    });
    if let Some(shipper) = &gateway.shipper {
        every(SECOND, "ship the audit", until, shipper, |shipper| async move { shipper.catch_up().await });
    }
    if let Some(boards) = gateway.app.upstreams.boards() {
        every(5 * SECOND, "tidy the boards", until, boards, |boards| async move { boards.tidy(clock::now()).await });
    }
    if let Some(notes) = gateway.app.upstreams.notes() {
        every(SECOND, "index the notes", until, notes, |notes| async move { notes.catch_up().await });
        every(SECOND, "embed the notes", until, notes, |notes| async move { notes.embed_backlog().await });
        every(10 * MINUTE, "retry embeddings", until, notes, |notes| async move { notes.retry_embeddings().await });
        every(SECOND, "summarise the notes", until, notes, |notes| async move { notes.summarise_backlog().await });
    }
    every(MINUTE, "record counts", until, gateway, |it| async move {
        gate::record_counts(&it.quotas, &it.app.audit, clock::now()).await;
        Ok(())
    });
    every(HOUR, "sweep", until, gateway, |it| async move {
        log_checkpoint(&it.app).await;
        sweep(&it.app).await
    });
    // Finishes the work of a key rotation that was killed.
    every(
        HOUR,
        "reseal stored values",
        until,
        gateway,
        |it| async move { it.app.keys.reseal_values(&it.app.db).await },
    );
    every(HOUR, "expire the audit", until, gateway, |it| async move {
        let (Some(kept), now) = (it.app.config.lifetimes.audit, clock::now()) else { return Ok(()) };
        let shipped = if it.shipper.is_some() { it.app.audit.shipping().await?.shipped } else { i64::MAX };
        it.app.audit.expire(now - kept.0, shipped, now).await
    });
}

async fn settle(gateway: &Gateway, watch: &mut Watch) -> db::Result<()> {
    if gateway.access.has_changed(watch) {
        gateway.coverage.settle_all().await.inspect_err(|_| *watch = Watch::default())?;
    }
    Ok(())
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
    let before = clock::now() - KEPT_AFTER_EXPIRY;
    let mut tx = app.db.begin().await?;
    // Replicas that sweep together could otherwise deadlock.
    tx.advisory_lock("revisions").await?;
    approval::sweep(&mut tx, before).await?;
    guard::sweep(&mut tx, clock::now()).await?;
    oauth::sweep(&mut tx, before).await?;
    console::sweep(&mut tx, before - app.config.lifetimes.browser_session.0).await?;
    upstream::credentials::sweep(&mut tx, before).await?;
    identity::sweep(&mut tx, before).await?;
    crypto::sweep(&mut tx, before).await?;
    cluster::sweep(&mut tx, before).await?;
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
