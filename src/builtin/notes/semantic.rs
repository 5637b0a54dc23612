//! Gives every note its vectors, in the background.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::index::Index;
use super::store::{self, Turn};
use super::{Note, Notes, Viewer, split};
use crate::db::{self, sql};
use crate::search::openai::Fault;
use crate::search::{Encoder, PASSAGE, PASSAGES_AT_ONCE, Vector};
use crate::util::text::shortened;

/// Of a memory, since other notes are split before they have this many.
const MAX_PASSAGES: usize = 80;
const NOTES_AT_ONCE: usize = 16;
/// How long a search waits for the vectors of a few new notes.
const LATEST_WAIT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Progress {
    pub done: usize,
    /// Only keywords find these, until the model takes them.
    pub refused: usize,
    pub total: usize,
    /// Completes "the model".
    pub problem: Option<String>,
}

impl Progress {
    pub fn waiting(&self) -> usize {
        self.total - self.done - self.refused
    }
}

/// A note with a passage that the model refuses gets no vectors, so that it cannot hold up the others.
async fn vectors_of(encoder: &Encoder, notes: &[Note]) -> Result<Vec<Vec<Vector>>, Fault> {
    let passages = Vec::from_iter(notes.iter().map(passages_of));
    let mut vectors = encoder.passages(&passages.concat()).await?.into_iter();
    let of_note = |(note, own): (&Note, &Vec<String>)| {
        let own = Vec::from_iter(vectors.by_ref().take(own.len()));
        Result::from_iter(own).unwrap_or_else(|why| {
            tracing::warn!(note = note.id, "only keywords find a note for now, since the embedding model {why}");
            Vec::new()
        })
    };
    Ok(notes.iter().zip(&passages).map(of_note).collect())
}

fn passages_of(note: &Note) -> Vec<String> {
    let title = if note.has_own_title() { shortened(&note.title, PASSAGE / 4) + "\n" } else { String::new() };
    let pieces = split::pieces(&note.content, PASSAGE).into_iter().map(str::trim).filter(|piece| !piece.is_empty());
    let mut pieces = Vec::from_iter(pieces.take(MAX_PASSAGES));
    pieces.extend(pieces.is_empty().then_some(&*note.title));
    pieces.iter().map(|piece| format!("{title}{piece}")).collect()
}

impl Notes {
    pub async fn catch_up(&self) -> db::Result<()> {
        self.index.catch_up(&self.db).await
    }

    /// `None` without a model.
    pub async fn progress(&self) -> db::Result<Option<Progress>> {
        let counts = |index: &Index| (index.len(), index.unembedded.len(), index.refused.len());
        self.progress_from(self.index.read(&self.db, counts)).await
    }

    /// Of the notes that one person sees.
    pub async fn progress_for(&self, viewer: &Viewer) -> db::Result<Option<Progress>> {
        self.progress_from(self.index.view(&self.db, viewer, |index| index.counts())).await
    }

    async fn progress_from(
        &self,
        counts: impl Future<Output = db::Result<(usize, usize, usize)>>,
    ) -> db::Result<Option<Progress>> {
        let Some(semantic) = &self.semantic else { return Ok(None) };
        let (total, waiting, refused) = counts.await?;
        Ok(Some(Progress { done: total - waiting - refused, refused, total, problem: semantic.problem() }))
    }

    /// The model, or its server's limits, may have changed since it refused a note.
    pub async fn retry_embeddings(&self) -> db::Result<()> {
        let Some(semantic) = &self.semantic else { return Ok(()) };
        semantic.reset_batch_size();
        self.index.requeue_refused(&self.db).await
    }

    /// Loads the model if need be, and embeds a few notes. The newest go first, so a re-indexing delays no save.
    pub async fn embed_some(&self) -> db::Result<Option<Progress>> {
        let Some(semantic) = &self.semantic else { return Ok(None) };
        let _turn = self.embedding.lock().await;
        let newest = |index: &Index| Vec::from_iter(index.unembedded.iter().rev().take(NOTES_AT_ONCE).copied());
        let mut notes = store::these(&self.db, &self.index.read(&self.db, newest).await?).await?;
        let mut bytes = 0;
        notes.retain(|note| {
            bytes += note.content.len();
            bytes - note.content.len() < PASSAGES_AT_ONCE * PASSAGE
        });
        if let Ok(vectors) = &vectors_of(semantic, &notes).await
            && !vectors.is_empty()
        {
            self.store_vectors(&semantic.model_key, &notes, vectors).await?;
        }
        self.progress().await
    }

    /// So that what was just saved is found by its meaning.
    pub(super) async fn embed_the_latest(self: &Arc<Notes>, viewer: &Viewer) -> db::Result<Progress> {
        let progress = self.progress_for(viewer).await?.unwrap_or_default();
        if !(1..=NOTES_AT_ONCE).contains(&progress.waiting()) {
            return Ok(progress);
        }
        let notes = self.clone();
        let _ = timeout(LATEST_WAIT, tokio::spawn(async move { notes.embed_some().await })).await;
        Ok(self.progress_for(viewer).await?.unwrap_or_default())
    }

    async fn store_vectors(&self, model: &str, notes: &[Note], vectors: &[Vec<Vector>]) -> db::Result<()> {
        let mut turn = Turn::take(&self.db).await?;
        for (note, vectors) in notes.iter().zip(vectors) {
            // Nothing is stored for a note that has changed or gone meanwhile.
            let put = sql("INSERT INTO note_vectors (note_id, revision, written, model, vectors)
                 SELECT id, $3, written, $4, $5 FROM notes WHERE id = $1 AND written = $2
                 ON CONFLICT (note_id) DO UPDATE SET revision = excluded.revision, written = excluded.written,
                 model = excluded.model, vectors = excluded.vectors");
            let put = put.bind(note.id).bind(note.written).bind(turn.next_revision()).bind(model);
            put.bind(&Vector::write_all(vectors)).run(&mut turn.tx).await?;
        }
        turn.end().await?.commit().await
    }
}
