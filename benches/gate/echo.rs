//! An upstream of the modern era that does as little as it can: it answers with the arguments.

use std::net::{SocketAddr, TcpListener};

use axum::serve::ListenerExt;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Message<'a> {
    id: u64,
    method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

/// Serves on a thread of its own until the process ends.
pub fn start() -> std::io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let answer = async |body: String| ([("content-type", "application/json")], answer(&body).unwrap_or_default());
    std::thread::spawn(move || {
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
            axum::serve(listener, axum::Router::new().route("/mcp", axum::routing::post(answer))).await
        })
    });
    Ok(address)
}

fn answer(body: &str) -> Option<String> {
    let message: Message<'_> = serde_json::from_str(body).ok()?;
    let tool = |name: &str| {
        let annotations = json!({ "readOnlyHint": name == "read", "destructiveHint": false });
        json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": annotations })
    };
    let result = match message.method {
        "server/discover" => {
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } }).to_string()
        }
        "tools/list" => json!({ "tools": [tool("read"), tool("write")] }).to_string(),
        _ => format!(r#"{{"resultType":"complete","content":[],"structuredContent":{}}}"#, message.params.arguments?),
    };
    Some(format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, message.id))
}
