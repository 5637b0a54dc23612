//! Reads a stored board's cards, a few at a time.

use std::sync::Arc;

use sqlx::AssertSqlSafe;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::address::{number, numbered};
use super::model::folded;
use super::size::LARGEST_CARD;
use super::{Card, blocking};
use crate::db::{self, Db, sql};
use crate::util::clock::Time;

pub const COLUMNS: &str = "number, title, column_name, properties, body, archived, created_at, edited_at, moved_at";
/// By name, since the id of a board that is gone may pass to one that the caller does not reach.
const OF_BOARD: &str = "FROM cards WHERE board_id = (SELECT id FROM boards WHERE folded = $1)";
/// Both databases know a text's length without reading it.
const SIZE: &str = "CAST(octet_length(title) + octet_length(properties) + octet_length(body) AS BIGINT)";
const CARDS_AT_ONCE: usize = 2000;

pub type Row = (i64, String, String, String, String, i64, Option<Time>, Option<Time>, Option<Time>);

/// Held while a card over [`LARGEST_CARD`] is in memory. Never wait for one while holding one, or a transaction.
pub type Permit = Option<OwnedSemaphorePermit>;

#[derive(Clone)]
pub struct Rows {
    db: Db,
    board: String,
    oversized: Arc<Semaphore>,
}

pub fn card((number, title, column, values, body, archived, created, edited, moved): Row) -> db::Result<Card> {
    let values = serde_json::from_str(&values).map_err(db::corrupt)?;
    Ok(Card { id: numbered(number), title, column, values, body, archived: archived != 0, created, edited, moved })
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
    pub fn new(db: &Db, board: &str, oversized: &Arc<Semaphore>) -> Rows {
        Rows { db: db.clone(), board: folded(board), oversized: oversized.clone() }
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
        let permit = self.permit(wanted.iter().map(|(_, size)| size).sum()).await;
        let numbers = Vec::from_iter(wanted.iter().map(|(number, _)| number.to_string())).join(",");
        let query =
            sql(AssertSqlSafe(format!("SELECT {COLUMNS} {OF_BOARD} AND number IN ({numbers}) ORDER BY number")));
        let rows: Vec<Row> = query.uncached().bind(&self.board).all(&self.db).await?;
        blocking(move || Ok((rows.into_iter().map(card).collect::<db::Result<_>>()?, permit))).await?
    }

    pub async fn find(&self, id: &str) -> db::Result<Option<(Card, Permit)>> {
        let Some(wanted) = self.size_of(id).await? else { return Ok(None) };
        let (mut cards, permit) = self.read(&[wanted]).await?;
        Ok(cards.pop().map(|card| (card, permit)))
    }

    /// For a card that a transaction is going to read.
    pub async fn permit_for(&self, id: &str) -> db::Result<Permit> {
        Ok(self.permit(self.size_of(id).await?.map_or(0, |(_, size)| size)).await)
    }

    async fn size_of(&self, id: &str) -> db::Result<Option<(i64, usize)>> {
        let query = sql(AssertSqlSafe(format!("SELECT number, {SIZE} {OF_BOARD} AND number = $2")));
        let found: Option<(i64, i64)> = query.bind(&self.board).bind(number(id)).optional(&self.db).await?;
        Ok(found.map(|(number, size)| (number, size as usize)))
    }

    async fn permit(&self, bytes: usize) -> Permit {
        if bytes > LARGEST_CARD { self.oversized.clone().acquire_owned().await.ok() } else { None }
    }
}
