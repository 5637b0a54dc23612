//! Finding records. The index only says where to look: each record is then checked itself.

mod candidates;
mod criteria;
mod filter;

use std::time::{Duration, Instant};

use sqlx::AssertSqlSafe;
use tokio::task::spawn_blocking;

pub use criteria::Criteria;
pub use filter::Filter;

use super::batch::{self, SIZE, Size};
use super::index::{self, Extent};
use super::{Audit, Entry};
use crate::db::{self, sql};
use crate::util::clock::Time;
use candidates::Candidates;

/// Records checked by one statement.
const AT_ONCE: usize = 512;
/// No index serves a search for text, so one request looks through this many records, for this long.
const TEXT_BUDGET: (usize, Duration) = (50_000, Duration::from_millis(100));
/// Other searches come near this only while a backlog is being indexed.
const BUDGET: (usize, Duration) = (usize::MAX, Duration::from_secs(2));
/// A page ends before its arguments and details pass this, unless it would be empty.
const PAGE_BYTES: usize = 4 << 20;
const BRIEF_BYTES: usize = 2000;
const COLUMNS: &str =
    "seq, time, kind, name, email, client, class, outcome, duration_ms, approved_by, arguments, detail, intent";

#[derive(Clone, Copy)]
pub enum Length {
    Whole,
    /// Only the start of a call's arguments and detail, which may then no longer be JSON.
    Brief,
}

#[derive(Default)]
pub struct Found {
    /// Newest first, unless the filter has `after`.
    pub entries: Vec<Entry>,
    /// The cursor with which to go on, unless the search reached the last record.
    pub next: Option<i64>,
    /// Set if it gave up before the page was full: the time of the last record that it looked at.
    pub stopped_at: Option<Time>,
}

impl Audit {
    pub async fn search(&self, filter: &Filter, length: Length) -> db::Result<Found> {
        let turn = self.searching.lock().await;
        let extent = index::extent(&self.db).await?;
        drop(turn);
        self.search_within(extent, filter, length).await
    }

    pub(super) async fn search_within(&self, extent: Extent, filter: &Filter, length: Length) -> db::Result<Found> {
        let (most, max_wait) = if filter.spellings.is_empty() { BUDGET } else { TEXT_BUDGET };
        let (started, limit) = (Instant::now(), filter.limit as usize);
        let mut candidates = Candidates::new(&self.db, filter, extent);
        let (mut entries, mut bytes, mut looked_at, mut last) = (Vec::<Entry>::new(), 0, 0, None);
        // The candidates in hand, and those of them that meet the condition and are not yet read.
        let (mut seqs, mut unread) = (Vec::new(), Vec::new());
        loop {
            let _turn = self.searching.lock().await;
            if unread.is_empty() {
                looked_at += seqs.len();
                seqs = candidates.next(AT_ONCE).await?;
            }
            if seqs.is_empty() {
                return Ok(Found { entries, ..Found::default() });
            }
            if let Some(last) = last.filter(|_| looked_at >= most || started.elapsed() > max_wait) {
                let time = sql("SELECT time FROM audit WHERE seq >= $1 ORDER BY seq LIMIT 1").bind(last);
                let (time,) = time.one(&self.db).await?;
                return Ok(Found { entries, next: Some(last), stopped_at: Some(time) });
            }
            if unread.is_empty() {
                // One more than the page holds tells whether there is another.
                let wanted = if filter.is_all_sql() { limit + 1 - entries.len() } else { AT_ONCE };
                unread = self.check(&seqs, filter, extent.head, wanted).await?;
            }
            let batch = batch::take(&mut unread);
            for entry in self.read(&batch, filter, length).await? {
                bytes += entry.arguments.as_ref().map_or(0, String::len) + entry.detail.len();
                if let Some(oldest) = entries.last().filter(|_| entries.len() == limit || bytes > PAGE_BYTES) {
                    return Ok(Found { next: Some(oldest.seq), entries, stopped_at: None });
                }
                entries.push(entry);
            }
            last = if unread.is_empty() { &seqs } else { &batch }.last().copied();
        }
    }

    /// Those of `seqs` that pass the filter's SQL.
    async fn check(&self, seqs: &[i64], filter: &Filter, head: i64, most: usize) -> db::Result<Vec<Size>> {
        let (among, condition) = (among(seqs), filter.condition(head));
        let clauses = condition.clauses.join(" AND ");
        let text =
            format!("SELECT {SIZE} FROM audit WHERE seq {among} AND {clauses} ORDER BY {} LIMIT {most}", order(filter));
        condition.params.into_iter().fold(sql(AssertSqlSafe(text)).uncached(), db::Query::bind).all(&self.db).await
    }

    /// Those of `seqs` that pass the rest of the filter.
    async fn read(&self, seqs: &[i64], filter: &Filter, length: Length) -> db::Result<Vec<Entry>> {
        if seqs.is_empty() {
            return Ok(Vec::new());
        }
        let text = format!("SELECT {COLUMNS} FROM audit WHERE seq {} ORDER BY {}", among(seqs), order(filter));
        let entries: Vec<Entry> = sql(AssertSqlSafe(text)).uncached().all(&self.db).await?;
        let filter = filter.clone();
        // Megabytes of text would stall the calls on this thread.
        let sift =
            move || entries.into_iter().filter(|entry| filter.admits(entry)).map(|entry| length.of(entry)).collect();
        spawn_blocking(sift).await.map_err(db::corrupt)
    }

    /// An intent's number gives the record that closed it, if one has, so a link to a running call lasts.
    pub async fn find(&self, seq: i64) -> db::Result<Option<Entry>> {
        let text =
            format!("SELECT {COLUMNS} FROM audit WHERE seq = COALESCE((SELECT seq FROM audit WHERE intent = $1), $1)");
        sql(AssertSqlSafe(text)).bind(seq).optional(&self.db).await
    }
}

impl Length {
    fn of(self, mut entry: Entry) -> Entry {
        if matches!(self, Length::Brief) && !entry.is_event() {
            for text in entry.arguments.iter_mut().chain([&mut entry.detail]) {
                *text = text[..text.floor_char_boundary(BRIEF_BYTES)].to_owned();
            }
        }
        entry
    }
}

fn order(filter: &Filter) -> &'static str {
    if filter.after.is_some() { "seq" } else { "seq DESC" }
}

fn among(seqs: &[i64]) -> String {
    match seqs {
        [first, .., last] if first.abs_diff(*last) == seqs.len() as u64 - 1 => {
            format!("BETWEEN {} AND {}", first.min(last), first.max(last))
        }
        _ => format!("IN ({})", seqs.iter().map(i64::to_string).collect::<Vec<_>>().join(",")),
    }
}
