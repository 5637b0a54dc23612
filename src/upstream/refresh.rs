//! Keeps each remote upstream's tool list and health current, each on a task of its own.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Answer, Failure, Upstreams, http};

const WHEN_UP: Duration = Duration::from_secs(60);
const LONGEST_WHEN_DOWN: Duration = Duration::from_secs(15);
/// However often calls ask for a fresh list, an upstream is asked no more often than this.
const SHORTEST: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Health {
    /// It has not answered since the start.
    Connecting,
    Up,
    Down {
        cause: String,
    },
}

pub struct Remote {
    name: String,
    pub server: http::Server,
    health: watch::Sender<Health>,
}

impl Remote {
    pub fn new(name: String, server: http::Server) -> Remote {
        Remote { name, server, health: watch::Sender::new(Health::Connecting) }
    }

    /// A failed call may be one tool's fault, so it only prompts a fresh look at the server.
    pub fn observe(&self, answer: &Result<Answer, Failure>) {
        let was_up = *self.health.borrow() == Health::Up;
        if matches!(answer, Err(Failure::NotRun(_) | Failure::MayHaveRun(_))) == was_up {
            self.server.stale.notify_one();
        }
    }

    fn set(&self, health: Health) {
        if self.health.send_replace(health.clone()) != health {
            match health {
                Health::Down { cause } => tracing::warn!(upstream = self.name, cause, "upstream is down"),
                _ => tracing::info!(upstream = self.name, "upstream is up"),
            }
        }
    }
}

impl Upstreams {
    pub fn health(&self, name: &str) -> Health {
        self.remotes.get(name).map_or(Health::Up, |remote| remote.health.borrow().clone())
    }

    /// Asks for a fresh list soon, as when a caller names a tool that is not in this one.
    pub fn doubt(&self, name: &str) {
        if let Some(remote) = self.remotes.get(name) {
            remote.server.stale.notify_one();
        }
    }

    /// Starts the tasks, and gives their first answers `patience` to arrive.
    pub async fn keep_fresh(self: &Arc<Self>, patience: Duration) {
        for remote in self.remotes.values() {
            tokio::spawn(self.clone().follow(remote.clone()));
        }
        let first_answers = self.remotes.values().map(|remote| async {
            let _ = remote.health.subscribe().wait_for(|health| *health != Health::Connecting).await;
        });
        let _ = timeout(patience, join_all(first_answers)).await;
    }

    /// For commands: one look at each upstream that is `wanted`.
    pub async fn refresh_once(&self, wanted: impl Fn(&str) -> bool, patience: Duration) {
        let remotes = self.remotes.values().filter(|remote| wanted(&remote.name));
        let _ = timeout(patience, join_all(remotes.map(|remote| self.refresh(remote)))).await;
    }

    async fn follow(self: Arc<Self>, remote: Arc<Remote>) {
        let mut backoff = SHORTEST;
        loop {
            let pause = if self.refresh(&remote).await {
                backoff = SHORTEST;
                WHEN_UP
            } else {
                backoff = (backoff * 2).min(LONGEST_WHEN_DOWN);
                backoff / 2
            };
            sleep(SHORTEST).await;
            let _ = timeout(pause.saturating_sub(SHORTEST), remote.server.stale.notified()).await;
        }
    }

    async fn refresh(&self, remote: &Remote) -> bool {
        let tools = match remote.server.list_tools().await {
            Ok(tools) => tools,
            Err(failure) => {
                remote.set(Health::Down { cause: failure.to_string() });
                return false;
            }
        };
        let stored = async {
            let changed = self.store_list(&remote.name, &remote.server.source(), &tools).await?;
            self.sync().await.map(|()| changed)
        };
        match stored.await {
            Ok(false) => {}
            Ok(true) => {
                for (upstream, fault) in self.catalog().skipped.iter().filter(|(upstream, _)| *upstream == remote.name)
                {
                    tracing::warn!(upstream, fault, "tool skipped");
                }
            }
            Err(error) => {
                tracing::error!(upstream = remote.name, %error, "tool list not stored");
                return false;
            }
        }
        remote.set(Health::Up);
        true
    }
}
