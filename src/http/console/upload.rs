//! A form with a file in it.

use std::collections::BTreeMap;
use std::convert::Infallible;

use bytes::Bytes;
use http::{HeaderMap, header};

use crate::crypto::sha256_hex;

const MAX_FIELDS: usize = 16;

/// By field, the name of its file if it has one, and its content.
#[derive(Clone, Default)]
pub struct Upload(BTreeMap<String, (Option<String>, Bytes)>);

impl Upload {
    /// `None` if the body is not a whole multipart form.
    pub async fn parse(headers: &HeaderMap, body: Bytes) -> Option<Upload> {
        let boundary = multer::parse_boundary(headers.get(header::CONTENT_TYPE)?.to_str().ok()?).ok()?;
        let mut form = multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(body)]), boundary);
        let mut upload = Upload::default();
        for _ in 0..MAX_FIELDS {
            let Some(field) = form.next_field().await.ok()? else { return Some(upload) };
            let (name, file) = (field.name()?.to_owned(), field.file_name().map(String::from));
            upload.0.insert(name, (file, field.bytes().await.ok()?));
        }
        None
    }

    /// Empty if there is no such field.
    pub fn text(&self, field: &str) -> &str {
        self.0.get(field).and_then(|(_, content)| str::from_utf8(content).ok()).unwrap_or_default().trim()
    }

    /// The same for the same content, whatever the boundary.
    pub fn digest(&self) -> String {
        sha256_hex(String::from_iter(
            self.0.iter().map(|(field, (file, content))| format!("{field:?} {file:?} {}", sha256_hex(content))),
        ))
    }

    pub fn file(&self, field: &str) -> Option<(String, Bytes)> {
        let (name, content) = self.0.get(field)?.clone();
        Some((name.filter(|name| !name.is_empty())?, content))
    }
}
