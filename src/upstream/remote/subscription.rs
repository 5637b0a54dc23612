//! A user's subscription to changes to one resource. The server is told once, however many share it.

use std::sync::Arc;
use std::time::Duration;

use super::Account;
use crate::upstream::backend::session::Signals;

/// Lasts until it is dropped.
pub struct Subscription {
    signals: Arc<Signals>,
    user_id: String,
    /// As the upstream knows it.
    pub uri: String,
}

impl Account {
    /// `None` if the user has `limit` subscriptions here already.
    pub fn subscribe(&self, user_id: &str, uri: &str, limit: u32) -> Option<Subscription> {
        let mut is_added = false;
        self.signals.wanted.send_if_modified(|wanted| {
            is_added = wanted.values().flatten().filter(|user| *user == user_id).count() < limit as usize;
            let is_new = is_added && !wanted.contains_key(uri);
            if is_added {
                wanted.entry(uri.to_owned()).or_default().push(user_id.to_owned());
            }
            is_new
        });
        if self.has_no_session() {
            self.signals.stale.notify_one();
        }
        is_added.then(|| Subscription {
            signals: self.signals.clone(),
            user_id: user_id.to_owned(),
            uri: uri.to_owned(),
        })
    }
}

impl Subscription {
    pub fn upstream(&self) -> &str {
        &self.signals.upstream
    }

    /// Gives the server a moment to be told, so that the very next change is not missed.
    pub fn in_force(&self) -> impl Future<Output = ()> + use<> {
        let (mut subscribed, uri) = (self.signals.subscribed.subscribe(), self.uri.clone());
        async move {
            let _ = tokio::time::timeout(Duration::from_secs(3), subscribed.wait_for(|told| told.contains(&uri))).await;
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.signals.wanted.send_if_modified(|wanted| {
            let Some(users) = wanted.get_mut(&self.uri) else { return false };
            if let Some(index) = users.iter().position(|user| *user == self.user_id) {
                users.swap_remove(index);
            }
            users.is_empty() && wanted.remove(&self.uri).is_some()
        });
    }
}
