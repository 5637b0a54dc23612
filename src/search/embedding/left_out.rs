//! Takes the place of `local` in a build without the `local-embeddings` feature.

use std::path::Path;

use anyhow::{Result, bail};

use crate::net::Egress;

pub enum Model {}

impl Model {
    pub async fn load(_name: &str, _downloads: &Path, _egress: &Egress) -> Result<Model> {
        bail!(
            "this build runs no model itself. Build with `--features local-embeddings`, or serve the model and also set `url`"
        )
    }

    pub fn variant(_name: &str, _downloads: &Path) -> &'static str {
        ""
    }

    pub async fn embed(&self, _text: String) -> Result<Vec<f32>> {
        match *self {}
    }
}
