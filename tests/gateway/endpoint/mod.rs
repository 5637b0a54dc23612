//! Streamable HTTP on `/mcp` and `/mcp/UPSTREAM`.

mod legacy;
mod messages;
mod modern;
mod transport;

use serde_json::{Value, json};

use crate::harness::*;

async fn scene(settings: &str) -> (Gateway, Editor) {
    let gateway = Gateway::start(settings).await;
    let editor = gateway.editor("ada@example.com", "editor").await;
    (gateway, editor)
}

/// With `upstream` as `shop`, once its tools are listed.
async fn scene_with(upstream: &Upstream) -> (Gateway, Editor) {
    let (gateway, editor) = scene(&upstream.named("shop")).await;
    eventually("its tools are listed", async || editor.tool_names().await.contains(&"shop_get_item".into())).await;
    (gateway, editor)
}

fn message(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

/// Sends a request with some headers replaced. An empty value leaves one out, and a repeated name repeats it.
async fn send(request: reqwest::RequestBuilder, headers: &[(&'static str, &str)]) -> Answer {
    let (client, request) = request.build_split();
    let mut request = request.unwrap();
    for (name, _) in headers {
        request.headers_mut().remove(*name);
    }
    for (name, value) in headers.iter().filter(|(_, value)| !value.is_empty()) {
        request.headers_mut().append(*name, http::HeaderValue::from_bytes(value.as_bytes()).unwrap());
    }
    Answer::to(reqwest::RequestBuilder::from_parts(client, request)).await
}

/// The HTTP status and JSON-RPC error code, or 0 for a result.
fn fault(answer: &Answer) -> (u16, i64) {
    (answer.status, answer.json()["error"]["code"].as_i64().unwrap_or(0))
}

fn capabilities() -> Value {
    json!({
        "tools": { "listChanged": true },
        "prompts": { "listChanged": true },
        "resources": { "listChanged": true, "subscribe": true },
        "completions": {},
        "logging": {},
    })
}
