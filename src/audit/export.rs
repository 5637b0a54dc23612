//! The record as JSON lines or CSV: one line for each call and each event.

use std::io::Write;

use anyhow::{Context, Result};
use futures_util::{Stream, StreamExt, stream};
use regex::Captures;

use super::record::IS_SHOWN;
use super::{Audit, Entry, Filter, Length, chain, index};
use crate::db;
use crate::util::spreadsheet;
use crate::util::text::INVISIBLE;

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

impl Audit {
    pub async fn export(&self, format: Format, mut out: impl Write) -> Result<()> {
        out.write_all(&format.header()?)?;
        // The end is fixed first, so a call that finishes during the export still has one line.
        let end = self.checkpoint().await?.seq;
        let (mut after, shown) = (0, IS_SHOWN.replace('?', &end.to_string()));
        while let page = chain::page(&self.db, after, end, &shown).await?
            && !page.is_empty()
        {
            for stored in page {
                after = stored.seq;
                out.write_all(&format.line(stored.into())?)?;
            }
        }
        Ok(out.flush()?)
    }

    /// Every line that matches, newest first. A page is read only when the one before has been taken.
    pub async fn export_matching(
        &self,
        format: Format,
        mut filter: Filter,
    ) -> db::Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        let extent = index::extent(&self.db).await?;
        (filter.before, filter.limit) = (None, 200);
        let pages = stream::try_unfold((self.clone(), Some(filter)), move |(audit, filter)| async move {
            let Some(mut filter) = filter else { return Ok(None) };
            let found = audit.search_within(extent, &filter, Length::Whole).await?;
            let lines: Result<Vec<_>> = found.entries.into_iter().map(|entry| format.line(entry)).collect();
            filter.before = found.next;
            Ok(Some((lines?.concat(), (audit, found.next.and(Some(filter))))))
        });
        Ok(stream::iter([format.header()]).chain(pages))
    }
}

impl Format {
    fn header(self) -> Result<Vec<u8>> {
        match self {
            Format::Jsonl => Ok(Vec::new()),
            Format::Csv => spreadsheet::line(&CSV_HEADER.map(String::from)),
        }
    }

    fn line(self, entry: Entry) -> Result<Vec<u8>> {
        match self {
            Format::Jsonl => {
                let line = serde_json::to_string(&entry);
                Ok((line.with_context(|| format!("audit record {} is damaged", entry.seq))? + "\n").into())
            }
            Format::Csv => spreadsheet::line(&cells(entry)),
        }
    }
}

fn cells(entry: Entry) -> [String; 12] {
    let (tool, event) = if entry.is_event() { (None, Some(entry.name)) } else { (Some(entry.name), None) };
    let cells = [
        Some(entry.seq.to_string()),
        Some(entry.time.to_string()),
        entry.email,
        entry.client,
        tool,
        event,
        entry.class,
        entry.arguments,
        entry.outcome,
        entry.duration_ms.map(|duration| duration.to_string()),
        entry.approved_by,
        Some(entry.detail),
    ];
    cells.map(|cell| as_text(&cell.unwrap_or_default()))
}

/// Keeps a spreadsheet from running the cell as a formula, and the cell from hiding or reordering text.
fn as_text(cell: &str) -> String {
    let escape = |found: &Captures<'_>| match &found[0] {
        kept @ ("\t" | "\n" | "\r") => kept.to_owned(),
        // As JSON spells them, so that a cell of JSON keeps its meaning.
        unseen => unseen.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    spreadsheet::guarded(&INVISIBLE.replace_all(cell, escape))
}
