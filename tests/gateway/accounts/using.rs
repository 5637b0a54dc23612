//! Calls through connected accounts.

use std::future::ready;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use serde_json::json;

use super::notion::{Notion, account};
use super::{Person, Scene};
use crate::harness::*;

/// Answers the next `times` calls of a tool with Notion's form of a rate limit.
fn limit(notion: &Notion, tool: &str, times: usize, seconds: u64) {
    let error = json!({ "code": "rate_limited", "retry_after_seconds": seconds, "rate_limit_reason": "public_api" });
    let limited = json!({ "isError": true, "content": [], "structuredContent": { "error": error } });
    let calls = AtomicUsize::new(0);
    notion.library.server.on(tool, move |seen| {
        ready(if calls.fetch_add(1, Ordering::Relaxed) < times { seen.reply(&limited) } else { seen.succeed() })
    });
}

#[tokio::test]
async fn a_short_rate_limit_gets_a_read_one_retry_and_a_long_one_is_passed_on() {
    let Scene { gateway: _gateway, notion, ann } = Scene::connected(Era::Legacy).await;
    let sent = |tool| notion.library.server.seen(tool).len();
    limit(&notion, "search", 1, 1);
    assert_eq!((ann.search().await.as_str(), sent("search")), ("ok", 2));
    for (times, seconds, total) in [(2, 1, 4), (1, 30, 5)] {
        limit(&notion, "search", times, seconds);
        let refusal = ann.editor.call("notion_search", "{}").await.refusal();
        assert_eq!((&refusal["code"], &refusal["rate_limit_reason"]), (&json!("rate_limited"), &json!("upstream")));
        assert_eq!((&refusal["retry_after_seconds"], sent("search")), (&json!(seconds), total));
    }
    limit(&notion, "create_page", 1, 1);
    let write = ann.editor.call("notion_create_page", "{}").await;
    assert_eq!(
        (&write.result()["structuredContent"]["error"]["code"], sent("create_page")),
        (&json!("rate_limited"), 1)
    );
}

#[tokio::test]
async fn two_users_each_have_their_own_lists_and_results() {
    for upstream_era in ERAS {
        let Scene { gateway, notion, ann } = Scene::connected(upstream_era).await;
        let mut bob = Person::join(&gateway, BOB).await;
        assert_eq!(bob.editor.at("notion").tool_names().await, ["postern_status"]);
        assert!(bob.editor.entries("resources/list", "name").await.is_empty());
        assert_eq!(bob.search().await, "connect_required");

        bob.connect(&notion, "bob").await;
        for (person, own, other) in [(&ann, "ann", "bob"), (&bob, "bob", "ann")] {
            for editor in ERAS.map(|era| person.editor.in_era(era)) {
                let tools = editor.at("notion").tool_names().await;
                assert_eq!(tools, ["create_page", &format!("get_{own}"), "search", "postern_status"]);
                assert_eq!(editor.entries("resources/list", "name").await, [own]);
                assert_eq!(editor.call(&format!("notion_get_{other}"), "{}").await.json()["error"]["code"], -32602);
            }
        }
        let accounts = join_all([&ann, &bob].repeat(10).into_iter().map(Person::search)).await;
        assert_eq!(accounts, ["ann", "bob"].repeat(10));
    }
}

#[tokio::test]
async fn what_one_account_is_told_never_reaches_another_user() {
    for upstream_era in ERAS {
        let Scene { gateway, notion, ann } = Scene::connected(upstream_era).await;
        let mut bob = Person::join(&gateway, BOB).await;
        bob.connect(&notion, "bob").await;
        let (mut anns, mut bobs) = (Vec::new(), Vec::new());
        for era in ERAS {
            anns.push(ann.editor.in_era(era).listen(&["notion://page", "notion://ann"]).await);
            bobs.push(bob.editor.in_era(era).listen(&["notion://page", "notion://bob"]).await);
        }
        let library = &notion.library;
        library.is_watched("notion://ann").await;
        library.is_watched("notion://bob").await;
        let tell = async |who: &str, name, params| {
            library.announce_to(|headers| account(headers) == who, notification(name, params)).await;
        };

        tell("ann", "resources/updated", json!({ "uri": "notion://page", "title": "Ann's" })).await;
        tell("ann", "tools/list_changed", json!({})).await;
        for events in &mut anns {
            assert_eq!(events.next().await["params"]["title"], "Ann's");
            assert_eq!(events.next().await["method"], "notifications/tools/list_changed");
        }
        tell("bob", "resources/updated", json!({ "uri": "notion://page", "title": "Bob's" })).await;
        for events in &mut bobs {
            assert_eq!(events.next().await["params"]["title"], "Bob's");
        }
    }
}

#[tokio::test]
async fn a_subscription_made_while_the_token_has_expired_still_takes_effect() {
    for upstream_era in ERAS {
        let Scene { gateway: _gateway, notion, ann } = Scene::connected(upstream_era).await;
        notion.expire_access_tokens();
        let _events = ann.editor.listen(&["notion://ann"]).await;
        notion.library.is_watched("notion://ann").await;
    }
}

#[tokio::test]
async fn a_subscription_goes_on_after_its_user_connects_again() {
    for upstream_era in ERAS {
        let Scene { gateway: _gateway, notion, mut ann } = Scene::connected(upstream_era).await;
        let mut events = ann.editor.listen(&["notion://page"]).await;
        notion.library.is_watched("notion://page").await;
        notion.books().grants[0].is_ended = true;
        assert_eq!(ann.search().await, "connect_required");
        ann.connect(&notion, "anew").await;

        let method = if upstream_era == Era::Modern { "subscriptions/listen" } else { "resources/subscribe" };
        let is_renewed = |seen: &Seen| account(&seen.headers) == "anew" && seen.text.contains("notion://page");
        eventually("it is made again", async || notion.library.server.seen(method).iter().any(is_renewed)).await;
        let update = notification("resources/updated", json!({ "uri": "notion://page" }));
        notion.library.announce_to(|headers| account(headers) == "anew", update).await;
        while events.next().await["params"]["uri"] != "notion://page" {}
    }
}
