//! Keeps an account's listing and health current.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::Account;
use crate::crypto::{MASK, Token};
use crate::mcp::json;
use crate::upstream::Failure;
use crate::upstream::backend::session::Change;

pub const WHEN_UP: Duration = Duration::from_secs(60);
const FIRST_WHEN_DOWN: Duration = Duration::from_secs(1);
const LONGEST_WHEN_DOWN: Duration = Duration::from_secs(10);
/// However often the listing is marked stale, the server is asked no more often than this.
const SHORTEST: Duration = Duration::from_millis(250);
/// A refresh that takes this long to fail shows a server that calls should not wait for.
const HANGING: Duration = Duration::from_secs(2);
const PERSONAL_IDLE: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, PartialEq, Serialize, utoipa::ToSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Health {
    /// It has not answered since the start.
    Connecting,
    Up,
    Down {
        cause: String,
        #[serde(skip)]
        hangs: bool,
    },
    NeedsConnecting,
}

impl Account {
    pub fn health(&self) -> Health {
        self.best_informed().health.borrow().clone()
    }

    /// Returns once the server has answered or failed for the first time.
    pub async fn settled(&self) {
        let _ = self.best_informed().health.subscribe().wait_for(|health| *health != Health::Connecting).await;
    }

    /// Asks for a refresh, unless the last is more recent than `age`.
    pub fn mark_stale(&self, age: Duration) {
        if let Some(lister) = self.lister.as_ref().filter(|_| self.has_no_session()) {
            return lister.mark_stale(age);
        }
        if self.last_refresh.lock().is_some_and(|looked| looked.elapsed() > age) {
            self.signals.stale.notify_one();
        }
    }

    pub async fn follow(self: Arc<Self>) {
        let is_personal = self.signals.owner.is_some();
        // A child, or one user's session, is closed when idle and opened again on demand.
        let idle = self.remote.program().map(|program| program.idle_timeout).or(is_personal.then_some(PERSONAL_IDLE));
        let following = async {
            let mut backoff = FIRST_WHEN_DOWN;
            loop {
                // A user's own child or session is opened by their call or subscription, and never just to list.
                let is_unused =
                    self.lister.is_some() && self.has_no_session() && self.signals.wanted.borrow().is_empty();
                if is_unused {
                    self.health.send_replace(Health::Connecting);
                    self.signals.stale.notified().await;
                    continue;
                }
                let is_up = self.refresh().await;
                let pause = if is_up { WHEN_UP } else { backoff };
                backoff = if is_up { FIRST_WHEN_DOWN } else { (backoff * 2).min(LONGEST_WHEN_DOWN) };
                sleep(SHORTEST).await;
                let gives_up = is_personal && backoff == LONGEST_WHEN_DOWN && self.signals.wanted.borrow().is_empty();
                while timeout(pause.min(idle.unwrap_or(pause)), self.signals.stale.notified()).await.is_err() {
                    idle.into_iter().for_each(|idle| self.backend.close_idle_sessions(idle));
                    let is_dormant = idle.is_some() && self.has_no_session() && (is_up || gives_up);
                    if !is_dormant {
                        break;
                    }
                }
            }
        };
        self.closed.run_until_cancelled(self.remote.retired.run_until_cancelled(following)).await;
    }

    /// Fetches and stores the listing. Returns whether that worked.
    pub async fn refresh(&self) -> bool {
        let (remote, started) = (&self.remote, Instant::now());
        let changed = std::mem::take(&mut *self.signals.changed.lock());
        let previous = &self.last_listing.lock().clone();
        let list = |token: Option<Token>, _| async move { self.backend.list(previous, token.as_ref()).await };
        let listing = self.with_token(list).await.map_err(Failure::from);
        *self.last_refresh.lock() = Some(Instant::now());
        *self.missing_scope.lock() =
            if let Err(Failure::NeedsScope(scope)) = &listing { Some(scope.clone()) } else { None };
        let is_api = remote.kind.api().is_some();
        let health = match listing {
            Ok(_) if is_api && self.signals.owner.is_some() => Health::Up,
            Ok(mut listing) => {
                remote.catalogs.get().complete(&mut listing, &remote.entry.name, self.signals.owner.as_deref());
                let mut text = listing.to_json();
                let before = std::mem::replace(&mut *self.last_listing.lock(), listing).to_json();
                // Admins see every listing.
                if let Some(key) = self.last_secret().filter(|_| remote.entry.settings.key.is_some()) {
                    text = json::without_text(&text, key.expose(), MASK);
                }
                // What has changed for one user may have changed for all.
                if let Some(lister) = &self.lister
                    && text != before
                    && text != lister.last_listing.lock().to_json()
                {
                    lister.signals.stale.notify_one();
                }
                if let Err(error) = remote.catalogs.store(&remote.entry, self.signals.owner.as_deref(), text).await {
                    tracing::error!(upstream = remote.entry.name, %error, "listing not stored");
                    return false;
                }
                changed.into_iter().for_each(|list| self.signals.publish(Change::List(list)));
                Health::Up
            }
            Err(Failure::Busy(_)) => {
                self.signals.changed.lock().extend(changed);
                return false;
            }
            Err(Failure::NeedsConnecting | Failure::NeedsScope(_)) => Health::NeedsConnecting,
            Err(failure) => Health::Down {
                cause: failure.to_string(),
                // A slow document says nothing of its service.
                hangs: !is_api && started.elapsed() >= HANGING.min(remote.entry.settings.timeout),
            },
        };
        let before = self.health.send_replace(health.clone());
        let is_news = self.lister.is_none() || (&before, &health) != (&Health::Connecting, &Health::Up);
        if before != health && is_news {
            let user = self.signals.owner.as_deref();
            match &health {
                Health::Down { cause, .. } => {
                    tracing::warn!(upstream = remote.entry.name, user, cause, "upstream is down")
                }
                Health::Up => tracing::info!(upstream = remote.entry.name, user, "upstream is up"),
                _ => {}
            }
        }
        health == Health::Up
    }
}
