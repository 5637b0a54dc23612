//! Access that ends: on a date, or by removal.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::*;
use crate::oauth::app::{App, events, status_of};
use crate::pages::{is_signed_in, try_sign_in};

const FAR: &str = "2099-03-31";

#[expect(clippy::disallowed_methods, reason = "the gateway under test reads the real clock")]
fn in_seconds(seconds: u64) -> String {
    (Timestamp::now() + Duration::from_secs(seconds)).to_string()
}

/// Stops the gateway, and brings every end into the past.
async fn let_all_pass(gateway: &mut Gateway) {
    gateway.kill().await;
    for table in ["users", "user_roles", "user_groups"] {
        gateway.database.run(&format!("UPDATE {table} SET ends_at = 1 WHERE ends_at IS NOT NULL")).await;
    }
    gateway.serve().await;
}

#[tokio::test]
async fn on_the_date_a_persons_browser_editor_token_and_approval_all_end() {
    let team = Team::start().await;
    let gateway = &team.gateway;
    let (mut browser, app) = (gateway.browser(ANN).await, App::named(gateway, "Editor").await);
    let editor = app.connect(&mut browser, &[]).await;
    let approved = team.approved("{}").await;
    gateway.run(&["user", "until", ANN, &in_seconds(5)]).await;

    eventually("it has ended", async || !events(gateway, "user.ended").await.is_empty()).await;
    assert_eq!([status_of(gateway, &team.ann.token).await, status_of(gateway, &editor.access).await], [401; 2]);
    assert_eq!(app.refresh(&editor.refresh, &[]).await.status, 400);
    assert!(!is_signed_in(&mut browser).await && !try_sign_in(gateway, ANN, PASSWORD).await.is_home());
    assert!(gateway.run(&["user", "list"]).await.contains("ended"));

    gateway.run(&["user", "until", ANN, FAR]).await;
    eventually("it is extended", async || status_of(gateway, &team.ann.token).await == 200).await;
    assert_ne!(team.ann.run_approved(&approved).await.outcome(), "ok");
    assert_eq!((events(gateway, "user.ended").await.len(), team.shop.seen("delete_item").len()), (1, 0));
}

#[tokio::test]
async fn a_role_or_a_group_ends_by_itself_even_while_postern_is_stopped() {
    let mut team = Team::with("", "groups.release.roles = ['editor']").await;
    let bob = team.gateway.editor(BOB, "viewer").await;
    let api = team.gateway.admin_api().await;
    team.gateway.run(&["user", "groups", BOB, "release", "--until", FAR]).await;
    let change = json!({ "roles": ["viewer", "editor"], "roles_until": { "editor": FAR } });
    api.ok("PATCH", &format!("/people/{ANN}"), change).await;
    // A later change that keeps the role keeps its end.
    team.gateway.run(&["user", "roles", ANN, "viewer", "editor", "auditor"]).await;
    for editor in [&team.ann, &bob] {
        editor.call("shop_add_item", "{}").await.ok();
    }

    let_all_pass(&mut team.gateway).await;
    for editor in [&team.ann, &bob] {
        assert_eq!(editor.call("shop_add_item", "{}").await.outcome(), "forbidden");
        editor.call("shop_get_item", "{}").await.ok();
    }
    eventually("both are recorded", async || events(&team.gateway, "user.ended").await.len() == 2).await;
    assert_eq!(api.get(&format!("/people/{ANN}")).await["roles"], json!(["auditor", "viewer"]));
}

#[tokio::test]
async fn what_ends_soon_is_listed_at_every_door() {
    let team = Team::start().await;
    let (gateway, api) = (&team.gateway, team.gateway.admin_api().await);
    gateway.run(&["user", "add", BOB, "--role", "viewer", "--until", &in_seconds(3 * 86_400)]).await;
    gateway.run(&["user", "add", "later@example.com", "--role", "viewer", "--until", FAR]).await;
    gateway.run(&["user", "until", ANN, &in_seconds(2 * 86_400), "--role", "editor"]).await;
    gateway.run(&["token", "create", ANN, "--name", "nightly", "--expires", "1d"]).await;

    let listed = api.get("/endings").await;
    let rows = Vec::from_iter(listed.as_array().unwrap().iter().map(|row| json!([row["user"], row["name"]])));
    assert_eq!(rows, [json!([ANN, "nightly"]), json!([ANN, "editor"]), json!([BOB, null])]);
    assert_eq!(serde_json::from_str::<Value>(&gateway.run(&["user", "ending", "--json"]).await).unwrap(), listed);
    let overview = gateway.browser(ROOT).await.get("/admin").await.html;
    let panel = overview.split_once("Ends soon").unwrap().1;
    assert!(panel.contains(BOB) && panel.contains("nightly") && !panel.contains("later@"), "{panel}");
}

#[tokio::test]
async fn a_token_ends_after_its_period() {
    let team = Team::start().await;
    let token = team.gateway.run(&["token", "create", ANN, "--expires", "2s"]).await;
    eventually("it has expired", async || status_of(&team.gateway, &token).await == 401).await;
    assert_eq!(status_of(&team.gateway, &team.ann.token).await, 200);
}

#[tokio::test]
async fn an_end_that_is_past_unclear_or_would_leave_no_admin_is_refused() {
    let gateway = Gateway::start("").await;
    gateway.add_user(ROOT, "admin").await;
    for (arguments, words) in [
        (&["add", BOB, "--role", "viewer", "--until", "2020-01-01"][..], "has passed"),
        (&["add", BOB, "--role", "viewer", "--until", "03/04/2099"], "is not a date"),
        (&["until", ROOT, FAR], "without an end"),
        (&["until", ROOT, FAR, "--role", "admin"], "without an end"),
        (&["until", ROOT, FAR, "--role", "viewer"], "was not given the role"),
        (&["remove", ROOT], "admin"),
    ] {
        let complaint = gateway.fails(&[&["user"], arguments].concat()).await;
        assert!(complaint.contains(words), "{arguments:?}: {complaint}");
    }
    let people: Value = serde_json::from_str(&gateway.run(&["user", "list", "--json"]).await).unwrap();
    assert_eq!((people.as_array().unwrap().len(), &people[0]["until"]), (1, &Value::Null));
}

#[tokio::test]
async fn removal_ends_everything_keeps_the_audit_and_leaves_nothing_to_a_namesake() {
    let team = Team::start().await;
    let (gateway, api) = (&team.gateway, team.gateway.admin_api().await);
    team.ann.call("shop_add_item", "{}").await.ok();
    let (mut browser, approved) = (gateway.browser(ANN).await, team.approved("{}").await);
    api.ok("DELETE", &format!("/people/{ANN}"), Value::Null).await;
    assert!(status_of(gateway, &team.ann.token).await == 401 && !is_signed_in(&mut browser).await);
    assert_eq!(api.get(&format!("/audit?user={ANN}&tool=shop_add_item")).await["records"][0]["outcome"], "ok");
    assert_eq!(events(gateway, "user.removed").await[0]["user"], ROOT);
    gateway.run(&["audit", "verify"]).await;

    let namesake = gateway.editor(ANN, "editor").await;
    assert_eq!(status_of(gateway, &team.ann.token).await, 401);
    assert_ne!(namesake.run_approved(&approved).await.outcome(), "ok");
    let mut browser = gateway.browser(ANN).await;
    assert_eq!(browser.get(&approved.url).await.status, 404);
    assert!(!browser.get("/calls").await.html.contains("shop_add_item"));
}

#[tokio::test]
async fn a_later_date_does_not_bring_back_someone_who_was_disabled_after_their_end() {
    let mut team = Team::start().await;
    team.gateway.run(&["user", "until", ANN, FAR]).await;
    let_all_pass(&mut team.gateway).await;
    eventually("it has ended", async || !events(&team.gateway, "user.ended").await.is_empty()).await;
    team.gateway.run(&["user", "disable", ANN]).await;
    team.gateway.run(&["user", "until", ANN, FAR]).await;
    assert!(team.gateway.run(&["user", "list"]).await.contains("disabled"));
    assert_eq!(events(&team.gateway, "user.disabled").await.len(), 1);
}
