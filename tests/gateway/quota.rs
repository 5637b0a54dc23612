//! Quotas, the one automatic retry, and calls in flight.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use http::StatusCode;
use serde_json::{Value, json};

use crate::harness::*;

fn editor_with(quotas: &str) -> String {
    format!("[roles.editor]\nread = 'allow'\nwrite = 'allow'\ndestructive = 'confirm'\n{quotas}")
}

async fn outcomes(editor: &Editor, tools: &[&str]) -> Vec<String> {
    let mut outcomes = Vec::new();
    for tool in tools {
        outcomes.push(editor.call(tool, "{}").await.outcome());
    }
    outcomes
}

/// A 429, or Notion's form of one, with the wait that the call's arguments name.
fn limited(seen: &Seen) -> Response {
    let wait = &seen.arguments()["wait"];
    if seen.arguments()["form"] == "http" {
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", wait.to_string())]).into_response();
    }
    let error =
        json!({ "error": { "code": "rate_limited", "retry_after_seconds": wait, "rate_limit_reason": "theirs" } });
    let content = json!([{ "type": "text", "text": error.to_string() }]);
    seen.reply(json!({ "isError": true, "content": content, "structuredContent": error }))
}

fn limit_once(shop: &Upstream) {
    let was_limited = AtomicBool::new(false);
    shop.on("tools/call", move |seen| {
        std::future::ready(if was_limited.swap(true, Ordering::Relaxed) { seen.succeed() } else { limited(&seen) })
    });
}

#[tokio::test]
async fn calls_due_within_two_seconds_wait_and_the_rest_are_refused() {
    let team = Team::with("", &editor_with("quota = ['1/s']")).await;
    // A batch arrives all at once, however busy the machine is.
    let call =
        |id| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": "shop_get_item" } });
    let started = Instant::now();
    let answer = Answer::to(team.ann.post(Value::from_iter((0..30).map(call)).to_string())).await;
    let results = answer.json().as_array().unwrap().iter().map(|reply| &reply["result"]);
    let (refused, ran): (Vec<_>, Vec<_>) = results.partition(|result| result["isError"] == true);
    assert!(ran.len() >= 3 && !refused.is_empty(), "{}", answer.text);
    assert!(started.elapsed() + Duration::from_millis(100) >= Duration::from_secs(ran.len() as u64 - 1));
    assert_eq!(team.shop.seen("get_item").len(), ran.len());
    for error in refused.iter().map(|result| &result["structuredContent"]["error"]) {
        assert_eq!([&error["code"], &error["rate_limit_reason"]], ["rate_limited", "user_quota"]);
        assert_eq!(error["retry_after_seconds"], 3);
    }
    let lines = team.gateway.calls("shop_get_item").await;
    let waits: Vec<_> = lines.iter().filter_map(|line| line["detail"]["retry"]["waited_ms"].as_u64()).collect();
    assert!(waits.len() >= 2 && waits.iter().all(|wait| *wait <= 2000), "{waits:?}");
}

#[tokio::test]
async fn a_call_made_after_retry_after_seconds_runs() {
    let team = Team::with(r#"retry_wait = "1ms""#, &editor_with("quota = ['20/min']")).await;
    let answers = join_all((0..60).map(|_| team.ann.call("shop_get_item", "{}"))).await;
    assert!(answers.iter().filter(|answer| answer.outcome() == "ok").count() >= 20);
    let refusal = loop {
        let answer = team.ann.call("shop_get_item", "{}").await;
        if answer.outcome() != "ok" {
            break answer.refusal();
        }
    };
    let wait = refusal["retry_after_seconds"].as_u64().unwrap();
    assert!((1..=3).contains(&wait), "{refusal}");
    tokio::time::sleep(Duration::from_secs(wait)).await;
    team.ann.call("shop_get_item", "{}").await.ok();
}

#[tokio::test]
async fn a_quota_is_shared_by_a_users_tokens_and_by_nobody_else() {
    let team = Team::with("", &editor_with("quota = ['100/min', '2/hour']")).await;
    let (second, bob) = (team.ann_with_scope("read").await, team.gateway.editor(BOB, "editor").await);
    let started = Instant::now();
    team.ann.call("board_list_tasks", "{}").await.ok();
    second.in_era(Era::Legacy).at("shop").call("get_item", "{}").await.ok();
    for editor in [&team.ann, &second].repeat(3) {
        let wait = editor.call("shop_get_item", "{}").await.refusal()["retry_after_seconds"].as_u64().unwrap();
        assert!((1799 - started.elapsed().as_secs()..=1800).contains(&wait), "{wait}");
    }
    assert_eq!(outcomes(&bob, &["shop_get_item"; 3]).await, ["ok", "ok", "rate_limited"]);
}

#[tokio::test]
async fn write_and_rule_quotas_come_on_top_and_a_call_takes_from_all_or_none() {
    let rule = "[[roles.editor.rules]]\ntools = 'board_*'\ndecision = 'allow'\nquota = ['1/day']";
    let team = Team::with("", &editor_with(&format!("quota = ['4/day']\nwrite_quota = ['1/day']\n{rule}"))).await;
    let (once, twice) = (["ok", "rate_limited", "rate_limited"], ["ok", "ok", "rate_limited"]);
    assert_eq!(outcomes(&team.ann, &["shop_add_item", "shop_add_item", "board_add_inbox"]).await, once);
    assert_eq!(outcomes(&team.ann, &["board_list_tasks"; 3]).await, once);
    assert_eq!(outcomes(&team.ann, &["shop_get_item"; 3]).await, twice);
}

#[tokio::test]
async fn refusals_lists_and_status_cost_nothing() {
    let team = Team::with("", "[roles.editor]\nread = 'allow'\ndestructive = 'confirm'\nquota = ['1/day']").await;
    for remaining in [1, 0] {
        assert_eq!(team.ann.call("shop_add_item", "{}").await.outcome(), "forbidden");
        assert_eq!(team.ann.call("shop_nothing", "{}").await.json()["error"]["code"], -32602);
        team.ask("{}").await;
        assert!(team.ann.listed("shop_get_item").await.is_object());
        assert_eq!(team.ann.own_status().await["quota"][0]["remaining"], remaining);
        assert_eq!(team.ann.call("shop_get_item", "{}").await.outcome() == "ok", remaining == 1);
    }
}

#[tokio::test]
async fn a_short_wait_from_the_upstream_is_waited_out_for_one_charge() {
    let team = Team::with("", &editor_with("quota = ['3/day']")).await;
    for (form, tool) in [("http", "shop_get_item"), ("http", "shop_add_item"), ("notion", "shop_get_item")] {
        limit_once(&team.shop);
        let started = Instant::now();
        team.ann.call(tool, json!({ "form": form, "wait": 1 })).await.ok();
        assert!(started.elapsed() >= Duration::from_secs(1));
        assert_eq!(team.gateway.calls(tool).await.pop().unwrap()["detail"]["retry"]["reason"], "upstream");
    }
    assert_eq!(team.shop.seen("tools/call").len(), 6);
    assert_eq!(team.outcomes("shop_add_item").await, ["ok"]);
}

#[tokio::test]
async fn an_upstreams_limit_is_retried_at_most_once_and_then_reported() {
    let team = Team::start().await;
    team.shop.on("tools/call", async |seen| limited(&seen));
    for (form, tool, wait, sends, reason) in [
        ("http", "shop_get_item", 2, 2, "upstream"),
        ("http", "shop_add_item", 1, 2, "upstream"),
        ("http", "shop_add_item", 3, 1, "upstream"),
        ("notion", "shop_get_item", 1, 2, "upstream"),
        ("notion", "shop_get_item", 30, 1, "upstream"),
        // A write may have got halfway, so its tool's own error is passed on.
        ("notion", "shop_add_item", 1, 1, "theirs"),
    ] {
        let before = team.shop.seen("tools/call").len();
        let refusal = team.ann.call(tool, json!({ "form": form, "wait": wait })).await.refusal();
        assert_eq!([&refusal["code"], &refusal["rate_limit_reason"]], ["rate_limited", reason]);
        assert_eq!(refusal["retry_after_seconds"], wait);
        assert_eq!(team.shop.seen("tools/call").len() - before, sends, "{form} {tool} {wait}");
    }
}

#[tokio::test]
async fn a_call_that_waited_for_its_quota_has_had_its_retry() {
    let team = Team::with("", &editor_with("quota = ['1/s']")).await;
    team.shop.on("tools/call", async |seen| limited(&seen));
    let mut id = 0;
    eventually("a call waits for its quota", async || {
        let call = |id: u64| team.ann.call("shop_get_item", json!({ "form": "http", "wait": 0, "id": id }));
        id += 2;
        join_all([id, id + 1].map(call)).await;
        let lines = team.gateway.calls("shop_get_item").await;
        let Some(waited) = lines.iter().find(|line| line["detail"]["retry"]["reason"] == "user_quota") else {
            return false;
        };
        assert_eq!(
            team.shop.seen("get_item").iter().filter(|seen| *seen.arguments() == waited["arguments"]).count(),
            1
        );
        true
    })
    .await;
}

#[tokio::test]
async fn calls_in_flight_are_limited_for_each_user() {
    let team = Team::with("limits.calls_in_flight = 3", "").await;
    let (bob, release) = (team.gateway.editor(BOB, "editor").await, team.shop.hold("get_item"));
    let meanwhile = async {
        team.shop.receives("get_item", 3).await;
        let refusal = team.ann.call("shop_add_item", "{}").await.refusal();
        assert_eq!([&refusal["code"], &refusal["rate_limit_reason"]], ["rate_limited", "calls_in_flight"]);
        bob.call("shop_add_item", "{}").await.ok();
        release.cancel();
    };
    tokio::join!(join_all((0..3).map(|_| team.ann.call("shop_get_item", "{}"))), meanwhile);
    team.ann.call("shop_add_item", "{}").await.ok();
}

#[tokio::test]
async fn refusals_past_the_limit_are_audited_as_a_count() {
    let mut team = Team::with("limits.audited_refusals = 5", "[roles.editor]\nread = 'allow'").await;
    let bob = team.gateway.editor(BOB, "editor").await;
    assert_eq!(outcomes(&team.ann, &["shop_add_item"; 30]).await, ["forbidden"; 30]);
    team.ann.call("shop_get_item", "{}").await.ok();
    bob.call("shop_delete_item", "{}").await.refusal();
    team.gateway.shut_down().await;

    let audit = team.gateway.audit().await;
    let counts = audit.iter().filter(|line| line["event"] == "refusals.counted" && line["user"] == ANN);
    let counted: u64 = counts.map(|line| line["detail"]["count"].as_u64().unwrap()).sum();
    assert!(counted > 0);
    assert_eq!(counted + team.outcomes("shop_add_item").await.len() as u64, 30);
    assert_eq!(team.outcomes("shop_get_item").await, ["ok"]);
    assert_eq!(team.outcomes("shop_delete_item").await, ["forbidden"]);
}

#[tokio::test]
async fn a_call_that_never_left_costs_no_quota() {
    let policy = "[roles.editor]\nread = 'allow'\nwrite = 'allow'\nquota = ['5/hour']";
    let team = Team::with("upstreams.shop.max_calls = 1", policy).await;
    let (bob, release) = (team.gateway.editor(BOB, "editor").await, team.shop.hold("get_item"));
    let meanwhile = async {
        team.shop.receives("get_item", 1).await;
        for tool in ["shop_get_item", "shop_add_item"].repeat(4) {
            assert_eq!(team.ann.call(tool, "{}").await.refusal()["rate_limit_reason"], "upstream");
        }
        release.cancel();
    };
    tokio::join!(bob.call("shop_get_item", "{}"), meanwhile);
    for _ in 0..5 {
        team.ann.call("shop_add_item", "{}").await.ok();
    }
    assert_eq!(team.ann.call("shop_add_item", "{}").await.refusal()["rate_limit_reason"], "user_quota");
}

#[tokio::test]
async fn completions_have_a_rate_for_each_person() {
    let shop = Library::start(Era::Modern, "shop").await;
    let team = Team::before(shop.server.clone(), "", "").await;
    let params =
        json!({ "ref": { "type": "ref/prompt", "name": "shop_greet" }, "argument": { "name": "a", "value": "" } });
    let complete = async |editor: &Editor| editor.request("completion/complete", params.clone()).await.json().clone();
    let mut answered = 0;
    while complete(&team.ann).await["error"].is_null() {
        answered += 1;
        assert!(answered < 1600);
    }
    assert!(answered >= 300 && shop.server.seen("completion/complete").len() == answered);
    assert!(complete(&team.gateway.editor(BOB, "viewer").await).await["result"].is_object());
    team.ann.call("shop_get_item", "{}").await.ok();
}
