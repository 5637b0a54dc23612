//! Deleting a note, and what that would take away.

use serde_json::json;

use super::model::{no_note, shortened};
use super::store::{self, Turn};
use super::{Author, Note, Notes};
use crate::builtin::{Result, refused};
use crate::db::sql;

impl Author {
    pub fn may_delete(&self, note: &Note) -> bool {
        self.is_admin || self.name == note.author
    }
}

impl Notes {
    /// Takes all parts of what was saved, and gives their ids.
    pub async fn delete(&self, by: &Author, id: i64) -> Result<Vec<i64>> {
        let mut turn = Turn::take(&self.db).await?;
        let note = store::note(&mut turn.tx, id).await?.ok_or_else(|| no_note(id))?;
        if !by.may_delete(&note) {
            return Err(refused(format!("Only its author, {}, or an admin can delete note {id}.", note.author)));
        }
        let gone = sql("DELETE FROM notes WHERE item = $1 RETURNING id").bind(note.item).all(&mut turn.tx).await?;
        let mut ids = Vec::from_iter(gone.into_iter().map(|(id,): (i64,)| id));
        ids.sort_unstable();
        // A receipt that was promoted holds the same words.
        sql("DELETE FROM note_receipts WHERE note_id = $1").bind(note.item).run(&mut turn.tx).await?;
        let tell = sql("INSERT INTO note_deletions (revision, item) VALUES ($1, $2)").bind(turn.next_revision());
        tell.bind(note.item).run(&mut turn.tx).await?;
        let detail = json!({ "ids": ids, "title": note.title, "author": note.author });
        self.commit(turn.end().await?, by, "notes.deleted", detail).await?;
        Ok(ids)
    }

    pub(super) async fn lost_with(&self, id: i64) -> Result<String> {
        let (note, parts) = self.get(id).await?;
        let others = if parts.len() > 1 { format!(" All {} parts of it go.", parts.len()) } else { String::new() };
        let (title, author, start) = (&note.title, &note.author, shortened(note.content.trim(), 1000));
        Ok(format!("Note {id}: {title}\nBy {author}. Only they or an admin can delete it.{others}\n\n{start}"))
    }
}
