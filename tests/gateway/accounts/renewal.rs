//! A grant outlives an upstream's bad moments, and a slow refresh harms nothing.

use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::Scene;
use crate::harness::*;

#[tokio::test]
async fn an_upstream_that_refuses_every_token_for_a_while_ends_no_grant() {
    for era in ERAS {
        let Scene { gateway: _gateway, notion, ann } = Scene::connected(era).await;
        notion.books().refuses_all = true;
        for _ in 0..10 {
            assert_eq!(ann.search().await, "upstream_error");
        }
        assert!(notion.books().refreshes < 5);
        notion.books().refuses_all = false;
        eventually("it recovers by itself", async || ann.search().await == "ann").await;
    }
}

#[tokio::test]
async fn a_token_that_is_still_good_is_used_while_its_early_refresh_fails() {
    let Scene { gateway: _gateway, notion, mut ann } = Scene::start(Era::Modern, "").await;
    // It is due with a tenth of its lifetime left.
    notion.books().first_lifetime = Some(20);
    ann.connect(&notion, "ann").await;
    notion.books().outage = Some((503, "<h1>Back soon</h1>"));
    while notion.books().failed_requests == 0 {
        tokio::time::sleep(Duration::from_millis(400)).await;
        assert_eq!(ann.search().await, "ann");
    }
    assert_eq!(join_all((0..5).map(|_| ann.search())).await, ["ann"; 5]);
    assert_eq!(notion.books().failed_requests, 1);
}

#[tokio::test]
async fn a_calls_timeout_covers_the_refresh_which_still_finishes() {
    let Scene { gateway: _gateway, notion, mut ann } = Scene::start(Era::Modern, "timeout = '2s'").await;
    ann.connect(&notion, "ann").await;
    let release = CancellationToken::new();
    notion.books().next_token_reply_gate = Some(release.clone());
    notion.expire_access_tokens();
    let refusal = ann.editor.call("notion_create_page", "{}").await.refusal();
    assert!(refusal["code"] == "upstream_error" && refusal.to_string().contains("not renewed in time"), "{refusal}");

    release.cancel();
    eventually("it recovers", async || ann.search().await == "ann").await;
    assert_eq!((notion.books().refreshes, notion.library.server.seen("create_page").len()), (1, 0));
}

#[tokio::test]
async fn a_refresh_that_outlasts_its_lease_does_not_overwrite_newer_tokens() {
    let Scene { gateway, notion, ann } = Scene::connected(Era::Modern).await;
    let release = CancellationToken::new();
    (notion.books().next_token_reply_gate, notion.books().forgives_replays) = (Some(release.clone()), true);
    notion.expire_access_tokens();
    let mut replica = gateway.replica().await;
    let meanwhile = async {
        eventually("the refresh is under way", async || notion.books().refreshes == 1).await;
        gateway.database.run("UPDATE connections SET refreshing_until = 1").await;
        replica.editor_with(&ann.editor.token).call("notion_search", "{}").await.ok();
        let newer = gateway.database.texts("SELECT sealed FROM connections").await;
        release.cancel();
        newer
    };
    let (account, newer) = tokio::join!(ann.search(), meanwhile);
    assert_eq!((account.as_str(), notion.books().refreshes), ("ann", 2));
    assert_eq!(gateway.database.texts("SELECT sealed FROM connections").await, newer);
    replica.shut_down().await;
}

#[tokio::test]
async fn an_approval_is_void_once_another_account_is_connected() {
    let notion = super::Notion::start(Era::Modern).await;
    let gateway = Gateway::start(&format!("{}auth = 'oauth'", notion.library.server.named("notion"))).await;
    gateway.apply_policy("[roles.editor]\nread = 'allow'\nwrite = 'confirm'").await;
    let mut ann = super::Person::join(&gateway, ANN).await;
    ann.connect(&notion, "ann").await;
    let asked = ann.editor.call("notion_create_page", "{}").await.asked();
    ann.browser.decide(&asked.url, "approve").await;

    ann.disconnect().await;
    ann.connect(&notion, "boss").await;
    assert_eq!(ann.editor.run_approved(&asked).await.outcome(), "forbidden");
    assert!(notion.library.server.seen("create_page").is_empty());
}
