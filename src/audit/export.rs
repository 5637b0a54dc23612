//! The record as JSON lines or CSV: one line for each call and each event.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{Stream, StreamExt, stream};
use regex::Captures;
use sqlx::AssertSqlSafe;

use super::record::IS_SHOWN;
use super::{Audit, Entry, Filter, Length, index};
use crate::db::{self, sql};
use crate::util::clock;
use crate::util::spreadsheet;
use crate::util::text::INVISIBLE;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
}

const POLL: Duration = Duration::from_millis(250);
const HELD_BACK: Duration = Duration::from_secs(10);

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
    /// Every line that matches, oldest first. With `follow` it never ends.
    pub async fn export(&self, format: Format, mut filter: Filter, follow: bool, mut out: impl Write) -> Result<()> {
        out.write_all(&format.header()?)?;
        (filter.after, filter.limit) = (filter.after.or(Some(0)), 200);
        loop {
            // The end is fixed first, so a call that finishes during the export still has one line.
            let extent = index::extent(&self.db).await?;
            let end =
                if follow { self.settled_up_to(filter.after.unwrap_or(0), extent.head).await? } else { extent.head };
            filter.before = end.checked_add(1);
            loop {
                let found = self.search_within(extent, &filter, Length::Whole).await?;
                found.entries.into_iter().try_for_each(|entry| anyhow::Ok(out.write_all(&format.line(entry)?)?))?;
                filter.after = filter.after.max(found.next.or(Some(end)));
                if found.next.is_none() {
                    break;
                }
            }
            out.flush()?;
            if !follow {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// The record before the first write that has only just begun. Waiting for it gives most calls a single line.
    async fn settled_up_to(&self, after: i64, head: i64) -> db::Result<i64> {
        let open = format!(
            "SELECT MIN(seq) FROM audit WHERE seq > $1 AND seq <= $2 AND time > $3 AND kind = 'intent' AND {}",
            IS_SHOWN.replace('?', "$2")
        );
        let first = sql(AssertSqlSafe(open)).bind(after.max(head - 100_000)).bind(head).bind(clock::now() - HELD_BACK);
        Ok(first.one::<(Option<i64>,)>(&self.db).await?.0.map_or(head, |seq| seq - 1))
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
            *(if filter.after.is_some() { &mut filter.after } else { &mut filter.before }) = found.next;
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
