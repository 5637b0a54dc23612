//! What each message does.

use std::sync::Arc;

use bytestring::ByteString;
use http::StatusCode;
use serde_json::json;

use super::era::{Eras, log_level};
use super::introduction::Introduction;
use super::listen::Listeners;
use super::lists::Lists;
use super::respond::Handled;
use super::session_state::SessionChange;
use super::{Post, Rejection, Sessions};
use crate::calls::{CallHandle, Calls, Client};
use crate::gate::{Access, Refusal};
use crate::mcp::{self, Call, Capabilities, Kind, List, Message, Object, Reply, RpcError, Version, json, meta};
use crate::upstream::Upstreams;

/// How long a client may keep a list. Changes to roles and tools reach it no later than this.
const LIST_TTL_MS: u32 = 10_000;

pub struct Methods {
    pub json_depth: u16,
    pub calls: Arc<Calls>,
    pub access: Arc<Access>,
    pub upstreams: Arc<Upstreams>,
    pub sessions: Arc<Sessions>,
    pub eras: Eras,
    pub introduction: Introduction,
    pub lists: Arc<Lists>,
    pub listeners: Arc<Listeners>,
}

impl Methods {
    pub(super) async fn handle(&self, post: &Post, text: ByteString, may_stream: bool) -> Result<Handled, Rejection> {
        let message = Message::parse(&text)?;
        let unambiguous = json::check(&text, self.json_depth).map_err(RpcError::invalid_request);
        match message {
            Message::Request { id, method, params } => {
                let handled = match unambiguous {
                    Ok(()) => {
                        self.request(post, id, &method, params.map(|params| text.slice_ref(params)), may_stream).await
                    }
                    Err(error) => Err(error.into()),
                };
                return handled.map_err(|rejection| rejection.of_request(id));
            }
            Message::Notification { method, params } => {
                unambiguous.and_then(|()| self.eras.legacy_version(post))?;
                let params = params.and_then(Object::parse).unwrap_or_default();
                if let Some(id) = params.get("requestId").filter(|_| method == "notifications/cancelled") {
                    Box::pin(self.calls.cancel(&post.source.caller, post.session(), id)).await?;
                }
            }
            Message::Response { id, reply } => {
                unambiguous?;
                Box::pin(self.calls.answer(&post.source.caller, id.unwrap_or_default(), reply)).await?;
            }
        }
        Ok(Handled::Accepted)
    }

    async fn request(
        &self,
        post: &Post,
        id: &str,
        method: &str,
        params: Option<ByteString>,
        may_stream: bool,
    ) -> Result<Handled, Rejection> {
        let object = |json: Option<ByteString>, name: &str| match json.filter(|json| json != "null") {
            None => Ok(Object::default()),
            Some(json) => {
                Object::open(json).ok_or_else(|| RpcError::invalid_params(format!("`{name}` must be an object")))
            }
        };
        let params = object(params, "params")?;
        let meta = object(params.shared("_meta"), "_meta")?;
        let client = self.eras.client(post, method, &params, &meta)?;

        let reply =
            |result: Result<String, RpcError>| mcp::response(id, &result.map_or_else(Reply::from, Reply::Result));
        if let Some(kind) = Kind::of(method, &params) {
            return Ok(match Call::parse(kind, params, meta) {
                Ok(call) => {
                    Handled::Call(self.attach(post, id, call.or_trace_in(&post.headers), client, may_stream).await?)
                }
                Err(error) => Handled::Reply { message: reply(Err(error)), session: None },
            });
        }
        if let Some(name) = self.access.freshness.stale() {
            return Err(Rejection::unavailable(&Refusal::stale(name)));
        }
        let text =
            |key: &str| params.text(key).ok_or_else(|| RpcError::invalid_params(format!("`{key}` must be a string")));
        let change = |change: Result<SessionChange, RpcError>| {
            Box::pin(async move {
                match change {
                    Ok(change) => {
                        self.sessions.change(post, change).await.map(|changed| changed.map(|()| "{}".to_owned()))
                    }
                    Err(error) => Ok(Err(error)),
                }
            })
        };
        let mut session = None;
        let result = match (method, client.modern) {
            _ if let Some(list) = List::ALL.into_iter().find(|list| list.method() == method) => {
                if params.get("cursor").is_none_or(|cursor| ["null", "\"\""].contains(&cursor)) {
                    return self.list(list, post, id, client.modern);
                }
                Err(RpcError::invalid_params("the list is one page, and has no cursor"))
            }
            ("server/discover", true) => {
                let result = json!({ "supportedVersions": Version::SERVED.map(Version::as_str) });
                Ok(cacheable(&Box::pin(self.introduction.add_to(result, post)).await))
            }
            ("subscriptions/listen", true) => {
                return Ok(Handled::Stream(self.listeners.listen_modern(post, id, &params)?));
            }
            (_, true) => return Err(Rejection::new(StatusCode::NOT_FOUND, RpcError::method_not_found(method))),
            ("initialize", _) => match text("protocolVersion") {
                Ok(asked) => {
                    let version = Version::served(&asked)
                        .filter(|version| !version.is_modern())
                        .unwrap_or(Version::NEWEST_LEGACY);
                    session = Some(self.eras.new_session(version, &params.object("capabilities").unwrap_or_default()));
                    let result = json!({ "protocolVersion": version.as_str(), "serverInfo": mcp::implementation() });
                    Ok(Box::pin(self.introduction.add_to(result, post)).await)
                }
                Err(error) => Err(error),
            },
            ("ping", _) => Ok("{}".into()),
            ("logging/setLevel", _) => {
                change(text("level").and_then(|level| log_level(&level)).map(SessionChange::Level)).await?
            }
            ("resources/subscribe", _) => change(text("uri").map(|uri| SessionChange::Subscribe(uri.into()))).await?,
            ("resources/unsubscribe", _) => {
                change(text("uri").map(|uri| SessionChange::Unsubscribe(uri.into()))).await?
            }
            _ => Err(RpcError::method_not_found(method)),
        };
        Ok(Handled::Reply { message: reply(result), session })
    }

    async fn attach(
        &self,
        post: &Post,
        id: &str,
        call: Call,
        mut client: Client<'_>,
        may_stream: bool,
    ) -> Result<CallHandle, Rejection> {
        let (source, catalog) = (&post.source, self.upstreams.catalog());
        if client.modern
            && call.kind == Kind::Tool
            && let Some(tool) = catalog.view(&source.caller.user_id, source.endpoint.upstream()).tool(&call.name)
        {
            tool.mirrored.check(call.arguments(), &post.headers)?;
        }
        // A legacy client is asked down the stream, so it must take one.
        if !client.modern && !may_stream {
            client.capabilities = Capabilities::default();
        }
        if source.endpoint.upstream().is_none() {
            client.capabilities = client.capabilities.without(Capabilities::APPS);
        }
        Ok(self.calls.attach(source, id, call, client).await?)
    }

    fn list(&self, list: List, post: &Post, id: &str, modern: bool) -> Result<Handled, Rejection> {
        self.upstreams.refresh_for(&post.source.caller.user_id);
        let list =
            self.lists.rendered(list, post, modern).ok_or_else(|| Rejection::unavailable(&Refusal::overloaded()))?;
        let start = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#);
        Ok(Handled::List(vec![start.into(), list.json, "}".into()]))
    }
}

/// Adds what the modern era asks of discovery and lists.
pub fn cacheable(result: &str) -> String {
    Object::open(result).unwrap_or_default().with(&[
        ("resultType", Some("\"complete\"")),
        ("ttlMs", Some(&LIST_TTL_MS.to_string())),
        ("cacheScope", Some("\"private\"")),
        ("_meta", Some(&json!({ meta::SERVER: mcp::implementation() }).to_string())),
    ])
}
