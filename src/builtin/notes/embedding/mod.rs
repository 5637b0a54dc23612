//! Texts in and embeddings out, from an API or from a model in this process.

#[cfg(feature = "local-embeddings")]
mod hub;
#[cfg_attr(not(feature = "local-embeddings"), path = "left_out.rs")]
mod local;

use std::path::{Path, PathBuf};

use tokio::sync::OnceCell;

use super::openai::{Api, Fault};
use crate::config::Embedding;
use local::Model;

pub enum Embedder {
    Remote(Api),
    Local { name: String, downloads: PathBuf, model: OnceCell<Model> },
}

impl Embedder {
    pub fn new(Embedding { model, url, api_key, timeout, .. }: &Embedding, data_dir: &Path) -> Embedder {
        match url {
            Some(url) => Embedder::Remote(Api::new(url, model, api_key.as_ref(), timeout.0)),
            None => Embedder::Local { name: model.clone(), downloads: data_dir.join("models"), model: OnceCell::new() },
        }
    }

    pub fn is_ready(&self) -> bool {
        !matches!(self, Embedder::Local { model, .. } if !model.initialized())
    }

    /// The first time, this can take as long as a download.
    pub async fn load(&self) -> Result<(), Fault> {
        self.embed(&[]).await.map(drop)
    }

    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Fault> {
        match self {
            Embedder::Remote(_) if texts.is_empty() => Ok(Vec::new()),
            Embedder::Remote(api) => api.embed(texts).await,
            Embedder::Local { name, downloads, model } => {
                let load = || Model::load(name, downloads);
                let model = model
                    .get_or_try_init(load)
                    .await
                    .map_err(|why| Fault::Failed(format!("cannot be loaded: {why:#}")))?;
                let mut all = Vec::new();
                // One at a time, so that a search never waits for more than one passage.
                for text in texts {
                    all.push(
                        model.embed(text.clone()).await.map_err(|why| Fault::Rejected(format!("failed: {why:#}")))?,
                    );
                }
                Ok(all)
            }
        }
    }
}
