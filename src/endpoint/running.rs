//! Running calls of the legacy era, which `notifications/cancelled` names by request id.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Post;
use crate::mcp::headers;

#[derive(Clone, Default)]
pub struct Running(Arc<Mutex<HashMap<String, Vec<CancellationToken>>>>);

/// Lists a call for as long as it is held.
pub struct Entry {
    running: Running,
    key: String,
    token: CancellationToken,
}

fn key(post: &Post, id: &str) -> String {
    [&post.caller.grant_id, headers::single(&post.headers, &headers::SESSION).unwrap_or_default(), id].join("\n")
}

impl Running {
    pub fn enter(&self, post: &Post, id: &str, token: CancellationToken) -> Entry {
        let key = key(post, id);
        self.0.lock().entry(key.clone()).or_default().push(token.clone());
        Entry { running: self.clone(), key, token }
    }

    /// When two calls share the id there is no telling which is meant, and both go on.
    pub fn cancel(&self, post: &Post, id: &str) {
        if let Some([token]) = self.0.lock().get(&key(post, id)).map(Vec::as_slice) {
            token.cancel();
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut running = self.running.0.lock();
        if let Some(tokens) = running.get_mut(&self.key) {
            tokens.retain(|token| *token != self.token);
            if tokens.is_empty() {
                running.remove(&self.key);
            }
        }
    }
}
