//! The embedding model of the settings, with its prefixes and what has been learnt of its limits.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;

use super::openai::Fault;
use super::{Embedder, Vector};
use crate::config::{Config, Embedding};
use crate::util::text::shortened;

/// In bytes, which is about 120 tokens in English and in Chinese.
pub const PASSAGE: usize = 480;
pub const PASSAGES_AT_ONCE: usize = 32;
const QUERY_WAIT: Duration = Duration::from_secs(10);

pub struct Encoder {
    pub embedder: Embedder,
    /// Vectors that were stored under another are made again.
    pub model_key: String,
    pub threshold: f32,
    query_prefix: String,
    document_prefix: String,
    problem: Mutex<Option<String>>,
    /// How many passages the model is sent at once. It falls to what the server takes.
    batch: AtomicUsize,
}

impl Encoder {
    pub fn new(settings: &Embedding, config: &Config) -> Encoder {
        let embedder = Embedder::new(settings, config);
        Encoder {
            model_key: format!("{}{} {}", settings.model, embedder.variant(), settings.document_prefix)
                .trim_end()
                .into(),
            embedder,
            batch: PASSAGES_AT_ONCE.into(),
            threshold: settings.threshold,
            query_prefix: settings.query_prefix.clone(),
            document_prefix: settings.document_prefix.clone(),
            problem: Mutex::default(),
        }
    }

    /// Why the last passages got no vectors. It completes "the model".
    pub fn problem(&self) -> Option<String> {
        self.problem.lock().clone()
    }

    /// The server's limits may have changed.
    pub fn reset_batch_size(&self) {
        self.batch.store(PASSAGES_AT_ONCE, Ordering::Relaxed);
    }

    /// An error completes "the model".
    pub async fn query(&self, query: &str) -> Result<Vector, String> {
        if !self.embedder.is_ready() {
            return Err(self.problem().unwrap_or_else(|| "is still being loaded".into()));
        }
        let text = format!("{}{}", self.query_prefix, shortened(query, 2 * PASSAGE));
        let embedded = timeout(QUERY_WAIT, self.embedder.embed(&[text])).await.map_err(|_| "did not answer in time")?;
        Ok(Vector::of(&embedded.map_err(|fault| fault.to_string())?.concat()))
    }

    /// Loads the model if need be. An inner error is its refusal of that one passage.
    pub async fn passages(&self, passages: &[String]) -> Result<Vec<Result<Vector, Fault>>, Fault> {
        let texts = Vec::from_iter(passages.iter().map(|passage| format!("{}{passage}", self.document_prefix)));
        let embedding = async {
            self.embedder.load().await?;
            self.embed_all(&texts).await
        };
        let vectors = embedding.await;
        *self.problem.lock() = vectors.as_ref().err().map(Fault::to_string);
        vectors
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
}
