//! What a file cannot say: the highest number it ever had, and since when each card is as it is.

use std::collections::HashMap;

use serde_json::json;
use sqlx::AssertSqlSafe;

use crate::builtin::board::Card;
use crate::crypto;
use crate::db::{self, Db, Tx, sql};
use crate::util::clock::Time;

const ROWS_AT_ONCE: usize = 500;
/// Other writers get their turn between two transactions. The next reading notes what a failure left out.
const ROWS_IN_A_COMMIT: usize = 10 * ROWS_AT_ONCE;

#[derive(Clone, PartialEq, sqlx::FromRow)]
struct Seen {
    id: String,
    column_name: String,
    fingerprint: String,
    created_at: Time,
    edited_at: Time,
    moved_at: Time,
    version: i64,
}

pub struct History {
    board: String,
    pub last_number: i64,
    pub changed_at: Option<Time>,
    cards: HashMap<String, Seen>,
}

/// How a file differs from its history.
pub struct News {
    board: String,
    last_number: Option<i64>,
    changed_at: Time,
    changed: Vec<Seen>,
    gone: Vec<String>,
}

impl History {
    pub async fn load(db: &Db, board: String) -> db::Result<History> {
        let last =
            sql("SELECT last_number, changed_at FROM live_boards WHERE folded = $1").bind(&board).optional(db).await?;
        let (mut cards, mut after) = (HashMap::new(), String::new());
        loop {
            let part =
                sql("SELECT id, column_name, fingerprint, created_at, edited_at, moved_at, version FROM live_cards
                            WHERE board = $1 AND id > $2 ORDER BY id LIMIT $3");
            let part: Vec<Seen> = part.bind(&board).bind(&after).bind(ROWS_IN_A_COMMIT as i64).all(db).await?;
            let next = part.get(ROWS_IN_A_COMMIT - 1).map(|last| last.id.clone());
            cards.extend(part.into_iter().map(|seen| (seen.id.clone(), seen)));
            let Some(next) = next else { break };
            after = next;
        }
        let (last_number, changed_at) = last.map_or((0, None), |(last, changed_at)| (last, Some(changed_at)));
        Ok(History { board, last_number, changed_at, cards })
    }

    /// For a card whose id changes with an edit.
    pub fn rename(&mut self, old: &str, new: &str) {
        if let Some(seen) = self.cards.get(old).cloned() {
            self.cards.insert(new.into(), seen);
        }
    }

    /// Gives the cards their times. What is new happened when the file was `modified`, at the latest.
    pub fn update(&mut self, cards: &mut [Card], last_number: i64, modified: Time) -> News {
        let (mut before, mut changed) = (std::mem::take(&mut self.cards), Vec::new());
        for card in cards {
            let content = json!([card.title, card.column, card.values, card.body, card.archived]);
            let fingerprint = crypto::sha256_hex(content.to_string())[..16].to_owned();
            let old = before.remove(&card.id);
            let times = old.as_ref().map_or([card.created, card.edited, card.moved], |old| {
                let edited = (old.fingerprint == fingerprint).then_some(old.edited_at);
                [Some(old.created_at), edited, (old.column_name == card.column).then_some(old.moved_at)]
            });
            let [created_at, edited_at, moved_at] = times.map(|time| time.unwrap_or(modified));
            (card.created, card.edited, card.moved) = (Some(created_at), Some(edited_at), Some(moved_at));
            card.version = old.as_ref().map_or(1, |old| old.version + i64::from(old.fingerprint != fingerprint));
            let (id, column_name) = (card.id.clone(), card.column.clone());
            let seen = Seen { id, column_name, fingerprint, created_at, edited_at, moved_at, version: card.version };
            changed.extend((old.as_ref() != Some(&seen)).then(|| seen.clone()));
            self.cards.insert(card.id.clone(), seen);
        }
        let higher = (last_number > self.last_number).then_some(last_number);
        self.last_number = self.last_number.max(last_number);
        let changed_at = self.changed_at.filter(|_| changed.is_empty() && before.is_empty()).unwrap_or(modified);
        self.changed_at = Some(changed_at);
        News { board: self.board.clone(), last_number: higher, changed_at, changed, gone: before.into_keys().collect() }
    }
}

impl News {
    pub async fn save(&self, db: &Db) -> db::Result<()> {
        if self.last_number.is_none() && self.changed.is_empty() && self.gone.is_empty() {
            return Ok(());
        }
        let mut tx = db.begin().await?;
        sql("INSERT INTO live_boards (folded, last_number, changed_at) VALUES ($1, $2, $3) ON CONFLICT (folded)
             DO UPDATE SET changed_at = excluded.changed_at, last_number =
             CASE WHEN live_boards.last_number < excluded.last_number THEN excluded.last_number ELSE live_boards.last_number END")
        .bind(&self.board)
        .bind(self.last_number.unwrap_or(0))
        .bind(self.changed_at)
        .run(&mut tx)
        .await?;
        for (nth, ids) in self.gone.chunks(ROWS_AT_ONCE).enumerate() {
            tx = renewed(db, tx, nth).await?;
            let rows = db.placeholders(ids.len(), 2);
            let delete = sql(AssertSqlSafe(format!("DELETE FROM live_cards WHERE (board, id) IN (VALUES {rows})")));
            ids.iter().fold(delete, |delete, id| delete.bind(&self.board).bind(id)).run(&mut tx).await?;
        }
        for (nth, cards) in self.changed.chunks(ROWS_AT_ONCE).enumerate() {
            tx = renewed(db, tx, nth).await?;
            let mut insert = sql(AssertSqlSafe(format!(
                "INSERT INTO live_cards (board, id, column_name, fingerprint, created_at, edited_at, moved_at, version) VALUES {}
                 ON CONFLICT (board, id) DO UPDATE SET column_name = excluded.column_name,
                 fingerprint = excluded.fingerprint, edited_at = excluded.edited_at, moved_at = excluded.moved_at,
                 version = excluded.version",
                db.placeholders(cards.len(), 8)
            )));
            for seen in cards {
                insert = insert.bind(&self.board).bind(&seen.id).bind(&seen.column_name).bind(&seen.fingerprint);
                insert = insert.bind(seen.created_at).bind(seen.edited_at).bind(seen.moved_at).bind(seen.version);
            }
            insert.run(&mut tx).await?;
        }
        tx.commit().await
    }
}

/// The transaction for the `nth` statement.
async fn renewed(db: &Db, tx: Tx, nth: usize) -> db::Result<Tx> {
    if nth == 0 || !(nth * ROWS_AT_ONCE).is_multiple_of(ROWS_IN_A_COMMIT) {
        return Ok(tx);
    }
    tx.commit().await?;
    db.begin().await
}
