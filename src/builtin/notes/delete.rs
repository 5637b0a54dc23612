//! Deleting a note, and what that would take away.

use serde_json::json;

use super::model::no_note;
use super::store::{self, Turn};
use super::{Author, Note, Notes, Viewer, lessons};
use crate::builtin::{Loss, Result, refused};
use crate::crypto;
use crate::db::{self, Source, Tx, sql};
use crate::util::text::shortened;

/// In bytes, of the text and of each merged lesson.
const SHOWN: usize = 1000;

pub struct Deleted {
    pub ids: Vec<i64>,
    /// For the audit, and so `None` for a private note.
    pub title: Option<String>,
    /// The memories that colleagues' merged lessons have become.
    pub given_back: Vec<Note>,
}

impl Notes {
    /// Takes all parts of what was saved. `check` may refuse, and nothing changes after it.
    pub async fn delete(&self, by: &Author, id: i64, check: impl FnOnce(&Loss) -> Result<()>) -> Result<Deleted> {
        let mut turn = Turn::take(&self.db).await?;
        let note = store::seen(&mut turn.tx, &by.viewer, id).await?;
        if !by.may_change(&note) {
            return Err(refused(format!("Only its author, {}, or an admin can delete note {id}.", note.author)));
        }
        check(&loss(&mut turn.tx, &note).await?)?;
        let (ids, given_back) = (turn.remove(note.item).await?, lessons::give_back(&mut turn, &note).await?);
        let title = (!note.is_private()).then_some(note.title);
        let detail = json!({ "ids": ids, "title": title, "author": note.author });
        self.commit(turn.end().await?, by, "notes.deleted", detail).await?;
        Ok(Deleted { ids, title, given_back })
    }

    pub async fn lost_with(&self, viewer: &Viewer, id: i64) -> Result<Loss> {
        loss(&self.db, &store::seen(&self.db, viewer, id).await?).await
    }
}

/// For a person who is removed. Nobody could ever read these again.
pub async fn delete_private(tx: &mut Tx, user_id: &str) -> db::Result<()> {
    let items =
        sql("SELECT id FROM notes WHERE owner = $1 AND id = item").bind(user_id).all::<(i64,)>(&mut *tx).await?;
    for (item,) in items {
        let next = sql("UPDATE note_counter SET last_revision = last_revision + 1 RETURNING last_revision");
        let (revision,) = next.one(&mut *tx).await?;
        store::remove(tx, item, revision).await?;
    }
    for rest in ["DELETE FROM note_receipts WHERE owner = $1", "DELETE FROM note_versions WHERE owner = $1"] {
        sql(rest).bind(user_id).run(tx).await?;
    }
    Ok(())
}

/// The text and the digest come from one reading of the parts.
async fn loss<'s>(source: impl Into<Source<'s>>, &Note { id, item, .. }: &Note) -> Result<Loss> {
    let parts = store::parts(source, item).await?;
    let note = parts.iter().find(|part| part.id == id).ok_or_else(|| no_note(id))?;
    // Without what Postern works out by itself, such as a summary: that is no loss.
    let written = |part: &Note| json!([part.id, part.title, part.url, part.given_tags, part.content, part.lesson]);
    let digest =
        crypto::sha256_hex(String::from_iter(parts.iter().map(|part| crypto::sha256_hex(written(part).to_string()))));
    let others = if parts.len() > 1 { format!(" All {} parts of it go.", parts.len()) } else { String::new() };
    let (title, author, start) = (&note.title, &note.author, shortened(note.content.trim(), SHOWN));
    // A reviewer may be the one who reads this.
    if note.is_private() {
        return Ok(Loss {
            text: format!("Note {id}, which is private to {author}, and so not shown here.{others}"),
            digest,
        });
    }
    let mut text = format!("Note {id}: {title}\nBy {author}. Only they or an admin can delete it.{others}\n\n{start}");
    for report in note.lesson.iter().flat_map(|lesson| &lesson.merged) {
        let fate = if report.author == *author { "goes too" } else { "becomes a memory of theirs" };
        let lesson = shortened(&report.markdown(), SHOWN);
        text += &format!("\n\nA lesson by {} was merged into it, and {fate}:\n{lesson}", report.author);
    }
    Ok(Loss { text, digest })
}
