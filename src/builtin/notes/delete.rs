//! Deleting a note, and what that would take away.

use serde_json::json;

use super::model::no_note;
use super::store::{self, Turn};
use super::{Author, Note, Notes};
use crate::builtin::{Loss, Result, refused};
use crate::crypto;
use crate::db::{Source, sql};
use crate::util::text::shortened;

/// In bytes, of the text and of each merged lesson.
const SHOWN: usize = 1000;

impl Author {
    pub fn may_delete(&self, note: &Note) -> bool {
        self.is_admin || self.name == note.author
    }
}

impl Notes {
    /// Takes all parts of what was saved, and gives their ids and its title. `check` may refuse, and nothing changes after it.
    pub async fn delete(
        &self,
        by: &Author,
        id: i64,
        check: impl FnOnce(&Loss) -> Result<()>,
    ) -> Result<(Vec<i64>, String)> {
        let mut turn = Turn::take(&self.db).await?;
        let note = store::note(&mut turn.tx, id).await?.ok_or_else(|| no_note(id))?;
        if !by.may_delete(&note) {
            return Err(refused(format!("Only its author, {}, or an admin can delete note {id}.", note.author)));
        }
        check(&loss(&mut turn.tx, &note).await?)?;
        let gone = sql("DELETE FROM notes WHERE item = $1 RETURNING id").bind(note.item).all(&mut turn.tx).await?;
        let mut ids = Vec::from_iter(gone.into_iter().map(|(id,): (i64,)| id));
        ids.sort_unstable();
        // A receipt that was promoted holds the same words.
        sql("DELETE FROM note_receipts WHERE note_id = $1").bind(note.item).run(&mut turn.tx).await?;
        let tell = sql("INSERT INTO note_deletions (revision, item) VALUES ($1, $2)").bind(turn.next_revision());
        tell.bind(note.item).run(&mut turn.tx).await?;
        let detail = json!({ "ids": ids, "title": note.title, "author": note.author });
        self.commit(turn.end().await?, by, "notes.deleted", detail).await?;
        Ok((ids, note.title))
    }

    pub async fn lost_with(&self, id: i64) -> Result<Loss> {
        loss(&self.db, &store::note(&self.db, id).await?.ok_or_else(|| no_note(id))?).await
    }
}

/// The text and the digest come from one reading of the parts.
async fn loss<'s>(source: impl Into<Source<'s>>, &Note { id, item, .. }: &Note) -> Result<Loss> {
    let parts = store::parts(source, item).await?;
    let note = parts.iter().find(|part| part.id == id).ok_or_else(|| no_note(id))?;
    let others = if parts.len() > 1 { format!(" All {} parts of it go.", parts.len()) } else { String::new() };
    let (title, author, start) = (&note.title, &note.author, shortened(note.content.trim(), SHOWN));
    let mut text = format!("Note {id}: {title}\nBy {author}. Only they or an admin can delete it.{others}\n\n{start}");
    for report in note.lesson.iter().flat_map(|lesson| &lesson.merged) {
        let lesson = shortened(&report.markdown(), SHOWN);
        text += &format!("\n\nA lesson by {} was merged into it, and goes too:\n{lesson}", report.author);
    }
    // Without what Postern works out by itself, such as a summary: that is no loss.
    let written = |part: &Note| json!([part.id, part.title, part.url, part.given_tags, part.content, part.lesson]);
    let digests = String::from_iter(parts.iter().map(|part| crypto::sha256_hex(written(part).to_string())));
    Ok(Loss { text, digest: crypto::sha256_hex(digests) })
}
