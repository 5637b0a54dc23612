//! Takes the place of `local` in a build without the `local-embeddings` feature.

use std::path::Path;

use anyhow::{Result, bail};

pub enum Model {}

impl Model {
    pub async fn load(_name: &str, _downloads: &Path) -> Result<Model> {
        bail!(
            "this build runs no model itself. Build with `--features local-embeddings`, or serve the model and also set `url`"
        )
    }

    pub async fn embed(&self, _text: String) -> Result<Vec<f32>> {
        match *self {}
    }
}
