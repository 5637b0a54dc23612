//! Calls that a second person decides, and the other ways around the approval page.

mod coverage;
mod editor_prompt;
mod webhook;

use serde_json::json;

use crate::harness::*;

const REVIEWED: &str = r#"
[roles.editor]
read = "allow"
destructive = "review"
reviewers = ["lead", "editor"]
[roles.lead]
read = "allow""#;

async fn team_with_a_lead(settings: &str) -> (Team, Browser) {
    let team = Team::with(settings, REVIEWED).await;
    team.gateway.add_user(BOB, "lead").await;
    let bob = team.gateway.browser(BOB).await;
    (team, bob)
}

#[tokio::test]
async fn a_reviewer_finds_the_call_in_their_inbox_and_the_audit_has_both_names() {
    let (team, mut bob) = team_with_a_lead("").await;
    let asked = team.ask(r#"{"id":"sku-1"}"#).await;
    assert!(bob.get("/approvals").await.html.contains(&asked.id));
    let page = bob.get(&asked.url).await;
    assert!(page.html.contains(ANN) && page.html.contains("sku-1"), "{}", page.html);
    let (ran, _) = tokio::join!(team.ann.run_approved(&asked), bob.decide(&asked.url, "approve"));
    assert_eq!(ran.ok()["id"], "sku-1");
    let line = team.gateway.calls("shop_delete_item").await.pop().unwrap();
    assert_eq!([&line["user"], &line["approved_by"], &line["outcome"]], [ANN, BOB, "ok"]);
    assert!(bob.get("/approvals").await.html.contains("approved and used"));
}

#[tokio::test]
async fn nobody_decides_their_own_review_nor_one_that_their_role_may_not() {
    let (team, _) = team_with_a_lead("").await;
    let api = team.gateway.admin_api().await;
    let asked = team.ask("{}").await;
    // Ann's own role is among the reviewers, and the admin's is not.
    for (email, seen, decided) in [(ANN, 200, 403), (ROOT, 404, 404)] {
        let mut browser = team.gateway.browser(email).await;
        let (home, page) = (browser.get("/").await, browser.get(&asked.url).await);
        assert!(page.status == seen && !page.html.contains(r#"name="decision""#) && !home.html.contains(&asked.id));
        assert_eq!(browser.submit(&home, &asked.url, &[("decision", "approve")]).await.status, decided);
    }
    assert_eq!(api.get("/reviews").await[0]["url"], asked.url);
    let with_token = http().post(&asked.url).bearer_auth(&api.token).form(&[("decision", "approve")]);
    assert_eq!(with_token.send().await.unwrap().status(), 403);
    assert_eq!(team.ask("{}").await, asked);
}

#[tokio::test]
async fn the_caller_sees_the_reason_for_a_denial() {
    let (team, mut bob) = team_with_a_lead("").await;
    let asked = team.ask("{}").await;
    let page = bob.get(&asked.url).await;
    bob.submit(&page, &asked.url, &[("decision", "deny"), ("reason", " Still in use. ")]).await;
    for answer in [team.ann.run_approved(&asked).await, team.ann.call("shop_delete_item", "{}").await] {
        let refusal = answer.refusal();
        assert_eq!([&refusal["code"], &refusal["reason"]], ["declined", "Still in use."]);
    }
    assert!(team.gateway.browser(ANN).await.get(&asked.url).await.html.contains("Still in use."));
}

#[tokio::test]
async fn a_review_waits_a_day_and_then_has_an_hour_to_run() {
    let (team, mut bob) = team_with_a_lead("").await;
    let let_minutes_pass = async |minutes: u32| {
        team.gateway.database.run(&format!("UPDATE approvals SET expires_at = expires_at - {minutes} * 60000")).await
    };
    let asked = [team.ask(r#"{"n":1}"#).await, team.ask(r#"{"n":2}"#).await, team.ask(r#"{"n":3}"#).await];
    let_minutes_pass(23 * 60).await;
    bob.decide(&asked[0].url, "approve").await;
    bob.decide(&asked[1].url, "approve").await;
    let_minutes_pass(55).await;
    assert_eq!(team.ann.run_approved(&asked[0]).await.outcome(), "ok");
    let_minutes_pass(6).await;
    for late in &asked[1..] {
        assert_eq!(team.ann.run_approved(late).await.outcome(), "forbidden");
    }
}

#[tokio::test]
async fn a_review_is_void_once_its_reviewer_has_lost_the_role() {
    let (team, mut bob) = team_with_a_lead("").await;
    let asked = team.ask("{}").await;
    bob.decide(&asked.url, "approve").await;
    let api = team.gateway.admin_api().await;
    api.ok("PATCH", &format!("/people/{BOB}"), json!({ "roles": ["viewer"] })).await;
    let is_voided = async || team.gateway.audit().await.iter().any(|line| line["event"] == "approval.voided");
    eventually("the approval is voided", is_voided).await;
    api.ok("PATCH", &format!("/people/{BOB}"), json!({ "roles": ["lead"] })).await;
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "forbidden");
    assert!(team.shop.seen("delete_item").is_empty());
}

#[tokio::test]
async fn a_rule_that_asks_for_a_review_keeps_its_reviewers_whatever_other_roles_ask() {
    let (team, mut bob) = team_with_a_lead("").await;
    let strict = "[roles.strict]\nquota = ['1/min']\nrules = [{ tools = 'shop_delete_*', decision = 'review' }]";
    team.gateway.apply_policy(&format!("{REVIEWED}\n{strict}")).await;
    let api = team.gateway.admin_api().await;
    api.ok("PATCH", &format!("/people/{ANN}"), json!({ "roles": ["editor", "strict"] })).await;
    let asked = team.ask("{}").await;
    assert_eq!(bob.get(&asked.url).await.status, 404);
    assert_eq!(team.gateway.browser(ROOT).await.get(&asked.url).await.status, 200);
}

#[tokio::test]
async fn a_review_that_nobody_can_decide_says_so_to_the_caller_and_to_admins() {
    let team = Team::with("", REVIEWED).await;
    let api = team.gateway.admin_api().await;
    // Ann has a reviewing role herself, and Bob has not accepted his invitation.
    team.gateway.run(&["user", "add", BOB, "--role", "lead"]).await;
    let (asked, refusal) = (team.ask(r#"{"id":"sku-1"}"#).await, async || {
        team.ann.call("shop_delete_item", r#"{"id":"sku-1"}"#).await.refusal()
    });
    assert!(
        refusal().await["no_reviewer"] == true && refusal().await["message"].as_str().unwrap().contains("nobody can")
    );
    let (mut ann, mut root) = (team.gateway.browser(ANN).await, team.gateway.browser(ROOT).await);
    assert!(ann.get(&asked.url).await.html.contains("Nobody can review this call"));
    assert!(ann.get("/approvals").await.html.contains("nobody can review it"));
    for path in ["/", "/admin", "/approvals"] {
        let html = root.get(path).await.html;
        assert!(html.contains("that nobody can give") && !html.contains("sku-1"), "{path}");
    }
    assert_eq!(api.get("/reviews").await[0]["has_reviewer"], false);

    team.gateway.add_user("cy@example.com", "lead").await;
    assert!(refusal().await["no_reviewer"].is_null() && !root.get("/").await.html.contains("that nobody can give"));
    team.gateway.browser("cy@example.com").await.decide(&asked.url, "approve").await;
    team.ann.run_approved(&asked).await.ok();
}

#[tokio::test]
async fn the_caller_withdraws_a_waiting_call_and_a_reviewer_takes_back_an_unused_approval() {
    let (team, mut bob) = team_with_a_lead("").await;
    let (mut ann, asked) = (team.gateway.browser(ANN).await, team.ask("{}").await);
    let (withdraw, page) = (format!("/approvals/{}/withdraw", asked.id), ann.get(&asked.url).await);
    assert_eq!(bob.post(&withdraw, &[]).await.status, 403);
    let (waited, page) = tokio::join!(team.ann.run_approved(&asked), ann.fill(&page, &withdraw, &[]));
    assert!(waited.outcome() == "declined" && page.html.contains("Withdrawn"));
    assert!(!bob.get("/approvals").await.html.contains(&asked.id));
    assert!(bob.post(&asked.url, &[("decision", "approve")]).await.html.contains("Withdrawn"));
    assert_eq!(team.events("approval.withdrawn").await[0]["user"], ANN);

    let again = team.ask("{}").await;
    bob.decide(&again.url, "approve").await;
    let inbox = bob.get("/approvals").await;
    bob.fill(&inbox, &format!("/approvals/{}", again.id), &[("decision", "deny")]).await;
    assert_eq!(team.ann.run_approved(&again).await.outcome(), "declined");
    assert!(team.shop.seen("delete_item").is_empty());
}
