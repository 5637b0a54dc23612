//! W3C trace context, and a span for each call where they are exported.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::Result;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanContext, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

use crate::config::OtlpEndpoint;
use crate::net::Egress;

/// The most that the standard asks to be passed on.
const LONGEST_STATE: usize = 512;
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);

static EXPORT: OnceLock<(SdkTracerProvider, SdkTracer)> = OnceLock::new();

/// A place in a trace, as the next hop is told of it.
#[derive(Clone)]
pub struct Trace {
    pub parent: String,
    pub state: Option<String>,
    context: SpanContext,
}

pub struct Span(opentelemetry_sdk::trace::Span);

/// Spans leave in batches, from a thread of their own. A collector that is down only loses them.
pub fn start_export(endpoint: &OtlpEndpoint, egress: &Egress) -> Result<()> {
    let client = reqwest::blocking::ClientBuilder::from(egress.client_for(&endpoint.0)).timeout(EXPORT_TIMEOUT);
    let client = tokio::task::block_in_place(|| client.build())?;
    let exporter =
        SpanExporter::builder().with_http().with_http_client(client).with_endpoint(endpoint.0.as_str()).build()?;
    let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "postern".into());
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let resource = Resource::builder().with_service_name(name).with_attribute(version).build();
    let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build();
    EXPORT.get_or_init(|| (provider.clone(), provider.tracer("postern")));
    Ok(())
}

/// Sends the spans that wait.
pub fn stop_export() {
    if let Some((provider, _)) = EXPORT.get() {
        let _ = provider.shutdown_with_timeout(Duration::from_secs(1));
    }
}

impl Trace {
    /// `None` unless `parent` is well formed.
    pub fn parse(parent: &str, state: Option<&str>) -> Option<Trace> {
        let state = state.filter(|state| state.len() <= LONGEST_STATE).map(String::from);
        let carrier = HashMap::from([("traceparent".to_owned(), parent.to_owned())]);
        let context = TraceContextPropagator::new().extract(&carrier).span().span_context().clone();
        (context.is_valid() && parent.len() <= LONGEST_STATE).then(|| Trace {
            parent: parent.to_owned(),
            state,
            context,
        })
    }

    pub fn id(&self) -> String {
        self.context.trace_id().to_string()
    }
}

impl Span {
    /// Where spans are exported and this one is sampled, it takes the caller's place in `trace`.
    pub fn start(method: &'static str, trace: &mut Option<Trace>) -> Option<Span> {
        let (_, tracer) = EXPORT.get()?;
        let caller =
            trace.iter().fold(Context::new(), |root, trace| root.with_remote_span_context(trace.context.clone()));
        let builder = tracer.span_builder(method).with_kind(SpanKind::Server);
        let span =
            builder.with_attributes([KeyValue::new("mcp.method.name", method)]).start_with_context(tracer, &caller);
        let context = Some(span.span_context().clone()).filter(SpanContext::is_sampled)?;
        let parent = format!("00-{}-{}-{:02x}", context.trace_id(), context.span_id(), context.trace_flags());
        *trace = Some(Trace { parent, state: trace.take().and_then(|caller| caller.state), context });
        Some(Span(span))
    }

    /// Neither the person nor the arguments go to the collector. The request id leads to them in the audit.
    pub fn end(mut self, name: String, facts: [(&'static str, &str); 3], has_failed: bool) {
        self.0.update_name(name);
        self.0.set_attributes(facts.map(|(key, value)| KeyValue::new(key, value.to_owned())));
        self.0.set_attributes(super::request_id().map(|id| KeyValue::new("postern.request_id", id)));
        if has_failed {
            self.0.set_status(Status::error(""));
        }
    }
}
