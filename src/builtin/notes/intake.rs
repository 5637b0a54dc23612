//! What becomes of each thing that is saved: a new note, a duplicate, or an update of its file's note.

use serde_json::json;

use super::save::{number, owned_digest};
use super::source::{self, Source};
use super::store::{self, Turn};
use super::{Author, Notes, Saved, Status, update};
use crate::db;

type Entry<'a> = (&'a mut Saved, Option<Source>);

impl Notes {
    /// In one transaction. Leaves in each what became of it.
    pub(super) async fn store(&self, by: &Author, mut all: Vec<Entry<'_>>) -> db::Result<()> {
        let (mut turn, mut written) = (Turn::take(&self.db).await?, 0);
        // New notes are written together, unless one is about to be looked for.
        for nth in 0..all.len() {
            if all[written..nth].iter().any(|(earlier, _)| earlier.parts[0].digest == all[nth].0.parts[0].digest) {
                self.write_new(&mut turn, &mut all[written..nth]).await?;
                written = nth;
            }
            self.place(&mut turn, by, &mut all[nth]).await?;
        }
        self.write_new(&mut turn, &mut all[written..]).await?;

        let with = |status| all.iter().filter(move |(saved, _)| saved.status == status).map(|(saved, _)| &saved.parts);
        let added = Vec::from_iter(with(Status::Created).flatten().map(|part| part.id));
        let updated = Vec::from_iter(with(Status::Updated).map(|parts| parts[0].id));
        let tx = turn.end().await?;
        match (&added[..], &updated[..]) {
            ([], []) => tx.commit().await,
            (_, []) => self.commit(tx, by, "notes.added", json!({ "ids": added })).await,
            _ => self.commit(tx, by, "notes.updated", json!({ "ids": updated, "added": added })).await,
        }
    }

    /// A new note only gets its ids.
    async fn place(&self, turn: &mut Turn<'_>, by: &Author, (saved, source): &mut Entry<'_>) -> db::Result<()> {
        let earlier = match source {
            Some(source) => source.find(&mut turn.tx).await?,
            None => None,
        };
        // What is imported as private must not go into a note of the team's.
        let asked = saved.parts[0].owner.clone();
        let earlier =
            earlier.filter(|(old, _)| by.viewer.sees(&old[0].owner) && (asked.is_none() || old[0].is_private()));
        if let Some((old, _)) = earlier.as_ref().filter(|(old, _)| old[0].owner != asked) {
            saved.parts[0].digest = saved.parts[0].digest.take().map(|digest| owned_digest(digest, &old[0].owner));
            saved.parts.iter_mut().for_each(|part| part.owner.clone_from(&old[0].owner));
        }
        let twin = store::with_digest(&mut turn.tx, saved.parts[0].digest.as_deref().unwrap_or_default()).await?;
        match (earlier, twin) {
            // The note may have been corrected since, and a file that has not changed must not undo that.
            (Some((old, false)), _) => {
                (saved.status, saved.parts) = (Status::Duplicate, old);
                return Ok(());
            }
            (_, Some(item)) => {
                (saved.status, saved.parts) = (Status::Duplicate, store::parts(&mut turn.tx, item).await?)
            }
            (Some((old, true)), None) => {
                saved.status = Status::Updated;
                update::replace(turn, by, &old, &mut saved.parts).await?;
            }
            (None, None) => {
                number(turn, &mut saved.parts);
                return Ok(());
            }
        }
        let own =
            source.iter().filter(|_| saved.parts[0].author == by.name).map(|source| (source, saved.parts[0].item));
        source::point(&self.db, &mut turn.tx, &Vec::from_iter(own)).await
    }

    async fn write_new(&self, turn: &mut Turn<'_>, all: &mut [Entry<'_>]) -> db::Result<()> {
        let (mut notes, mut sources) = (Vec::new(), Vec::new());
        for (saved, source) in all.iter_mut().filter(|(saved, _)| saved.status == Status::Created) {
            sources.extend(source.as_ref().map(|source| (source, saved.parts[0].item)));
            notes.extend(&mut saved.parts);
        }
        turn.put(&mut notes).await?;
        source::point(&self.db, &mut turn.tx, &sources).await
    }
}
