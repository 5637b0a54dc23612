//! Sending the audit to a collector.

use std::sync::Arc;
use std::time::Duration;

use axum::routing::post;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;

use crate::harness::*;
use crate::oauth::app::events;

#[derive(Default)]
struct Collected {
    is_down: bool,
    lines: Vec<Value>,
}

/// Takes up to 20 KB of JSON lines from whoever has its token. Gives its settings too.
async fn collector(is_down: bool) -> (Arc<Mutex<Collected>>, String) {
    let collected = Arc::new(Mutex::new(Collected { is_down, ..Collected::default() }));
    let shared = collected.clone();
    let take = async move |headers: HeaderMap, body: String| {
        let mut collected = shared.lock();
        if collected.is_down || headers["authorization"] != "Bearer c0llector" {
            return StatusCode::SERVICE_UNAVAILABLE;
        }
        if body.len() > 20_000 {
            return StatusCode::PAYLOAD_TOO_LARGE;
        }
        collected.lines.extend(body.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        StatusCode::OK
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/in?key=c0llector", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/in", post(take))).into_future());
    (collected, format!("audit.ship = {{ url = '{url}', headers = {{ Authorization = 'Bearer c0llector' }} }}"))
}

async fn shipping(gateway: &Gateway) -> Value {
    serde_json::from_str(&gateway.run(&["audit", "shipping", "--json"]).await).unwrap()
}

async fn catches_up(gateway: &Gateway) {
    eventually("nothing waits", async || shipping(gateway).await["waiting"] == 0).await;
}

#[tokio::test]
async fn every_record_arrives_in_order_across_an_outage_and_a_restart_and_its_checkpoint_verifies() {
    let (collected, settings) = collector(false).await;
    let mut team = Team::with(&settings, "").await;
    team.gateway.add_user(ROOT, "admin").await;
    team.ann.call("shop_add_item", "{}").await.ok();
    catches_up(&team.gateway).await;

    collected.lock().is_down = true;
    team.ann.call("shop_add_item", r#"{"password":"hunter2"}"#).await.ok();
    eventually("the failure shows", async || shipping(&team.gateway).await["failure"].is_string()).await;
    let overview = team.gateway.browser(ROOT).await.get("/admin").await.html;
    assert!(overview.contains("not reaching its collector") && overview.contains("503"), "{overview}");
    team.gateway.shut_down().await;
    collected.lock().is_down = false;
    team.gateway.serve().await;
    catches_up(&team.gateway).await;

    let lines = collected.lock().lines.clone();
    assert!(lines.iter().zip(1..).all(|(line, seq)| line["seq"] == seq), "{lines:?}");
    let checkpoint = lines.last().unwrap()["checkpoint"].as_str().unwrap();
    assert!(team.gateway.run(&["audit", "verify", "--checkpoint", checkpoint]).await.ends_with(checkpoint));
    assert!(lines.iter().all(|line| !line.to_string().contains("hunter2")));
    assert!(!overview.contains("c0llector") && !team.gateway.log().contains("c0llector"));
}

#[tokio::test]
async fn retention_waits_for_the_collector() {
    let (collected, settings) = collector(true).await;
    let mut gateway = Gateway::stopped(&format!("{settings}\nlifetimes.audit = '1s'")).await;
    gateway.add_user(ANN, "editor").await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    gateway.serve().await;
    eventually("it has tried", async || shipping(&gateway).await["failure"].is_string()).await;
    gateway.shut_down().await;
    assert_eq!(events(&gateway, "user.added").await.len(), 1);

    collected.lock().is_down = false;
    gateway.serve().await;
    catches_up(&gateway).await;
    gateway.shut_down().await;
    gateway.serve().await;
    eventually("it has expired", async || events(&gateway, "user.added").await.is_empty()).await;
    assert!(collected.lock().lines.iter().any(|line| line["event"] == "user.added"));
}

#[tokio::test]
async fn what_is_too_large_for_the_collector_holds_up_nothing() {
    let (collected, settings) = collector(true).await;
    let team = Team::with(&settings, "").await;
    for fields in [1, 1, 1, 1, 5, 1] {
        let arguments = Value::from_iter((0..fields).map(|n| (format!("note{n}"), "a ".repeat(3500))));
        team.ann.call("shop_get_item", arguments).await.ok();
    }
    collected.lock().is_down = false;
    catches_up(&team.gateway).await;
    let lines = collected.lock().lines.clone();
    assert!(lines.iter().zip(1..).all(|(line, seq)| line["seq"] == seq));
    let calls = lines.iter().filter(|line| line["tool"] == "shop_get_item");
    let abridged = Vec::from_iter(calls.map(|line| line["detail"]["too_large_to_ship"] == true));
    assert_eq!(abridged, [false, false, false, false, true, false]);
}
