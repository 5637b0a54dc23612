//! What an operator sees of a call: its metrics, its line in the log, and its span.

use std::time::{Duration, Instant};

use super::Passage;
use crate::audit::outcome;
use crate::identity::Caller;
use crate::mcp::Kind;
use crate::telemetry::{self, CALLS, METRICS, Span};
use crate::util::clock;

pub struct Report {
    started: Instant,
    span: Option<Span>,
}

impl Report {
    pub fn begin(passage: &mut Passage<'_>) -> Report {
        METRICS.calls_in_flight.inc();
        let span = Span::start(passage.call.kind.method(), &mut passage.call.trace);
        if let Some(id) = telemetry::request_id() {
            passage.record.note("request_id", &*id);
        }
        if let Some(trace) = &passage.call.trace {
            passage.record.note("trace_id", trace.id());
        }
        Report { started: Instant::now(), span }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn log(&self, caller: &Caller, tool: &str, outcome: &str) {
        tracing::info!(target: CALLS, user = caller.email, tool, outcome, duration_ms = clock::millis(self.elapsed()), "call");
    }

    /// Only a name that was resolved is used, so a caller cannot make up labels.
    pub fn end(mut self, passage: &Passage<'_>, class: Option<&str>, outcome: &str) {
        let (upstream, class) = (passage.tool.as_ref().map_or("none", |tool| &tool.upstream), class.unwrap_or("none"));
        METRICS.calls.with_label_values(&[upstream, class, outcome]).inc();
        if passage.was_dispatched {
            METRICS.call_duration.with_label_values(&[upstream]).observe(self.elapsed().as_secs_f64());
        }
        if let Some(span) = self.span.take() {
            let method = passage.call.kind.method();
            let tool = passage.tool.as_ref().filter(|_| passage.call.kind == Kind::Tool);
            let name = tool.map_or_else(|| method.to_owned(), |tool| format!("{method} {}", tool.name));
            let facts = [("postern.upstream", upstream), ("postern.class", class), ("postern.outcome", outcome)];
            span.end(name, facts, outcome::FAILURES.contains(&outcome));
        }
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        METRICS.calls_in_flight.dec();
    }
}
