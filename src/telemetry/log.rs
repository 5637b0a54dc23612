//! The log on stderr, as text or as one JSON object a line.

use std::fmt;
use std::io::{self, IsTerminal};

use json_subscriber::JsonLayer;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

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
    let quiet = "rmcp=off,reqwest=warn,hyper_util=warn,h2=warn,webauthn_rs_core=off";
    let filter = EnvFilter::new(format!("{calls}{wanted},{UNSTORED}=error,{NOTICES}=warn,{quiet}"));
    let log = tracing_subscriber::registry().with(filter);
    // Neither layer reports its own errors: a log that cannot be written, as on a full disk, must not stop the calls.
    match format {
        LogFormat::Text => {
            let text = tracing_subscriber::fmt::layer().with_writer(writer).log_internal_errors(false);
            log.with(text.with_target(false).with_ansi(io::stderr().is_terminal()).fmt_fields(TextFields)).init();
        }
        LogFormat::Json => {
            let mut json = JsonLayer::new(writer);
            json.log_internal_errors(false).with_flattened_event();
            json.add_dynamic_field("time", |_, _| Some(clock::now().to_string()));
            json.add_dynamic_field("level", |event, _| Some(event.metadata().level().as_str().to_lowercase()));
            json.add_dynamic_field("request_id", |_, _| super::request_id());
            log.with(json).init();
        }
    }
}

struct TextFields;

impl<'w> FormatFields<'w> for TextFields {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        DefaultFields::new().format_fields(writer.by_ref(), fields)?;
        super::request_id().map_or(Ok(()), |id| write!(writer, " request_id={id}"))
    }
}
