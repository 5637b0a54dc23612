//! A change to one card of a stored board.

use serde_json::json;

use super::{Head, changes, count, lock, text};
use crate::builtin::board::activity::{self, Edited, Thread};
use crate::builtin::board::address::{number, numbered};
use crate::builtin::board::draft::Edit;
use crate::builtin::board::loss;
use crate::builtin::board::model::{Card, MAX_CARDS, no_card};
use crate::builtin::board::rows::{COLUMNS, card};
use crate::builtin::{BuiltinContext, Result, refused};
use crate::db::{self, Db, Tx, sql};

const ROWS_AT_ONCE: usize = 200;

/// Adds the cards, or replaces those of their numbers. `revision` is the board's.
pub(super) async fn put(
    db: &Db,
    tx: &mut Tx,
    board_id: i64,
    revision: i64,
    cards: &[&Card],
    author: &str,
) -> db::Result<()> {
    let changes = Vec::from_iter(COLUMNS.split(", ").skip(1).map(|column| format!("{column} = excluded.{column}")));
    for cards in cards.chunks(ROWS_AT_ONCE) {
        let values = cards.iter().map(|card| serde_json::to_string(&card.values));
        let values: Vec<String> = values.collect::<serde_json::Result<_>>().map_err(db::corrupt)?;
        let mut insert = text(format!(
            "INSERT INTO cards (board_id, created_by, {COLUMNS}) VALUES {} ON CONFLICT (board_id, number) DO UPDATE SET {}",
            db.placeholders(cards.len(), changes.len() + 3),
            changes.join(", "),
        ));
        for (card, values) in cards.iter().zip(&values) {
            insert = insert.bind(board_id).bind(author).bind(number(&card.id)).bind(&card.title).bind(&card.column);
            insert = insert.bind(values).bind(&card.body).bind(i64::from(card.archived));
            insert =
                insert.bind(card.created).bind(card.edited).bind(card.moved).bind(card.version.max(1)).bind(revision);
        }
        insert.run(tx).await?;
    }
    Ok(())
}

/// As [`put`], for a card whose values are stored already. They can be most of it.
async fn put_all_but_values(tx: &mut Tx, board_id: i64, revision: i64, card: &Card) -> db::Result<()> {
    let update = sql("UPDATE cards SET title = $3, column_name = $4, body = $5, archived = $6, edited_at = $7,
                      moved_at = $8, version = $9, revision = $10 WHERE board_id = $1 AND number = $2");
    let update = update.bind(board_id).bind(number(&card.id)).bind(&card.title).bind(&card.column).bind(&card.body);
    let update = update.bind(i64::from(card.archived)).bind(card.edited).bind(card.moved);
    update.bind(card.version).bind(revision).run(tx).await.map(drop)
}

/// `None` if there is no such board.
pub async fn edit(db: &Db, name: &str, edit: Edit<'_>, context: &BuiltinContext) -> Result<Option<Edited>> {
    let (mut tx, now) = (db.begin().await?, context.now);
    let Some(head) = lock(&mut tx, name).await? else { return Ok(None) };
    let before = head.schema()?;
    let (mut schema, mut are_values_stored) = (before.clone(), false);
    let edited = match edit {
        Edit::Add(_) if head.last_number >= MAX_CARDS as i64 && count(&mut tx, head.id).await? >= MAX_CARDS => {
            return Err(refused(format!("The board has {MAX_CARDS} cards, and no room for more.")));
        }
        Edit::Add(draft) => Edited::new(
            None,
            Card { id: numbered(head.last_number + 1), version: 1, ..draft.create(&mut schema, now)? },
        ),
        Edit::Update(id, draft) => {
            let (old, was_rewritten) = find(&mut tx, &head, id).await?;
            let card = draft.apply(&mut schema, &old, now)?;
            if card == old {
                return Ok(Some(Edited::new(None, old)));
            }
            are_values_stored = !was_rewritten && card.values == old.values;
            Edited::new(Some(&old), Card { version: old.version + 1, ..card })
        }
        Edit::Delete(id) => Edited::new(None, find(&mut tx, &head, id).await?.0),
    };
    let (card, thread) = (&edited.card, Thread::new(head.key(), &edited.card.id));
    if let Edit::Delete(_) = edit {
        context.check_loss(&loss::of_card(&head.name, card, thread.comment_count(&mut tx).await?))?;
        let delete = sql("DELETE FROM cards WHERE board_id = $1 AND number = $2");
        delete.bind(head.id).bind(number(&card.id)).run(&mut tx).await?;
        thread.delete(&mut tx).await?;
    } else {
        match are_values_stored {
            true => put_all_but_values(&mut tx, head.id, head.revision + 1, card).await?,
            false => put(db, &mut tx, head.id, head.revision + 1, &[card], &context.email).await?,
        }
        thread.add_change(&mut tx, context, &edited).await?;
    }
    if schema != before {
        let update = sql("UPDATE boards SET properties = $2 WHERE id = $1");
        update.bind(head.id).bind(&json!(schema).to_string()).run(&mut tx).await?;
    }
    changes::record(&mut tx, &head, number(&card.id), now).await?;
    tx.commit().await?;
    Ok(Some(edited))
}

/// `None` if there is no such board.
pub async fn comment(
    db: &Db,
    name: &str,
    id: &str,
    text: &str,
    context: &BuiltinContext,
) -> Result<Option<activity::Comment>> {
    let mut tx = db.begin().await?;
    let Some(head) = lock(&mut tx, name).await? else { return Ok(None) };
    let find = sql("SELECT number FROM cards WHERE board_id = $1 AND number = $2").bind(head.id).bind(number(id));
    let (number,) = find.optional(&mut tx).await?.ok_or_else(|| no_card(id))?;
    let comment = Thread::new(head.key(), &numbered(number)).add_comment(&mut tx, context, text).await?;
    changes::record(&mut tx, &head, Some(number), context.now).await?;
    tx.commit().await?;
    Ok(Some(comment))
}

/// With whether a pending rewrite has changed it.
async fn find(tx: &mut Tx, head: &Head, id: &str) -> Result<(Card, bool)> {
    let find = text(format!("SELECT {COLUMNS} FROM cards WHERE board_id = $1 AND number = $2"));
    let row = find.bind(head.id).bind(number(id)).optional(tx).await?.ok_or_else(|| no_card(id))?;
    Ok(card(row, &head.pending()?)?)
}

/// Those of these numbers that are there, each with whether a pending rewrite has changed it.
pub(super) async fn read(
    tx: &mut Tx,
    head: &Head,
    numbers: impl Iterator<Item = i64>,
) -> db::Result<Vec<(Card, bool)>> {
    let (numbers, pending) = (Vec::from_iter(numbers.map(|number| number.to_string())).join(","), head.pending()?);
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    let select = text(format!("SELECT {COLUMNS} FROM cards WHERE board_id = $1 AND number IN ({numbers})"));
    select.uncached().bind(head.id).all(tx).await?.into_iter().map(|row| card(row, &pending)).collect()
}
