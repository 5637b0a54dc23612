//! An MCP server that records what it is sent and answers as a test says.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::ConnectInfo;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::Era;

type Handler = Arc<dyn Fn(Seen) -> BoxFuture<'static, Response> + Send + Sync>;

#[derive(Clone)]
pub struct Upstream {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    era: Era,
    /// Counts restarts. Each session id of the legacy era begins with it.
    life: u32,
    tools: Value,
    instructions: Value,
    handlers: Vec<(String, Handler)>,
    seen: Vec<Seen>,
}

/// One message that reached the upstream in a valid session.
#[derive(Clone)]
pub struct Seen {
    /// Tells connections apart.
    pub peer: SocketAddr,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

/// A tool whose publisher's hints give it `class`.
pub fn tool(name: &str, class: &str) -> Value {
    let annotations = json!({ "readOnlyHint": class == "read", "destructiveHint": class == "destructive" });
    json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": annotations })
}

impl Upstream {
    /// Has `get_item`, `add_item` and `delete_item`. Every call succeeds, with its arguments as `structuredContent`.
    pub async fn start(era: Era) -> Upstream {
        Upstream::start_within(era, |router| router).await
    }

    /// `wrap` adds routes or layers to the server.
    pub async fn start_within(era: Era, wrap: impl FnOnce(axum::Router) -> axum::Router) -> Upstream {
        let tools = json!([tool("get_item", "read"), tool("add_item", "write"), tool("delete_item", "destructive")]);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = State { era, life: 0, tools, instructions: Value::Null, handlers: Vec::new(), seen: Vec::new() };
        let upstream =
            Upstream { url: format!("http://{}/mcp", listener.local_addr().unwrap()), state: Arc::new(state.into()) };
        let server = upstream.clone();
        let route =
            axum::routing::post(move |ConnectInfo(peer), headers, text| server.clone().answer(peer, headers, text));
        let router = axum::Router::new().route("/mcp", route).layer(axum::extract::DefaultBodyLimit::disable());
        let router = wrap(router);
        tokio::spawn(async { axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).await });
        upstream
    }

    /// Its table for `postern.toml`.
    pub fn named(&self, name: &str) -> String {
        format!("[upstreams.{name}]\nurl = \"{}\"\n", self.url)
    }

    pub fn set_tools(&self, tools: Value) {
        self.state.lock().tools = tools;
    }

    pub fn set_instructions(&self, text: &str) {
        self.state.lock().instructions = text.into();
    }

    /// Answers a method, or calls of one tool, in another way. The latest handler wins.
    pub fn on<F: Future<Output = Response> + Send + 'static>(
        &self,
        name: &str,
        handler: impl Fn(Seen) -> F + Send + Sync + 'static,
    ) {
        self.state.lock().handlers.push((name.into(), Arc::new(move |seen| Box::pin(handler(seen)))));
    }

    /// Keeps calls of a tool waiting until the token is cancelled.
    pub fn hold(&self, name: &str) -> CancellationToken {
        let release = CancellationToken::new();
        let released = release.clone();
        self.on(name, move |seen| released.clone().cancelled_owned().map(move |()| seen.succeed()));
        release
    }

    /// Answers the next call of a tool with a 429 that asks for a wait, once the token is cancelled.
    pub fn rate_limit_once(&self, name: &str, seconds: u32) -> CancellationToken {
        let (release, is_first) = (CancellationToken::new(), AtomicBool::new(true));
        let released = release.clone();
        self.on(name, move |seen| {
            let limited = || (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())]).into_response();
            let answer = if is_first.swap(false, Ordering::SeqCst) { limited() } else { seen.succeed() };
            released.clone().cancelled_owned().map(|()| answer)
        });
        release
    }

    /// Waits until `count` messages of one method, or calls of one tool, have arrived.
    pub async fn receives(&self, name: &str, count: usize) {
        super::eventually(&format!("{count} of {name} upstream"), async || self.seen(name).len() >= count).await;
    }

    /// Waits for the response to a request of the upstream's own.
    pub async fn response_to(&self, id: &str) -> Value {
        loop {
            if let Some(seen) = self.state.lock().seen.iter().find(|seen| seen.json["id"] == id) {
                return seen.json.clone();
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }

    /// Forgets its sessions, and comes back speaking `era`.
    pub fn restart(&self, era: Era) {
        let mut state = self.state.lock();
        (state.era, state.life) = (era, state.life + 1);
    }

    /// How often it has restarted.
    pub fn life(&self) -> u32 {
        self.state.lock().life
    }

    /// The messages of one method, or the calls of one tool.
    pub fn seen(&self, name: &str) -> Vec<Seen> {
        self.state.lock().seen.iter().filter(|seen| seen.is(name)).cloned().collect()
    }

    async fn answer(self, peer: SocketAddr, headers: HeaderMap, text: String) -> Response {
        let seen = Seen { peer, headers, json: serde_json::from_str(&text).unwrap_or_default(), text };
        let handled = {
            let mut state = self.state.lock();
            if let Some(refusal) = state.refuse(&seen) {
                return refusal;
            }
            state.seen.push(seen.clone());
            match state.handlers.iter().rfind(|(name, _)| seen.is(name)) {
                Some((_, handler)) => handler.clone(),
                None => return state.usual_answer(&seen),
            }
        };
        handled(seen).await
    }
}

impl State {
    fn refuse(&self, seen: &Seen) -> Option<Response> {
        let session = seen.headers.get("mcp-session-id");
        if session.is_some_and(|id| id.to_str().unwrap().split('.').next() != Some(&format!("life-{}", self.life))) {
            return Some(StatusCode::NOT_FOUND.into_response());
        }
        let is_modern = seen.json["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28";
        let (code, message) = match self.era {
            Era::Legacy if session.is_none() && !seen.is("initialize") => (-32000, "Bad Request: Missing session ID"),
            Era::Modern if !is_modern && !seen.json.is_null() => (-32022, "Unsupported protocol version"),
            _ => return None,
        };
        let error = json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": message } });
        Some((StatusCode::BAD_REQUEST, axum::Json(error)).into_response())
    }

    fn usual_answer(&self, seen: &Seen) -> Response {
        let capabilities = json!({ "tools": {} });
        match seen.json["method"].as_str().unwrap_or_default() {
            "server/discover" => {
                seen.reply(json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "instructions": self.instructions }))
            }
            "initialize" => {
                let hello = seen.reply(json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "instructions": self.instructions }));
                ([("mcp-session-id", format!("life-{}.{}", self.life, self.seen.len()))], hello).into_response()
            }
            "tools/list" => seen.reply(json!({ "tools": self.tools })),
            "tools/call" => seen.succeed(),
            _ => StatusCode::ACCEPTED.into_response(),
        }
    }
}

impl Seen {
    fn is(&self, name: &str) -> bool {
        self.json["method"] == name || self.json["params"]["name"] == name
    }

    pub fn arguments(&self) -> &Value {
        &self.json["params"]["arguments"]
    }

    /// The JSON-RPC response that carries `result`, a `Value` or JSON text.
    pub fn message(&self, result: impl std::fmt::Display) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, self.json["id"])
    }

    pub fn reply(&self, result: impl std::fmt::Display) -> Response {
        ([("content-type", "application/json")], self.message(result)).into_response()
    }

    pub fn succeed(&self) -> Response {
        self.reply(json!({ "content": [{ "type": "text", "text": "done" }], "structuredContent": self.arguments() }))
    }
}
