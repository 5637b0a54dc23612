//! Replies that are compressed, and redirects that are not followed.

use std::io::Write;

use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use http::StatusCode;
use serde_json::json;

use crate::harness::*;

fn compressed(encoding: &str, kind: &str, text: &str) -> Response {
    let mut bytes = Vec::new();
    match encoding {
        "gzip" => GzEncoder::new(&mut bytes, Compression::fast()).write_all(text.as_bytes()).unwrap(),
        _ => ZlibEncoder::new(&mut bytes, Compression::fast()).write_all(text.as_bytes()).unwrap(),
    }
    ([("content-encoding", encoding), ("content-type", kind)], bytes).into_response()
}

#[tokio::test]
async fn a_compressed_reply_is_read_within_the_limit_on_what_it_expands_to() {
    let team = Team::with("limits.upstream_reply = '1 MiB'", "").await;
    for (encoding, kind) in
        [("gzip", "application/json"), ("deflate", "application/json"), ("gzip", "text/event-stream")]
    {
        team.shop.on("get_item", move |seen| async move {
            let text = "a".repeat(seen.arguments()["length"].as_u64().unwrap() as usize);
            let message = seen.message(json!({ "content": [], "structuredContent": { "text": text } }));
            compressed(
                encoding,
                kind,
                &if kind == "application/json" { message } else { format!("data: {message}\n\n") },
            )
        });
        assert_eq!(
            team.ann.call("shop_get_item", json!({ "length": 100_000 })).await.ok()["text"],
            "a".repeat(100_000)
        );
        let refusal = team.ann.call("shop_get_item", json!({ "length": 2_000_000 })).await.refusal();
        assert!(refusal["message"].as_str().unwrap().contains("larger than the limit"), "{refusal}");
    }
}

#[tokio::test]
async fn a_redirect_that_is_not_followed_says_where_it_leads_without_the_urls_key() {
    for status in [301, 302, 307] {
        let moved = [("location", "https://new.example/hunter2hunter2/door?ticket=swordfish")];
        let answer = move || async move { (StatusCode::from_u16(status).unwrap(), moved) };
        let shop = Upstream::start_within(Era::Modern, |router| router.fallback(answer)).await;
        let gateway = Gateway::stopped(&shop.named("shop").replace("/mcp", "/hunter2hunter2/mcp")).await;
        let said = gateway.run(&["status"]).await;
        assert!(said.contains("leads to https://new.example/***/door;"), "{said}");
    }
}
