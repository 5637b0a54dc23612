//! Nothing fails open.

use serde_json::json;

use crate::harness::*;

async fn lose(team: &Team, table: &str) {
    team.gateway.database.run(&format!("ALTER TABLE {table} RENAME TO lost")).await;
}

async fn restore(team: &Team, table: &str) {
    team.gateway.database.run(&format!("ALTER TABLE lost RENAME TO {table}")).await;
}

#[tokio::test]
async fn without_the_audit_no_write_starts_and_no_result_leaves() {
    let team = Team::start().await;
    let asked = team.approved("{}").await;
    lose(&team, "audit").await;
    for tool in ["shop_get_item", "shop_add_item", "board_add_inbox", "shop_delete_item"] {
        let answer = team.ann.call(tool, json!({ "task": format!("mark of {tool}") })).await;
        assert_eq!(answer.outcome(), "unavailable", "{tool}");
        assert!(!answer.text.contains("mark of"), "{}", answer.text);
        assert!(team.gateway.log().contains(&format!("mark of {tool}")), "{}", team.gateway.log());
    }
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "unavailable");
    assert!(team.shop.seen("add_item").is_empty() && team.shop.seen("delete_item").is_empty());

    restore(&team, "audit").await;
    assert_eq!(team.ann.call("board_list_tasks", "{}").await.ok()["count"], 0);
    team.ann.call("shop_add_item", "{}").await.ok();
    team.ann.run_approved(&asked).await.ok();
    team.gateway.run(&["audit", "verify"]).await;
}

#[tokio::test]
async fn a_write_that_was_sent_before_the_outage_has_an_unknown_outcome() {
    let team = Team::start().await;
    let release = team.shop.hold("add_item");
    let meanwhile = async {
        team.shop.receives("add_item", 1).await;
        lose(&team, "audit").await;
        release.cancel();
    };
    let (answer, ()) = tokio::join!(team.ann.call("shop_add_item", r#"{"mark":"in flight"}"#), meanwhile);
    assert_eq!(answer.outcome(), "outcome_unknown");
    assert!(!answer.text.contains("in flight"));
    let log = team.gateway.log();
    assert!(log.lines().any(|line| line.contains("in flight") && line.contains(r#""outcome":"ok""#)), "{log}");

    restore(&team, "audit").await;
    assert_eq!(team.outcomes("shop_add_item").await, ["outcome_unknown"]);
    assert_eq!(team.shop.seen("add_item").len(), 1);
}

#[tokio::test]
async fn approvals_that_cannot_be_read_approve_nothing() {
    let team = Team::start().await;
    let asked = team.approved("{}").await;
    lose(&team, "approvals").await;
    assert_eq!(team.ann.call("shop_delete_item", "{}").await.outcome(), "unavailable");
    assert_eq!(team.ann.run_approved(&asked).await.outcome(), "unavailable");
    assert!(team.shop.seen("delete_item").is_empty());
    restore(&team, "approvals").await;
    team.ann.run_approved(&asked).await.ok();
}

#[tokio::test]
async fn a_token_that_cannot_be_checked_is_neither_served_nor_called_invalid() {
    let team = Team::start().await;
    lose(&team, "grants").await;
    let unseen = team.gateway.editor_with(&format!("{}x", team.ann.token)).call("shop_add_item", "{}").await;
    assert_eq!(unseen.status, 503);
    assert_eq!(unseen.json()["error"]["data"]["error"]["code"], "unavailable");
    assert!(team.shop.seen("add_item").is_empty());
}

#[tokio::test]
async fn a_snapshot_that_cannot_be_reloaded_stops_all_calls_and_fails_readiness() {
    let bump = |area: &str| format!("UPDATE revisions SET revision = revision + 1 WHERE area = '{area}'");
    let team = Team::start().await;
    let readiness = async || http().get(format!("{}/readyz", team.gateway.url)).send().await.unwrap().status();
    for (area, damage, repair) in [
        ("policy", r#"UPDATE policy SET document = '{"unheard_of":1}'"#, "UPDATE policy SET document = '{}'"),
        ("catalog", "ALTER TABLE tool_pins RENAME TO lost", "ALTER TABLE lost RENAME TO tool_pins"),
    ] {
        team.gateway.database.run(&format!("{damage}; {}", bump(area))).await;
        eventually("it is not ready", async || readiness().await == 503).await;
        for tool in ["shop_get_item", "shop_add_item", "board_list_boards"] {
            assert_eq!(team.ann.call(tool, "{}").await.outcome(), "unavailable", "{area} {tool}");
        }
        assert_eq!(http().get(format!("{}/sign-in", team.gateway.url)).send().await.unwrap().status(), 503);
        team.gateway.database.run(repair).await;
        eventually("it is ready", async || readiness().await == 200).await;
        team.ann.call("shop_get_item", "{}").await.ok();
    }
    assert!(team.shop.seen("add_item").is_empty());
}
