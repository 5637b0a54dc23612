//! What each message does.

use std::sync::Arc;

use http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::era::Client;
use super::respond::{Call, Handled};
use super::{Endpoint, Post, Rejection};
use crate::mcp::{self, Channel, Message, Object, Reply, RpcError, ToolCall, Version, json, meta};

const INSTRUCTIONS: &str = "Postern is the team's gateway to its tools. A refused call returns JSON whose `error.code` and \
    `error.message` say what to do next. On `confirmation_required`, show the person `approval_url`, then call \
    `postern_run_approved`. `postern_status` shows who you are, the quota left and which servers are up.";

/// How long a client may keep a list. Changes to roles and tools reach it no later than this.
const LIST_TTL_MS: u32 = 10_000;
const QUEUED_EVENTS: usize = 256;

impl Endpoint {
    pub(super) fn handle(self: &Arc<Self>, post: &Post, text: &str, may_stream: bool) -> Result<Handled, Rejection> {
        let message = Message::parse(text)?;
        let unambiguous = json::check(text, self.gate.config.limits.json_depth).map_err(RpcError::invalid_request);
        match message {
            Message::Request { id, method, params } => {
                let handled = unambiguous
                    .map_err(Rejection::from)
                    .and_then(|()| self.request(post, id, &method, params, may_stream));
                return handled.map_err(|rejection| rejection.of_request(id));
            }
            Message::Notification { method, params } => {
                unambiguous.and_then(|()| self.legacy_version(post))?;
                let params = params.and_then(Object::parse).unwrap_or_default();
                if let Some(id) = params.get("requestId").filter(|_| method == "notifications/cancelled") {
                    self.running.cancel(post, id);
                }
            }
            Message::Response { id, reply } => {
                unambiguous?;
                self.questions.answer(id.unwrap_or_default(), reply);
            }
        }
        Ok(Handled::Accepted)
    }

    fn request(
        self: &Arc<Self>,
        post: &Post,
        id: &str,
        method: &str,
        params: Option<&str>,
        may_stream: bool,
    ) -> Result<Handled, Rejection> {
        let object = |json: Option<&str>, name: &str| match json {
            None | Some("null") => Ok(Object::default()),
            Some(json) => {
                Object::parse(json).ok_or_else(|| RpcError::invalid_params(format!("`{name}` must be an object")))
            }
        };
        let params = object(params, "params")?;
        let meta = object(params.get("_meta"), "_meta")?;
        let client = self.client(post, method, &params, &meta)?;

        let mut session = None;
        let result = match (method, client.modern) {
            ("tools/call", _) => match ToolCall::parse(params, meta) {
                Ok(call) => return Ok(Handled::Call(self.start(post, id, call, &client, may_stream)?)),
                Err(error) => Err(error),
            },
            ("tools/list", _) => self.list(post, &params, client.modern),
            ("initialize", false) => params
                .text("protocolVersion")
                .ok_or_else(|| RpcError::invalid_params("`protocolVersion` must be a string"))
                .map(|asked| {
                    let version = Version::served(&asked)
                        .filter(|version| !version.is_modern())
                        .unwrap_or(Version::NEWEST_LEGACY);
                    session = Some(self.new_session(version, &params.object("capabilities").unwrap_or_default()));
                    introduce(json!({ "protocolVersion": version.as_str(), "serverInfo": mcp::implementation() }))
                }),
            ("ping", false) => Ok("{}".into()),
            ("server/discover", true) => {
                Ok(cacheable(&introduce(json!({ "supportedVersions": Version::SERVED.map(Version::as_str) }))))
            }
            (_, true) => return Err(Rejection::new(StatusCode::NOT_FOUND, RpcError::method_not_found(method))),
            (_, false) => Err(RpcError::method_not_found(method)),
        };
        Ok(Handled::Reply { message: mcp::response(id, &result.map_or_else(Reply::from, Reply::Result)), session })
    }

    fn list(&self, post: &Post, params: &Object, modern: bool) -> Result<String, RpcError> {
        if params.get("cursor").is_some_and(|cursor| !["null", "\"\""].contains(&cursor)) {
            return Err(RpcError::invalid_params("the list is one page, and has no cursor"));
        }
        let list =
            format!("{{\"tools\":{}}}", json::array(self.gate.tools(&post.caller, post.upstream.as_deref(), modern)));
        Ok(if modern { cacheable(&list) } else { list })
    }

    fn start(
        self: &Arc<Self>,
        post: &Post,
        id: &str,
        call: ToolCall,
        client: &Client,
        may_stream: bool,
    ) -> Result<Call, RpcError> {
        if client.modern
            && let Some(tool) = self.gate.upstreams.catalog().find(post.upstream.as_deref(), &call.name)
        {
            tool.mirrored.check(call.arguments(), &post.headers)?;
        }
        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let cancelled = CancellationToken::new();
        // A modern client cancels by hanging up, a legacy one by saying so.
        let (hang_up, listed) = match client.modern {
            true => (Some(cancelled.clone().drop_guard()), None),
            false => (None, Some(self.running.enter(post, id, cancelled.clone()))),
        };
        let channel = Channel {
            elicitation: client.elicitation,
            cancelled,
            events: may_stream.then_some(sender),
            questions: self.questions.clone(),
        };
        let (gate, caller, upstream) = (self.gate.clone(), post.caller.clone(), post.upstream.clone());
        let outcome = self.tasks.spawn(async move {
            let _listed = listed;
            gate.call(&caller, upstream.as_deref(), call, &channel).await
        });
        Ok(Call { id: id.to_owned(), modern: client.modern, events, outcome, _hang_up: hang_up })
    }
}

fn introduce(mut result: Value) -> String {
    result["capabilities"] = json!({ "tools": {} });
    result["instructions"] = INSTRUCTIONS.into();
    result.to_string()
}

/// Adds what the modern era asks of discovery and lists.
fn cacheable(result: &str) -> String {
    Object::parse(result).unwrap_or_default().with(&[
        ("resultType", Some("\"complete\"")),
        ("ttlMs", Some(&LIST_TTL_MS.to_string())),
        ("cacheScope", Some("\"private\"")),
        ("_meta", Some(&json!({ meta::SERVER: mcp::implementation() }).to_string())),
    ])
}
