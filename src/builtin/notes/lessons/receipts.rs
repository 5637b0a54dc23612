//! Memories that the quality gate turned away. They are kept whole and outside search, for a person to promote.

use serde_json::json;
use sqlx::AssertSqlSafe;

use super::{Lesson, Submission, Written, write};
use crate::builtin::notes::privacy::IS_SEEN;
use crate::builtin::notes::store::{Turn, parsed};
use crate::builtin::notes::{Author, Note, Notes, Viewer};
use crate::builtin::{Result, refused};
use crate::db::{self, Query, Source, sql};
use crate::util::clock::Time;

const PAGE: usize = 20;

pub struct Receipt {
    pub id: i64,
    pub created: Time,
    pub reasons: Vec<String>,
    pub submission: Submission,
    /// What promoting it would store.
    pub note: Note,
    /// The note that a person made of it.
    pub promoted: Option<i64>,
}

type Row = (i64, String, Time, String, String, Option<i64>, Option<String>);

fn receipt((id, author, created, reasons, submission, promoted, owner): Row) -> db::Result<Receipt> {
    let submission = parsed(&submission)?;
    let note = Lesson::new(&author, &submission).into_note(Note { author, owner, ..Note::default() });
    Ok(Receipt { id, created, reasons: parsed(&reasons)?, submission, note, promoted })
}

/// Its id is one that no note has.
pub(super) async fn add(
    turn: &mut Turn<'_>,
    by: &Author,
    owner: &Option<String>,
    submission: &Submission,
    reasons: &[String],
) -> db::Result<i64> {
    let id = turn.next_id();
    let add = sql(
        "INSERT INTO note_receipts (id, author, created_at, reasons, submission, owner) VALUES ($1, $2, $3, $4, $5, $6)",
    );
    add.bind(id)
        .bind(&by.name)
        .bind(by.now)
        .bind(&json!(reasons).to_string())
        .bind(&json!(submission).to_string())
        .bind(owner)
        .run(&mut turn.tx)
        .await?;
    Ok(id)
}

fn select<'a>(viewer: &'a Viewer, rest: &str) -> Query<'a> {
    let columns = "id, author, created_at, reasons, submission, note_id, owner";
    sql(AssertSqlSafe(format!("SELECT {columns} FROM note_receipts WHERE {IS_SEEN} AND {rest}"))).bind(&viewer.0)
}

async fn find<'s>(source: impl Into<Source<'s>>, viewer: &Viewer, id: i64) -> Result<Receipt> {
    let find = select(viewer, "id = $2").bind(id);
    Ok(receipt(find.optional(source).await?.ok_or_else(|| refused(format!("There is no receipt {id}.")))?)?)
}

impl Notes {
    /// The newest that are not promoted and have an id below `before`, and whether there are more.
    pub async fn receipts(&self, viewer: &Viewer, before: i64) -> db::Result<(Vec<Receipt>, bool)> {
        let list = select(viewer, "note_id IS NULL AND id < $2 ORDER BY id DESC LIMIT $3");
        let rows = list.bind(before).bind(PAGE as i64 + 1).all(&self.db).await?;
        let has_more = rows.len() > PAGE;
        Ok((rows.into_iter().take(PAGE).map(receipt).collect::<db::Result<_>>()?, has_more))
    }

    pub async fn receipt(&self, viewer: &Viewer, id: i64) -> Result<Receipt> {
        find(&self.db, viewer, id).await
    }

    pub async fn discard(&self, by: &Author, id: i64) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let Receipt { note, .. } = find(&mut tx, &by.viewer, id).await?;
        if !by.may_change(&note) {
            return Err(refused(format!("Only its author, {}, or an admin can delete receipt {id}.", note.author)));
        }
        sql("DELETE FROM note_receipts WHERE id = $1").bind(id).run(&mut tx).await?;
        Ok(self.commit(tx, by, "notes.discarded", json!({ "receipt": id, "author": note.author })).await?)
    }

    /// Stores it as if the gate had accepted it, under a better title if one is given.
    pub async fn promote(&self, by: &Author, id: i64, title: &str) -> Result<Written> {
        let _alone = self.remembering.lock().await;
        let Receipt { mut submission, note, .. } = find(&self.db, &by.viewer, id).await?;
        submission.memory.title =
            Some(title.trim().to_owned()).filter(|title| !title.is_empty()).or(submission.memory.title);
        let lesson = Lesson::new(&note.author, &submission);
        let twin = self.twin_of(&lesson, &note.owner).await?;

        let mut turn = Turn::take(&self.db).await?;
        if let Some(note) = find(&mut turn.tx, &by.viewer, id).await?.promoted {
            return Err(refused(format!("It has been promoted already, to note {note}.")));
        }
        let written = write::keep(&mut turn, by, lesson, note.owner, twin).await?;
        sql("UPDATE note_receipts SET note_id = $2 WHERE id = $1").bind(id).bind(written.id).run(&mut turn.tx).await?;
        self.commit(turn.end().await?, by, "notes.promoted", json!({ "receipt": id, "id": written.id })).await?;
        Ok(written)
    }
}
