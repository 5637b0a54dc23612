//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::{StatusCode, header};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::approval::Approvals;
use crate::crypto::Keys;
use crate::db::Db;
use crate::gate::{Access, Refusal};
use crate::telemetry::METRICS;
use crate::upstream::{self, Upstreams};
use crate::util::clock;

/// Anyone may ask, so the database is asked no more often than this.
const FRESH: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(2);
const NO_STORE: [(header::HeaderName, &str); 1] = [(header::CACHE_CONTROL, "no-store")];

pub struct Health {
    pub db: Db,
    pub keys: Keys,
    pub access: Arc<Access>,
    pub approvals: Arc<Approvals>,
    pub upstreams: Arc<Upstreams>,
    pub stopping: CancellationToken,
    pub last_probe: Arc<Mutex<Option<(Instant, bool)>>>,
}

impl Health {
    pub fn probes(self: &Arc<Self>) -> Router {
        let alive = get(async || (NO_STORE, "ok\n"));
        Router::new().route("/healthz", alive).route("/readyz", get(ready)).with_state(self.clone())
    }

    /// For the listener that only the operator reaches.
    pub fn metrics(self: &Arc<Self>) -> Router {
        Router::new().route("/metrics", get(metrics)).with_state(self.clone()).merge(self.probes())
    }

    /// Upstreams do not count: one that is down is down for every replica, and the others' tools still work.
    async fn readiness(&self) -> Result<(), String> {
        if self.stopping.is_cancelled() {
            return Err("stopping".into());
        }
        if self.keys.is_behind() {
            return Err("the master key does not open the newest keys".into());
        }
        if !self.takes_writes().await {
            return Err("the database does not take writes".into());
        }
        self.access.freshness.stale().map_or(Ok(()), |name| Err(format!("cannot reload {name}")))
    }

    async fn takes_writes(&self) -> bool {
        let mut last = self.last_probe.clone().lock_owned().await;
        if let Some((_, verdict)) = last.filter(|(at, _)| at.elapsed() < FRESH) {
            return verdict;
        }
        // On a task of its own, so that a prober who hangs up leaves an answer for the next.
        let db = self.db.clone();
        let probe = tokio::spawn(async move {
            let verdict = matches!(timeout(TIMEOUT, db.probe()).await, Ok(Ok(())));
            last.insert((Instant::now(), verdict)).1
        });
        probe.await.unwrap_or(false)
    }
}

/// For the doors that decide by the snapshots too, and have no refusal of their own.
pub async fn unless_stale(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    match access.freshness.stale() {
        Some(name) => {
            (StatusCode::SERVICE_UNAVAILABLE, NO_STORE, Json(Refusal::stale(name).to_value())).into_response()
        }
        None => next.run(request).await,
    }
}

async fn ready(State(health): State<Arc<Health>>) -> impl IntoResponse {
    match health.readiness().await {
        Ok(()) => (StatusCode::OK, NO_STORE, "ready\n".to_owned()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, NO_STORE, format!("not ready: {cause}\n")),
    }
}

async fn metrics(State(health): State<Arc<Health>>) -> impl IntoResponse {
    let Health { upstreams, approvals, .. } = &*health;
    let (readiness, pending) =
        tokio::join!(health.readiness(), timeout(TIMEOUT, approvals.count_pending(clock::now())));
    METRICS.ready.set(readiness.is_ok().into());
    if let Ok(Ok(pending)) = pending {
        METRICS.approvals_pending.set(pending);
    }
    // Scrapes take turns, so that none sees the gauge while it is rebuilt without removed upstreams.
    let _turn = health.last_probe.lock().await;
    METRICS.upstream_up.reset();
    for name in upstreams.names() {
        match upstreams.overall_health(&name) {
            upstream::Health::NeedsConnecting => {}
            state => METRICS.upstream_up.with_label_values(&[&name]).set((state == upstream::Health::Up).into()),
        }
    }
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], METRICS.render())
}
