//! Reads a stored board's cards, a few at a time.

use std::sync::Arc;

use sqlx::AssertSqlSafe;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::address::{number, numbered};
use super::model::folded;
use super::rewrite::Pending;
use super::size::LARGEST_CARD;
use super::{Card, blocking};
use crate::db::{self, Db, sql};
use crate::util::clock::Time;

pub const COLUMNS: &str =
    "number, title, column_name, properties, body, archived, created_at, edited_at, moved_at, version, revision";
/// By name, since the id of a board that is gone may pass to one that the caller does not reach.
const OF_BOARD: &str = "FROM cards WHERE board_id = (SELECT id FROM boards WHERE folded = $1)";
/// Both databases know a text's length without reading it.
const SIZE: &str = "CAST(octet_length(title) + octet_length(properties) + octet_length(body) AS BIGINT)";
const CARDS_AT_ONCE: usize = 2000;

pub type Row = (i64, String, String, String, String, i64, Option<Time>, Option<Time>, Option<Time>, i64, i64);

/// Held while a card over [`LARGEST_CARD`] is in memory. Never wait for one while holding one, or a transaction.
pub type Permit = Option<OwnedSemaphorePermit>;

#[derive(Clone)]
pub struct Rows {
    db: Db,
    board: String,
    pending: Arc<Pending>,
    oversized: Arc<Semaphore>,
}

/// With whether a pending rewrite has changed it.
pub fn card(row: Row, pending: &Pending) -> db::Result<(Card, bool)> {
    let (number, title, column, values, body, archived, created, edited, moved, version, revision) = row;
    let (id, values) = (numbered(number), serde_json::from_str(&values).map_err(db::corrupt)?);
    let mut card = Card { id, title, column, values, body, archived: archived != 0, created, edited, moved, version };
    let has_changed = pending.apply(&mut card, revision);
    Ok((card, has_changed))
}

/// How many of the cards with these sizes to read next.
pub fn batch_len(sizes: impl Iterator<Item = usize>) -> usize {
    let mut total = 0;
    let fitting = sizes.take(CARDS_AT_ONCE).take_while(|size| {
        total += size;
        total <= LARGEST_CARD
    });
    fitting.count().max(1)
}

impl Rows {
    pub fn new(db: &Db, board: &str, pending: Pending, oversized: &Arc<Semaphore>) -> Rows {
        Rows { db: db.clone(), board: folded(board), pending: Arc::new(pending), oversized: oversized.clone() }
    }

    /// Each card's number and bytes, in order.
    pub async fn sizes(&self) -> db::Result<Vec<(i64, usize)>> {
        let mut sizes: Vec<(i64, usize)> = Vec::new();
        loop {
            let part =
                format!("SELECT number, {SIZE} {OF_BOARD} AND number > $2 ORDER BY number LIMIT {CARDS_AT_ONCE}");
            let part = sql(AssertSqlSafe(part)).bind(&self.board).bind(sizes.last().map_or(-1, |last| last.0));
            let part: Vec<(i64, i64)> = part.all(&self.db).await?;
            sizes.extend(part.iter().map(|(number, size)| (*number, *size as usize)));
            if part.len() < CARDS_AT_ONCE {
                return Ok(sizes);
            }
        }
    }

    /// The cards of these numbers and sizes that are still there, in order.
    pub async fn read(&self, wanted: &[(i64, usize)]) -> db::Result<(Vec<Card>, Permit)> {
        let permit = self.permit(wanted).await;
        let numbers = Vec::from_iter(wanted.iter().map(|(number, _)| number.to_string())).join(",");
        let query =
            sql(AssertSqlSafe(format!("SELECT {COLUMNS} {OF_BOARD} AND number IN ({numbers}) ORDER BY number")));
        let rows: Vec<Row> = query.uncached().bind(&self.board).all(&self.db).await?;
        let pending = self.pending.clone();
        let cards = move || rows.into_iter().map(|row| Ok(card(row, &pending)?.0)).collect::<db::Result<_>>();
        blocking(move || Ok((cards()?, permit))).await?
    }

    pub async fn find(&self, id: &str) -> db::Result<Option<(Card, Permit)>> {
        let Some(wanted) = self.sizes_of(number(id)).await?.pop() else { return Ok(None) };
        let (mut cards, permit) = self.read(&[wanted]).await?;
        Ok(cards.pop().map(|card| (card, permit)))
    }

    /// For a card that a transaction is going to read.
    pub async fn permit_for(&self, id: &str) -> db::Result<Permit> {
        Ok(self.permit(&self.sizes_of(number(id)).await?).await)
    }

    /// As [`Rows::sizes`], of those of these cards that are there.
    pub async fn sizes_of(&self, numbers: impl IntoIterator<Item = i64>) -> db::Result<Vec<(i64, usize)>> {
        let numbers = Vec::from_iter(numbers.into_iter().chain([-1]).map(|number| number.to_string())).join(",");
        let query =
            sql(AssertSqlSafe(format!("SELECT number, {SIZE} {OF_BOARD} AND number IN ({numbers}) ORDER BY number")));
        let found: Vec<(i64, i64)> = query.uncached().bind(&self.board).all(&self.db).await?;
        Ok(found.into_iter().map(|(number, size)| (number, size as usize)).collect())
    }

    pub async fn permit(&self, cards: &[(i64, usize)]) -> Permit {
        let bytes: usize = cards.iter().map(|(_, size)| size).sum();
        if bytes > LARGEST_CARD { self.oversized.clone().acquire_owned().await.ok() } else { None }
    }
}
