//! A change to a stored board's columns and properties. It takes effect at once, and its cards are rewritten later.

use serde_json::json;

use super::bulk::{CARDS_IN_A_COMMIT, commit_and_pause};
use super::{Head, cards, changes, lock};
use crate::builtin::board::rewrite::{Effect, Pending, Rewrite};
use crate::builtin::board::rows::{Rows, batch_len};
use crate::builtin::board::{Schema, Snapshot};
use crate::db::{self, Db, Tx, sql};
use crate::util::clock::Time;

/// How many cards may have changed since a snapshot, and still be looked at under the board's lock.
const MAX_RECHECKED: usize = 50;

/// False if the board has changed since `seen` in a way that matters: in its schema, or in what would be lost.
pub async fn replace(db: &Db, seen: &Snapshot, schema: &Schema, rewrites: &[Rewrite], now: Time) -> db::Result<bool> {
    let mut tx = db.begin().await?;
    let Some(head) = lock(&mut tx, &seen.name).await? else { return Ok(false) };
    let since = changes::since(&mut tx, (seen.revision, &seen.version), &head).await?;
    let Some(since) = since.filter(|since| since.len() <= MAX_RECHECKED) else { return Ok(false) };
    let mut changed = cards::read(&mut tx, &head, since.iter().map(|change| change.number)).await?;
    let loses =
        changed.iter_mut().any(|(card, _)| rewrites.iter().any(|each| matches!(each.apply(card), Effect::Lost(_))));
    if loses || head.schema()? != seen.schema {
        return Ok(false);
    }
    let mut pending = head.pending()?;
    pending.0.extend(rewrites.iter().map(|rewrite| (head.revision + 1, rewrite.clone())));
    sql("UPDATE boards SET properties = $2 WHERE id = $1")
        .bind(head.id)
        .bind(&json!(schema).to_string())
        .run(&mut tx)
        .await?;
    set_pending(&mut tx, &head, &pending).await?;
    changes::record(&mut tx, &head, None, now).await?;
    tx.commit().await?;
    Ok(true)
}

async fn set_pending(tx: &mut Tx, head: &Head, pending: &Pending) -> db::Result<()> {
    sql("UPDATE boards SET rewrites = $2 WHERE id = $1")
        .bind(head.id)
        .bind(&json!(pending).to_string())
        .run(tx)
        .await
        .map(drop)
}

/// The boards that have cards to rewrite.
pub async fn unfinished(db: &Db) -> db::Result<Vec<String>> {
    let names = sql("SELECT name FROM boards WHERE rewrites <> '[]' AND hidden_at IS NULL").all(db).await?;
    Ok(names.into_iter().map(|(name,)| name).collect())
}

/// Stores each card as it is read anyway, so that what was deleted is gone.
pub async fn finish(db: &Db, start: &Head, rows: &Rows) -> db::Result<()> {
    let is_the_same = |head: &Head| head.id == start.id && head.revision >= start.revision;
    let sizes = rows.sizes().await?;
    let mut rest = &sizes[..];
    while !rest.is_empty() {
        let (batch, later) = rest.split_at(batch_len(rest.iter().take(CARDS_IN_A_COMMIT).map(|(_, size)| *size)));
        let (_permit, mut tx) = (rows.permit(batch).await, db.begin().await?);
        let Some(head) = lock(&mut tx, &start.name).await?.filter(is_the_same) else { return Ok(()) };
        let read = cards::read(&mut tx, &head, batch.iter().map(|(number, _)| *number)).await?;
        let changed = Vec::from_iter(read.iter().filter(|(_, has_changed)| *has_changed).map(|(card, _)| card));
        cards::put(db, &mut tx, head.id, head.revision, &changed, "").await?;
        commit_and_pause(tx).await?;
        rest = later;
    }
    let (mut tx, done) = (db.begin().await?, start.pending()?);
    let Some(head) = lock(&mut tx, &start.name).await?.filter(is_the_same) else { return Ok(()) };
    let mut pending = head.pending()?;
    pending.0.retain(|each| !done.0.contains(each));
    set_pending(&mut tx, &head, &pending).await?;
    tx.commit().await
}
