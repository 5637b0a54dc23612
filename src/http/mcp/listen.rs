//! Change notifications: the legacy era's GET stream, and the modern era's `subscriptions/listen`.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::broadcast;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

use super::lists::Lists;
use super::session_cache::CachedSession;
use super::{Post, Rejection, Sessions, respond};
use crate::calls::{KEEP_ALIVE, Source};
use crate::config::Config;
use crate::gate::{Access, Listing, Refusal};
use crate::identity::{Caller, Identity};
use crate::mcp::{self, List, Object, Reply, RpcError, json, meta};
use crate::policy::{Policies, Policy};
use crate::quota::{Quotas, Usage};
use crate::upstream::{Catalog, Change, Notice, Upstreams};
use crate::util::clock;

/// How often a stream checks its token and its lists. Both are in session.
const CHECK: Duration = Duration::from_millis(500);
const CAPABILITIES: [&str; 3] = ["tools", "prompts", "resources"];

/// What the streams share.
pub struct Listeners {
    pub config: Arc<Config>,
    pub access: Arc<Access>,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub upstreams: Arc<Upstreams>,
    pub quotas: Arc<Quotas>,
    pub sessions: Arc<Sessions>,
    pub listing: Listing,
    pub lists: Arc<Lists>,
    pub stopping: CancellationToken,
}

struct Listener {
    shared: Arc<Listeners>,
    post: Post,
    /// The id of the modern era's request, which every message carries.
    subscription_id: Option<String>,
    /// By capability, a hash of each list that is watched, as the client last knew it.
    lists: HashMap<&'static str, u64>,
    /// What those hashes were made from.
    seen: (Arc<Policy>, Arc<Catalog>),
    session: Arc<Mutex<CachedSession>>,
    notices: broadcast::Receiver<Notice>,
    ticks: Interval,
    queued: VecDeque<String>,
    is_ended: bool,
    usage: Arc<Usage>,
}

impl Listeners {
    pub(super) async fn listen_legacy(self: &Arc<Self>, post: &Post) -> Result<BoxStream<'static, String>, Rejection> {
        let listener = Listener::new(self, post, None, &CAPABILITIES, self.sessions.cache.of(post))?;
        self.sessions.recall(post, &listener.session).await?;
        // Sent at once, or a proxy may hold the headers back.
        Ok(stream::iter([respond::QUIET.to_owned()]).chain(listener.into_stream()).boxed())
    }

    pub(super) fn listen_modern(
        self: &Arc<Self>,
        post: &Post,
        id: &str,
        params: &Object,
    ) -> Result<BoxStream<'static, String>, Rejection> {
        let filter = params
            .object("notifications")
            .ok_or_else(|| RpcError::invalid_params("`notifications` must be an object"))?;
        let mut lists = CAPABILITIES.to_vec();
        lists.retain(|capability| filter.get(&format!("{capability}ListChanged")) == Some("true"));
        let mut agreed = json!({});
        lists.iter().for_each(|capability| agreed[format!("{capability}ListChanged")] = true.into());

        let mut session = CachedSession::default();
        let uris = filter.get("resourceSubscriptions").and_then(json::elements).unwrap_or_default();
        for uri in uris.into_iter().filter_map(json::unquote).take(self.config.limits.subscriptions as usize) {
            // One that cannot be had is left out of the acknowledgment.
            if let Ok(subscription) = self.listing.subscribe(&post.source.caller, &post.source.endpoint, &uri) {
                session.subscriptions.insert(uri.into_owned(), subscription);
            }
        }
        if !session.subscriptions.is_empty() {
            agreed["resourceSubscriptions"] = session.subscriptions.keys().map(String::as_str).collect();
        }
        let in_force = join_all(session.subscriptions.values().map(|subscription| subscription.in_force()));

        let mut listener = Listener::new(self, post, Some(id), &lists, Arc::new(session.into()))?;
        let mut acknowledgment = Object::default();
        acknowledgment.set("notifications", agreed.to_string());
        listener.queue("notifications/subscriptions/acknowledged", acknowledgment);
        Ok(stream::once(in_force).filter_map(async |_| None).chain(listener.into_stream()).boxed())
    }
}

impl Listener {
    fn new(
        shared: &Arc<Listeners>,
        post: &Post,
        id: Option<&str>,
        lists: &[&'static str],
        session: Arc<Mutex<CachedSession>>,
    ) -> Result<Listener, Rejection> {
        let usage = shared.quotas.of(&post.source.caller.email);
        if !usage.open_stream(shared.config.limits.open_streams) {
            let refusal = Refusal::rate_limited("open_streams", "You have too many streams open.", None);
            return Err(Rejection::new(StatusCode::TOO_MANY_REQUESTS, refusal.to_rpc_error()));
        }
        let mut ticks = interval(CHECK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut listener = Listener {
            shared: shared.clone(),
            post: Post {
                source: Source { memory: None, watch: Default::default(), ..post.source.clone() },
                headers: post.headers.clone(),
            },
            subscription_id: id.map(String::from),
            lists: HashMap::new(),
            seen: (shared.policies.get(), shared.upstreams.catalog()),
            session,
            notices: shared.upstreams.notices(),
            ticks,
            queued: VecDeque::new(),
            is_ended: false,
            usage,
        };
        listener.lists = lists.iter().map(|capability| (*capability, listener.hash(capability))).collect();
        Ok(listener)
    }

    fn into_stream(self) -> BoxStream<'static, String> {
        stream::unfold(self, async |mut listener| Some((listener.next().await?, listener))).boxed()
    }

    async fn next(&mut self) -> Option<String> {
        let quiet_since = Instant::now();
        loop {
            if let Some(message) = self.queued.pop_front() {
                return Some(respond::event(&message));
            }
            if self.is_ended {
                return None;
            }
            if quiet_since.elapsed() >= KEEP_ALIVE {
                self.shared.upstreams.refresh_for(&self.post.source.caller.user_id);
                if self.subscription_id.is_none() {
                    self.session = self.shared.sessions.cache.of(&self.post);
                }
                return Some(respond::QUIET.to_owned());
            }
            tokio::select! {
                Ok(notice) = self.notices.recv() => self.hear(notice),
                _ = self.ticks.tick() => match self.still_admitted().await {
                    Some(caller) => self.compare(caller),
                    None => self.end(),
                },
            }
        }
    }

    async fn still_admitted(&self) -> Option<Arc<Caller>> {
        let shared = &self.shared;
        let token = mcp::headers::bearer(&self.post.headers)?;
        if shared.stopping.is_cancelled() || shared.access.freshness.stale().is_some() {
            return None;
        }
        shared.identity.authenticate(token, clock::now()).await.ok()?
    }

    /// Tells of each list that differs, whether an upstream, the policy or the person's roles changed it.
    fn compare(&mut self, caller: Arc<Caller>) {
        let now = (self.shared.policies.get(), self.shared.upstreams.catalog());
        if Arc::ptr_eq(&now.0, &self.seen.0)
            && Arc::ptr_eq(&now.1, &self.seen.1)
            && caller.member == self.post.source.caller.member
        {
            return;
        }
        (self.seen, self.post.source.caller) = (now, caller);
        for capability in CAPABILITIES {
            if self.lists.get(capability).is_some_and(|known| *known != self.hash(capability)) {
                self.list_changed(capability);
            }
        }
    }

    fn hear(&mut self, Notice { upstream, owner, about }: Notice) {
        let (shared, Source { caller, endpoint, .. }) = (&self.shared, &self.post.source);
        if owner.is_some_and(|owner| *owner != caller.user_id)
            || !shared.policies.get().may_serve_from(endpoint, &upstream)
        {
            return;
        }
        match about {
            // A set may have none of what has changed. `compare` tells if its own list has.
            Change::List(_) if endpoint.set().is_some() => {}
            Change::List(capability)
                if self.lists.contains_key(capability) && shared.policies.get().reaches(&caller.member, &upstream) =>
            {
                self.list_changed(capability)
            }
            Change::Resource(params)
                if let Some(uri) = self.as_subscribed(&upstream, &params)
                    && shared.listing.may_read(caller.as_ref().into(), endpoint, &upstream) =>
            {
                let mut params = Object::clone(&params);
                params.set("uri", json::quote(&uri));
                self.queue("notifications/resources/updated", params);
            }
            _ => {}
        }
    }

    /// The updated URI as the client knows it, if it is or lies under one that it subscribed to.
    fn as_subscribed(&self, upstream: &str, params: &Object) -> Option<String> {
        let updated = params.text("uri")?;
        self.session.lock().subscriptions.iter().filter(|(_, own)| own.upstream() == upstream).find_map(
            |(asked, own)| {
                let rest = updated
                    .strip_prefix(&own.uri)
                    .filter(|rest| rest.is_empty() || rest.starts_with('/') || own.uri.ends_with('/'))?;
                Some(format!("{asked}{rest}"))
            },
        )
    }

    fn list_changed(&mut self, capability: &'static str) {
        self.lists.insert(capability, self.hash(capability));
        self.queue(&format!("notifications/{capability}/list_changed"), Object::default());
    }

    fn hash(&self, capability: &str) -> u64 {
        let lists = List::ALL.into_iter().filter(|list| list.capability() == capability);
        let rendered =
            lists.filter_map(|list| self.shared.lists.rendered(list, &self.post, self.subscription_id.is_some()));
        rendered.fold(0, |hash, list| hash.rotate_left(1) ^ list.hash)
    }

    fn queue(&mut self, method: &str, params: Object) {
        self.queued.push_back(mcp::notification(method, &self.tagged(&params)));
    }

    fn end(&mut self) {
        self.is_ended = true;
        if let Some(id) = &self.subscription_id {
            let mut result = Object::default();
            result.set("resultType", "\"complete\"");
            self.queued.push_back(mcp::response(id, &Reply::Result(self.tagged(&result))));
        }
    }

    /// With this stream's id in place of the one that an upstream gave Postern.
    fn tagged(&self, members: &Object) -> String {
        let meta =
            members.object("_meta").unwrap_or_default().with(&[(meta::SUBSCRIPTION, self.subscription_id.as_deref())]);
        members.with(&[("_meta", (meta != "{}").then_some(&meta))])
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.usage.close_stream();
    }
}
