//! A batch of records as JSON lines, or as OTLP logs in JSON.

use serde::Serialize;
use serde_json::{Value, json};

use crate::audit::chain::Stored;
use crate::audit::{Checkpoint, Entry};
use crate::config::ShipFormat;

/// A line of the export, with what makes it a link of the chain.
#[derive(Serialize)]
struct Shipped<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    kind: &'a str,
    checkpoint: &'a str,
}

/// Its media type and its text.
pub fn of(format: ShipFormat, page: Vec<Stored>) -> (&'static str, String) {
    let records = page.into_iter().map(|stored| {
        let checkpoint = Checkpoint { seq: stored.seq, hash: stored.hash.clone() }.to_string();
        let entry = Entry::from(stored);
        // A record that was tampered with must not hold up those after it.
        let line = serde_json::to_string(&Shipped { entry: &entry, kind: &entry.kind, checkpoint: &checkpoint })
            .unwrap_or_else(|_| json!({ "seq": entry.seq, "kind": "damaged", "checkpoint": checkpoint }).to_string());
        (entry, checkpoint, line)
    });
    match format {
        ShipFormat::Jsonl => ("application/x-ndjson", records.map(|(.., line)| line + "\n").collect()),
        ShipFormat::Otlp => {
            let records =
                Vec::from_iter(records.map(|(entry, checkpoint, line)| log_record(&entry, &checkpoint, &line)));
            let logs = json!({ "resourceLogs": [{
                "resource": { "attributes": [attribute("service.name", "postern")] },
                "scopeLogs": [{ "scope": { "name": "postern.audit" }, "logRecords": records }],
            }] });
            ("application/json", logs.to_string())
        }
    }
}

fn log_record(entry: &Entry, checkpoint: &str, line: &str) -> Value {
    let texts = [
        ("postern.audit.checkpoint", Some(checkpoint)),
        ("postern.audit.kind", Some(&entry.kind)),
        ("postern.audit.name", Some(&entry.name)),
        ("postern.audit.outcome", entry.outcome.as_deref()),
        ("user.name", entry.email.as_deref()),
    ];
    let texts = texts.into_iter().filter_map(|(key, text)| Some(attribute(key, text?)));
    let seq = json!({ "key": "postern.audit.seq", "value": { "intValue": entry.seq.to_string() } });
    json!({
        "timeUnixNano": entry.time.0.max(0).saturating_mul(1_000_000).to_string(),
        "severityNumber": 9,
        "severityText": "INFO",
        "body": { "stringValue": line },
        "attributes": Vec::from_iter([seq].into_iter().chain(texts)),
    })
}

fn attribute(key: &str, text: &str) -> Value {
    json!({ "key": key, "value": { "stringValue": text } })
}

/// How many records an OTLP collector says that it has not taken.
pub fn rejected(reply: &[u8]) -> u64 {
    let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
    let count = &reply["partialSuccess"]["rejectedLogRecords"];
    count.as_u64().or_else(|| count.as_str()?.parse().ok()).unwrap_or(0)
}
