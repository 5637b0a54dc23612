//! Prometheus metrics. A label's value is a fixed word or an upstream's name, and never a caller's text.

use std::sync::LazyLock;

use prometheus::{
    Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, TextEncoder, register_histogram,
    register_histogram_vec, register_int_counter, register_int_counter_vec, register_int_gauge, register_int_gauge_vec,
};

const CALL_SECONDS: [f64; 14] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 120.0];
const COMMIT_SECONDS: [f64; 11] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 0.5, 1.0, 5.0];

#[expect(clippy::expect_used, reason = "only a mistake in the names below can fail")]
pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics::register().expect("a metric is misnamed"));

pub struct Metrics {
    pub ready: IntGauge,
    pub calls: IntCounterVec,
    pub call_duration: HistogramVec,
    pub calls_in_flight: IntGauge,
    pub connections: IntGauge,
    pub streams: IntGauge,
    pub requests: IntCounterVec,
    pub audit_commit: Histogram,
    pub audit_records: IntCounter,
    pub audit_failures: IntCounter,
    pub audit_ship_lag_records: IntGauge,
    pub audit_ship_lag_seconds: IntGauge,
    pub upstream_up: IntGaugeVec,
    pub approvals_pending: IntGauge,
    pub job_failures: IntCounterVec,
    pub log_lines_dropped: IntCounter,
    overload: IntCounterVec,
}

/// What ran out.
#[derive(Clone, Copy)]
pub enum Limit {
    Calls,
    Connections,
    AnonymousConnections,
    RequestMemory,
    SignIns,
}

const LIMITS: [&str; 5] = ["calls", "connections", "anonymous_connections", "request_memory", "sign_ins"];

impl Metrics {
    fn register() -> prometheus::Result<Metrics> {
        let build = register_int_gauge_vec!("postern_build_info", "Always 1.", &["version"])?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        let overload = register_int_counter_vec!("postern_overload_total", "Refusals for lack of room.", &["limit"])?;
        // A counter that first shows at 1 has no increase for an alert to see.
        LIMITS.iter().for_each(|limit| overload.with_label_values(&[limit]).reset());
        Ok(Metrics {
            ready: register_int_gauge!("postern_ready", "1 while /readyz says so.")?,
            calls: register_int_counter_vec!("postern_calls_total", "Calls.", &["upstream", "class", "outcome"])?,
            call_duration: register_histogram_vec!(
                "postern_call_duration_seconds",
                "How long dispatched calls took, waits included.",
                &["upstream"],
                CALL_SECONDS.into()
            )?,
            calls_in_flight: register_int_gauge!("postern_calls_in_flight", "Calls that run or wait.")?,
            connections: register_int_gauge!("postern_connections", "Open connections.")?,
            streams: register_int_gauge!("postern_streams", "Open notification streams.")?,
            requests: register_int_counter_vec!("postern_http_requests_total", "Replies.", &["door", "status"])?,
            audit_commit: register_histogram!(
                "postern_audit_commit_seconds",
                "How long a batch of records took to commit.",
                COMMIT_SECONDS.into()
            )?,
            audit_records: register_int_counter!("postern_audit_records_total", "Records committed.")?,
            audit_failures: register_int_counter!("postern_audit_failures_total", "Records that only the log has.")?,
            audit_ship_lag_records: register_int_gauge!(
                "postern_audit_ship_lag_records",
                "Records that wait for the collector."
            )?,
            audit_ship_lag_seconds: register_int_gauge!(
                "postern_audit_ship_lag_seconds",
                "How long the first of them has waited."
            )?,
            upstream_up: register_int_gauge_vec!("postern_upstream_up", "1 if it answers, 0 if not.", &["upstream"])?,
            approvals_pending: register_int_gauge!("postern_approvals_pending", "Calls that wait for a person.")?,
            job_failures: register_int_counter_vec!(
                "postern_job_failures_total",
                "Failed background runs.",
                &["task"]
            )?,
            log_lines_dropped: register_int_counter!("postern_log_lines_dropped_total", "Lines that the log lacks.")?,
            overload,
        })
    }

    pub fn overloaded(&self, limit: Limit) {
        self.overload.with_label_values(&[LIMITS[limit as usize]]).inc();
    }

    /// In the text format, with the process's own figures.
    pub fn render(&self) -> String {
        TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default()
    }
}
