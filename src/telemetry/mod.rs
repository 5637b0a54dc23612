//! What an operator can see: the log, metrics and traces.

mod log;
mod metrics;
mod queue;
mod trace;

use std::sync::Arc;

pub use log::{CALLS, CHECKPOINTS, NOTICES, UNSTORED, start_command_log, start_log};
pub use metrics::{Limit, METRICS};
pub use queue::{finish_log, log_drained};
pub use trace::{Span, Trace, start_export, stop_export};

tokio::task_local! {
    static REQUEST_ID: Option<Arc<str>>;
}

/// Log lines and audit records that `work` makes carry this id.
pub fn in_request<F: Future>(id: Option<Arc<str>>, work: F) -> impl Future<Output = F::Output> {
    REQUEST_ID.scope(id, work)
}

pub fn request_id() -> Option<Arc<str>> {
    REQUEST_ID.try_with(Clone::clone).ok()?
}
