//! The boards that are kept in the database.

use serde_json::json;

use super::address::{number, numbered};
use super::draft::Edit;
use super::loss;
use super::model::{Board, Card, MAX_CARDS, Schema, folded, no_card};
use super::rows::{COLUMNS, batch_len, card};
use crate::builtin::{BuiltinContext, Loss, Result, refused};
use crate::crypto;
use crate::db::{self, Db, Source, Tx, sql};
use crate::util::clock::Time;

pub const MAX_BOARDS: i64 = 1000;

#[derive(sqlx::FromRow)]
pub struct Head {
    id: i64,
    pub name: String,
    properties: String,
    pub version: String,
    changed_at: Time,
}

fn text<'a>(statement: String) -> db::Query<'a> {
    sql(sqlx::AssertSqlSafe(statement))
}

impl Head {
    /// Yet without its cards.
    pub fn into_board(self) -> db::Result<Board> {
        let schema = serde_json::from_str(&self.properties).map_err(db::corrupt)?;
        Ok(Board { name: self.name, schema, cards: Vec::new(), changed: self.changed_at, version: self.version })
    }
}

pub async fn names(db: &Db) -> db::Result<Vec<String>> {
    Ok(sql("SELECT name FROM boards ORDER BY id").all(db).await?.into_iter().map(|(name,)| name).collect())
}

pub async fn head<'a>(source: impl Into<Source<'a>>, name: &str) -> db::Result<Option<Head>> {
    let head = sql("SELECT id, name, properties, version, changed_at FROM boards WHERE folded = $1");
    head.bind(&folded(name)).optional(source).await
}

/// Every card must have a number of its own.
pub async fn insert(tx: &mut Tx, board: &Board, author: &str) -> Result<()> {
    tx.lock("boards").await?;
    if let Some(existing) = head(&mut *tx, &board.name).await? {
        return Err(refused(format!("There is a board {:?} already.", existing.name)));
    }
    let (count, id): (i64, i64) = sql("SELECT COUNT(*), COALESCE(MAX(id), 0) + 1 FROM boards").one(&mut *tx).await?;
    if count >= MAX_BOARDS {
        return Err(refused(format!("There are {MAX_BOARDS} boards, and no room for more.")));
    }
    sql("INSERT INTO boards (id, name, folded, properties, last_number, version, changed_at) VALUES ($1, $2, $3, $4, $5, $6, $7)")
        .bind(id)
        .bind(&board.name)
        .bind(&folded(&board.name))
        .bind(&json!(board.schema).to_string())
        .bind(board.cards.iter().filter_map(|card| number(&card.id)).max().unwrap_or(0))
        .bind(&crypto::new_id())
        .bind(board.changed)
        .run(tx)
        .await?;
    let mut rest = &board.cards[..];
    while !rest.is_empty() {
        let (cards, later) = rest.split_at(batch_len(rest.iter().take(200).map(Card::raw_size)));
        put(tx, id, cards, author).await?;
        rest = later;
    }
    Ok(())
}

/// Adds the cards, or replaces those of their numbers.
async fn put(tx: &mut Tx, board_id: i64, cards: &[Card], author: &str) -> db::Result<()> {
    let row =
        |n: usize| format!("($1, $2, {})", Vec::from_iter((3..12).map(|at| format!("${}", n * 9 + at))).join(", "));
    let changes = Vec::from_iter(COLUMNS.split(", ").skip(1).map(|column| format!("{column} = excluded.{column}")));
    let values = Vec::from_iter(cards.iter().map(|card| json!(card.values).to_string()));
    let statement = format!(
        "INSERT INTO cards (board_id, created_by, {COLUMNS}) VALUES {} ON CONFLICT (board_id, number) DO UPDATE SET {}",
        Vec::from_iter((0..cards.len()).map(row)).join(", "),
        changes.join(", "),
    );
    let mut insert = text(statement).bind(board_id).bind(author);
    for (card, values) in cards.iter().zip(&values) {
        insert = insert.bind(number(&card.id)).bind(&card.title).bind(&card.column).bind(values).bind(&card.body);
        insert = insert.bind(i64::from(card.archived)).bind(card.created).bind(card.edited).bind(card.moved);
    }
    insert.run(tx).await.map(drop)
}

/// `None` if there is no such board.
pub async fn edit(db: &Db, name: &str, edit: Edit<'_>, context: &BuiltinContext) -> Result<Option<Card>> {
    let (author, now) = (&context.email, context.now);
    let mut tx = db.begin().await?;
    // This also makes the board's writers take turns. The counter keeps a deleted card's number from coming back.
    let touch = sql("UPDATE boards SET version = $2, changed_at = $3, last_number = last_number + $4 WHERE folded = $1
                     RETURNING id, name, properties, last_number");
    let (key, version, added) = (folded(name), crypto::new_id(), i64::from(matches!(edit, Edit::Add(_))));
    let touched = touch.bind(&key).bind(&version).bind(now).bind(added).optional(&mut tx).await?;
    let Some((id, name, properties, last_number)): Option<(i64, String, String, i64)> = touched else {
        return Ok(None);
    };
    if added > 0 && last_number > MAX_CARDS as i64 && count(&mut tx, id).await? >= MAX_CARDS {
        return Err(refused(format!("The board has {MAX_CARDS} cards, and no room for more.")));
    }
    let before: Schema = serde_json::from_str(&properties).map_err(db::corrupt)?;
    let mut schema = before.clone();
    let card = match edit {
        Edit::Add(draft) => Card { id: numbered(last_number), ..draft.create(&mut schema, now)? },
        Edit::Update(card_id, draft) => {
            let old = find(&mut tx, id, card_id).await?;
            match draft.apply(&mut schema, &old, now)? {
                same if same == old => return Ok(Some(old)),
                card => card,
            }
        }
        Edit::Delete(card_id) => find(&mut tx, id, card_id).await?,
    };
    if let Edit::Delete(_) = edit {
        context.check_loss(&loss::of_card(&name, &card))?;
        sql("DELETE FROM cards WHERE board_id = $1 AND number = $2")
            .bind(id)
            .bind(number(&card.id))
            .run(&mut tx)
            .await?;
    } else {
        put(&mut tx, id, std::slice::from_ref(&card), author).await?;
    }
    if schema != before {
        sql("UPDATE boards SET properties = $2 WHERE id = $1")
            .bind(id)
            .bind(&json!(schema).to_string())
            .run(&mut tx)
            .await?;
    }
    tx.commit().await?;
    Ok(Some(card))
}

async fn find(tx: &mut Tx, board_id: i64, id: &str) -> Result<Card> {
    let find = text(format!("SELECT {COLUMNS} FROM cards WHERE board_id = $1 AND number = $2"));
    Ok(card(find.bind(board_id).bind(number(id)).optional(tx).await?.ok_or_else(|| no_card(id))?)?)
}

async fn count<'a>(source: impl Into<Source<'a>>, board_id: i64) -> db::Result<usize> {
    let (count,): (i64,) = sql("SELECT COUNT(*) FROM cards WHERE board_id = $1").bind(board_id).one(source).await?;
    Ok(count as usize)
}

/// What would go with the board. A change after `head` was read makes the digest stale, and never the text.
pub async fn loss<'a>(source: impl Into<Source<'a>>, head: &Head) -> db::Result<Loss> {
    let mut source = source.into();
    let count = count(source.again(), head.id).await?;
    let first = sql("SELECT number, column_name, title FROM cards WHERE board_id = $1 ORDER BY number LIMIT $2");
    let first: Vec<(i64, String, String)> = first.bind(head.id).bind(loss::MAX_NAMED as i64).all(source).await?;
    let named = first.iter().map(|(number, column, title)| loss::line(&numbered(*number), column, title));
    Ok(loss::of_board(&head.name, &head.version, count, named.collect()))
}

/// Returns how many cards went with it, or `None` if there is no such board.
pub async fn delete(db: &Db, name: &str, context: &BuiltinContext) -> Result<Option<u64>> {
    let mut tx = db.begin().await?;
    // Every change to a card updates this row first, so none comes between the check and the delete.
    let lock = sql("UPDATE boards SET version = version WHERE folded = $1
                    RETURNING id, name, properties, version, changed_at");
    let Some(head): Option<Head> = lock.bind(&folded(name)).optional(&mut tx).await? else { return Ok(None) };
    context.check_loss(&loss(&mut tx, &head).await?)?;
    let count = sql("DELETE FROM cards WHERE board_id = $1").bind(head.id).run(&mut tx).await?;
    sql("DELETE FROM boards WHERE id = $1").bind(head.id).run(&mut tx).await?;
    tx.commit().await?;
    Ok(Some(count))
}
