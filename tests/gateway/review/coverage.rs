//! An approval covers what its reader saw, and no more.

use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::json;

use super::{REVIEWED, team_with_a_lead};
use crate::harness::*;
use crate::notes::lesson;

const CY: &str = "cy@example.com";

async fn second_lead(team: &Team) -> Browser {
    team.gateway.add_user(CY, "lead").await;
    team.gateway.browser(CY).await
}

#[tokio::test]
async fn a_delete_asks_again_when_what_it_would_lose_has_changed() {
    let team = Team::start().await;
    let (bob, mut browser) = (team.gateway.editor(BOB, "editor").await, team.gateway.browser(ANN).await);
    bob.call("board_create_board", json!({ "name": "plans" })).await.ok();
    bob.call("board_add_inbox", json!({ "task": "Draft" })).await.ok();
    team.ann.call("notes_write_task_memory", lesson("first")).await.ok();
    let mut more = lesson("second");
    more["memory"]["pitfalls"] = json!(["The replica's pool needs it too."]);
    for (delete, target, change, arguments) in [
        ("board_delete_board", json!({ "name": "plans" }), "board_add_inbox", json!({ "board": "plans", "task": "x" })),
        ("board_delete_task", json!({ "id": "T-001" }), "board_update_task", json!({ "id": "T-001", "body": "Work" })),
        ("notes_delete_note", json!({ "id": 1 }), "notes_write_task_memory", more),
    ] {
        let first = team.ann.call(delete, &target).await.asked();
        browser.decide(&first.url, "approve").await;
        bob.call(change, arguments).await.ok();

        let answer = team.ann.run_approved(&first).await;
        let second = answer.asked();
        assert!(second != first && answer.text.contains("What would be lost has changed"), "{}", answer.text);
        assert_eq!(team.ann.run_approved(&first).await.outcome(), "forbidden");
        browser.decide(&second.url, "approve").await;
        team.ann.run_approved(&second).await.ok();
    }
}

#[tokio::test]
async fn a_page_that_showed_an_older_loss_approves_nothing() {
    let team = Team::with("limits.approval_wait = '100ms'", "").await;
    team.ann.call("board_create_board", json!({ "name": "plans" })).await.ok();
    let asked = team.ann.call("board_delete_board", json!({ "name": "plans" })).await.asked();
    let mut browser = team.gateway.browser(ANN).await;
    let old = browser.get(&asked.url).await;
    team.ann.call("board_add_inbox", json!({ "board": "plans", "task": "x" })).await.ok();

    let new = browser.submit(&old, &asked.url, &[("decision", "approve")]).await;
    assert!(new.html.contains("Nothing was approved") && new.html.contains("1 card"), "{}", new.html);
    assert_eq!(team.ann.run_approved(&asked).await.asked(), asked);
    browser.submit(&new, &asked.url, &[("decision", "approve")]).await;
    team.ann.run_approved(&asked).await.ok();
}

#[tokio::test]
async fn a_reviewer_reads_and_decides_only_what_their_own_roles_reach() {
    let team = Team::with("", &format!("{REVIEWED}\nupstreams = ['board']\nboards = ['helpdesk']")).await;
    let root = team.gateway.editor(ROOT, "admin").await;
    team.gateway.add_user(BOB, "lead").await;
    let mut bob = team.gateway.browser(BOB).await;
    let mut asked = vec![team.ask("{}").await];
    for name in ["payroll", "helpdesk"] {
        root.call("board_create_board", json!({ "name": name })).await.ok();
        asked.push(team.ann.call("board_delete_board", json!({ "name": name })).await.asked());
    }
    let (reached, inbox) = (asked.pop().unwrap(), bob.get("/approvals").await);
    let page = bob.get(&reached.url).await;
    for other in asked {
        assert!(!inbox.html.contains(&other.id) && !bob.get("/").await.html.contains(&other.id));
        assert_eq!(bob.get(&other.url).await.status, 404);
        assert_eq!(bob.submit(&page, &other.url, &[("decision", "approve")]).await.status, 404);
    }
    assert!(inbox.html.contains(&reached.id));
    bob.decide(&reached.url, "approve").await;
    team.ann.run_approved(&reached).await.ok();
}

#[tokio::test]
async fn an_approval_is_void_once_the_settings_name_another_server() {
    let mut team = Team::start().await;
    let (asked, other) = (team.approved("{}").await, Upstream::start(Era::Modern).await);
    team.gateway.shut_down().await;
    team.gateway.write("postern.toml", &other.named("shop"));
    team.gateway.serve().await;
    crate::stdio::program::recovers(&team.ann, "shop_get_item").await;
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "forbidden");
    assert!(other.seen("delete_item").is_empty());
}

#[tokio::test]
async fn a_confirmed_read_that_is_rate_limited_in_its_second_round_runs_its_first_once() {
    let team = Team::with("", "[roles.editor]\nread = 'confirm'").await;
    team.shop.on("get_item", async |seen| match seen.json["params"].get("requestState") {
        None => seen.reply(json!({ "resultType": "input_required", "requestState": "begun" })),
        Some(_) => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]).into_response(),
    });
    let asked = team.ann.call("shop_get_item", "{}").await.asked();
    team.decide(&asked, "approve").await;
    for expected in ["rate_limited", "forbidden", "forbidden"] {
        assert_eq!(team.ann.run_approved(&asked).await.outcome(), expected);
    }
    assert_eq!(team.shop.seen("get_item").iter().filter(|seen| !seen.text.contains("begun")).count(), 1);
}

#[tokio::test]
async fn a_denial_stops_an_approved_call_that_has_not_run_and_otherwise_is_called_too_late() {
    let (team, mut bob) = team_with_a_lead("").await;
    let mut cy = second_lead(&team).await;
    let (stopped, ran) = (team.ask(r#"{"n":1}"#).await, team.ask(r#"{"n":2}"#).await);
    let page = cy.get(&stopped.url).await;
    for asked in [&stopped, &ran] {
        bob.decide(&asked.url, "approve").await;
    }
    assert!(cy.get("/approvals").await.html.contains(&stopped.id));
    let denial = [("decision", "deny"), ("reason", "Still in use")];
    assert!(cy.submit(&page, &stopped.url, &denial).await.html.contains("<h1>Denied"));
    assert_eq!(team.ann.run_approved(&stopped).await.refusal()["reason"], "Still in use");
    assert!(team.shop.seen("delete_item").is_empty());

    team.ann.run_approved(&ran).await.ok();
    assert!(cy.submit(&page, &ran.url, &denial).await.html.contains("Too late to deny"));
    let again = bob.get(&team.ask(r#"{"n":2}"#).await.url).await.html;
    assert!(again.contains(&format!("{CY}</bdi> denied this same call before: Still in use")), "{again}");
    assert!(
        team.gateway.audit().await.iter().any(|line| line["event"] == "approval.denied_late" && line["user"] == CY)
    );
}

#[tokio::test]
async fn a_denial_stops_a_call_that_is_waiting_out_a_rate_limit() {
    let (team, mut bob) = team_with_a_lead("").await;
    let mut cy = second_lead(&team).await;
    let asked = team.ask("{}").await;
    let page = cy.get(&asked.url).await;
    bob.decide(&asked.url, "approve").await;
    let limit = team.shop.rate_limit_once("delete_item", 1);
    let meanwhile = async {
        team.shop.receives("delete_item", 1).await;
        let shown = cy.submit(&page, &asked.url, &[("decision", "deny")]).await;
        limit.cancel();
        shown
    };
    let (answer, shown) = tokio::join!(team.ann.run_approved(&asked), meanwhile);
    assert_eq!(answer.outcome(), "declined");
    let reloaded = cy.get(shown.url.as_str()).await.html;
    assert!(reloaded.contains("<h1>Denied") && !reloaded.contains("too late"), "{reloaded}");
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "declined");
    assert_eq!(team.shop.seen("delete_item").len(), 1);
}

#[tokio::test]
async fn a_denial_keeps_its_reason_and_is_shown_when_the_call_is_asked_for_again() {
    let (team, mut bob) = team_with_a_lead("").await;
    let first = team.ask("{}").await;
    let page = bob.get(&first.url).await;
    bob.submit(&page, &first.url, &[("decision", "deny"), ("reason", "Still in use")]).await;
    team.gateway.database.run("UPDATE approvals SET expires_at = expires_at - 6 * 60000").await;

    let second = team.ask("{}").await;
    let (old, new) = (bob.get(&first.url).await.html, second_lead(&team).await.get(&second.url).await.html);
    assert!(second != first && old.contains("<h1>Denied") && old.contains("Still in use"), "{old}");
    assert!(new.contains("denied this same call before: Still in use") && new.contains(BOB), "{new}");
    assert_eq!(team.ann.run_approved(&first).await.refusal()["reason"], "Still in use");
}

#[tokio::test]
async fn the_page_is_in_proportion_to_the_call() {
    let team = Team::start().await;
    let mut browser = team.gateway.browser(ANN).await;
    let nested = format!("{}{}7{}", "[".repeat(120), "1,".repeat(200_000), "]".repeat(120));
    let wide = json!(serde_json::Map::from_iter((0..50_000).map(|n| (n.to_string(), json!(7))))).to_string();
    for arguments in
        [format!(r#"{{"a":{nested}}}"#), json!({ "a": "\u{200b}".repeat(130_000) + "7" }).to_string(), wide]
    {
        let html = browser.get(&team.ask(&arguments).await.url).await.html;
        assert!((arguments.len()..3 * arguments.len()).contains(&html.len()), "{} for {}", html.len(), arguments.len());
    }
}
