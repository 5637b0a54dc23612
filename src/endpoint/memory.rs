//! What a legacy client has asked to be remembered between requests: its log level and subscriptions.
//!
//! It is held in memory only, and a request is served without it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use moka::sync::Cache;
use parking_lot::Mutex;

use super::Post;
use crate::mcp::{LogLevel, headers};
use crate::secret::sha256;
use crate::upstream::Subscription;

/// An open stream counts as use.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 60);

pub struct Memories(Cache<[u8; 32], Arc<Mutex<Memory>>>);

#[derive(Default)]
pub struct Memory {
    pub log_level: Option<LogLevel>,
    /// By the URI as the client knows it.
    pub subscriptions: HashMap<String, Subscription>,
}

impl Memories {
    pub fn new() -> Memories {
        Memories(Cache::builder().max_capacity(100_000).time_to_idle(KEPT_UNUSED).build())
    }

    pub fn of(&self, post: &Post) -> Arc<Mutex<Memory>> {
        self.0.get_with(key(post), Arc::default)
    }

    pub fn log_level(&self, post: &Post) -> Option<LogLevel> {
        self.0.get(&key(post))?.lock().log_level
    }

    pub fn forget(&self, post: &Post) {
        if let Some(memory) = self.0.remove(&key(post)) {
            memory.lock().subscriptions.clear();
        }
    }
}

fn key(post: &Post) -> [u8; 32] {
    let session = headers::single(&post.headers, &headers::SESSION).unwrap_or_default();
    sha256([&post.caller.grant_id, post.upstream.as_deref().unwrap_or_default(), session].join("\n"))
}
