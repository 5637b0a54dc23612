//! The HTTP+SSE transport of 2024-11-05. A real server is in `tests/clients`.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::harness::*;

#[derive(Default)]
struct Server {
    /// Before the path that it names for messages.
    origin: &'static str,
    /// By session, until it has ended.
    streams: Vec<Option<UnboundedSender<String>>>,
    writes: usize,
}

type Shared = Arc<Mutex<Server>>;

async fn stream(State(server): State<Shared>) -> impl IntoResponse {
    let (mut server, (sender, mut events)) = (server.lock(), unbounded_channel());
    sender
        .send(format!(
            ": hello\n\nevent: endpoint\r\ndata: {}/messages/{}\r\n\r\n",
            server.origin,
            server.streams.len()
        ))
        .unwrap();
    server.streams.push(Some(sender));
    let events = futures_util::stream::poll_fn(move |context| {
        events.poll_recv(context).map(|next| next.map(Ok::<_, Infallible>))
    });
    ([("content-type", "text/event-stream")], axum::body::Body::from_stream(events))
}

async fn message(State(server): State<Shared>, Path(session): Path<usize>, Json(message): Json<Value>) -> StatusCode {
    let mut server = server.lock();
    let result = match (message["method"].as_str().unwrap(), message["params"]["name"].as_str()) {
        ("initialize", _) => json!({ "protocolVersion": "2024-11-05", "capabilities": { "tools": {} } }),
        ("tools/list", _) => json!({ "tools": [tool("get_item", "read"), tool("add_item", "write")] }),
        (_, Some("get_item")) => json!({ "content": [], "structuredContent": { "session": session } }),
        // It runs, and the stream breaks before its answer.
        (_, Some(_)) => {
            (server.writes, server.streams[session]) = (server.writes + 1, None);
            return StatusCode::ACCEPTED;
        }
        _ => return StatusCode::ACCEPTED,
    };
    let Some(stream) = &server.streams[session] else { return StatusCode::NOT_FOUND };
    let _ = stream.send(format!(
        "event: message\ndata: {}\n\n",
        json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })
    ));
    StatusCode::ACCEPTED
}

async fn start(origin: &'static str) -> (Gateway, Shared) {
    let (listener, server) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Mutex::new(Server { origin, ..Server::default() })));
    let settings = format!("upstreams.old.url = 'http://{}/sse'", listener.local_addr().unwrap());
    let router = Router::new().route("/sse", get(stream)).route("/messages/{session}", post(message));
    tokio::spawn(axum::serve(listener, router.with_state(server.clone())).into_future());
    (Gateway::start(&settings).await, server)
}

#[tokio::test]
async fn it_is_found_by_itself_keeps_people_apart_and_outlasts_a_broken_stream() {
    let (gateway, server) = start("").await;
    let (ann, bob) = (gateway.editor(ANN, "editor").await, gateway.editor(BOB, "editor").await);
    let session = async |editor: &Editor| editor.call("old_get_item", "{}").await.ok()["session"].clone();
    let (anns, bobs) = (session(&ann).await, session(&bob).await);
    assert!(anns != bobs && anns == session(&ann).await);

    assert_eq!(ann.call("old_add_item", "{}").await.outcome(), "outcome_unknown");
    assert!(session(&ann).await != anns && session(&bob).await == bobs);
    assert_eq!(server.lock().writes, 1);
}

#[tokio::test]
async fn messages_never_go_to_another_origin() {
    let (gateway, _server) = start("http://127.0.0.1:1").await;
    assert!(gateway.run(&["status"]).await.contains("another origin"));
}
