//! Trace context on its way upstream, and spans on their way to a collector.

use std::sync::Arc;

use axum::body::Bytes;
use parking_lot::Mutex;
use serde_json::json;

use crate::harness::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

async fn call_with(team: &Team, header: &str) -> Seen {
    let request = team.ann.prepare("tools/call", r#"{"name":"shop_get_item","arguments":{"text":"private words"}}"#);
    Answer::to(request.header("traceparent", header).header("tracestate", "vendor=1")).await.ok();
    team.shop.seen("get_item").pop().unwrap()
}

#[tokio::test]
async fn a_callers_trace_goes_upstream_unchanged_and_a_malformed_one_does_not() {
    let (team, parent) = (Team::start().await, format!("00-{TRACE}-{CALLER}-01"));
    let seen = call_with(&team, &parent).await;
    assert_eq!([&seen.headers["traceparent"], &seen.headers["tracestate"]], [&parent, "vendor=1"]);
    assert!(!seen.text.contains(TRACE), "{}", seen.text);
    assert_eq!(team.gateway.calls("shop_get_item").await[0]["detail"]["trace_id"], TRACE);

    assert!(!call_with(&team, "00-nonsense").await.headers.contains_key("traceparent"));

    team.ann.request("tools/call", json!({ "name": "shop_get_item", "_meta": { "traceparent": parent } })).await.ok();
    let seen = team.shop.seen("get_item").pop().unwrap();
    assert_eq!(seen.json["params"]["_meta"]["traceparent"], parent);
    assert_eq!(seen.headers["traceparent"], parent);
}

#[tokio::test]
async fn a_collector_gets_a_span_between_the_callers_and_the_upstreams() {
    let received = Arc::new(Mutex::new(Vec::<u8>::new()));
    let store = received.clone();
    let collect = axum::routing::post(async move |body: Bytes| store.lock().extend(body));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = format!("otlp_endpoint = \"http://{}\"", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, axum::Router::new().route("/v1/traces", collect)).await });

    let mut team = Team::with(&settings, "").await;
    let unsampled = format!("00-{}-{CALLER}-00", "5".repeat(32));
    assert_eq!(call_with(&team, &unsampled).await.headers["traceparent"], unsampled);
    let seen = call_with(&team, &format!("00-{TRACE}-{CALLER}-01")).await;
    let sent = Vec::from_iter(seen.headers["traceparent"].to_str().unwrap().split('-'));
    assert!(sent[1] == TRACE && sent[2] != CALLER, "{sent:?}");

    let has = |part: &[u8]| memchr::memmem::find(&received.lock(), part).is_some();
    eventually("the span is exported", async || has(b"tools/call shop_get_item")).await;
    team.gateway.shut_down().await;
    assert!([TRACE, CALLER, sent[2]].iter().all(|id| has(&hex::decode(id).unwrap())));
    assert!(!has(&[0x55; 16]) && !has(ANN.as_bytes()) && !has(b"private words"));
}
