//! Calls that wait for a person.

mod allowance_model;
mod allowances;
mod inbox;
mod passkeys;
mod shown;

use axum::response::IntoResponse;
use futures_util::future::join_all;
use http::StatusCode;
use serde_json::{Value, json};

use crate::harness::*;

const DELETE: &str = r#"{"name":"shop_delete_item","arguments":{"id":1}}"#;
const SHORT_WAIT: &str = r#"limits.approval_wait = "100ms""#;

async fn let_minutes_pass(team: &Team, minutes: u32) {
    team.gateway.database.run(&format!("UPDATE approvals SET expires_at = expires_at - {minutes} * 60000")).await;
}

async fn opening_links(editor: &Editor, era: Era) -> Editor {
    editor.in_era(era).declaring(json!({ "elicitation": { "url": {} } })).await
}

/// Repeats a call that got `input_required`, answering its one request.
async fn resume(editor: &Editor, required: &Value, id: u32, action: &str) -> Answer {
    let key = required["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let params = json!({
        "name": "shop_delete_item",
        "arguments": { "id": id },
        "requestState": required["requestState"],
        "inputResponses": { key: { "action": action } },
    });
    editor.request("tools/call", params).await
}

async fn answer_question(editor: &Editor, question: &Value, action: &str) {
    let response = json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": action } });
    assert_eq!(Answer::to(editor.post(response.to_string())).await.status, 202);
}

#[tokio::test]
async fn a_call_runs_after_its_link_is_approved_and_all_of_it_is_on_record() {
    let team = Team::start().await;
    let asked = team.ask(r#"{"id":"sku-1"}"#).await;
    assert_eq!(team.ann.own_status().await["pending_approvals"][0]["approval_url"], asked.url);
    let mut browser = team.gateway.browser(ANN).await;
    assert!(browser.get("/").await.html.contains(&asked.id));
    let page = browser.get(&asked.url).await;
    for fact in [ANN, "script", "shop_delete_item", "destructive", "sku-1"] {
        assert!(page.html.contains(fact), "{fact}: {}", page.html);
    }
    assert_eq!(team.ask(r#"{"id":"sku-1"}"#).await, asked, "opening the page decides nothing");

    browser.decide(&asked.url, "approve").await;
    assert!(team.shop.seen("delete_item").is_empty());
    assert_eq!(team.ann.at("shop").call("delete_item", r#"{"id":"sku-1"}"#).await.ok()["id"], "sku-1");
    assert_eq!(team.ann.own_status().await["pending_approvals"], json!([]));

    let run = team.gateway.calls("shop_delete_item").await.pop().unwrap();
    assert_eq!([&run["outcome"], &run["approved_by"], &run["detail"]["approved_in"]], ["ok", ANN, "browser"]);
    assert!(team.gateway.audit().await.iter().any(|line| line["event"] == "approval.approved" && line["user"] == ANN));
}

#[tokio::test]
async fn key_order_spacing_and_haste_do_not_make_a_second_approval() {
    let team = Team::start().await;
    let spellings = [r#"{"a":1,"b":{"c":"é","d":[]}}"#, "{ \"b\": {\"d\": [ ],\n\"c\": \"é\"}, \"a\": 1 }"];
    let asked = join_all(spellings.repeat(5).into_iter().map(|arguments| team.ask(arguments))).await;
    assert!(asked.iter().all(|one| *one == asked[0]), "{asked:?}");
    team.decide(&asked[0], "approve").await;
    team.ann.call("shop_delete_item", spellings[1]).await.ok();
}

#[tokio::test]
async fn run_approved_waits_for_the_decision() {
    let team = Team::start().await;
    for (decision, expected) in [("approve", "ok"), ("deny", "declined")] {
        let asked = team.ask("{}").await;
        let (answer, ()) = tokio::join!(team.ann.run_approved(&asked), team.decide(&asked, decision));
        assert_eq!(answer.outcome(), expected);
    }
    assert_eq!(team.shop.seen("delete_item").len(), 1);
}

#[tokio::test]
async fn run_approved_gives_the_link_again_when_nobody_decides() {
    let team = Team::with(SHORT_WAIT, "").await;
    let asked = team.ask("{}").await;
    assert_eq!(team.ann.run_approved(&asked).await.asked(), asked);
    for unknown in ["nothing", "", "a\0b"] {
        let answer = team.ann.call("postern_run_approved", json!({ "approval_id": unknown })).await;
        assert_eq!(answer.outcome(), "forbidden");
    }
    assert_eq!(team.ann.call("postern_run_approved", "{}").await.json()["error"]["code"], -32602);
}

#[tokio::test]
async fn a_denial_is_final_and_stands_for_five_minutes() {
    let team = Team::start().await;
    let asked = team.ask("{}").await;
    let mut browser = team.gateway.browser(ANN).await;
    let stale = browser.get(&asked.url).await;
    browser.decide(&asked.url, "deny").await;
    browser.submit(&stale, &asked.url, &[("decision", "approve")]).await;
    let_minutes_pass(&team, 3).await;
    assert_eq!(team.ann.call("shop_delete_item", "{}").await.outcome(), "declined");
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "declined");
    let_minutes_pass(&team, 2).await;
    assert_ne!(team.ask("{}").await, asked);
    assert!(team.shop.seen("delete_item").is_empty());
}

#[tokio::test]
async fn a_call_has_fifteen_minutes_to_be_approved_and_fifteen_more_to_run() {
    let team = Team::start().await;
    let mut browser = team.gateway.browser(ANN).await;
    let (ignored, prompt, late) = (team.ask(r#"{"id":1}"#).await, team.ask(r#"{"id":2}"#).await, team.ask("{}").await);
    let stale = browser.get(&ignored.url).await;
    let_minutes_pass(&team, 13).await;
    browser.decide(&prompt.url, "approve").await;
    browser.decide(&late.url, "approve").await;

    let_minutes_pass(&team, 2).await;
    assert!(browser.submit(&stale, &ignored.url, &[("decision", "approve")]).await.html.contains("Expired"));
    assert_eq!(team.ann.run_approved(&ignored).await.outcome(), "forbidden");
    let_minutes_pass(&team, 11).await;
    team.ann.run_approved(&prompt).await.ok();
    let_minutes_pass(&team, 2).await;
    assert_eq!(team.ann.run_approved(&late).await.outcome(), "forbidden");
    assert_ne!(team.ask("{}").await, late);
    assert_eq!(team.shop.seen("delete_item").len(), 1);
}

#[tokio::test]
async fn a_modern_client_gets_the_link_as_an_input_request() {
    let team = Team::start().await;
    let editor = opening_links(&team.ann, Era::Modern).await;
    let required = Answer::to(editor.prepare("tools/call", DELETE)).await.result().clone();
    assert_eq!(required["resultType"], "input_required");
    let request = required["inputRequests"].as_object().unwrap().values().next().unwrap();
    assert_eq!([&request["method"], &request["params"]["mode"]], ["elicitation/create", "url"]);

    let asked = resume(&editor, &required, 1, "decline").await.asked();
    assert_eq!(request["params"]["url"], asked.url);
    let (answer, ()) = tokio::join!(resume(&editor, &required, 1, "accept"), team.decide(&asked, "approve"));
    answer.ok();
    assert_eq!(resume(&editor, &required, 1, "accept").await.outcome(), "forbidden");
    let sent = team.shop.seen("delete_item");
    assert!(sent.len() == 1 && !sent[0].text.contains("requestState") && !sent[0].text.contains("inputResponses"));
}

#[tokio::test]
async fn a_legacy_client_gets_the_link_down_the_stream() {
    let team = Team::start().await;
    let editor = opening_links(&team.ann, Era::Legacy).await;
    let mut events = Events::of(editor.prepare("tools/call", DELETE)).await;
    let question = events.next().await;
    assert_eq!([&question["method"], &question["params"]["mode"]], ["elicitation/create", "url"]);
    answer_question(&editor, &question, "accept").await;
    team.gateway.browser(ANN).await.decide(question["params"]["url"].as_str().unwrap(), "approve").await;

    let complete = events.next().await;
    assert_eq!(complete["method"], "notifications/elicitation/complete");
    assert_eq!(complete["params"]["elicitationId"], question["params"]["elicitationId"]);
    assert_eq!(events.next().await["result"]["structuredContent"]["id"], 1);
}

#[tokio::test]
async fn no_answer_of_the_client_is_the_persons_decision() {
    let team = Team::with(r#"limits.approval_wait = "1s""#, "").await;
    let asked = team.ask(r#"{"id":1}"#).await;
    let (modern, legacy) = (opening_links(&team.ann, Era::Modern).await, opening_links(&team.ann, Era::Legacy).await);
    for action in ["accept", "decline", "cancel"] {
        let required = Answer::to(modern.prepare("tools/call", DELETE)).await;
        assert_eq!(resume(&modern, required.result(), 1, action).await.asked(), asked);

        let mut events = Events::of(legacy.prepare("tools/call", DELETE)).await;
        answer_question(&legacy, &events.next().await, action).await;
        assert_eq!(events.next().await["result"]["structuredContent"]["error"]["approval_url"], asked.url);
    }
    for era in ERAS {
        let forms_only = team.ann.in_era(era).declaring(json!({ "elicitation": {} })).await;
        let answer = Answer::to(forms_only.prepare("tools/call", DELETE)).await;
        assert_eq!((answer.messages.len(), &answer.asked()), (1, &asked));
    }
    assert!(team.shop.seen("delete_item").is_empty());
}

#[tokio::test]
async fn a_request_state_serves_only_the_call_it_was_made_for() {
    let team = Team::start().await;
    let editor = opening_links(&team.ann, Era::Modern).await;
    let required = Answer::to(editor.prepare("tools/call", DELETE)).await.result().clone();
    let asked = team.approved(r#"{"id":1}"#).await;
    let forged = |state: Value| json!({ "inputRequests": required["inputRequests"], "requestState": state });
    let other_grant = team.ann_with_scope("destructive").await;
    for (editor, required, id) in [
        (&editor, forged(json!(asked.id)), 1),
        (&editor, forged(json!(format!("x{}", required["requestState"].as_str().unwrap()))), 1),
        (&editor, forged(json!(7)), 1),
        (&editor, required.clone(), 2),
        (&other_grant, required.clone(), 1),
    ] {
        assert_eq!(resume(editor, &required, id, "accept").await.json()["error"]["code"], -32602, "{required}");
    }
    assert!(team.shop.seen("delete_item").is_empty());
}

#[tokio::test]
async fn being_rate_limited_does_not_spend_an_approval() {
    let policy = "[roles.editor]\nwrite = 'allow'\ndestructive = 'confirm'\nwrite_quota = ['1/hour']";
    let team = Team::with("", policy).await;
    let asked = team.approved("{}").await;
    team.ann.call("shop_add_item", "{}").await.ok();
    assert_eq!(team.ann.run_approved(&asked).await.refusal()["rate_limit_reason"], "user_quota");

    team.shop.on("delete_item", async |_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "30")]).into_response());
    team.gateway.apply_policy("[roles]").await;
    let reason = async || team.ann.run_approved(&asked).await.refusal()["rate_limit_reason"].clone();
    eventually("the quota is lifted", async || reason().await == "upstream").await;
    team.shop.on("delete_item", async |seen| seen.succeed());
    team.ann.run_approved(&asked).await.ok();
}

#[tokio::test]
async fn access_that_is_lost_while_a_call_waits_stops_it() {
    for change in ["policy", "role", "token"] {
        let team = Team::start().await;
        let editor = opening_links(&team.ann, Era::Legacy).await;
        let mut events = Events::of(editor.prepare("tools/call", DELETE)).await;
        let question = events.next().await;
        let mut browser = team.gateway.browser(ANN).await;
        let page = browser.get(question["params"]["url"].as_str().unwrap()).await;
        match change {
            "policy" => team.gateway.apply_policy("[roles.editor]\nread = 'allow'").await,
            "role" => drop(team.gateway.run(&["user", "roles", ANN, "viewer"]).await),
            _ => drop(team.gateway.run(&["token", "revoke", &editor.token]).await),
        }
        let list = async || editor.request("tools/list", json!({})).await.text;
        eventually("the change is in force", async || !list().await.contains("shop_delete_item")).await;
        browser.submit(&page, page.url.path(), &[("decision", "approve")]).await;

        // The client never answered its prompt, so that is withdrawn.
        assert_eq!(events.next().await["method"], "notifications/cancelled");
        assert_eq!(events.next().await["method"], "notifications/elicitation/complete");
        assert_eq!(events.next().await["result"]["structuredContent"]["error"]["code"], "forbidden", "{change}");
        assert!(team.shop.seen("delete_item").is_empty());
    }
}

#[tokio::test]
async fn an_approval_does_not_cover_a_tool_that_has_changed() {
    let team = Team::start().await;
    let asked = team.approved("{}").await;
    let mut changed = tool("delete_item", "destructive");
    changed["description"] = "Deletes the whole shelf".into();
    team.change_tools(json!([changed]), "whole shelf").await;
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "forbidden");
    assert_ne!(team.ask("{}").await, asked);
    assert!(team.shop.seen("delete_item").is_empty());
}

#[tokio::test]
async fn a_user_may_have_only_so_many_approvals_pending() {
    let team = Team::with("limits.pending_approvals = 3", "").await;
    let answers = join_all((0..10).map(|id| team.ann.call("shop_delete_item", json!({ "id": id })))).await;
    let (pending, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|one| one.outcome() == "confirmation_required");
    assert_eq!(pending.len(), 3);
    assert!(refused.iter().all(|answer| answer.refusal()["rate_limit_reason"] == "pending_approvals"));
    team.gateway.editor(BOB, "editor").await.call("shop_delete_item", "{}").await.asked();
    team.decide(&pending[0].asked(), "deny").await;
    team.ask("{}").await;
}
