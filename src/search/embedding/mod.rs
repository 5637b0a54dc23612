//! Texts in and embeddings out, from an API or from a model in this process.

#[cfg(feature = "local-embeddings")]
mod hub;
#[cfg(feature = "local-embeddings")]
mod layers;
#[cfg_attr(not(feature = "local-embeddings"), path = "left_out.rs")]
mod local;

use std::path::PathBuf;

use tokio::sync::OnceCell;

use super::openai::{Api, Fault};
use crate::config::{Config, Embedding};
use crate::net::Egress;
use local::Model;

pub enum Embedder {
    Remote(Api),
    Local { name: String, downloads: PathBuf, egress: Egress, model: OnceCell<Model> },
}

impl Embedder {
    pub fn new(Embedding { model, url, api_key, timeout, .. }: &Embedding, config: &Config) -> Embedder {
        let (egress, downloads) = (&config.network.egress, config.data_dir.join("models"));
        match url {
            Some(url) => Embedder::Remote(Api::new(url, model, api_key.as_ref(), timeout.0, egress)),
            None => Embedder::Local { name: model.clone(), downloads, egress: egress.clone(), model: OnceCell::new() },
        }
    }

    /// Sets its vectors apart from those that the same model gives when it is pooled in another way.
    pub fn variant(&self) -> &'static str {
        match self {
            Embedder::Remote(_) => "",
            Embedder::Local { name, downloads, .. } => Model::variant(name, downloads),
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
            Embedder::Local { name, downloads, egress, model } => {
                let load = || Model::load(name, downloads, egress);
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
