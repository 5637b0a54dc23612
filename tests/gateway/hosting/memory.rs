//! Ordinary calls, however many and large, take only so much memory. `tests/hosted` sends all at once.

use std::sync::Arc;

use axum::response::IntoResponse;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;
use crate::stdio::program::*;

const MIB: usize = 1 << 20;

/// The body's length, without holding it.
async fn length_of(request: reqwest::RequestBuilder) -> usize {
    let (mut response, mut length) = (request.send().await.unwrap(), 0);
    while let Some(chunk) = response.chunk().await.unwrap() {
        length += chunk.len();
    }
    length
}

#[tokio::test]
async fn batches_of_long_lists_share_one_rendering() {
    let shop = Upstream::start(Era::Modern).await;
    let described =
        |n| json!({ "name": format!("get_{n}"), "description": "x".repeat(5000), "inputSchema": { "type": "object" } });
    shop.set_tools((0..500).map(described).collect());
    let team = Team::before(shop, "", "").await;
    eventually("all are listed", async || team.ann.tool_names().await.len() > 500).await;
    let batch = Value::from_iter((0..100).map(|id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/list" })));
    for length in join_all((0..2).map(|_| length_of(team.ann.post(batch.to_string())))).await {
        assert!(length > 100 * 500 * 5000, "{length}");
    }
    assert!(team.gateway.peak_mib() < 300, "{} MiB", team.gateway.peak_mib());
}

#[tokio::test]
async fn large_replies_take_turns_within_the_budget_and_others_are_served() {
    let team = Team::with("limits.request_memory = '32 MiB'", "").await;
    let bob = team.gateway.editor(BOB, "editor").await;
    let text: Arc<str> = json!({ "content": [{ "type": "text", "text": "x".repeat(4 * MIB) }] }).to_string().into();
    let (release, before) = (tokio_util::sync::CancellationToken::new(), team.gateway.peak_mib());
    let released = release.clone();
    team.shop.on("get_item", move |seen| {
        let (text, released) = (text.clone(), released.clone());
        async move {
            released.cancelled().await;
            seen.reply(text).into_response()
        }
    });
    let large = join_all((0..48).map(|_| length_of(team.ann.prepare("tools/call", r#"{"name":"shop_get_item"}"#))));
    let meanwhile = async {
        team.shop.receives("get_item", 48).await;
        release.cancel();
        bob.call("shop_add_item", json!({ "text": "y".repeat(200_000) })).await.ok();
    };
    assert!(tokio::join!(large, meanwhile).0.iter().all(|length| *length > 4 * MIB));
    assert!(team.gateway.peak_mib() - before < 128, "from {before} to {} MiB", team.gateway.peak_mib());
}

#[tokio::test]
async fn a_child_that_floods_its_caller_and_the_log_is_slowed_and_counted() {
    let program = Program::new(Era::Legacy);
    program.on("add_item", |_| {});
    let team = Team::with(&format!("limits.request_memory = '16 MiB'\n{}", program.table()), "").await;
    becomes(&team.ann, "local", "up").await;
    let bob = team.gateway.editor(BOB, "editor").await;
    let editor = team.ann.in_era(Era::Legacy).declaring(json!({})).await;
    let before = team.gateway.peak_mib();
    // Its stream is never read.
    let _call = tokio::spawn(editor.prepare("tools/call", r#"{"name":"local_add_item"}"#).send());
    let child = program.hears("add_item", 1).await.child;
    let flood = tokio::task::spawn_blocking(move || {
        let message = notification("message", json!({ "level": "error", "data": "x".repeat(MIB) }));
        (0..48).for_each(|_| child.say(&message));
        (0..3000).for_each(|_| child.complain("y".repeat(4000) + "\n"));
        child
    });
    while !flood.is_finished() {
        recovers(&bob, "local_get_item").await;
    }
    let child = flood.await.unwrap();
    eventually("the log says how many lines it lacks", async || {
        child.complain("calm again\n");
        team.gateway.log().contains("dropped_before")
    })
    .await;
    assert!(team.gateway.log().len() < 2 * MIB, "{} bytes", team.gateway.log().len());
    assert!(team.gateway.peak_mib() - before < 32, "from {before} to {} MiB", team.gateway.peak_mib());
}
