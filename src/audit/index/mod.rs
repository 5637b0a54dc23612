//! What makes the record quick to search and to count. It is derived a block at a time, after the
//! block is full, so that a call writes only its record. Readers take the rest from the record itself.

mod bitmap;
mod fact;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use bitmap::Bitmap;
pub use fact::{Facet, Fact, Field, UNRECORDED};

use super::Audit;
use crate::db::{self, Db, Durability, sql};
use crate::util::clock::Time;

/// Records in a block. Stored bitmaps depend on it.
pub const BLOCK: i64 = 2048;
pub const HOUR: i64 = 3_600_000;
pub const DAY: i64 = 24 * HOUR;
/// Leaves the database to others while a backlog is worked off.
const PAUSE: Duration = Duration::from_millis(5);

/// How far the index and the record go, at one moment.
#[derive(Clone, Copy, sqlx::FromRow)]
pub struct Extent {
    pub blocks: i64,
    pub head: i64,
}

pub async fn extent(db: &Db) -> db::Result<Extent> {
    sql("SELECT blocks, COALESCE((SELECT MAX(seq) FROM audit), 0) AS head FROM audit_progress").one(db).await
}

impl Audit {
    /// Indexes every full block past the watermark. Any number of replicas may run this at once.
    pub async fn catch_up(&self) -> db::Result<()> {
        while let Extent { blocks, head } = extent(&self.db).await?
            && blocks < head / BLOCK
        {
            let facts = Fact::between(&self.db, blocks * BLOCK, (blocks + 1) * BLOCK).await?;
            Block::of(blocks, &facts).store(&self.db).await?;
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }
}

/// Span, facet, start and name.
type TallyKey<'a> = (i64, Facet, i64, Cow<'a, str>);

struct Block<'a> {
    number: i64,
    times: Option<(Time, Time)>,
    /// Each term, with its bitmap.
    terms: Vec<(String, String)>,
    /// Calls and refusals.
    tallies: BTreeMap<TallyKey<'a>, (i64, i64)>,
}

impl<'a> Block<'a> {
    fn of(number: i64, facts: &'a [Fact]) -> Block<'a> {
        let mut terms: BTreeMap<(Field, &str), Bitmap> = BTreeMap::new();
        let mut tallies = BTreeMap::new();
        // An intent that a later block closes stays in the bitmaps. A search checks what it finds.
        let closed: BTreeSet<i64> = facts.iter().filter_map(|fact| fact.intent).collect();
        for fact in facts {
            if !closed.contains(&fact.seq) {
                fact.terms().for_each(|term| terms.entry(term).or_default().insert(fact.seq));
            }
            for count in fact.counts() {
                for span in [HOUR, DAY] {
                    let key = (span, count.facet, floor(fact.time, span).0, count.name.clone());
                    let (calls, refused) = tallies.entry(key).or_insert((0, 0));
                    *calls += count.calls;
                    *refused += count.refused;
                }
            }
        }
        let times = || facts.iter().map(|fact| fact.time);
        let terms = terms.into_iter().map(|((field, value), bitmap)| (field.term(value), bitmap.to_string()));
        Block { number, times: times().min().zip(times().max()), terms: terms.collect(), tallies }
    }

    async fn store(&self, db: &Db) -> db::Result<()> {
        // A lost block is derived again, so no call need wait for this to reach the disk.
        let mut tx = db.begin_with(Durability::ProcessCrash).await?;
        // Whoever moves the watermark stores the block, so nothing is counted twice.
        let claim = sql("UPDATE audit_progress SET blocks = blocks + 1 WHERE blocks = $1").bind(self.number);
        if claim.run(&mut tx).await? == 0 {
            return Ok(());
        }
        if let Some((earliest, latest)) = self.times {
            let insert = sql("INSERT INTO audit_blocks (block, earliest, latest) VALUES ($1, $2, $3)");
            insert.bind(self.number).bind(earliest).bind(latest).run(&mut tx).await?;
        }
        let terms = self.terms.iter().map(|(term, bitmap)| [self.number.into(), term.into(), bitmap.into()]);
        db.insert_rows(&mut tx, "audit_terms (block, term, bitmap)", "", terms.collect()).await?;
        let tallies = self.tallies.iter().map(|((span, facet, start, name), (calls, refused))| {
            [
                (*span).into(),
                facet.as_str().into(),
                (*start).into(),
                (&**name).into(),
                (*calls).into(),
                (*refused).into(),
            ]
        });
        let add = "ON CONFLICT (span, facet, start, name) DO UPDATE SET \
                   calls = audit_tallies.calls + excluded.calls, refused = audit_tallies.refused + excluded.refused";
        db.insert_rows(&mut tx, "audit_tallies (span, facet, start, name, calls, refused)", add, tallies.collect())
            .await?;
        tx.commit().await
    }
}

pub fn floor(time: Time, span: i64) -> Time {
    Time(time.0.saturating_sub(time.0.rem_euclid(span)))
}
