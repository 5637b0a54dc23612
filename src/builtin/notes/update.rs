//! Correcting a note. It keeps its id, and what it was goes into its history.

use std::sync::Arc;

use serde_json::json;

use super::memory::Memory;
use super::save::{self, link_digest, owned_digest, text_digest};
use super::store::{self, Turn};
use super::{Author, Kind, Note, Notes, Saved, Status, Visibility, blocking, history, lessons, link, model};
use crate::builtin::{Result, refused};
use crate::db::{self, sql};

/// What is `None` stays as it is.
#[derive(Default)]
pub struct Update {
    pub content: Option<String>,
    /// A passage that is there once, and what takes its place.
    pub replacement: Option<(String, String)>,
    pub memory: Option<Memory>,
    pub title: Option<String>,
    pub tags: Option<Vec<String>>,
    pub visibility: Option<Visibility>,
    pub expected_version: Option<i64>,
}

impl Notes {
    /// `id` may be that of any part.
    pub async fn update(self: &Arc<Notes>, by: &Author, id: i64, update: Update) -> Result<Saved> {
        let old = self.whole(&by.viewer, id).await?;
        let (first, is_waiting) = (&old[0], self.llm.is_some());
        let owner = check(by, id, &old, &update)?;
        let whole = Note { owner, title: first.whole_title(old.len()).into(), written: 0, ..first.clone() };
        let mut parts = match first.kind {
            Kind::Memory => vec![memory(whole, update).await?],
            Kind::Text | Kind::Url => {
                let text = String::from_iter(old.iter().map(|part| part.content.as_str()));
                blocking(move || document(Note { is_waiting, ..whole }, text, update)).await??
            }
        };
        if parts.iter().map(written).eq(old.iter().map(written)) {
            return Ok(Saved { status: Status::Unchanged, parts: old, was_retried: false });
        }

        let mut turn = Turn::take(&self.db).await?;
        let now = store::parts(&mut turn.tx, first.item).await?;
        if !now.iter().map(written).eq(old.iter().map(written)) || now[0].version != first.version {
            return Err(refused("Someone changed the note at the same moment. Read it again. Nothing was changed."));
        }
        if let Some(digest) = &parts[0].digest
            && let Some(twin) = store::with_digest(&mut turn.tx, digest).await?.filter(|twin| *twin != first.item)
        {
            return Err(refused(format!("Note {twin} holds the same already. Nothing was changed.")));
        }
        replace(&mut turn, by, &now, &mut parts).await?;
        let detail = json!({ "id": first.item, "version": parts[0].version, "author": first.author });
        self.commit(turn.end().await?, by, "notes.updated", detail).await?;
        self.summarise(&mut parts).await?;
        Ok(Saved { status: Status::Updated, parts, was_retried: false })
    }
}

/// Puts `new` in place of `old`, under the same ids as far as those go.
pub(super) async fn replace(turn: &mut Turn<'_>, by: &Author, old: &[Note], new: &mut [Note]) -> db::Result<()> {
    let Note { item, created, version, .. } = old[0];
    history::keep(&mut turn.tx, old).await?;
    for surplus in old.iter().skip(new.len()) {
        turn.remove(surplus.id).await?;
    }
    for (nth, part) in new.iter_mut().enumerate() {
        part.id = old.get(nth).map_or_else(|| turn.next_id(), |old| old.id);
        (part.item, part.created, part.version, part.written) = (item, created, version + 1, 0);
        (part.author, part.edited) = (old[0].author.clone(), Some((by.name.clone(), by.now)));
    }
    // A receipt that was promoted holds the same words. One that was private stays so.
    let hide = sql("UPDATE note_receipts SET owner = $2 WHERE note_id = $1 AND author = $3 AND owner IS NULL");
    hide.bind(item).bind(&new[0].owner).bind(&old[0].author).run(&mut turn.tx).await?;
    turn.put(&mut Vec::from_iter(new)).await
}

/// Without what Postern works out by itself.
fn written(part: &Note) -> impl PartialEq {
    (&part.title, &part.content, &part.given_tags, &part.owner)
}

/// Gives the owner that the note is to have.
fn check(by: &Author, id: i64, old: &[Note], update: &Update) -> Result<Option<String>> {
    let note = &old[0];
    let is_hidden = update.visibility == Some(Visibility::Private) && !note.is_private();
    let why = match () {
        () if !by.may_change(note) => format!("Only its author, {}, or an admin can update note {id}.", note.author),
        () if update.expected_version.is_some_and(|expected| expected != note.version) => {
            format!("Note {id} is at version {} by now. Read it again.", note.version)
        }
        () if is_hidden && by.name != note.author => "Only its author can make a note private.".into(),
        () if is_hidden && note.lesson.as_ref().is_some_and(|lesson| !lesson.of_colleagues().is_empty()) => {
            "A colleague's lesson is merged into this memory, so it stays the team's.".into()
        }
        () if update.content.is_some() && id != note.id => format!(
            "Note {id} is one of {} parts. Give `old_text` and `new_text`, or the whole text with the id {}.",
            old.len(),
            note.id
        ),
        () => return by.viewer.owner(update.visibility.unwrap_or(note.visibility())),
    };
    Err(refused(format!("{why} Nothing was changed.")))
}

async fn memory(mut note: Note, update: Update) -> Result<Note> {
    if update.content.is_some() || update.replacement.is_some() {
        return Err(refused("A memory's text is made from its fields. Give the corrected `memory`."));
    }
    let mut lesson = note.lesson.take().ok_or_else(|| db::corrupt("a memory without its lesson"))?;
    if let Some(memory) = update.memory {
        lesson = lessons::revised(lesson, memory).await?;
    }
    let own = &mut lesson.first.memory;
    own.title = save::checked_title(update.title)?.or(own.title.take());
    if let Some(tags) = update.tags {
        own.tags = model::tags(&tags)?;
    }
    Ok(lesson.into_note(note))
}

fn document(mut note: Note, old: String, update: Update) -> Result<Vec<Note>> {
    if update.memory.is_some() {
        return Err(refused("`memory` is for a memory. Give `content`, or `old_text` and `new_text`."));
    }
    let text = match (update.content, update.replacement) {
        (Some(_), Some(_)) => return Err(refused("Give `content`, or else `old_text` and `new_text`.")),
        (Some(content), None) => content,
        (None, Some((passage, new))) => match old.matches(&passage).count() {
            1 => old.replacen(&passage, &new, 1),
            count => return Err(refused(format!("`old_text` must be in the note once, and is there {count} times."))),
        },
        (None, None) => old.clone(),
    };
    save::check_content(&text)?;
    let followed = (note.kind == Kind::Text && note.title == model::title_of(&old)).then(|| model::title_of(&text));
    note.title = save::checked_title(update.title)?.or(followed).unwrap_or(note.title);
    note.given_tags = update.tags.map_or(Ok(note.given_tags), |tags| model::tags(&tags))?;
    let digest = note
        .url
        .as_deref()
        .map_or_else(|| Ok(text_digest(&text)), |url| link::parse(url).map(|url| link_digest(&url)))?;
    note.digest = Some(owned_digest(digest, &note.owner));
    // A person may give the text of a page that could not be read.
    note.unread = note.unread.filter(|_| text == old);
    Ok(if note.unread.is_some() { vec![Note { is_waiting: false, ..note }] } else { save::parts(&text, note) })
}
