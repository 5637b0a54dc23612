//! Eras, headers, sessions and connections.

use std::collections::HashSet;

use axum::response::IntoResponse;
use futures_util::future::join_all;
use http::StatusCode;
use serde_json::json;

use super::streams::event_stream;
use crate::harness::*;

#[tokio::test]
async fn a_client_of_either_era_calls_an_upstream_of_either_era() {
    for upstream_era in ERAS {
        let team = Team::before(Upstream::start(upstream_era).await, "", "").await;
        let is_modern = upstream_era == Era::Modern;
        for era in ERAS {
            let editor = team.ann.in_era(era).declaring(json!({ "sampling": {}, "experimental": { "x": {} } })).await;
            let answer = editor.call("shop_add_item", r#"{"id":1}"#).await;
            assert_eq!(answer.ok()["id"], 1);
            assert!(era == Era::Legacy || answer.result()["resultType"] == "complete");

            let seen = team.shop.seen("add_item").pop().unwrap();
            assert_eq!(seen.headers["mcp-protocol-version"], if is_modern { "2026-07-28" } else { "2025-11-25" });
            assert_eq!(seen.headers.contains_key("mcp-session-id"), !is_modern);
            assert_eq!(seen.text.contains("io.modelcontextprotocol/"), is_modern, "{}", seen.text);
            assert_eq!(seen.text.contains("sampling"), is_modern, "{}", seen.text);
            assert!(!seen.text.contains("experimental"), "a capability that is not relayed: {}", seen.text);
        }
        // One session lists the tools, and one is Ann's.
        for opening in ["initialize", "notifications/initialized"] {
            assert_eq!(team.shop.seen(opening).len(), if is_modern { 0 } else { 2 });
        }
    }
}

#[tokio::test]
async fn the_configured_headers_go_upstream_and_the_editors_do_not() {
    let headers = r#"upstreams.shop.headers = { Authorization = "Bearer theirs", X-Team = "blue" }"#;
    for (settings, expected) in [(headers, vec!["Bearer theirs"]), ("", vec![])] {
        let team = Team::before(Upstream::start(Era::Legacy).await, settings, "").await;
        let call = team.ann.prepare("tools/call", r#"{"name":"shop_get_item"}"#);
        Answer::to(call.header("cookie", "from=editor").header("x-team", "from=editor")).await.ok();
        for method in ["initialize", "notifications/initialized", "tools/list", "tools/call"] {
            let seen = team.shop.seen(method).pop().unwrap();
            assert_eq!(seen.headers.get_all("authorization").iter().collect::<Vec<_>>(), expected, "{method}");
            let all = format!("{:?}{}", seen.headers, seen.text);
            assert!(!all.contains(&team.ann.token) && !all.contains("from=editor"), "{all}");
        }
        team.shop.on("get_item", async |_| (StatusCode::UNAUTHORIZED, "Bearer theirs is wrong").into_response());
        let answer = team.ann.call("shop_get_item", "{}").await;
        assert!(answer.outcome() == "upstream_error" && !answer.text.contains("theirs"), "{}", answer.text);
    }
}

#[tokio::test]
async fn a_modern_upstream_gets_the_headers_that_mirror_the_body() {
    let mut mirrored = tool("get.item", "read");
    mirrored["inputSchema"]["properties"] = json!({
        "region": { "type": "string", "x-mcp-header": "Region" },
        "page": { "type": "object", "properties": { "size": { "type": "integer", "x-mcp-header": "Size" } } },
    });
    let shop = Upstream::start(Era::Modern).await;
    shop.set_tools(json!([mirrored]));
    let team = Team::before(shop, "", "").await;
    let name = team.ann.tool_names().await.into_iter().find(|name| name.starts_with("shop_")).unwrap();
    for (arguments, region, size) in [
        (json!({ "region": "eu", "page": { "size": 42 } }), Some("eu"), Some("42")),
        (json!({ "region": "Hello, 世界" }), Some("=?base64?SGVsbG8sIOS4lueVjA==?="), None),
        (json!({ "region": "line1\nline2" }), Some("=?base64?bGluZTEKbGluZTI=?="), None),
        (json!({ "region": null }), None, None),
    ] {
        team.ann.in_era(Era::Legacy).call(&name, arguments).await.ok();
        let headers = team.shop.seen("get.item").pop().unwrap().headers;
        let got = ["mcp-method", "mcp-name", "mcp-param-region", "mcp-param-size"]
            .map(|name| headers.get(name).map(|value| value.to_str().unwrap()));
        assert_eq!(got, [Some("tools/call"), Some("get.item"), region, size]);
    }
}

#[tokio::test]
async fn calls_carry_on_when_the_upstream_restarts_even_into_the_other_era() {
    let team = Team::before(Upstream::start(Era::Legacy).await, "", "").await;
    for (round, (era, sessions)) in [(Era::Legacy, 2), (Era::Modern, 2), (Era::Legacy, 3)].into_iter().enumerate() {
        team.shop.restart(era);
        for answer in join_all((0..10).map(|_| team.ann.call("shop_add_item", "{}"))).await {
            answer.ok();
        }
        assert_eq!(team.shop.seen("add_item").len(), 10 * (round + 1));
        assert_eq!(team.shop.seen("initialize").len(), sessions);
    }
}

#[tokio::test]
async fn an_error_about_an_argument_is_not_taken_for_a_lost_session() {
    let team = Team::start().await;
    team.shop.on("add_item", async |seen| {
        let error = json!({ "code": -32602, "message": "No browser has this session ID" });
        let body = json!({ "jsonrpc": "2.0", "id": seen.json["id"], "error": error });
        (StatusCode::BAD_REQUEST, axum::Json(body)).into_response()
    });
    let answer = team.ann.call("shop_add_item", "{}").await;
    assert_eq!(answer.json()["error"]["message"], "No browser has this session ID", "{}", answer.text);
    assert_eq!(team.shop.seen("add_item").len(), 1);
}

#[tokio::test]
async fn overlapping_calls_with_one_id_each_get_their_own_answer() {
    let team = Team::before(Upstream::start(Era::Legacy).await, "", "").await;
    let (editor, release) = (team.ann.in_era(Era::Legacy).declaring(json!({})).await, team.shop.hold("add_item"));
    let quick = async {
        team.shop.receives("add_item", 1).await;
        assert_eq!(editor.call("shop_get_item", r#"{"is":"quick"}"#).await.ok()["is"], "quick");
        release.cancel();
    };
    assert_eq!(tokio::join!(editor.call("shop_add_item", r#"{"is":"slow"}"#), quick).0.ok()["is"], "slow");
    let sent = team.shop.seen("tools/call");
    assert_ne!(sent[0].json["id"], sent[1].json["id"]);
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused_as_json_and_as_a_stream() {
    let team = Team::with(r#"limits.upstream_reply = "64 KiB""#, "").await;
    team.shop.on("add_item", async |seen| {
        event_stream([format!("data: {}\n\n", seen.message(json!({ "structuredContent": seen.arguments() })))])
    });
    for (tool, refused) in [("shop_get_item", "upstream_error"), ("shop_add_item", "outcome_unknown")] {
        for (size, expected) in [(70_000, refused), (60_000, "ok")] {
            assert_eq!(team.ann.call(tool, json!({ "text": "x".repeat(size) })).await.outcome(), expected);
        }
    }
}

#[tokio::test]
async fn connections_are_reused_after_json_and_after_a_stream() {
    let team = Team::start().await;
    team.shop.on("add_item", async |seen| event_stream([format!("data: {}\n\n", seen.message("{}"))]));
    for tool in ["get_item", "add_item"] {
        for _ in 0..20 {
            team.ann.at("shop").call(tool, "{}").await.ok();
        }
        let connections: HashSet<_> = team.shop.seen(tool).iter().map(|seen| seen.peer).collect();
        assert!(connections.len() <= 10, "{tool}: {connections:?}");
    }
}
