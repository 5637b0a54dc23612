//! `postern serve`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::timeout;

use super::gateway::Gateway;
use super::{App, jobs};
use crate::calls::Shutdown;
use crate::config::{Config, LogFormat};
use crate::http::server::{self, Connections, Server};
use crate::util::{clock, output};
use crate::{gate, mcp, telemetry};

/// Lets nearby upstreams' tools into the very first list. A dead one costs the start this much.
const FIRST_LISTS: Duration = Duration::from_millis(300);
/// With what follows it, within the 30 seconds that orchestrators allow.
const DRAIN: Duration = Duration::from_secs(25);
const LAST_RECORDS: Duration = Duration::from_secs(2);
const WIND_UP: Duration = Duration::from_secs(2);
const METRICS_CONNECTIONS: usize = 64;

pub async fn serve(mut config: Config) -> Result<()> {
    telemetry::start_log(config.log_format, "warn,postern=info");
    let listener = server::bind(config.listen)?;
    config.listen = listener.local_addr()?;
    let metrics_listener = config.metrics_listen.map(server::bind).transpose()?;
    config.metrics_listen = metrics_listener.as_ref().map(|listener| listener.local_addr()).transpose()?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let hang_up = signal(SignalKind::hangup())?;
    let connections = Connections::within(&config.limits).context("cannot read the limit on open files")?;
    let export = |endpoint| telemetry::start_export(endpoint, &config.network.egress);
    config.otlp_endpoint.iter().try_for_each(export).context("cannot use otlp_endpoint")?;
    let app = App::open(config).await?;
    app.upstreams.start(FIRST_LISTS).await?;

    let gateway = Arc::new(Gateway::on(app).await?);
    let Gateway { app, health, shutdown: Shutdown { stopping, cut_off, tasks }, .. } = &*gateway;
    jobs::start(&gateway);
    tokio::spawn(stopping.clone().run_until_cancelled_owned(reload_on(hang_up, gateway.clone())));
    announce(app).await?;

    let (config, endpoint) = (app.config.clone(), gateway.endpoint());
    let (router, fast_path) = (gateway.router(&endpoint), Some(endpoint as _));
    tasks.spawn(
        Server { config: config.clone(), fast_path, router, connections, stopping: stopping.clone() }.run(listener),
    );
    if let Some(listener) = metrics_listener {
        let connections = Connections::new(METRICS_CONNECTIONS, METRICS_CONNECTIONS);
        tokio::spawn(
            Server { config, fast_path: None, router: health.metrics(), connections, stopping: cut_off.clone() }
                .run(listener),
        );
    }

    let mut stop_signal = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    stop_signal().await;
    tracing::info!("stopping; running calls may finish, unless you signal again");
    stopping.cancel();
    tasks.close();
    tokio::select! { _ = timeout(DRAIN, tasks.wait()) => {}, () = stop_signal() => {} }
    // Calls that are still running are cancelled, and record that.
    cut_off.cancel();
    let _ = timeout(LAST_RECORDS, tasks.wait()).await;
    let _ = tokio::join!(
        app.upstreams.stop(),
        timeout(WIND_UP, flush(&gateway)),
        tokio::task::spawn_blocking(telemetry::stop_export)
    );
    app.audit.abandon().await;
    let _ = timeout(WIND_UP / 2, app.db.close()).await;
    Ok(())
}

async fn reload_on(mut signals: Signal, gateway: Arc<Gateway>) {
    while signals.recv().await.is_some() {
        if let Err(error) = gateway.reloader.reload(&gateway.app, None).await {
            tracing::error!(%error, "cannot reload the settings");
        }
    }
}

async fn flush(Gateway { app, quotas, shipper, .. }: &Gateway) {
    gate::record_counts(quotas, &app.audit, clock::now()).await;
    if let Err(error) = quotas.save().await {
        tracing::error!(%error, "cannot save the quotas");
    }
    jobs::log_checkpoint(app).await;
    // This also frees a lease that the stop has interrupted, so another replica need not wait for it.
    if let Some(shipper) = shipper {
        let _ = shipper.catch_up().await;
    }
}

async fn announce(app: &App) -> Result<()> {
    let (config, base) = (&app.config, app.config.public_url());
    if !base.starts_with("https:") && !config.listen.ip().is_loopback() {
        tracing::warn!(
            "passwords and tokens will cross the network in the clear: put TLS in front, and set `public_url`"
        );
    }
    let (link, url) = (app.admin.onboarding.setup_link(clock::now()).await?, mcp::Endpoint::All.url(&base));
    let metrics = config.metrics_listen.map(|address| format!("http://{address}/metrics"));
    if config.log_format == LogFormat::Json {
        tracing::info!(listen = %config.listen, url, metrics, "listening");
    }
    // On stdout, and never in the log: the link is a secret.
    let next = match link {
        Some(link) => format!("Create the first admin with this one-time link:\n\n  {link}\n"),
        None => format!("Sign in at {base}"),
    };
    let metrics = metrics.map(|url| format!("Metrics: {url}\n")).unwrap_or_default();
    output::announce(format!("Postern is listening on {}\nMCP URL: {url}\n{metrics}{next}", config.listen));
    Ok(())
}
