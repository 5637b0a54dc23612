//! What an operator sees of a call: its metrics, its line in the log, and its span.

use std::time::{Duration, Instant};

use super::CallContext;
use crate::audit::outcome;
use crate::identity::Caller;
use crate::mcp::{Call, Kind};
use crate::telemetry::{CALLS, METRICS, Span};
use crate::util::clock;

pub struct CallTelemetry {
    started: Instant,
    span: Option<Span>,
}

impl CallTelemetry {
    pub fn begin(call: &mut Call) -> CallTelemetry {
        METRICS.calls_in_flight.inc();
        let span = Span::start(call.kind.method(), &mut call.trace);
        CallTelemetry { started: Instant::now(), span }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn log(&self, caller: &Caller, tool: &str, outcome: &str) {
        tracing::info!(target: CALLS, user = caller.email, tool, outcome, duration_ms = clock::millis(self.elapsed()), "call");
    }

    /// Only a name that was resolved is used, so a caller cannot make up labels.
    pub fn end(&mut self, context: &CallContext<'_>, class: Option<&str>, outcome: &str) {
        let (upstream, class) = (context.tool.as_ref().map_or("none", |tool| &tool.upstream), class.unwrap_or("none"));
        METRICS.calls.with_label_values(&[upstream, class, outcome]).inc();
        if context.was_dispatched {
            METRICS.call_duration.with_label_values(&[upstream]).observe(self.elapsed().as_secs_f64());
        }
        if let Some(span) = self.span.take() {
            let method = context.call.kind.method();
            let tool = context.tool.as_ref().filter(|_| context.call.kind == Kind::Tool);
            let name = tool.map_or_else(|| method.to_owned(), |tool| format!("{method} {}", tool.name));
            let facts = [("postern.upstream", upstream), ("postern.class", class), ("postern.outcome", outcome)];
            span.end(name, facts, outcome::FAILURES.contains(&outcome));
        }
    }
}

impl Drop for CallTelemetry {
    fn drop(&mut self) {
        METRICS.calls_in_flight.dec();
    }
}
