//! Each bound refuses what is past it, and leaves others their turn.

use std::collections::VecDeque;

use futures_util::future::join_all;
use futures_util::stream;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{WITH_METRICS, metric};
use crate::harness::*;
use crate::oauth::app::{CALLBACK, events, register};

async fn connect(gateway: &Gateway) -> TcpStream {
    TcpStream::connect(gateway.url.trim_start_matches("http://")).await.unwrap()
}

#[tokio::test]
async fn a_full_server_refuses_a_call_unrun_and_counts_it() {
    let mut team = Team::with(&format!("{WITH_METRICS}limits.total_calls_in_flight = 1"), "").await;
    let (bob, release) = (team.gateway.editor(BOB, "editor").await, team.shop.hold("get_item"));
    let meanwhile = async {
        team.shop.receives("get_item", 1).await;
        let refusal = bob.call("shop_add_item", "{}").await.refusal();
        assert_eq!((&refusal["code"], &refusal["retry_after_seconds"]), (&json!("unavailable"), &json!(1)));
        release.cancel();
    };
    tokio::join!(team.ann.call("shop_get_item", "{}"), meanwhile).0.ok();
    assert!(team.shop.seen("add_item").is_empty());
    bob.call("shop_add_item", "{}").await.ok();
    assert_eq!(metric(&team.gateway, r#"postern_overload_total{limit="calls"}"#).await, 1.0);

    team.gateway.shut_down().await;
    let counted = events(&team.gateway, "refusals.counted").await;
    assert_eq!((&counted[0]["user"], &counted[0]["detail"]["count"]), (&json!(BOB), &json!(1)));
}

#[tokio::test]
async fn one_users_large_requests_leave_room_for_small_ones_and_for_other_users() {
    let team = Team::with("limits.request_memory = \"1 MiB\"", "").await;
    let (bob, release) = (team.gateway.editor(BOB, "editor").await, team.shop.hold("get_item"));
    let large = json!({ "text": "x".repeat(200_000) });
    let in_chunks = |arguments: &serde_json::Value| {
        let params = json!({ "name": "shop_add_item", "arguments": arguments });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
        let chunks = Vec::from_iter(body.as_bytes().chunks(5000).map(|chunk| Ok::<_, std::io::Error>(chunk.to_vec())));
        Answer::to(team.ann.post(reqwest::Body::wrap_stream(stream::iter(chunks))))
    };
    let meanwhile = async {
        team.shop.receives("get_item", 1).await;
        let refused = team.ann.call("shop_add_item", json!({ "text": "x".repeat(20_000) })).await;
        assert_eq!((refused.status, &refused.json()["error"]["data"]["error"]["code"]), (503, &json!("unavailable")));
        in_chunks(&json!({})).await.ok();
        bob.call("shop_add_item", &large).await.ok();
        release.cancel();
    };
    tokio::join!(team.ann.call("shop_get_item", &large), meanwhile).0.ok();
    assert_eq!(in_chunks(&large).await.ok(), &large);
}

#[tokio::test]
async fn strangers_connections_make_way_and_a_signed_in_stream_does_not() {
    let team = Team::with("limits.anonymous_connections = 2\nlimits.header_timeout = \"1h\"", "").await;
    let mut stream = team.ann.listen(&[]).await;
    let mut strangers = [connect(&team.gateway).await, connect(&team.gateway).await];
    team.ann.call("shop_get_item", "{}").await.ok();
    assert_eq!(strangers[0].read(&mut [0]).await.unwrap(), 0);

    team.change_tools(json!([tool("get_more", "read")]), "get_more").await;
    assert_eq!(stream.next().await["method"], "notifications/tools/list_changed");
}

#[tokio::test]
async fn past_the_last_connection_the_answer_is_unavailable() {
    let team = Team::with("limits.connections = 1", "").await;
    let stream = team.ann.listen(&[]).await;
    let mut reply = String::new();
    connect(&team.gateway).await.read_to_string(&mut reply).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains(r#""code":"unavailable""#), "{reply}");

    drop(stream);
    let probe = || http().get(format!("{}/healthz", team.gateway.url)).send();
    eventually("there is room again", async || probe().await.is_ok_and(|reply| reply.status() == 200)).await;
}

#[tokio::test]
async fn one_user_cannot_hold_every_connection() {
    let team = Team::with("limits.connections = 2", "").await;
    let bob = team.gateway.editor(BOB, "editor").await;
    let _streams = [team.ann.listen(&[]).await, team.ann.listen(&[]).await];
    bob.call("shop_get_item", "{}").await.ok();
}

#[tokio::test]
async fn a_refusal_is_heard_by_a_client_that_first_sends_all_it_has() {
    let Team { gateway, ann, .. } = Team::with("limits.request_body = \"1 MiB\"", "").await;
    let (start, filler) = ("POST /mcp HTTP/1.1\r\ncontent-type: application/json\r\n", "x".repeat(6 << 20));
    let with_body = format!("authorization: Bearer {}\r\ncontent-length: {}\r\n\r\n{filler}", ann.token, filler.len());
    for (rest, status) in [(format!("x: {filler:.65000}{filler:.1000}\r\n\r\n"), "431"), (with_body, "413")] {
        let (mut stream, mut reply) = (connect(&gateway).await, String::new());
        stream.write_all(format!("{start}{rest}").as_bytes()).await.unwrap();
        stream.read_to_string(&mut reply).await.unwrap();
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{reply}");
    }
}

#[tokio::test]
async fn registrations_are_bounded_over_all_addresses() {
    let gateway = Gateway::start("limits.registrations_per_server = [\"1/day\"]").await;
    assert_eq!(register(&gateway, &json!({})).await.status, 400);
    let metadata = json!({ "redirect_uris": [CALLBACK] });
    assert_eq!([register(&gateway, &metadata).await.status, register(&gateway, &metadata).await.status], [201, 429]);
}

#[tokio::test]
async fn a_request_in_progress_is_not_cut_off_for_idle_strangers() {
    let team = Team::with("limits.anonymous_connections = 4\nlimits.header_timeout = \"1h\"", "").await;
    let stall = team.gateway.database.stall_audit().await;
    let metadata = json!({ "redirect_uris": [CALLBACK] });
    let meanwhile = async {
        // Each is kept until it has been made to leave, so they go on coming for several turns of all places.
        let mut strangers = VecDeque::new();
        for _ in 0..12 {
            let mut stranger = connect(&team.gateway).await;
            stranger.write_all(b"GET /").await.unwrap();
            strangers.push_back(stranger);
            if strangers.len() > 4 {
                assert_eq!(strangers.pop_front().unwrap().read(&mut [0]).await.unwrap_or(0), 0);
            }
        }
        drop(stall);
    };
    assert_eq!(tokio::join!(register(&team.gateway, &metadata), meanwhile).0.status, 201);
}

#[tokio::test]
async fn a_burst_of_calls_whose_tokens_must_be_looked_up_is_answered_to_the_last() {
    let mut team =
        Team::with("limits.anonymous_connections = 16", "[roles.editor]\nread = 'allow'\nquota = ['1000/s']").await;
    team.gateway.shut_down().await;
    team.gateway.serve().await;
    let answers = join_all((0..400).map(|_| team.ann.call("board_list_boards", "{}"))).await;
    assert!(answers.iter().all(|answer| answer.status == 200));
}

#[tokio::test]
async fn a_client_that_opens_its_connections_before_it_sends_is_answered_on_all() {
    let gateway = Gateway::start("limits.anonymous_connections = 2").await;
    let mut early = [connect(&gateway).await, connect(&gateway).await];
    assert_eq!(http().get(format!("{}/healthz", gateway.url)).send().await.unwrap().status(), 200);
    for stream in &mut early {
        let mut reply = String::new();
        stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await.unwrap();
        stream.read_to_string(&mut reply).await.unwrap();
        assert!(reply.contains(" 200 OK"), "{reply}");
    }
}
