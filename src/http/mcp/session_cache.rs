//! What a legacy client has asked to be remembered between requests: its log level and subscriptions.
//!
//! A request is served without it. This is what one process holds; `session_state` stores it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use moka::sync::Cache;
use parking_lot::Mutex;

use super::Post;
use crate::crypto::sha256_hex;
use crate::identity::Caller;
use crate::mcp::{Endpoint, LogLevel};
use crate::upstream::Subscription;

/// An open stream counts as use.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 60);

pub struct SessionCache {
    sessions: Cache<String, Arc<Mutex<CachedSession>>>,
    /// Of the stored state, as far as it has been taken up.
    pub revision: AtomicI64,
}

#[derive(Default)]
pub struct CachedSession {
    pub log_level: Option<LogLevel>,
    /// By the URI as the client knows it.
    pub subscriptions: HashMap<String, Subscription>,
    /// Who has opened the session's stream on this replica, and at which endpoint.
    pub listener: Option<(Arc<Caller>, Endpoint)>,
}

impl SessionCache {
    pub fn new() -> SessionCache {
        let sessions = Cache::builder().max_capacity(100_000).time_to_idle(KEPT_UNUSED).build();
        SessionCache { sessions, revision: AtomicI64::new(0) }
    }

    pub fn of(&self, post: &Post) -> Arc<Mutex<CachedSession>> {
        self.at(key(post))
    }

    pub fn at(&self, key: String) -> Arc<Mutex<CachedSession>> {
        self.sessions.get_with(key, Arc::default)
    }

    pub fn log_level(&self, post: &Post) -> Option<LogLevel> {
        self.sessions.get(&key(post))?.lock().log_level
    }

    pub fn forget(&self, post: &Post) {
        if let Some(cached) = self.sessions.remove(&key(post)) {
            cached.lock().subscriptions.clear();
        }
    }
}

pub fn key(post: &Post) -> String {
    sha256_hex(
        [&post.source.caller.grant_id, &post.source.endpoint.path().unwrap_or_default(), post.session()].join("\n"),
    )
}
