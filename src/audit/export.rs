//! The record as JSON lines or CSV: one line for each call and each event.

use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Audit;
use super::chain::{self, Stored};
use super::record::EVENT;
use crate::clock::Time;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
}

const CSV_HEADER: [&str; 12] = [
    "seq",
    "time",
    "user",
    "client",
    "tool",
    "event",
    "class",
    "arguments",
    "outcome",
    "duration_ms",
    "approved_by",
    "detail",
];

/// An intent is shown only where no later record says how its call ended.
const SHOWN: &str = "kind <> 'intent' OR NOT EXISTS \
    (SELECT 1 FROM audit closing WHERE closing.intent = audit.seq AND closing.seq <= $2)";

#[derive(Serialize)]
struct Line<'a> {
    seq: i64,
    time: Time,
    user: &'a Option<String>,
    client: &'a Option<String>,
    #[serde(flatten)]
    subject: Subject<'a>,
    detail: &'a RawValue,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Subject<'a> {
    Event {
        event: &'a str,
    },
    Call {
        tool: &'a str,
        class: &'a Option<String>,
        arguments: &'a RawValue,
        outcome: &'a Option<String>,
        duration_ms: Option<i64>,
        approved_by: &'a Option<String>,
    },
}

impl Audit {
    pub async fn export(&self, format: Format, mut out: impl Write) -> Result<()> {
        if let Format::Csv = format {
            out.write_all(&csv_line(CSV_HEADER.map(String::from))?)?;
        }
        // The end is fixed first, so a call that finishes during the export still has one line.
        let end = self.checkpoint().await?.seq;
        let mut after = 0;
        while let page = chain::page(&self.db, after, end, SHOWN).await?
            && !page.is_empty()
        {
            for stored in page {
                after = stored.seq;
                out.write_all(&match format {
                    Format::Jsonl => json_line(&stored).with_context(|| format!("audit record {after} is damaged"))?,
                    Format::Csv => csv_line(cells(stored))?,
                })?;
            }
        }
        Ok(out.flush()?)
    }
}

fn json_line(Stored { seq, record, .. }: &Stored) -> Result<Vec<u8>> {
    let subject = if record.kind == EVENT {
        Subject::Event { event: &record.name }
    } else {
        Subject::Call {
            tool: &record.name,
            class: &record.class,
            arguments: serde_json::from_str(record.arguments.as_deref().unwrap_or("null"))?,
            outcome: &record.outcome,
            duration_ms: record.duration_ms,
            approved_by: &record.approved_by,
        }
    };
    let detail = serde_json::from_str(&record.detail)?;
    let mut line = serde_json::to_vec(&Line {
        seq: *seq,
        time: record.time,
        user: &record.email,
        client: &record.client,
        subject,
        detail,
    })?;
    line.push(b'\n');
    Ok(line)
}

fn cells(Stored { seq, record, .. }: Stored) -> [String; 12] {
    let (tool, event) = if record.kind == EVENT { (None, Some(record.name)) } else { (Some(record.name), None) };
    let cells = [
        Some(seq.to_string()),
        Some(record.time.to_string()),
        record.email,
        record.client,
        tool,
        event,
        record.class,
        record.arguments,
        record.outcome,
        record.duration_ms.map(|duration| duration.to_string()),
        record.approved_by,
        Some(record.detail),
    ];
    cells.map(|cell| as_text(cell.unwrap_or_default()))
}

/// Keeps a spreadsheet from running the cell as a formula.
fn as_text(cell: String) -> String {
    let starts_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if starts_formula || cell.starts_with(['\t', '\r', '\n']) { format!("'{cell}") } else { cell }
}

fn csv_line(cells: [String; 12]) -> Result<Vec<u8>> {
    // A cell with a semicolon or tab is quoted too, for spreadsheets that split on those.
    let style = if cells.iter().any(|cell| cell.contains([';', '\t'])) {
        csv::QuoteStyle::Always
    } else {
        csv::QuoteStyle::Necessary
    };
    let mut writer = csv::WriterBuilder::new().quote_style(style).from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(writer.into_inner()?)
}
