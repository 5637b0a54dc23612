//! Legacy sessions across a server's restart, and behind a load balancer.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::*;

/// A server that says in its own way that it does not know a session.
async fn forgetful(status: u16) -> Upstream {
    let reword = from_fn(move |request: Request, next: Next| async move {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let id = serde_json::from_slice::<Value>(&body).unwrap_or_default()["id"].take();
        let response = next.run(Request::from_parts(head, body.into())).await;
        let error = axum::Json(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32000, "message": "No" } }));
        if response.status() == 404 { (StatusCode::from_u16(status).unwrap(), error).into_response() } else { response }
    });
    Upstream::start_within(Era::Legacy, |router| router.layer(reword)).await
}

#[tokio::test]
async fn a_write_that_a_restarted_server_turns_away_runs_once_on_a_new_session() {
    for status in [401, 403, 410] {
        let team = Team::before(forgetful(status).await, "", "").await;
        team.ann.call("shop_add_item", "{}").await.ok();
        team.shop.restart(Era::Legacy);
        team.ann.call("shop_add_item", "{}").await.ok();
        assert_eq!(team.shop.seen("add_item").len(), 2, "{status}");
    }
}

#[tokio::test]
async fn after_an_answer_that_may_mean_anything_the_write_is_not_repeated_and_the_session_is_replaced() {
    for status in [200, 500] {
        let team = Team::before(forgetful(status).await, "", "").await;
        team.ann.call("shop_add_item", "{}").await.ok();
        team.shop.restart(Era::Legacy);
        team.ann.call("shop_add_item", "{}").await;
        eventually("calls work again", async || team.ann.call("shop_get_item", "{}").await.text.contains("done")).await;
        assert_eq!(team.shop.seen("add_item").len(), 1, "{status}");
    }
}

#[tokio::test]
async fn one_tools_refusal_keeps_the_session_and_is_not_repeated() {
    let team = Team::before(Upstream::start(Era::Legacy).await, "", "").await;
    team.shop.on("add_item", async |_| (StatusCode::UNAUTHORIZED, "no such session").into_response());
    team.ann.call("shop_get_item", "{}").await.ok();
    assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "upstream_error");
    team.ann.call("shop_get_item", "{}").await.ok();
    let reads = team.shop.seen("get_item");
    assert_eq!(reads[0].headers["mcp-session-id"], reads[1].headers["mcp-session-id"]);
    assert_eq!(team.shop.seen("add_item").len(), 1);
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap())
}

#[tokio::test]
async fn each_session_keeps_the_cookie_of_its_own_node() {
    // By session, the node that has it. A request without a cookie goes to a new node each time.
    let nodes = Arc::new(Mutex::new((0, HashMap::<String, String>::new())));
    let balance = from_fn(move |request: Request, next: Next| {
        let nodes = nodes.clone();
        async move {
            let cookies = header(request.headers(), "cookie").unwrap();
            let sticky = cookies.strip_prefix("team=ours; ").map(String::from);
            let node = sticky.unwrap_or_else(|| {
                let mut nodes = nodes.lock();
                nodes.0 += 1;
                format!("node={}", nodes.0)
            });
            if header(request.headers(), "mcp-session-id").is_some_and(|id| nodes.lock().1[id] != node) {
                return StatusCode::NOT_FOUND.into_response();
            }
            let response = next.run(request).await;
            nodes.lock().1.extend(header(response.headers(), "mcp-session-id").map(|id| (id.into(), node.clone())));
            let set = [("set-cookie", format!("{node}; Path=/; HttpOnly")), ("set-cookie", "old=1; Max-Age=0".into())];
            (axum::response::AppendHeaders(set), response).into_response()
        }
    });
    let shop = Upstream::start_within(Era::Legacy, |router| router.layer(balance)).await;
    let team = Team::before(shop, "upstreams.shop.headers.Cookie = 'team=ours'", "").await;
    let bob = team.gateway.editor(BOB, "editor").await;
    for editor in [&team.ann, &bob].repeat(10) {
        editor.call("shop_add_item", "{}").await.ok();
    }
    let cookies = Vec::from_iter(team.shop.seen("add_item").iter().map(|seen| seen.headers["cookie"].clone()));
    assert!(cookies[0] != cookies[1] && cookies.chunks(2).all(|pair| *pair == cookies[..2]));
    assert_eq!(team.shop.seen("initialize").len(), 3);
}

#[tokio::test]
async fn a_cookie_from_one_persons_call_never_goes_with_anothers() {
    let team = Team::start().await;
    team.shop
        .on("add_item", async |seen| -> Response { ([("set-cookie", "user=ann")], seen.succeed()).into_response() });
    team.ann.call("shop_add_item", "{}").await.ok();
    team.gateway.editor(BOB, "editor").await.call("shop_get_item", "{}").await.ok();
    assert!(!team.shop.seen("get_item")[0].headers.contains_key("cookie"));
}

#[tokio::test]
async fn where_a_cookie_is_the_session_each_person_has_their_own() {
    let (shop, opened) = (Upstream::start(Era::Modern).await, Mutex::new(0));
    shop.on("server/discover", move |seen| {
        *opened.lock() += 1;
        let hello = seen.reply(json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } }));
        std::future::ready(([("set-cookie", format!("session={}", opened.lock()))], hello).into_response())
    });
    let team = Team::before(shop, "", "").await;
    let bob = team.gateway.editor(BOB, "editor").await;
    for editor in [&team.ann, &bob].repeat(2) {
        editor.call("shop_add_item", "{}").await.ok();
    }
    let cookies = Vec::from_iter(team.shop.seen("add_item").iter().map(|seen| seen.headers["cookie"].clone()));
    assert!(cookies[0] != cookies[1] && cookies[2..] == cookies[..2], "{cookies:?}");
}
