//! Refreshing, losing and keeping an account's tokens.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::notion::SECRET;
use super::{Person, Scene};
use crate::harness::*;

#[tokio::test]
async fn twenty_calls_refused_for_one_token_refresh_it_once() {
    for era in ERAS {
        let Scene { gateway: _gateway, notion, ann } = Scene::connected(era).await;
        for round in 1..=2 {
            let gate = CancellationToken::new();
            notion.books().refusals = 0;
            notion.books().refusal_gate = Some(gate.clone());
            notion.expire_access_tokens();
            let all_at_once = async {
                eventually("all hold the old token", async || notion.books().refusals >= 20).await;
                gate.cancel();
            };
            let calls = join_all((0..20).map(|_| ann.editor.call("notion_create_page", "{}")));
            for answer in tokio::join!(calls, all_at_once).0 {
                assert_eq!(answer.ok()["account"], "ann");
            }
            assert_eq!(notion.books().refreshes, round);
            assert_eq!(notion.library.server.seen("create_page").len(), 20 * round);
        }
    }
}

#[tokio::test]
async fn twenty_calls_that_find_a_token_past_its_lifetime_refresh_it_once() {
    let Scene { gateway: _gateway, notion, mut ann } = Scene::start(Era::Legacy, "").await;
    notion.books().first_lifetime = Some(1);
    ann.connect(&notion, "ann").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(join_all((0..20).map(|_| ann.search())).await, ["ann"; 20]);
    assert_eq!(notion.books().refreshes, 1);
}

#[tokio::test]
async fn a_refreshed_token_survives_a_kill_during_its_first_use() {
    let Scene { mut gateway, notion, ann } = Scene::connected(Era::Legacy).await;
    let _held = notion.library.server.hold("get_ann");
    notion.expire_access_tokens();
    let call = tokio::spawn(ann.editor.prepare("tools/call", r#"{"name":"notion_get_ann"}"#).send());
    notion.library.server.receives("get_ann", 1).await;
    gateway.kill().await;
    call.abort();

    notion.expire_access_tokens();
    gateway.serve().await;
    assert!(ann.editor.tool_names().await.contains(&"notion_get_ann".into()));
    assert_eq!(ann.search().await, "ann");
    assert_eq!(notion.books().refreshes, 2);
}

#[tokio::test]
async fn a_refreshed_token_that_cannot_be_stored_is_kept_and_not_used() {
    let Scene { gateway, notion, ann } = Scene::connected(Era::Modern).await;
    gateway.database.run("ALTER TABLE connections RENAME TO away").await;
    notion.expire_access_tokens();
    assert_eq!(ann.search().await, "unavailable");
    assert!(notion.library.server.seen("search").is_empty());
    gateway.database.run("ALTER TABLE away RENAME TO connections").await;
    eventually("it is stored and used", async || ann.search().await == "ann").await;
    assert_eq!(notion.books().refreshes, 1);
}

#[tokio::test]
async fn a_dead_grant_asks_its_user_alone_to_connect_again() {
    for era in ERAS {
        let Scene { gateway, notion, mut ann } = Scene::connected(era).await;
        let mut bob = Person::join(&gateway, BOB).await;
        bob.connect(&notion, "bob").await;
        notion.books().grants[0].is_ended = true;
        for _ in 0..2 {
            let refusal = ann.editor.call("notion_create_page", "{}").await.refusal();
            assert_eq!(refusal["code"], "connect_required");
            assert_eq!(refusal["connect_url"], ann.status().await["connect_url"]);
        }
        assert_eq!(notion.books().refreshes, 1);
        ann.connect(&notion, "ann").await;
        notion.expire_access_tokens();
        assert_eq!([ann.search().await, bob.search().await], ["ann", "bob"]);
    }
}

#[tokio::test]
async fn a_passing_failure_of_the_token_endpoint_keeps_the_account() {
    let Scene { gateway: _gateway, notion, ann } = Scene::connected(Era::Legacy).await;
    for outage in [
        (503, "<h1>Back soon</h1>"),
        (429, r#"{"error":"rate_limited"}"#),
        (400, r#"{"error":"temporarily_unavailable"}"#),
        (200, "{}"),
    ] {
        notion.books().outage = Some(outage);
        notion.expire_access_tokens();
        assert_eq!(ann.editor.call("notion_create_page", "{}").await.outcome(), "upstream_error", "{outage:?}");
        assert_ne!(ann.status().await["state"], "needs_connecting");
        notion.books().outage = None;
        eventually("it recovers by itself", async || ann.search().await == "ann").await;
    }
}

#[tokio::test]
async fn no_token_is_kept_or_shown_in_the_clear() {
    let Scene { mut gateway, notion, mut ann } = Scene::start(Era::Legacy, "").await;
    notion.books().metadata = vec![("token_endpoint_auth_methods_supported", json!(["client_secret_post"]))];
    ann.connect(&notion, "ann").await;
    notion.expire_access_tokens();
    assert_eq!(ann.search().await, "ann");
    notion.books().outage = Some((200, r#"{"access_token":"ntn-secret.in.a.broken.reply"}"#));
    notion.expire_access_tokens();
    let refusal = ann.editor.call("notion_search", "{}").await.text;
    let (status, home) = (ann.status().await.to_string(), ann.browser.get("/").await.html);
    gateway.shut_down().await;

    let database = gateway.database.dump().await;
    assert!(database.contains(ANN));
    let places =
        [("database", database), ("log", gateway.log()), ("refusal", refusal), ("status", status), ("home", home)];
    for (place, text) in places {
        assert!(!text.contains(SECRET), "{place}");
    }
    let sent = notion.library.server.seen("search").remove(0);
    assert!(!format!("{:?}{}", sent.headers, sent.text).contains(&ann.editor.token));
}
