//! Access is checked before every send, and before any result leaves.

use axum::response::IntoResponse;
use futures_util::future::join_all;
use http::StatusCode;
use serde_json::json;

use crate::harness::*;

async fn revoke(team: &Team) {
    team.gateway.run(&["token", "revoke", &team.ann.token]).await;
    eventually("it is in force", async || team.ann.request("tools/list", json!({})).await.status == 401).await;
}

/// Starts a call of the legacy era, and cancels it once the upstream has had `count` calls of the tool.
async fn cancel_during_the_wait(team: &Team, params: &str, tool: &str, count: usize) {
    let editor = team.ann.in_era(Era::Legacy).declaring(json!({})).await;
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
    let meanwhile = async {
        team.shop.receives(tool, count).await;
        // Nothing shows that the 429 has arrived. A cancellation ahead of it leaves the outcome unknown.
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        let session = editor.session.as_deref().unwrap();
        Answer::to(editor.post(cancel.to_string()).header("mcp-session-id", session)).await;
    };
    tokio::join!(Answer::to(editor.prepare("tools/call", params)), meanwhile);
}

#[tokio::test]
async fn a_write_is_not_sent_again_once_its_caller_has_lost_access() {
    for change in [&["user", "roles", ANN, "viewer"][..], &["token", "revoke"]] {
        let team = Team::with("retry_wait = '5s'", "").await;
        team.shop.rate_limit_once("add_item", 5).cancel();
        let meanwhile = async {
            team.shop.receives("add_item", 1).await;
            let token = [team.ann.token.as_str()];
            team.gateway.run(&[change, if change[0] == "token" { &token } else { &[] }].concat()).await;
        };
        let (answer, ()) = tokio::join!(team.ann.call("shop_add_item", "{}"), meanwhile);
        assert_eq!((answer.outcome().as_str(), team.shop.seen("add_item").len()), ("forbidden", 1));
    }
}

#[tokio::test]
async fn a_built_in_call_that_waits_for_quota_gives_nothing_once_its_token_is_revoked() {
    let team = Team::with("retry_wait = '60s'", "[roles.editor]\nread = 'allow'\nquota = ['12/min']").await;
    join_all((0..12).map(|_| team.ann.call("board_list_boards", "{}"))).await;
    let (answer, ()) = tokio::join!(team.ann.call("board_list_boards", "{}"), revoke(&team));
    assert!(!answer.text.contains("default"), "{}", answer.text);
}

#[tokio::test]
async fn a_result_is_withheld_if_access_ends_just_before_it_arrives() {
    let team = Team::start().await;
    let (api, release) = (team.gateway.admin_api().await, team.shop.hold("get_item"));
    let meanwhile = async {
        team.shop.receives("get_item", 1).await;
        api.ok("PATCH", &format!("/people/{ANN}"), json!({ "roles": [] })).await;
        release.cancel();
    };
    let (answer, ()) = tokio::join!(team.ann.call("shop_get_item", r#"{"of":"private"}"#), meanwhile);
    assert!(answer.outcome() == "forbidden" && !answer.text.contains("private"), "{}", answer.text);
}

#[tokio::test]
async fn a_write_that_is_cancelled_between_rounds_has_an_unknown_outcome() {
    let team = Team::with("retry_wait = '60s'", "").await;
    team.shop.on("add_item", async |seen| match seen.json["params"].get("requestState") {
        None => seen.reply(json!({ "resultType": "input_required", "requestState": "begun" })),
        Some(_) => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "50")]).into_response(),
    });
    cancel_during_the_wait(&team, r#"{"name":"shop_add_item"}"#, "add_item", 2).await;
    assert_eq!(team.outcomes("shop_add_item").await, ["outcome_unknown"]);
}

#[tokio::test]
async fn an_approval_that_only_met_a_rate_limit_outlasts_a_cancellation() {
    let team = Team::with("retry_wait = '60s'", "").await;
    let asked = team.approved("{}").await;
    team.shop.on("delete_item", async |_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "50")]).into_response());
    cancel_during_the_wait(&team, r#"{"name":"shop_delete_item","arguments":{}}"#, "delete_item", 1).await;
    assert_eq!(team.outcomes("shop_delete_item").await.last().unwrap(), "cancelled");
    team.shop.on("delete_item", async |seen| seen.succeed());
    team.ann.run_approved(&asked).await.ok();
}
