//! A legacy client sets its log level and subscribes once. It may then call and listen on another
//! replica, or after a restart. So this state is stored, and each process follows it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::Post;
use super::session_cache::{self, CachedSession, SessionCache};
use crate::cluster::{Area, Cluster};
use crate::config::Rate;
use crate::db::{self, Db, Source, sql};
use crate::gate::{Listing, Refusal};
use crate::mcp::{LogLevel, RpcError};
use crate::quota::Quotas;
use crate::util::clock;

const MAX_URI_BYTES: usize = 256 << 10;
const SESSIONS_PER_GRANT: i64 = 100;

pub enum SessionChange {
    Level(LogLevel),
    Subscribe(String),
    Unsubscribe(String),
}

#[derive(Default, PartialEq)]
struct SessionState {
    log_level: Option<LogLevel>,
    uris: BTreeSet<String>,
}

pub struct Sessions {
    pub(super) cache: SessionCache,
    db: Db,
    cluster: Cluster,
    listing: Listing,
    quotas: Arc<Quotas>,
    /// Each change is a write, may reach the upstream, and costs no quota.
    rate: Rate,
}

impl Sessions {
    pub fn new(db: Db, cluster: Cluster, listing: Listing, quotas: Arc<Quotas>, max_subscriptions: u32) -> Sessions {
        let rate = Rate::per_minute(max_subscriptions.max(300).saturating_mul(2));
        Sessions { cache: SessionCache::new(), db, cluster, listing, quotas, rate }
    }

    pub(super) async fn change(&self, post: &Post, change: SessionChange) -> db::Result<Result<(), RpcError>> {
        if let Err(wait) =
            self.quotas.of(&post.source.caller.email).throttle_at(self.rate, "session changes", clock::now())
        {
            let message = "You change subscriptions or log levels too often.";
            return Ok(Err(Refusal::rate_limited("subscriptions", message, Some(wait)).to_rpc_error()));
        }
        let subscription = match &change {
            SessionChange::Subscribe(uri) => {
                match self.listing.subscribe(&post.source.caller, &post.source.endpoint, uri) {
                    Ok(subscription) => Some(subscription),
                    Err(refusal) => return Ok(Err(refusal)),
                }
            }
            _ => None,
        };
        let in_force = subscription.as_ref().map(|subscription| subscription.in_force());
        let edit = |state: &mut SessionState| match &change {
            SessionChange::Level(level) => state.log_level = Some(*level),
            SessionChange::Subscribe(uri) => drop(state.uris.insert(uri.clone())),
            SessionChange::Unsubscribe(uri) => drop(state.uris.remove(uri)),
        };
        if let Err(refusal) = self.store(post, edit).await? {
            return Ok(Err(refusal.to_rpc_error()));
        }
        let cached = self.cache.of(post);
        match change {
            SessionChange::Level(level) => cached.lock().log_level = Some(level),
            SessionChange::Subscribe(uri) => {
                cached.lock().subscriptions.extend(subscription.map(|subscription| (uri, subscription)))
            }
            SessionChange::Unsubscribe(uri) => drop(cached.lock().subscriptions.remove(&uri)),
        }
        if let Some(in_force) = in_force {
            in_force.await;
        }
        self.cluster.wait_for_replicas().await;
        Ok(Ok(()))
    }

    pub(super) async fn forget(&self, post: &Post) -> db::Result<()> {
        self.cache.forget(post);
        if self.stored(post).await? != SessionState::default() {
            // Refused, the state lapses with the grant.
            let _ = self.store(post, |state| *state = SessionState::default()).await?;
        }
        Ok(())
    }

    /// For a session whose stream opens here.
    pub(super) async fn recall(&self, post: &Post, cached: &Mutex<CachedSession>) -> db::Result<()> {
        cached.lock().listener = Some((post.source.caller.clone(), post.source.endpoint.clone()));
        self.apply(cached, self.stored(post).await?);
        Ok(())
    }

    /// Takes up what has been set on any replica.
    pub async fn follow(&self) -> db::Result<()> {
        let changed =
            sql("SELECT hash, log_level, revision FROM mcp_sessions WHERE revision > $1 ORDER BY revision LIMIT 5000");
        let changed = changed.bind(self.cache.revision.load(Ordering::Relaxed));
        for (key, level, revision) in changed.all::<(String, Option<String>, i64)>(&self.db).await? {
            let cached = self.cache.at(key.clone());
            let is_in_use = {
                let mut cached = cached.lock();
                cached.log_level = level.as_deref().and_then(LogLevel::named);
                cached.listener.is_some() || !cached.subscriptions.is_empty()
            };
            if is_in_use {
                self.apply(&cached, load(&self.db, &key).await?);
            }
            self.cache.revision.store(revision, Ordering::Relaxed);
        }
        Ok(())
    }

    fn apply(&self, cached: &Mutex<CachedSession>, state: SessionState) {
        let CachedSession { log_level, subscriptions, listener } = &mut *cached.lock();
        *log_level = state.log_level;
        subscriptions.retain(|uri, _| state.uris.contains(uri));
        let Some((caller, endpoint)) = listener else { return };
        for uri in state.uris {
            if !subscriptions.contains_key(&uri)
                && let Ok(subscription) = self.listing.subscribe(caller, endpoint, &uri)
            {
                subscriptions.insert(uri, subscription);
            }
        }
    }

    async fn stored(&self, post: &Post) -> db::Result<SessionState> {
        let _db_permit = self.quotas.of(&post.source.caller.email).db_permit().await;
        load(&self.db, &session_cache::key(post)).await
    }

    async fn store(&self, post: &Post, change: impl FnOnce(&mut SessionState)) -> db::Result<Result<(), Refusal>> {
        let (key, grant) = (session_cache::key(post), &post.source.caller.grant_id);
        let _db_permit = self.quotas.of(&post.source.caller.email).db_permit().await;
        let mut tx = self.db.begin().await?;
        // Writers queue behind the counter, so revisions are committed in their order.
        Area::McpSessions.bump(&mut tx).await?;
        let (revision, mut state) = (Area::McpSessions.revision(&mut tx).await?, load(&mut tx, &key).await?);
        change(&mut state);
        let uris = serde_json::json!(state.uris).to_string();
        if uris.len() > MAX_URI_BYTES {
            return Ok(Err(Refusal::rate_limited("subscriptions", "No more subscriptions can be made here.", None)));
        }
        sql("INSERT INTO mcp_sessions (hash, grant_id, log_level, uris, revision) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (hash) DO UPDATE SET log_level = $3, uris = $4, revision = $5")
        .bind(&key)
        .bind(grant)
        .bind(state.log_level.map(LogLevel::as_str))
        .bind(&uris)
        .bind(revision)
        .run(&mut tx)
        .await?;
        let prune = sql("DELETE FROM mcp_sessions WHERE grant_id = $1 AND revision <=
                         (SELECT revision FROM mcp_sessions WHERE grant_id = $1 ORDER BY revision DESC LIMIT 1 OFFSET $2)");
        prune.bind(grant).bind(SESSIONS_PER_GRANT).run(&mut tx).await?;
        tx.commit().await.map(Ok)
    }
}

async fn load<'a>(source: impl Into<Source<'a>>, key: &str) -> db::Result<SessionState> {
    let stored = sql("SELECT log_level, uris FROM mcp_sessions WHERE hash = $1").bind(key).optional(source).await?;
    let Some((level, uris)): Option<(Option<String>, String)> = stored else { return Ok(SessionState::default()) };
    let uris = serde_json::from_str(&uris).map_err(db::corrupt)?;
    Ok(SessionState { log_level: level.as_deref().and_then(LogLevel::named), uris })
}
