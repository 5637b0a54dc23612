//! The numbers of the records that may match, newest first: all of those past the watermark, and
//! before it those that the index points to. Oldest first, they are simply all, so that a feed depends on no index.

use std::collections::VecDeque;

use sqlx::AssertSqlSafe;

use super::Filter;
use crate::audit::index::{BLOCK, Bitmap, Extent};
use crate::db::{self, Db, sql};

const BLOCKS_AT_ONCE: usize = 64;

pub struct Candidates<'a> {
    db: &'a Db,
    filter: &'a Filter,
    /// The last record that is in the index.
    indexed: i64,
    /// Every candidate from this number on has been given.
    before: i64,
    /// For oldest first: every candidate up to this number has been given.
    after: Option<i64>,
    /// The blocks below this number have not been read.
    unread: i64,
    blocks: VecDeque<(i64, Bitmap)>,
    ready: VecDeque<i64>,
}

impl<'a> Candidates<'a> {
    pub fn new(db: &'a Db, filter: &'a Filter, Extent { blocks, head }: Extent) -> Candidates<'a> {
        let before = filter.before.unwrap_or(i64::MAX).min(head.saturating_add(1));
        let unread = blocks.min((before - 1) / BLOCK + 1);
        let (indexed, blocks, ready) = (blocks * BLOCK, VecDeque::new(), VecDeque::new());
        Candidates { db, filter, indexed, before, after: filter.after, unread, blocks, ready }
    }

    /// Up to `most` more. None are given only when none are left.
    pub async fn next(&mut self, most: usize) -> db::Result<Vec<i64>> {
        if let Some(after) = &mut self.after {
            let next = sql("SELECT seq FROM audit WHERE seq > $1 AND seq < $2 ORDER BY seq LIMIT $3");
            let next: Vec<(i64,)> = next.bind(*after).bind(self.before).bind(most as i64).all(self.db).await?;
            *after = next.last().map_or(*after, |(seq,)| *seq);
            return Ok(next.into_iter().map(|(seq,)| seq).collect());
        }
        self.ready.extend((self.indexed + 1..self.before).rev().take(most));
        while self.ready.len() < most && self.before <= self.indexed + 1 {
            match self.blocks.pop_front() {
                Some((block, bitmap)) => self.ready.extend(bitmap.records(block).filter(|seq| *seq < self.before)),
                None if self.unread > 0 => self.read_blocks().await?,
                None => break,
            }
        }
        let next: Vec<i64> = self.ready.drain(..most.min(self.ready.len())).collect();
        self.before = next.last().copied().unwrap_or(self.before);
        Ok(next)
    }

    async fn read_blocks(&mut self) -> db::Result<()> {
        let mut terms = self.filter.terms();
        // One text with every term's bitmap, which is null where a block lacks any of them.
        let bitmap =
            |place| format!(" || (SELECT bitmap FROM audit_terms WHERE block = b.block AND term = ${place}) || ','");
        let mut bitmaps: String = (4..4 + terms.len()).map(bitmap).collect();
        for starts in self.filter.term_starts() {
            let places = 4 + terms.len()..4 + terms.len() + starts.len();
            let any = Vec::from_iter(places.map(|place| format!("substr(term, 1, length(${place})) = ${place}")))
                .join(" OR ");
            bitmaps += &format!(
                " || (SELECT string_agg(bitmap, '') FROM audit_terms WHERE block = b.block AND ({any})) || ','"
            );
            terms.extend(starts);
        }
        // Times are those at which calls began, so neighbouring blocks overlap and any block may reach back.
        let text = format!(
            "SELECT block, ''{bitmaps} FROM audit_blocks b WHERE block < $1 AND latest >= $2 AND earliest < $3
             ORDER BY block DESC LIMIT {BLOCKS_AT_ONCE}"
        );
        let from = self.filter.from.map_or(i64::MIN, |time| time.0);
        let to = self.filter.to.map_or(i64::MAX, |time| time.0);
        let query = sql(AssertSqlSafe(text)).bind(self.unread).bind(from).bind(to);
        let rows: Vec<(i64, Option<String>)> = terms.iter().fold(query, db::Query::bind).all(self.db).await?;

        self.unread = rows.get(BLOCKS_AT_ONCE - 1).map_or(0, |row| row.0);
        for (block, bitmaps) in rows {
            let Some(bitmaps) = bitmaps else { continue };
            let mut shared = Bitmap::FULL;
            for bitmap in bitmaps.split_terminator(',') {
                shared.keep(&bitmap.parse().map_err(db::corrupt)?);
            }
            self.blocks.push_back((block, shared));
        }
        Ok(())
    }
}
