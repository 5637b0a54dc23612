//! An upstream with the rest of MCP: resources, prompts, notifications and questions of its own.

use std::collections::HashSet;
use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::HeaderMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{Era, Seen, Upstream, eventually};

/// Every library lists this.
pub const COMMON: &str = "file:///readme.md";

#[derive(Clone)]
pub struct Library {
    pub server: Upstream,
    era: Era,
    listeners: Arc<Mutex<Vec<Listener>>>,
}

struct Listener {
    headers: HeaderMap,
    /// The modern era's request.
    request: Value,
    messages: UnboundedSender<Value>,
}

/// An event stream that stays open for as long as its sender is kept.
pub fn open_stream() -> (UnboundedSender<Value>, Response) {
    let (sender, mut messages) = unbounded_channel::<Value>();
    let events = stream::poll_fn(move |context| {
        messages.poll_recv(context).map(|message| Some(Ok::<_, Infallible>(format!("data: {}\n\n", message?))))
    });
    (sender, ([("content-type", "text/event-stream")], Body::from_stream(events)).into_response())
}

pub fn notification(name: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": format!("notifications/{name}"), "params": params })
}

impl Library {
    /// Has `NAME://about`, `NAME://items/{id}` and the prompt `greet`. Each answer says `name`.
    pub async fn start(era: Era, name: &'static str) -> Library {
        Library::start_within(era, name, |router| router).await
    }

    pub async fn start_within(era: Era, name: &'static str, wrap: impl FnOnce(Router) -> Router) -> Library {
        let listeners = Arc::<Mutex<Vec<Listener>>>::default();
        let listen = {
            let listeners = listeners.clone();
            move |headers: HeaderMap, request: Value| {
                let (messages, response) = open_stream();
                if !request.is_null() {
                    let agreed = json!({ "notifications": request["params"]["notifications"] });
                    messages.send(notification("subscriptions/acknowledged", agreed)).unwrap();
                }
                listeners.lock().push(Listener { headers, request, messages });
                ready(response)
            }
        };
        let standalone = listen.clone();
        let standalone = axum::routing::get(move |headers| standalone(headers, Value::Null));
        let server = Upstream::start_within(era, |router| wrap(router.route("/mcp", standalone))).await;
        server.on("subscriptions/listen", move |seen| listen(seen.headers, seen.json));

        let changes = json!({ "listChanged": true, "subscribe": true });
        let capabilities =
            json!({ "tools": changes, "prompts": changes, "resources": changes, "completions": {}, "logging": {} });
        let hello = json!({ "protocolVersion": "2025-11-25", "supportedVersions": ["2026-07-28"], "capabilities": capabilities });
        let (sessions, itself) = (AtomicU32::new(0), server.clone());
        match era {
            Era::Modern => server.on("server/discover", move |seen| ready(seen.reply(&hello))),
            Era::Legacy => server.on("initialize", move |seen| {
                let session = format!("life-{}.{}", itself.life(), sessions.fetch_add(1, Ordering::SeqCst));
                ready(([("mcp-session-id", session)], seen.reply(&hello)).into_response())
            }),
        }
        let library = Library { server, era, listeners };
        library.stock(name);
        library
    }

    fn stock(&self, name: &'static str) {
        let resources = [COMMON.into(), format!("{name}://about")].map(|uri| json!({ "uri": uri, "name": name }));
        let template = json!({ "uriTemplate": format!("{name}://items/{{id}}"), "name": name });
        self.gives("resources/list", json!({ "resources": resources }));
        self.gives("resources/templates/list", json!({ "resourceTemplates": [template] }));
        self.gives("prompts/list", json!({ "prompts": [{ "name": "greet", "description": name }] }));
        self.gives("prompts/get", json!({ "description": name, "messages": [] }));
        self.gives("completion/complete", json!({ "completion": { "values": [name] } }));
        for method in ["resources/subscribe", "resources/unsubscribe", "logging/setLevel"] {
            self.gives(method, json!({}));
        }
        self.server.on("resources/read", move |seen| {
            let contents = json!([{ "uri": seen.json["params"]["uri"], "text": name }]);
            ready(seen.reply(json!({ "contents": contents, "cacheScope": "public" })))
        });
    }

    pub fn gives(&self, method: &str, result: Value) {
        self.server.on(method, move |seen| ready(seen.reply(&result)));
    }

    /// Has a tool or prompt put each of its `questions` argument in turn, and give back the `answers`.
    pub fn asks(&self, name: &str) {
        let library = self.clone();
        self.server.on(name, move |seen| {
            let questions = seen.arguments()["questions"].as_array().unwrap().clone();
            ready(match library.era {
                Era::Modern => ask_in_result(&seen, &questions),
                Era::Legacy => ask_on_stream(library.server.clone(), seen, questions),
            })
        });
    }

    /// Waits until an update to `uri` would be heard.
    pub async fn is_watched(&self, uri: &str) {
        let names_it = |request: &Value| request["params"].to_string().contains(uri);
        eventually(&format!("a subscription to {uri}"), async || {
            let listeners = self.listeners.lock();
            let open = || listeners.iter().filter(|open| !open.messages.is_closed());
            let has_stream = |seen: &Seen| open().any(|open| session(&open.headers) == session(&seen.headers));
            let mut subscriptions = self.server.seen("resources/subscribe");
            subscriptions.retain(|seen| names_it(&seen.json));
            open().any(|open| names_it(&open.request))
                || !subscriptions.is_empty() && subscriptions.iter().all(has_stream)
        })
        .await;
    }

    /// Sends a message outside any call, whether or not it was subscribed to.
    pub async fn announce(&self, message: Value) {
        self.announce_to(|_| true, message).await;
    }

    /// Waits for a stream whose request had such headers. Each session gets it on its newest.
    pub async fn announce_to(&self, wanted: impl Fn(&HeaderMap) -> bool, message: Value) {
        eventually("a stream is open upstream", async || {
            let listeners = self.listeners.lock();
            let mut told = HashSet::new();
            for open in listeners.iter().rev().filter(|open| wanted(&open.headers)) {
                if !told.contains(&session(&open.headers)) && open.messages.send(message.clone()).is_ok() {
                    told.insert(session(&open.headers));
                }
            }
            !told.is_empty()
        })
        .await;
    }
}

fn session(headers: &HeaderMap) -> Option<&str> {
    headers.get("mcp-session-id").map(|id| id.to_str().unwrap())
}

fn answered(answers: &[Value]) -> Value {
    json!({ "content": [], "structuredContent": { "answers": answers } })
}

/// The answers so far travel in the state.
fn ask_in_result(seen: &Seen, questions: &[Value]) -> Response {
    let params = &seen.json["params"];
    let mut answers: Vec<Value> = serde_json::from_str(params["requestState"].as_str().unwrap_or("[]")).unwrap();
    answers.extend(params["inputResponses"].get("next").cloned());
    seen.reply(questions.get(answers.len()).map_or(answered(&answers), |question| {
        let state = json!(answers).to_string();
        json!({ "resultType": "input_required", "requestState": state, "inputRequests": { "next": question } })
    }))
}

fn ask_on_stream(server: Upstream, seen: Seen, questions: Vec<Value>) -> Response {
    let (messages, response) = open_stream();
    tokio::spawn(async move {
        let mut answers = Vec::new();
        for (round, mut question) in questions.into_iter().enumerate() {
            let id = format!("question {round} of {} in {:?}", seen.json["id"], session(&seen.headers));
            (question["jsonrpc"], question["id"]) = (json!("2.0"), json!(id));
            let _ = messages.send(question);
            let response = server.response_to(&id).await;
            answers.push(response.get("result").unwrap_or(&response["error"]).clone());
        }
        let _ = messages.send(json!({ "jsonrpc": "2.0", "id": seen.json["id"], "result": answered(&answers) }));
    });
    response
}
