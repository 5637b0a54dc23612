//! The boards that are kept in the database.

pub mod bulk;
pub mod cards;
pub mod changes;
pub mod schema;

use sqlx::AssertSqlSafe;

use super::address::numbered;
use super::loss;
use super::model::{Board, Card, Schema, folded};
use super::rewrite::Pending;
use crate::builtin::Loss;
use crate::db::{self, Db, Source, Tx, sql};
use crate::util::clock::Time;

pub const MAX_BOARDS: i64 = 1000;
const HEAD: &str = "id, name, properties, rewrites, last_number, revision, version, changed_at";

#[derive(sqlx::FromRow)]
pub struct Head {
    pub id: i64,
    pub name: String,
    properties: String,
    rewrites: String,
    /// It keeps a deleted card's number from coming back.
    last_number: i64,
    pub revision: i64,
    pub version: String,
    changed_at: Time,
}

fn text<'a>(statement: String) -> db::Query<'a> {
    sql(AssertSqlSafe(statement))
}

impl Head {
    pub fn schema(&self) -> db::Result<Schema> {
        serde_json::from_str(&self.properties).map_err(db::corrupt)
    }

    pub fn pending(&self) -> db::Result<Pending> {
        serde_json::from_str(&self.rewrites).map_err(db::corrupt)
    }

    /// Yet without its cards.
    pub fn board(&self) -> db::Result<Board> {
        let (name, version) = (self.name.clone(), self.version.clone());
        Ok(Board { name, schema: self.schema()?, cards: Vec::new(), changed: self.changed_at, version })
    }

    /// Under which its cards' comments and history are kept.
    pub fn key(&self) -> String {
        self.id.to_string()
    }
}

pub async fn names(db: &Db) -> db::Result<Vec<String>> {
    let names = sql("SELECT name FROM boards WHERE hidden_at IS NULL ORDER BY id").all(db).await?;
    Ok(names.into_iter().map(|(name,)| name).collect())
}

/// Those that have a card of this number.
pub async fn names_with(db: &Db, number: i64) -> db::Result<Vec<String>> {
    let names = sql("SELECT name FROM boards WHERE hidden_at IS NULL
                     AND EXISTS (SELECT 1 FROM cards WHERE board_id = boards.id AND number = $1) ORDER BY id");
    Ok(names.bind(number).all(db).await?.into_iter().map(|(name,)| name).collect())
}

pub async fn head<'a>(source: impl Into<Source<'a>>, name: &str) -> db::Result<Option<Head>> {
    let head = text(format!("SELECT {HEAD} FROM boards WHERE folded = $1 AND hidden_at IS NULL"));
    head.bind(&folded(name)).optional(source).await
}

/// Every change to a board starts here, so its writers take turns.
async fn lock(tx: &mut Tx, name: &str) -> db::Result<Option<Head>> {
    let lock =
        text(format!("UPDATE boards SET version = version WHERE folded = $1 AND hidden_at IS NULL RETURNING {HEAD}"));
    lock.bind(&folded(name)).optional(tx).await
}

async fn count<'a>(source: impl Into<Source<'a>>, board_id: i64) -> db::Result<usize> {
    let (count,): (i64,) = sql("SELECT COUNT(*) FROM cards WHERE board_id = $1").bind(board_id).one(source).await?;
    Ok(count as usize)
}

/// What would go with the board, and how many cards. A change after `head` was read makes the digest stale.
pub async fn loss<'a>(source: impl Into<Source<'a>>, head: &Head) -> db::Result<(Loss, usize)> {
    let (mut source, pending) = (source.into(), head.pending()?);
    let count = count(source.again(), head.id).await?;
    let first =
        sql("SELECT number, column_name, title, revision FROM cards WHERE board_id = $1 ORDER BY number LIMIT $2");
    let first: Vec<(i64, String, String, i64)> = first.bind(head.id).bind(loss::MAX_NAMED as i64).all(source).await?;
    let named = first.into_iter().map(|(number, column, title, revision)| {
        let mut card = Card { column, ..Card::default() };
        pending.apply(&mut card, revision);
        loss::line(&numbered(number), &card.column, &title)
    });
    Ok((loss::of_board(&head.name, &head.version, count, named.collect()), count))
}
