//! The log on stderr, as text or as one JSON object a line.

use std::fmt;
use std::io::{self, IsTerminal};

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use super::queue::Stderr;
use crate::config::LogFormat;
use crate::util::clock;

/// The target of the line that each call gets.
pub const CALLS: &str = "postern::calls";
/// The target of an audit record that only the log has. No filter hides it.
pub const UNSTORED: &str = "postern::unstored";
/// The target of what an operator must be told at any log level.
pub const NOTICES: &str = "postern::notices";
pub const CHECKPOINTS: &str = "postern::checkpoints";

/// The server's log, which never makes a call wait for its reader. `default` is the filter unless `RUST_LOG` gives one.
pub fn start_log(format: LogFormat, default: &str) {
    start(format, default, BoxMakeWriter::new(Stderr::start()));
}

pub fn start_command_log() {
    start(LogFormat::Text, "error", BoxMakeWriter::new(io::stderr));
}

fn start(format: LogFormat, default: &str, writer: BoxMakeWriter) {
    let wanted = std::env::var("RUST_LOG").unwrap_or_else(|_| default.to_owned());
    // A person at a terminal has the audit for that. `RUST_LOG` can still ask for it.
    let calls = if format == LogFormat::Text { format!("{CALLS}=off,") } else { String::new() };
    // At their finer levels these crates log URLs and tool arguments, which may hold secrets.
    let quiet = "rmcp=off,reqwest=warn,hyper_util=warn,h2=warn";
    let filter = EnvFilter::new(format!("{calls}{wanted},{UNSTORED}=error,{NOTICES}=warn,{quiet}"));
    // A log that cannot be written, as on a full disk, must not stop the calls.
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(writer).log_internal_errors(false);
    match format {
        LogFormat::Text => log.with_target(false).with_ansi(io::stderr().is_terminal()).fmt_fields(TextFields).init(),
        LogFormat::Json => log.event_format(Json).init(),
    }
}

struct TextFields;

impl<'w> FormatFields<'w> for TextFields {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        DefaultFields::new().format_fields(writer.by_ref(), fields)?;
        super::request_id().map_or(Ok(()), |id| write!(writer, " request_id={id}"))
    }
}

struct Json;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Json {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = Line(Map::new());
        line.set("time", clock::now().to_string());
        line.set("level", event.metadata().level().as_str().to_lowercase());
        event.record(&mut line);
        if let Some(id) = super::request_id() {
            line.set("request_id", &*id);
        }
        writeln!(writer, "{}", Value::Object(line.0))
    }
}

struct Line(Map<String, Value>);

impl Line {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }
}
