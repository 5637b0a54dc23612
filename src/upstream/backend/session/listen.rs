//! For as long as a session is open: hears the server's change notifications, and keeps its subscriptions.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;

use super::{Session, Transport};
use crate::mcp::{List, json};

const TIMEOUT: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Session {
    pub async fn listen(self: Arc<Self>) {
        let listening = async {
            match self.version.is_modern() {
                true => self.listen_by_request().await,
                false => drop(tokio::join!(self.listen_to_stream(), self.subscribe_one_by_one())),
            }
            pending::<()>().await;
        };
        self.closed.run_until_cancelled(listening).await;
        let signals = &self.demux.signals;
        if !signals.wanted.borrow().is_empty() {
            // A refresh opens another session, which subscribes again.
            signals.stale.notify_one();
        }
        if let Transport::Http(http) = &self.transport {
            http.end(self.version).await;
        }
    }

    async fn listen_to_stream(&self) {
        let Transport::Http(http) = &self.transport else { return };
        let mut pause = SHORTEST_PAUSE;
        while let started = Instant::now()
            && http.listen(self.version, &self.demux).await
        {
            wait(&mut pause, started).await;
        }
    }

    async fn subscribe_one_by_one(&self) {
        let signals = &self.demux.signals;
        let (mut changes, mut told, mut pause) = (signals.wanted.subscribe(), BTreeSet::new(), SHORTEST_PAUSE);
        loop {
            let wanted: BTreeSet<String> = changes.borrow_and_update().keys().cloned().collect();
            let mut taken = wanted.clone();
            for uri in wanted.symmetric_difference(&told).filter(|_| self.has_feature("resources", "subscribe")) {
                let method = if wanted.contains(uri) { "resources/subscribe" } else { "resources/unsubscribe" };
                if self.ask(method, &[("uri", Some(&json::quote(uri)))], TIMEOUT).await.is_err() {
                    taken.remove(uri);
                }
            }
            signals.subscribed.send_replace(taken.clone());
            told = taken;
            if told == wanted {
                pause = SHORTEST_PAUSE;
                let _ = changes.changed().await;
            } else {
                // A refresh renews the token or the session, if that was the cause.
                signals.stale.notify_one();
                tokio::select! { _ = changes.changed() => {}, () = wait(&mut pause, Instant::now()) => {} }
            }
        }
    }

    /// The modern era's one request for everything. It is made anew when the URIs change.
    async fn listen_by_request(&self) {
        let signals = &self.demux.signals;
        let (mut changes, mut pause) = (signals.wanted.subscribe(), SHORTEST_PAUSE);
        loop {
            let wanted: BTreeSet<String> = changes.borrow_and_update().keys().cloned().collect();
            let mut filter = json!({});
            for list in List::ALL.into_iter().filter(|list| self.has_feature(list.capability(), "listChanged")) {
                filter[format!("{}ListChanged", list.capability())] = true.into();
            }
            if !wanted.is_empty() && self.has_feature("resources", "subscribe") {
                filter["resourceSubscriptions"] = json!(wanted);
            }
            if filter == json!({}) {
                signals.subscribed.send_replace(wanted);
                let _ = changes.changed().await;
                continue;
            }
            let request = self.own_request("subscriptions/listen", &[("notifications", Some(&filter.to_string()))]);
            let (id, started, acknowledged) = (request.id, Instant::now(), signals.acknowledged.notified());
            let confirm = async {
                acknowledged.await;
                signals.subscribed.send_replace(wanted);
                pending::<()>().await;
            };
            tokio::select! {
                _ = changes.changed() => self.cancel(id),
                () = confirm => {}
                _ = self.own_exchange(request) => {
                    signals.stale.notify_one();
                    wait(&mut pause, started).await;
                }
            }
        }
    }

    fn has_feature(&self, capability: &str, feature: &str) -> bool {
        self.capabilities.object(capability).is_some_and(|features| features.get(feature) == Some("true"))
    }
}

/// Backs off from a stream that keeps ending soon after it was `started`.
async fn wait(pause: &mut Duration, started: Instant) {
    *pause = if started.elapsed() > TIMEOUT { SHORTEST_PAUSE } else { (*pause * 2).min(LONGEST_PAUSE) };
    sleep(*pause).await;
}
