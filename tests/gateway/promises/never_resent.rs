//! A call that may have run is never sent again.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::StatusCode;
use serde_json::json;

use crate::harness::*;

const FAULTS: [&str; 10] = ["dropped", "cut", "500", "502", "503", "504", "408", "303", "garbage", "silent stream"];

async fn fail(seen: Seen) -> Response {
    match seen.arguments()["fault"].as_str().unwrap() {
        // Unwinding ends the connection's task with nothing written.
        "dropped" => std::panic::resume_unwind(Box::new(())),
        "cut" => Body::from_stream(stream::iter([Ok("{"), Err(std::io::Error::other("cut"))])).into_response(),
        "garbage" => "<html>".into_response(),
        "silent stream" => ([("content-type", "text/event-stream")], "id: 1\nretry: 1\ndata:\n\n").into_response(),
        status => (status.parse::<StatusCode>().unwrap(), [("retry-after", "0"), ("location", "/mcp")]).into_response(),
    }
}

#[tokio::test]
async fn a_call_that_fails_after_it_was_sent_is_sent_once() {
    for era in ERAS {
        let team = Team::before(Upstream::start(era).await, "", "").await;
        team.shop.on("tools/call", fail);
        for (tool, expected) in [("add_item", "outcome_unknown"), ("get_item", "upstream_error")] {
            for (n, fault) in FAULTS.into_iter().enumerate() {
                let answer = team.ann.at("shop").call(tool, json!({ "fault": fault })).await;
                assert_eq!((answer.outcome().as_str(), team.shop.seen(tool).len()), (expected, n + 1), "{fault}");
            }
            assert_eq!(team.outcomes(&format!("shop_{tool}")).await, [expected; FAULTS.len()]);
        }
    }
}

#[tokio::test]
async fn a_write_answered_after_the_timeout_has_an_unknown_outcome() {
    let team = Team::with(r#"upstreams.shop.timeout = "3s""#, "").await;
    let release = team.shop.hold("add_item");
    assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "outcome_unknown");
    release.cancel();
    assert_eq!(team.outcomes("shop_add_item").await, ["outcome_unknown"]);
    assert_eq!(team.shop.seen("add_item").len(), 1);
}

#[tokio::test]
async fn an_approval_is_spent_by_a_call_whose_outcome_is_unknown() {
    let team = Team::start().await;
    team.shop.on("delete_item", fail);
    let asked = team.approved(r#"{"fault":"502"}"#).await;
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "outcome_unknown");
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "forbidden");
    assert_ne!(team.ask(r#"{"fault":"502"}"#).await, asked);
    assert_eq!(team.shop.seen("delete_item").len(), 1);
}

#[tokio::test]
async fn no_wording_of_a_tools_own_error_gets_a_write_sent_again() {
    let team = Team::before(Upstream::start(Era::Legacy).await, "", "").await;
    let errors = [
        (404, "saved, but the parent was not found"),
        (400, "saved, but the index is not initialized"),
        (400, "saved, but the billing session has expired"),
        (400, "Bad Request: No valid session ID provided"),
        (404, "Session not found"),
    ];
    for (sent, (status, message)) in errors.into_iter().enumerate() {
        team.shop.on("add_item", move |seen| async move {
            let error =
                json!({ "jsonrpc": "2.0", "id": seen.json["id"], "error": { "code": -32000, "message": message } });
            (StatusCode::from_u16(status).unwrap(), axum::Json(error)).into_response()
        });
        assert_eq!(team.ann.call("shop_add_item", "{}").await.json()["error"]["message"], message);
        assert_eq!(team.shop.seen("add_item").len(), sent + 1);
    }
}

#[tokio::test]
async fn a_write_that_asks_for_input_without_saying_what_is_sent_once() {
    let team = Team::start().await;
    team.shop.on("add_item", async |seen| seen.reply(json!({ "resultType": "input_required" })));
    assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "outcome_unknown");
    assert_eq!(team.shop.seen("add_item").len(), 1);
}

#[tokio::test]
async fn a_stream_that_is_closed_early_is_resumed_without_sending_the_write_again() {
    let stream = |events: String| ([("content-type", "text/event-stream")], events).into_response();
    // The event's id is the request's, so that the GET knows what to answer.
    let resume = axum::routing::get(move |headers: http::HeaderMap| async move {
        let Some(id) = headers.get("last-event-id") else { return StatusCode::METHOD_NOT_ALLOWED.into_response() };
        let result = r#"{"content":[],"structuredContent":{"resumed":true}}"#;
        stream(format!("data: {{\"jsonrpc\":\"2.0\",\"id\":{},\"result\":{result}}}\n\n", id.to_str().unwrap()))
    });
    let team =
        Team::before(Upstream::start_within(Era::Legacy, |router| router.route("/mcp", resume)).await, "", "").await;
    team.shop
        .on("add_item", move |seen| async move { stream(format!("id: {}\nretry: 10\ndata:\n\n", seen.json["id"])) });
    assert_eq!(team.ann.call("shop_add_item", "{}").await.ok()["resumed"], true);
    assert_eq!(team.shop.seen("add_item").len(), 1);
}

#[tokio::test]
async fn a_404_is_a_lost_session_only_if_a_harmless_request_gets_it_too() {
    let team = Team::before(Upstream::start(Era::Legacy).await, "", "").await;
    team.ann.call("shop_add_item", "{}").await.ok();
    team.shop.restart(Era::Legacy);
    team.ann.call("shop_add_item", "{}").await.ok();
    team.shop.on("add_item", async |_| StatusCode::NOT_FOUND.into_response());
    assert_ne!(team.ann.call("shop_add_item", "{}").await.outcome(), "ok");
    assert_eq!(team.shop.seen("add_item").len(), 3);
}
