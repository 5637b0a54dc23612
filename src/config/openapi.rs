//! The keys of an upstream that an OpenAPI document describes.

use std::path::PathBuf;

use url::Url;

use crate::net::mask;

#[derive(Clone)]
pub struct OpenApi {
    pub document: Location,
    /// Patterns of operations or tags. Empty for all.
    pub include: Vec<String>,
}

#[derive(Clone)]
pub enum Location {
    File(PathBuf),
    Url(Url),
}

impl Location {
    /// Without what may be a key.
    pub fn masked(&self) -> String {
        match self {
            Location::File(path) => path.display().to_string(),
            Location::Url(url) => mask::masked(url),
        }
    }

    pub fn parse(text: &str) -> Result<Location, String> {
        match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Location::Url(url)),
            _ if text.trim().is_empty() || text.contains("://") => {
                Err("`openapi` must be a file's path, or an http:// or https:// URL".into())
            }
            _ => Ok(Location::File(text.into())),
        }
    }
}
