//! Subscriptions and list changes. A notification that must not arrive is followed by one that must.

use std::future::ready;

use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::{Value, json};

use super::{POLICY, Scene};
use crate::harness::*;

fn updated(uri: &str) -> Value {
    notification("resources/updated", json!({ "uri": uri }))
}

async fn next_update(events: &mut Events) -> Value {
    loop {
        let message = events.next().await;
        if message["method"] == "notifications/resources/updated" {
            return message["params"]["uri"].clone();
        }
    }
}

/// A stream in each era.
async fn streams(editor: &Editor, uris: &[&str]) -> [Events; 2] {
    [editor.in_era(Era::Legacy).listen(uris).await, editor.in_era(Era::Modern).listen(uris).await]
}

async fn all_hear_next(streams: &mut [Events], list: &str) {
    for events in streams {
        assert_eq!(events.next().await["method"], format!("notifications/{list}/list_changed"));
    }
}

#[tokio::test]
async fn an_update_reaches_only_those_who_subscribed_and_may_read_it() {
    for upstream_era in ERAS {
        let Scene { team, shop, docs } = Scene::start(upstream_era).await;
        let alias = team.ann.entries("resources/list", "uri").await.remove(2);
        let outsider = team.gateway.editor(BOB, "outsider").await;
        let mut on_mcp = streams(&team.ann, &[&alias]).await;
        let mut on_shop = streams(&team.ann.at("shop"), &[COMMON]).await;
        let mut of_docs = streams(&team.ann, &[COMMON]).await;
        let mut refused = streams(&outsider, &[&alias, "docs://about"]).await;
        shop.is_watched(COMMON).await;
        docs.is_watched(COMMON).await;
        docs.is_watched("docs://about").await;

        shop.announce(updated("shop://about")).await;
        shop.announce(updated(COMMON)).await;
        for (streams, uri) in [(&mut on_mcp, alias.as_str()), (&mut on_shop, COMMON)] {
            for events in streams {
                assert_eq!(next_update(events).await, uri);
            }
        }
        let part = format!("{COMMON}/part");
        docs.announce(updated(&part)).await;
        docs.announce(updated("docs://about")).await;
        for (streams, uri) in [(&mut of_docs, part.as_str()), (&mut refused, "docs://about")] {
            for events in streams {
                assert_eq!(next_update(events).await, uri);
            }
        }
    }
}

#[tokio::test]
async fn a_shared_subscription_lasts_until_its_last_holder_leaves() {
    let Scene { team, shop, .. } = Scene::start(Era::Legacy).await;
    let (about, marker) = (json!({ "uri": "shop://about" }), json!({ "uri": "shop://items/1" }));
    let leaver = team.ann.in_era(Era::Legacy).declaring(json!({})).await;
    for params in [&about, &marker] {
        leaver.request("resources/subscribe", params.clone()).await.result();
    }
    let (mut left, mut stayer) = (leaver.standalone_stream().await, team.ann.listen(&["shop://about"]).await);
    leaver.request("resources/unsubscribe", about).await.result();
    shop.announce(updated("shop://about")).await;
    shop.announce(updated("shop://items/1")).await;
    assert_eq!(next_update(&mut left).await, "shop://items/1");
    let heard = stayer.next().await;
    assert_eq!(heard["params"]["uri"], "shop://about");
    assert_eq!(heard["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 1);
    assert!(shop.server.seen("resources/unsubscribe").is_empty());

    drop(stayer);
    shop.server.receives("resources/unsubscribe", 1).await;
    assert_eq!(shop.server.seen("resources/unsubscribe")[0].json["params"]["uri"], "shop://about");
    assert_eq!(shop.server.seen("resources/subscribe").len(), 2);
}

#[tokio::test]
async fn a_subscription_that_the_upstream_failed_to_take_is_made_again() {
    let Scene { team, shop, .. } = Scene::start(Era::Legacy).await;
    shop.server.on("resources/subscribe", |_| ready(StatusCode::SERVICE_UNAVAILABLE.into_response()));
    let _events = team.ann.listen(&["shop://about"]).await;
    shop.server.receives("resources/subscribe", 2).await;
}

#[tokio::test]
async fn an_upstreams_list_change_reaches_only_those_who_see_that_upstream() {
    for upstream_era in ERAS {
        let Scene { team, shop, docs } = Scene::start(upstream_era).await;
        let mut outsiders = streams(&team.gateway.editor(BOB, "outsider").await, &[]).await;
        let mut on_docs = streams(&team.ann.at("docs"), &[]).await;
        for (list, entry) in [("tools", tool("get_news", "read")), ("prompts", json!({ "name": "get_news" }))] {
            let mut anns = streams(&team.ann, &[]).await;
            shop.gives(&format!("{list}/list"), json!({ list: [entry] }));
            shop.announce(notification(&format!("{list}/list_changed"), json!({}))).await;
            for events in &mut anns {
                while events.next().await["method"] != format!("notifications/{list}/list_changed") {}
            }
            assert!(team.ann.entries(&format!("{list}/list"), "name").await.contains(&"shop_get_news".into()));
        }
        docs.gives("resources/list", json!({ "resources": [] }));
        docs.announce(notification("resources/list_changed", json!({}))).await;
        all_hear_next(&mut outsiders, "resources").await;
        all_hear_next(&mut on_docs, "resources").await;
    }
}

#[tokio::test]
async fn a_policy_change_is_told_to_those_it_touches_and_ends_their_updates() {
    for upstream_era in ERAS {
        let Scene { team, shop, docs } = Scene::start(upstream_era).await;
        let uris = ["shop://about", "docs://about"];
        let mut anns = streams(&team.ann, &uris).await;
        let mut bobs = streams(&team.gateway.editor(BOB, "viewer").await, &uris).await;
        shop.is_watched(uris[0]).await;
        docs.is_watched(uris[1]).await;

        team.gateway.apply_policy(&POLICY.replace("quota =", "upstreams = [\"docs\"]\nquota =")).await;
        for list in ["tools", "prompts", "resources"] {
            all_hear_next(&mut anns, list).await;
        }
        shop.announce(updated(uris[0])).await;
        for events in &mut bobs {
            assert_eq!(events.next().await["params"]["uri"], uris[0]);
        }
        docs.announce(updated(uris[1])).await;
        for events in &mut anns {
            assert_eq!(events.next().await["params"]["uri"], uris[1]);
        }
    }
}

#[tokio::test]
async fn revoking_a_token_ends_its_streams_and_no_others() {
    let Scene { team, shop, .. } = Scene::start(Era::Modern).await;
    let bob = team.gateway.editor(BOB, "viewer").await;
    let (mut anns, bobs) = (streams(&team.ann, &["shop://about"]).await, streams(&bob, &["shop://about"]).await);
    let mut browser = team.gateway.browser(BOB).await;
    let account = browser.get("/account").await;
    let revoke = account.html.split('"').find(|part| part.ends_with("/revoke")).unwrap();
    assert_eq!(browser.submit(&account, revoke, &[]).await.status, 200);
    for mut events in bobs {
        while let Some(message) = events.next_or_end().await {
            assert_eq!(message["result"]["resultType"], "complete");
        }
    }
    shop.is_watched("shop://about").await;
    shop.announce(updated("shop://about")).await;
    for events in &mut anns {
        assert_eq!(next_update(events).await, "shop://about");
    }
}

#[tokio::test]
async fn a_legacy_clients_subscriptions_outlast_a_restart() {
    let Scene { mut team, shop, docs: _docs } = Scene::start(Era::Modern).await;
    let editor = team.ann.in_era(Era::Legacy).declaring(json!({})).await;
    editor.request("resources/subscribe", json!({ "uri": "shop://about" })).await.result();
    team.gateway.kill().await;
    let before = shop.server.seen("subscriptions/listen").len();
    team.gateway.serve().await;
    let mut events = editor.standalone_stream().await;
    let is_watched =
        async || shop.server.seen("subscriptions/listen")[before..].iter().any(|seen| seen.text.contains("about"));
    eventually("it is subscribed again", is_watched).await;
    shop.announce(updated("shop://about")).await;
    assert_eq!(next_update(&mut events).await, "shop://about");
}
