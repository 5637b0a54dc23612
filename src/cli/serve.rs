//! `postern serve`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Parts, listen, output, upkeep};
use crate::api::Api;
use crate::approval::Approvals;
use crate::config::Config;
use crate::console::Console;
use crate::gate::Gate;
use crate::oauth::OAuth;
use crate::quota::Quotas;
use crate::{clock, endpoint, mcp};

/// Lets nearby upstreams' tools into the very first list. A dead one costs the start this much.
const FIRST_LISTS: Duration = Duration::from_millis(300);
const DRAIN: Duration = Duration::from_secs(25);

pub async fn serve(mut config: Config) -> Result<()> {
    let listener =
        TcpListener::bind(config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
    config.listen = listener.local_addr()?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let parts = Arc::new(Parts::open(config).await?);
    parts.upstreams.start(FIRST_LISTS).await?;

    let (stopping, tasks) = (CancellationToken::new(), TaskTracker::new());
    let gate = Arc::new(Gate {
        config: parts.config.clone(),
        db: parts.db.clone(),
        audit: parts.audit.clone(),
        identity: parts.identity.clone(),
        policies: parts.policies.clone(),
        approvals: Arc::new(Approvals::new(parts.db.clone(), parts.audit.clone(), parts.keys.cipher.clone())),
        upstreams: parts.upstreams.clone(),
        quotas: Arc::new(Quotas::default()),
        signer: parts.keys.signer.clone(),
        stopping: stopping.clone(),
    });
    upkeep::start(&parts, &gate, &stopping);
    announce(&parts).await?;
    let header_timeout = parts.config.limits.header_timeout.0;
    tasks.spawn(listen::accept(listener, router(&parts, &gate, &tasks), header_timeout, stopping.clone()));

    let mut stop_signal = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    stop_signal().await;
    tracing::info!("stopping; running calls may finish, unless you signal again");
    stopping.cancel();
    tasks.close();
    tokio::select! { _ = tokio::time::timeout(DRAIN, tasks.wait()) => {}, () = stop_signal() => {} }
    parts.upstreams.stop().await;
    // Calls that were still running have just lost their children, and record that.
    let _ = tokio::time::timeout(Duration::from_secs(1), tasks.wait()).await;
    gate.record_counts(clock::now()).await;
    upkeep::log_checkpoint(&parts).await;
    parts.db.close().await;
    Ok(())
}

fn router(parts: &Parts, gate: &Arc<Gate>, tasks: &TaskTracker) -> Router {
    let oauth = OAuth::new(
        parts.config.clone(),
        parts.db.clone(),
        parts.audit.clone(),
        parts.identity.clone(),
        parts.upstreams.clone(),
    );
    let console = Console {
        config: parts.config.clone(),
        db: parts.db.clone(),
        audit: parts.audit.clone(),
        admin: parts.admin.clone(),
        identity: parts.identity.clone(),
        policies: parts.policies.clone(),
        approvals: gate.approvals.clone(),
        gate: gate.clone(),
        upstreams: parts.upstreams.clone(),
        signer: parts.keys.signer.clone(),
    };
    let api = Api { admin: parts.admin.clone(), gate: gate.clone() };
    endpoint::router(gate.clone(), tasks.clone())
        .merge(oauth.api())
        .merge(api.router())
        .merge(console.router(oauth.pages()))
}

async fn announce(parts: &Parts) -> Result<()> {
    let (config, base) = (&parts.config, parts.config.public_url());
    if !base.starts_with("https:") && !config.listen.ip().is_loopback() {
        tracing::warn!(
            "passwords and tokens will cross the network in the clear: put TLS in front, and set `public_url`"
        );
    }
    let next = match parts.admin.setup_link(clock::now()).await? {
        Some(link) => format!("Create the first admin with this one-time link:\n\n  {link}\n"),
        None => format!("Sign in at {base}"),
    };
    let _ = output::line(&format!(
        "Postern is listening on {}\nMCP URL: {}\n{next}",
        config.listen,
        mcp::endpoint_url(&base, None)
    ));
    Ok(())
}
