//! The cards of the default board.

use schemars::JsonSchema;
use serde::Serialize;

use crate::clock::Time;
use crate::db::{self, Db, sql};

pub const INBOX: &str = "Inbox";
pub const COLUMNS: [&str; 3] = [INBOX, "Doing", "Done"];

const BOARD: i64 = 1;

#[derive(Serialize, JsonSchema)]
pub struct Card {
    /// The card's number, such as `T-001`.
    pub id: String,
    pub title: String,
    pub column: String,
}

type Row = (i64, String, String);

fn card((number, title, column): Row) -> Card {
    Card { id: format!("T-{number:03}"), title, column }
}

/// Takes `T-007` as people and models also write it: `t-7`, `T7`, `7`.
fn number(id: &str) -> Option<i64> {
    let id = id.trim();
    let digits = id.strip_prefix(['T', 't']).map_or(id, |rest| rest.strip_prefix('-').unwrap_or(rest));
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

pub async fn list(db: &Db, column: Option<&str>) -> db::Result<Vec<Card>> {
    let query = sql(
        "SELECT number, title, column_name FROM cards WHERE board_id = $1 AND column_name = COALESCE($2, column_name) ORDER BY number",
    );
    Ok(query.bind(BOARD).bind(column).all(db).await?.into_iter().map(card).collect())
}

pub async fn find(db: &Db, id: &str) -> db::Result<Option<Card>> {
    let query = sql("SELECT number, title, column_name FROM cards WHERE board_id = $1 AND number = $2");
    Ok(query.bind(BOARD).bind(number(id)).optional(db).await?.map(card))
}

pub async fn add(db: &Db, title: &str, author: &str, now: Time) -> db::Result<Card> {
    let mut tx = db.begin().await?;
    // A counter, not the highest card, so that a deleted card's number is never used again.
    let next = sql("UPDATE boards SET last_number = last_number + 1 WHERE id = $1 RETURNING last_number");
    let (number,): (i64,) = next.bind(BOARD).one(&mut tx).await?;
    sql("INSERT INTO cards (board_id, number, title, column_name, created_by, created_at) VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(BOARD)
        .bind(number)
        .bind(title)
        .bind(INBOX)
        .bind(author)
        .bind(now)
        .run(&mut tx)
        .await?;
    tx.commit().await?;
    Ok(card((number, title.to_owned(), INBOX.to_owned())))
}

pub async fn delete(db: &Db, id: &str) -> db::Result<Option<Card>> {
    let mut tx = db.begin().await?;
    let delete = sql("DELETE FROM cards WHERE board_id = $1 AND number = $2 RETURNING number, title, column_name");
    let deleted = delete.bind(BOARD).bind(number(id)).optional(&mut tx).await?;
    tx.commit().await?;
    Ok(deleted.map(card))
}
