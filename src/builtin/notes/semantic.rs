//! Gives every note its vectors, in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;

use super::embedding::Embedder;
use super::index::{Index, Vector};
use super::model::shortened;
use super::openai::Fault;
use super::store::{self, Turn};
use super::{Note, Notes, split};
use crate::config::{Config, Embedding};
use crate::db::{self, sql};

/// In bytes, which is about 120 tokens in English and in Chinese.
const PASSAGE: usize = 480;
/// Of a memory, since other notes are split before they have this many.
const MAX_PASSAGES: usize = 80;
const PASSAGES_AT_ONCE: usize = 32;
const NOTES_AT_ONCE: usize = 16;
/// How long a search waits for its query's vector, and for those of a few new notes.
const QUERY_WAIT: Duration = Duration::from_secs(10);
const LATEST_WAIT: Duration = Duration::from_secs(3);

pub struct Semantic {
    pub embedder: Arc<Embedder>,
    /// Vectors that were stored under another are made again.
    pub model_key: String,
    pub threshold: f32,
    query_prefix: String,
    document_prefix: String,
    /// Held for a batch, so that no two do the same notes.
    working: tokio::sync::Mutex<()>,
    problem: Mutex<Option<String>>,
    /// How many passages the model is sent at once. It falls to what the server takes.
    batch: AtomicUsize,
}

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

impl Semantic {
    pub fn new(settings: &Embedding, config: &Config) -> Semantic {
        let embedder = Arc::new(Embedder::new(settings, config));
        Semantic {
            model_key: format!("{}{} {}", settings.model, embedder.variant(), settings.document_prefix)
                .trim_end()
                .into(),
            embedder,
            batch: PASSAGES_AT_ONCE.into(),
            threshold: settings.threshold,
            query_prefix: settings.query_prefix.clone(),
            document_prefix: settings.document_prefix.clone(),
            working: Default::default(),
            problem: Mutex::default(),
        }
    }

    /// An error completes "the model".
    pub async fn query(&self, query: &str) -> Result<Vector, String> {
        if !self.embedder.is_ready() {
            return Err(self.problem.lock().clone().unwrap_or_else(|| "is still being loaded".into()));
        }
        let text = format!("{}{}", self.query_prefix, shortened(query, 2 * PASSAGE));
        let embedded = timeout(QUERY_WAIT, self.embedder.embed(&[text])).await.map_err(|_| "did not answer in time")?;
        Ok(Vector::of(&embedded.map_err(|fault| fault.to_string())?.concat()))
    }

    /// A note with a passage that the model refuses gets no vectors, so that it cannot hold up the others.
    async fn vectors(&self, notes: &[Note]) -> Result<Vec<Vec<Vector>>, Fault> {
        let passages = Vec::from_iter(notes.iter().map(|note| self.passages(note)));
        let mut vectors = self.embed_all(&passages.concat()).await?.into_iter();
        let of_note = |(note, own): (&Note, &Vec<String>)| {
            let own = Vec::from_iter(vectors.by_ref().take(own.len()));
            Result::from_iter(own).unwrap_or_else(|why| {
                tracing::warn!(note = note.id, "only keywords find a note for now, since the embedding model {why}");
                Vec::new()
            })
        };
        Ok(notes.iter().zip(&passages).map(of_note).collect())
    }

    /// A refused batch is halved, since servers limit how many texts they take, and each says so in its own way.
    async fn embed_all(&self, mut texts: &[String]) -> Result<Vec<Result<Vector, Fault>>, Fault> {
        let (mut size, mut vectors) = (self.batch.load(Ordering::Relaxed), Vec::new());
        while !texts.is_empty() {
            let batch = &texts[..size.min(texts.len())];
            match self.embedder.embed(batch).await {
                Ok(embeddings) => vectors.extend(embeddings.iter().map(|embedding| Ok(Vector::of(embedding)))),
                Err(Fault::Rejected(_)) if batch.len() > 1 => {
                    size = batch.len().div_ceil(2);
                    continue;
                }
                Err(refusal @ Fault::Rejected(_)) => {
                    // A model that refuses everything is down, which is no fault of this text.
                    self.embedder.embed(&["a test".into()]).await?;
                    vectors.push(Err(refusal));
                    size = self.batch.load(Ordering::Relaxed);
                }
                Err(fault) => return Err(fault),
            }
            texts = &texts[batch.len()..];
        }
        self.batch.store(size, Ordering::Relaxed);
        Ok(vectors)
    }

    fn passages(&self, note: &Note) -> Vec<String> {
        let title = if note.has_own_title() { shortened(&note.title, PASSAGE / 4) + "\n" } else { String::new() };
        let pieces = split::pieces(&note.content, PASSAGE).into_iter().map(str::trim).filter(|piece| !piece.is_empty());
        let mut pieces = Vec::from_iter(pieces.take(MAX_PASSAGES));
        pieces.extend(pieces.is_empty().then_some(&*note.title));
        pieces.iter().map(|piece| format!("{}{title}{piece}", self.document_prefix)).collect()
    }
}

impl Notes {
    pub async fn catch_up(&self) -> db::Result<()> {
        self.index.catch_up(&self.db).await
    }

    /// `None` without a model.
    pub async fn progress(&self) -> db::Result<Option<Progress>> {
        let Some(semantic) = &self.semantic else { return Ok(None) };
        let counts = |index: &Index| (index.len(), index.unembedded.len(), index.refused.len());
        let (total, waiting, refused) = self.index.read(&self.db, counts).await?;
        Ok(Some(Progress { done: total - waiting - refused, refused, total, problem: semantic.problem.lock().clone() }))
    }

    /// The model, or its server's limits, may have changed since it refused a note.
    pub async fn retry_embeddings(&self) -> db::Result<()> {
        let Some(semantic) = &self.semantic else { return Ok(()) };
        semantic.batch.store(PASSAGES_AT_ONCE, Ordering::Relaxed);
        self.index.requeue_refused(&self.db).await
    }

    /// Loads the model if need be, and embeds a few notes. The newest go first, so a re-indexing delays no save.
    pub async fn embed_some(&self) -> db::Result<Option<Progress>> {
        let Some(semantic) = &self.semantic else { return Ok(None) };
        let _turn = semantic.working.lock().await;
        let newest = |index: &Index| Vec::from_iter(index.unembedded.iter().rev().take(NOTES_AT_ONCE).copied());
        let mut notes = store::these(&self.db, &self.index.read(&self.db, newest).await?).await?;
        let mut bytes = 0;
        notes.retain(|note| {
            bytes += note.content.len();
            bytes - note.content.len() < PASSAGES_AT_ONCE * PASSAGE
        });
        let vectors = async {
            semantic.embedder.load().await?;
            semantic.vectors(&notes).await
        };
        let vectors = vectors.await;
        *semantic.problem.lock() = vectors.as_ref().err().map(Fault::to_string);
        if let Ok(vectors) = &vectors
            && !vectors.is_empty()
        {
            self.store_vectors(&semantic.model_key, &notes, vectors).await?;
        }
        self.progress().await
    }

    /// So that what was just saved is found by its meaning.
    pub(super) async fn embed_the_latest(self: &Arc<Notes>) -> db::Result<Progress> {
        let progress = self.progress().await?.unwrap_or_default();
        if !(1..=NOTES_AT_ONCE).contains(&progress.waiting()) {
            return Ok(progress);
        }
        let notes = self.clone();
        let _ = timeout(LATEST_WAIT, tokio::spawn(async move { notes.embed_some().await })).await;
        Ok(self.progress().await?.unwrap_or_default())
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
