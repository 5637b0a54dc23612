//! Whole boards come and go a few cards at a time, out of sight. SQLite has one writer, and every call needs it.

use std::time::Duration;

use serde_json::json;

use super::{MAX_BOARDS, cards, head, lock, loss};
use crate::builtin::board::address::number;
use crate::builtin::board::model::{Board, Card, folded};
use crate::builtin::board::rows::batch_len;
use crate::builtin::{BuiltinContext, Result, refused};
use crate::crypto;
use crate::db::{self, Db, Durability, Tx, sql};
use crate::util::clock::{self, Time};

pub(super) const CARDS_IN_A_COMMIT: usize = 600;
/// Another process looks for the lock each millisecond.
const PAUSE: Duration = Duration::from_millis(4);
/// An import that has not gone on for this long was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
/// As `hidden_at`, of a board that is only waiting to be purged.
const DISCARDED: Time = Time(0);

/// A board that nobody sees. It goes by a name that no board can have, since its id may be used again.
pub struct Hidden(String);

impl Hidden {
    pub fn new() -> Hidden {
        Hidden(format!("/{}", crypto::new_id()))
    }

    /// Every card must have a number of its own.
    pub async fn fill(&self, db: &Db, board: &Board, author: &str) -> Result<()> {
        let mut tx = db.begin().await?;
        check_room(&mut tx, &board.name).await?;
        let last_number = board.cards.iter().filter_map(|card| number(&card.id)).max().unwrap_or(0);
        let add = sql("INSERT INTO boards (id, name, folded, properties, last_number, version, changed_at, hidden_at)
                       SELECT COALESCE(MAX(id), 0) + 1, $1, $1, $2, $3, $4, $5, $6 FROM boards");
        let (schema, version) = (json!(board.schema).to_string(), crypto::new_id());
        add.bind(&self.0)
            .bind(&schema)
            .bind(last_number)
            .bind(&version)
            .bind(board.changed)
            .bind(clock::now())
            .run(&mut tx)
            .await?;
        tx.commit().await?;

        let mut rest = &board.cards[..];
        while !rest.is_empty() {
            let (batch, later) =
                rest.split_at(batch_len(rest.iter().take(CARDS_IN_A_COMMIT).map(|card| card.raw_size())));
            // The commit that publishes it makes these durable too.
            let mut tx = db.begin_with(Durability::ProcessCrash).await?;
            let touch = sql("UPDATE boards SET hidden_at = $2 WHERE folded = $1 AND hidden_at > 0 RETURNING id");
            let (id,) = touch.bind(&self.0).bind(clock::now()).one(&mut tx).await?;
            cards::put(db, &mut tx, id, 0, &Vec::<&Card>::from_iter(batch.iter().map(AsRef::as_ref)), author).await?;
            commit_and_pause(tx).await?;
            rest = later;
        }
        Ok(())
    }

    /// The whole board appears when `tx` commits.
    pub async fn publish(&self, tx: &mut Tx, name: &str) -> Result<()> {
        check_room(tx, name).await?;
        let publish = sql(
            "UPDATE boards SET name = $2, folded = $3, hidden_at = NULL WHERE folded = $1 AND hidden_at > 0 RETURNING id",
        );
        publish.bind(&self.0).bind(name).bind(&folded(name)).one::<(i64,)>(tx).await?;
        Ok(())
    }

    /// Does nothing once it is published. What a failure leaves, [`purge_abandoned`] takes later.
    pub async fn purge(&self, db: &Db) -> db::Result<()> {
        loop {
            let mut tx = db.begin().await?;
            let lock =
                sql("UPDATE boards SET hidden_at = $2 WHERE folded = $1 RETURNING id").bind(&self.0).bind(DISCARDED);
            let Some((id,)): Option<(i64,)> = lock.optional(&mut tx).await? else { return Ok(()) };
            let cards = sql(
                "DELETE FROM cards WHERE board_id = $1 AND number IN (SELECT number FROM cards WHERE board_id = $1 LIMIT $2)",
            );
            let events = sql(
                "DELETE FROM card_events WHERE board = $1 AND (card, seq) IN (SELECT card, seq FROM card_events WHERE board = $1 LIMIT $2)",
            );
            let (key, most) = (id.to_string(), CARDS_IN_A_COMMIT as i64);
            if cards.bind(id).bind(most).run(&mut tx).await? + events.bind(&key).bind(most).run(&mut tx).await?
                < most as u64
            {
                sql("DELETE FROM boards WHERE id = $1").bind(id).run(&mut tx).await?;
                return tx.commit().await;
            }
            commit_and_pause(tx).await?;
        }
    }
}

/// Other writers get their turn.
pub(super) async fn commit_and_pause(tx: Tx) -> db::Result<()> {
    tx.commit().await?;
    tokio::time::sleep(PAUSE).await;
    Ok(())
}

/// It holds until the transaction ends.
async fn check_room(tx: &mut Tx, name: &str) -> Result<()> {
    tx.advisory_lock("boards").await?;
    if let Some(existing) = head(&mut *tx, name).await? {
        return Err(refused(format!("There is a board {:?} already.", existing.name)));
    }
    match sql("SELECT COUNT(*) FROM boards WHERE hidden_at IS NULL").one(tx).await? {
        (MAX_BOARDS..,) => Err(refused(format!("There are {MAX_BOARDS} boards, and no room for more."))),
        _ => Ok(()),
    }
}

/// Takes it out of sight at once, and tells how many cards it had. `None` if there is no such board.
pub async fn hide(db: &Db, name: &str, context: &BuiltinContext) -> Result<Option<(Hidden, usize)>> {
    let (mut tx, hidden) = (db.begin().await?, Hidden::new());
    let Some(head) = lock(&mut tx, name).await? else { return Ok(None) };
    let (loss, count) = loss(&mut tx, &head).await?;
    context.check_loss(&loss)?;
    let hide = sql("UPDATE boards SET name = $2, folded = $2, hidden_at = $3 WHERE id = $1");
    hide.bind(head.id).bind(&hidden.0).bind(DISCARDED).run(&mut tx).await?;
    tx.commit().await?;
    Ok(Some((hidden, count)))
}

/// What a process that was killed has left of an import or a delete.
pub async fn purge_abandoned(db: &Db, now: Time) -> db::Result<()> {
    for (name,) in sql("SELECT folded FROM boards WHERE hidden_at < $1").bind(now - ABANDONED_AFTER).all(db).await? {
        Hidden(name).purge(db).await?;
    }
    Ok(())
}
