//! Finding records. The index only says where to look: each record is then checked itself.

mod candidates;
mod criteria;
mod filter;

use std::time::{Duration, Instant};

use sqlx::AssertSqlSafe;

pub use criteria::Criteria;
pub use filter::Filter;

use super::index::{self, Extent};
use super::{Audit, Entry};
use crate::clock::Time;
use crate::db::{self, sql};
use candidates::Candidates;

/// Records checked by one statement.
const AT_ONCE: usize = 512;
/// No index serves a search for text, so one request looks through this many records, for this long.
const TEXT_BUDGET: (usize, Duration) = (50_000, Duration::from_millis(100));
/// Other searches come near this only while a backlog is being indexed.
const BUDGET: (usize, Duration) = (usize::MAX, Duration::from_secs(2));

#[derive(Clone, Copy)]
pub enum Length {
    Whole,
    /// Only the start of the arguments and the detail, which may then no longer be JSON.
    Brief,
}

#[derive(Default)]
pub struct Found {
    /// Newest first.
    pub entries: Vec<Entry>,
    /// The cursor with which to go on, unless the search reached the oldest record.
    pub next: Option<i64>,
    /// Set if it gave up before the page was full: the time of the last record that it looked at.
    pub stopped_at: Option<Time>,
}

impl Audit {
    pub async fn search(&self, filter: &Filter, length: Length) -> db::Result<Found> {
        self.search_within(index::extent(&self.db).await?, filter, length).await
    }

    pub(super) async fn search_within(&self, extent: Extent, filter: &Filter, length: Length) -> db::Result<Found> {
        let (most, patience) = if filter.spellings.is_empty() { BUDGET } else { TEXT_BUDGET };
        let (started, limit) = (Instant::now(), filter.limit as usize);
        let mut candidates = Candidates::new(&self.db, filter, extent);
        let (mut entries, mut looked_at, mut last) = (Vec::new(), 0, None);
        while let seqs = candidates.next(AT_ONCE).await?
            && !seqs.is_empty()
        {
            if let Some(last) = last.filter(|_| looked_at >= most || started.elapsed() > patience) {
                let time = sql("SELECT time FROM audit WHERE seq >= $1 ORDER BY seq LIMIT 1").bind(last);
                let (time,) = time.one(&self.db).await?;
                return Ok(Found { entries, next: Some(last), stopped_at: Some(time) });
            }
            // One more than the page holds tells whether there is another.
            entries.extend(self.check(&seqs, filter, extent.head, length, limit + 1 - entries.len()).await?);
            if entries.len() > limit {
                entries.truncate(limit);
                return Ok(Found { next: entries.last().map(|entry| entry.seq), entries, stopped_at: None });
            }
            (looked_at, last) = (looked_at + seqs.len(), seqs.last().copied());
        }
        Ok(Found { entries, ..Found::default() })
    }

    async fn check(
        &self,
        seqs: &[i64],
        filter: &Filter,
        head: i64,
        length: Length,
        most: usize,
    ) -> db::Result<Vec<Entry>> {
        let among = match seqs {
            [newest, .., oldest] if newest - oldest + 1 == seqs.len() as i64 => {
                format!("BETWEEN {oldest} AND {newest}")
            }
            _ => format!("IN ({})", seqs.iter().map(i64::to_string).collect::<Vec<_>>().join(",")),
        };
        let (columns, condition) = (columns(length), filter.condition(head));
        let clauses = condition.clauses.join(" AND ");
        let text =
            format!("SELECT {columns} FROM audit WHERE seq {among} AND {clauses} ORDER BY seq DESC LIMIT {most}");
        condition.params.into_iter().fold(sql(AssertSqlSafe(text)).uncached(), db::Query::bind).all(&self.db).await
    }

    /// An intent's number gives the record that closed it, if one has, so a link to a running call lasts.
    pub async fn find(&self, seq: i64) -> db::Result<Option<Entry>> {
        let text = format!(
            "SELECT {} FROM audit WHERE seq = COALESCE((SELECT seq FROM audit WHERE intent = $1), $1)",
            columns(Length::Whole)
        );
        sql(AssertSqlSafe(text)).bind(seq).optional(&self.db).await
    }
}

fn columns(length: Length) -> String {
    let texts = match length {
        Length::Whole => "arguments, detail",
        Length::Brief => "SUBSTR(arguments, 1, 2000) AS arguments, SUBSTR(detail, 1, 2000) AS detail",
    };
    format!("seq, time, kind, name, email, client, class, outcome, duration_ms, approved_by, {texts}")
}
