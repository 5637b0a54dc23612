//! Event streams, progress and cancellation.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, Stream, StreamExt};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::harness::*;

/// Sends each chunk by itself.
pub fn event_stream<T: Into<Vec<u8>>>(chunks: impl IntoIterator<Item = T>) -> Response {
    streamed(stream::iter(chunks.into_iter().map(Into::into).collect::<Vec<_>>()).then(async |chunk| {
        tokio::time::sleep(Duration::from_millis(1)).await;
        chunk
    }))
}

fn streamed(chunks: impl Stream<Item = Vec<u8>> + Send + 'static) -> Response {
    let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
    ([("content-type", "text/event-stream; charset=utf-8")], body).into_response()
}

#[tokio::test]
async fn whatever_the_event_stream_standard_allows_is_parsed() {
    let team = Team::start().await;
    // `<` and `>` stand for the two halves of the answer.
    team.shop.on("get_item", async |seen| {
        let message = seen.message(r#"{"structuredContent":{"text":"世界"}}"#);
        let (first, second) = message.split_at(message.find(',').unwrap() + 1);
        let text = seen.arguments()["stream"].as_str().unwrap().replace('<', first).replace('>', second);
        event_stream(text.as_bytes().chunks(seen.arguments()["chunk"].as_u64().unwrap() as usize))
    });
    let mut failed = Vec::new();
    for stream in [
        "data: <>\n\n",
        "event:message\rdata:<>\r\r",
        "event: message\r\ndata: <\r\ndata: >\r\n\r\n",
        "\u{feff}data: <>\n\n",
        ": hello\n\n\n:\ndata: <\n: between\ndata\ndata:>\n\n",
        "id: 1\nretry: 500\ndata:\n\nid: 2\ndata: <>\n\n",
        "event: ping\ndata: {}\n\ndata: not json\n\nevent:\ndata: <>\n\n",
        "unknown: field\nbare\ndata: <>\n\n",
        "retry: soon\nretry:\ndata: <>\n\n",
        "event: ping\nevent: message\nid: 1\nid: 2\nretry: 1\nretry: 2\ndata: <>\n\n",
        "id: a\0b\nid\ndata: <>\n\n",
    ] {
        for chunk in [1, 1000] {
            let answer = team.ann.call("shop_get_item", json!({ "stream": stream, "chunk": chunk })).await;
            if answer.result()["structuredContent"]["text"] != "世界" {
                failed.push(format!("{stream:?} in chunks of {chunk}: {}", answer.refusal()["message"]));
            }
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}

#[tokio::test]
async fn progress_reaches_the_caller_under_its_own_token_while_the_call_runs() {
    let team = Team::before(Upstream::start(Era::Legacy).await, "", "").await;
    for (era, token) in [(Era::Legacy, json!("mine")), (Era::Modern, json!(9007199254740995_u64))] {
        let release = CancellationToken::new();
        let released = release.clone();
        team.shop.on("get_item", move |seen| {
            let progress = [&json!("another's"), &seen.json["params"]["_meta"]["progressToken"]].map(|token| {
                let params = json!({ "progressToken": token, "progress": 1 });
                format!(
                    "data: {}\n\n",
                    json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })
                )
            });
            let result = format!("data: {}\n\n", seen.message(r#"{"content":[]}"#).replace(',', ",\ndata: "));
            let end = stream::once(released.clone().cancelled_owned()).map(move |()| result.clone());
            std::future::ready(streamed(stream::iter(progress).chain(end).map(String::into_bytes)))
        });
        let params = json!({ "name": "shop_get_item", "_meta": { "progressToken": token } });
        let mut events = Events::of(team.ann.in_era(era).prepare("tools/call", &params.to_string())).await;
        let progress = events.next().await;
        assert_eq!(progress["method"], "notifications/progress");
        assert_eq!((&progress["params"]["progressToken"], &progress["params"]["progress"]), (&token, &json!(1)));
        release.cancel();
        assert_eq!(events.next().await["result"]["content"], json!([]));
    }
}

async fn cancel(editor: &Editor) {
    let message = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
    let session = editor.session.as_deref().unwrap();
    assert_eq!(Answer::to(editor.post(message.to_string()).header("mcp-session-id", session)).await.status, 202);
}

#[tokio::test]
async fn a_cancellation_crosses_every_pair_of_eras_and_is_recorded() {
    for upstream_era in ERAS {
        let team = Team::before(Upstream::start(upstream_era).await, "", "").await;
        for (round, era) in ERAS.into_iter().enumerate() {
            let editor = team.ann.in_era(era).declaring(json!({})).await;
            for (tool, outcome) in [("get_item", "cancelled"), ("add_item", "outcome_unknown")] {
                let (name, hung_up) = (format!("shop_{tool}"), CancellationToken::new());
                let on_drop = hung_up.clone();
                team.shop.on(tool, move |_| {
                    let guard = on_drop.clone().drop_guard();
                    async move {
                        let _guard = guard;
                        std::future::pending().await
                    }
                });
                tokio::select! {
                    answer = editor.call(&name, "{}") => panic!("{}", answer.text),
                    () = team.shop.receives(tool, round + 1) => {}
                }
                if era == Era::Legacy {
                    cancel(&editor).await;
                }
                let id = team.shop.seen(tool)[round].json["id"].clone();
                let names_it = |seen: &Seen| seen.json["params"]["requestId"] == id;
                eventually("the upstream is told", async || match upstream_era {
                    Era::Legacy => team.shop.seen("notifications/cancelled").iter().any(names_it),
                    Era::Modern => hung_up.is_cancelled(),
                })
                .await;
                let closed = format!("SELECT outcome FROM audit WHERE kind = 'call' AND name = '{name}'");
                let expected = vec![outcome; round + 1];
                eventually("it is recorded", async || team.gateway.database.texts(&closed).await == expected).await;
            }
        }
    }
}

#[tokio::test]
async fn only_the_session_that_made_a_call_can_cancel_it() {
    let team = Team::start().await;
    let release = team.shop.hold("get_item");
    let editor = team.ann.in_era(Era::Legacy).declaring(json!({})).await;
    let bob = Editor { session: editor.session.clone(), ..team.gateway.editor(BOB, "admin").await };
    let meanwhile = async {
        team.shop.receives("get_item", 1).await;
        cancel(&bob).await;
        cancel(&editor.declaring(json!({})).await).await;
        release.cancel();
    };
    tokio::join!(editor.call("shop_get_item", "{}"), meanwhile).0.ok();
}
