//! What a stop, or a kill, leaves behind.

use super::{WITH_METRICS, get};
use crate::harness::*;
use crate::oauth::app::App;

#[tokio::test]
async fn a_running_call_finishes_after_the_signal_while_new_ones_are_turned_away() {
    let mut team = Team::with(WITH_METRICS, "").await;
    let release = team.shop.hold("add_item");
    let readyz = team.gateway.metrics_url.as_ref().unwrap().replace("/metrics", "/readyz");
    let meanwhile = async {
        team.shop.receives("add_item", 1).await;
        team.gateway.signal().await;
        eventually("it stops listening", async || http().get(&team.gateway.url).send().await.is_err()).await;
        assert_eq!(get(&readyz).await.text, "not ready: stopping\n");
        release.cancel();
    };
    tokio::join!(team.ann.call("shop_add_item", "{}"), meanwhile).0.ok();
    team.gateway.ends_well().await;
    assert_eq!(team.outcomes("shop_add_item").await, ["ok"]);
}

#[tokio::test]
async fn a_call_that_outlasts_the_stop_is_answered_and_recorded_as_unknown() {
    let mut team = Team::start().await;
    let _held = team.shop.hold("add_item");
    let meanwhile = async {
        team.shop.receives("add_item", 1).await;
        team.gateway.signal().await;
        eventually("it is stopping", async || team.gateway.log().contains("stopping")).await;
        team.gateway.signal().await;
    };
    assert_eq!(tokio::join!(team.ann.call("shop_add_item", "{}"), meanwhile).0.outcome(), "outcome_unknown");
    team.gateway.ends_well().await;
    let line = team.gateway.calls("shop_add_item").await.remove(0);
    assert!(line["outcome"] == "outcome_unknown" && line["duration_ms"].is_i64(), "{line}");
}

#[tokio::test]
async fn a_record_that_the_database_does_not_take_before_the_stop_is_logged() {
    let mut team = Team::start().await;
    let _stalled = team.gateway.database.stall_audit().await;
    tokio::spawn(team.ann.prepare("tools/call", r#"{"name":"shop_get_item"}"#).send());
    team.shop.receives("get_item", 1).await;
    team.gateway.signal().await;
    eventually("it is stopping", async || team.gateway.log().contains("stopping")).await;
    team.gateway.signal().await;
    team.gateway.ends_well().await;
    let log = team.gateway.log();
    assert!(
        log.lines().any(|line| line.contains("audit record not stored") && line.contains("shop_get_item")),
        "{log}"
    );
}

#[tokio::test]
async fn a_quota_survives_a_kill_straight_after_the_reply_or_during_a_write() {
    let policy = "[roles.editor]\nread = \"allow\"\nwrite = \"allow\"\nquota = [\"3/day\"]";
    let mut team = Team::with("", policy).await;
    team.ann.call("shop_get_item", "{}").await.ok();
    team.gateway.kill().await;
    team.gateway.serve().await;

    let _held = team.shop.hold("add_item");
    let write = tokio::spawn(team.ann.prepare("tools/call", r#"{"name":"shop_add_item"}"#).send());
    team.shop.receives("add_item", 1).await;
    team.gateway.kill().await;
    write.abort();
    team.gateway.serve().await;

    assert_eq!(team.ann.call("shop_get_item", "{}").await.outcome(), "ok");
    assert_eq!(team.ann.call("shop_get_item", "{}").await.outcome(), "rate_limited");
}

#[tokio::test]
async fn what_has_expired_is_swept_and_the_rest_stays() {
    let mut team = Team::start().await;
    let mut browser = team.gateway.browser(ANN).await;
    App::named(&team.gateway, "Unused").await;
    App::named(&team.gateway, "Used").await.connect(&mut browser, &[]).await;
    team.ask("{}").await;
    team.gateway.shut_down().await;

    let expiring = [
        "oauth_codes WHERE TRUE",
        "approvals WHERE TRUE",
        "grants WHERE client_id IS NOT NULL",
        "oauth_clients WHERE name = 'Unused'",
    ];
    let database = &team.gateway.database;
    for rows in expiring {
        assert_eq!(database.texts(&format!("SELECT 'row' FROM {rows}")).await.len(), 1, "{rows}");
        database.run(&format!("UPDATE {}", rows.replace(" WHERE", " SET expires_at = 1 WHERE"))).await;
    }
    team.gateway.serve().await;
    let database = &team.gateway.database;
    for rows in expiring {
        eventually(rows, async || database.texts(&format!("SELECT 'row' FROM {rows}")).await.is_empty()).await;
    }
    assert_eq!(database.texts("SELECT name FROM oauth_clients").await, ["Used"]);
    team.ann.call("shop_get_item", "{}").await.ok();
}
