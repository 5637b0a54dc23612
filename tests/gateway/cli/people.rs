//! `postern user` and `postern token`.

use futures_util::future::join_all;
use serde_json::json;

use super::*;
use crate::oauth::app::{ADA, error, scene, status_of};
use crate::pages::{is_signed_in, try_sign_in};

async fn users(gateway: &Gateway) -> Value {
    listed(gateway, &["user", "list"])
        .await
        .iter()
        .map(|user| json!([user["email"], user["roles"], user["state"]]))
        .collect()
}

#[tokio::test]
async fn people_and_tokens_can_be_set_up_before_the_server_ever_runs() {
    let mut gateway = Gateway::stopped("public_url = \"https://mcp.example.com\"").await;
    let add = ["user", "add", "Ada@Example.com", "--role", "admin", "--password-stdin"];
    let added = gateway.try_run(&add, &format!("{PASSWORD}\r\n")).await;
    assert!(added.success && added.stdout.is_empty(), "{}", added.stderr);
    let link = gateway.run(&["user", "add", "bob@example.com", "--role", "viewer", "--role", "editor"]).await;
    assert!(link.starts_with("https://mcp.example.com/invite/") && link.lines().count() == 1, "{link}");
    let token = gateway.run(&["token", "create", ADA]).await;
    assert_eq!(
        users(&gateway).await,
        json!([[ADA, ["admin"], "active"], ["bob@example.com", ["editor", "viewer"], "invited"]])
    );
    let table = gateway.run(&["user", "list"]).await;
    assert_eq!(Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace()), [ADA, "admin", "active"]);

    gateway.serve().await;
    assert_eq!(gateway.setup_link, None);
    assert_eq!(status_of(&gateway, &token).await, 200);
    assert_eq!(gateway.browser(ADA).await.get(&link).await.status, 200);
}

#[tokio::test]
async fn commands_that_start_together_on_an_empty_database_all_succeed() {
    let gateway = Gateway::stopped("").await;
    join_all(
        (0..4).map(async |n| gateway.run(&["user", "add", &format!("{n}@example.com"), "--role", "viewer"]).await),
    )
    .await;
    assert_eq!(listed(&gateway, &["user", "list"]).await.len(), 4);
    assert!(gateway.run(&["audit", "verify"]).await.starts_with("ok: 4 records"));
}

#[tokio::test]
async fn a_running_server_follows_roles_disable_and_enable() {
    let (gateway, mut browser, app) = scene("").await;
    let (tokens, script) = (app.connect(&mut browser, &[]).await, gateway.run(&["token", "create", ADA]).await);
    let editor = gateway.editor_with(&tokens.access);
    let statuses = async || [status_of(&gateway, &tokens.access).await, status_of(&gateway, &script).await];
    assert_eq!(statuses().await, [200, 200]);

    gateway.run(&["user", "roles", ADA, "viewer"]).await;
    eventually("the role is in force", async || editor.tool_names().await == BUILT_IN_READS).await;

    gateway.run(&["user", "disable", ADA]).await;
    eventually("the tokens stop", async || statuses().await == [401, 401]).await;
    assert!(!is_signed_in(&mut browser).await);
    assert_eq!(error(&app.refresh(&tokens.refresh, &[]).await), (400, "invalid_grant"));
    assert_eq!(users(&gateway).await, json!([[ADA, ["viewer"], "disabled"]]));
    assert!(failure(&mut gateway.command(&["token", "create", ADA])).await.contains("disabled"));

    gateway.run(&["user", "enable", ADA]).await;
    eventually("the tokens work again", async || statuses().await == [200, 200]).await;
    gateway.browser(ADA).await;
    let audit = gateway.audit().await;
    let changes = audit.iter().filter_map(|line| line["event"].as_str()?.strip_prefix("user."));
    assert_eq!(Vec::from_iter(changes), ["added", "roles", "disabled", "enabled"]);
}

#[tokio::test]
async fn a_reset_ends_the_old_password_and_what_was_begun_with_it() {
    let (gateway, mut browser, app) = scene("").await;
    let tokens = app.connect(&mut browser, &[]).await;
    assert_eq!(status_of(&gateway, &tokens.access).await, 200);
    assert!(gateway.try_run(&["user", "reset", ADA, "--password-stdin"], "a new password\n").await.success);

    eventually("the editor is cut off", async || status_of(&gateway, &tokens.access).await == 401).await;
    assert!(!is_signed_in(&mut browser).await);
    assert_eq!(try_sign_in(&gateway, ADA, PASSWORD).await.status, 401);
    assert!(try_sign_in(&gateway, ADA, "a new password").await.is_home());

    let link = gateway.run(&["user", "reset", ADA]).await;
    assert_eq!(try_sign_in(&gateway, ADA, "a new password").await.status, 401);
    let page = browser.get(&link).await;
    assert!(browser.submit(&page, &link, &[("password", PASSWORD)]).await.is_home());
}

#[tokio::test]
async fn the_last_admin_stays_even_when_two_are_removed_at_once() {
    let gateway = Gateway::stopped("").await;
    gateway.add_user(ADA, "admin").await;
    for args in [&["user", "disable", ADA][..], &["user", "roles", ADA, "editor"]] {
        assert!(failure(&mut gateway.command(args)).await.contains("no admin"));
    }
    assert_eq!(users(&gateway).await, json!([[ADA, ["admin"], "active"]]));

    gateway.add_user("bob@example.com", "admin").await;
    let both =
        join_all([ADA, "bob@example.com"].map(async |email| gateway.try_run(&["user", "disable", email], "").await));
    assert_eq!(both.await.iter().filter(|ran| ran.success).count(), 1);
}

#[tokio::test]
async fn a_token_has_its_scope_is_listed_without_its_secret_and_can_be_revoked() {
    let gateway = Gateway::start("").await;
    gateway.add_user(ADA, "editor").await;
    let mut tokens = Vec::new();
    for (scope, tools) in [(&["--scope", "read"][..], 14), (&["--scope", "write"], 24), (&[], 29)] {
        let ran = gateway.try_run(&[&["token", "create", ADA], scope].concat(), "").await;
        assert_eq!((ran.stdout.lines().count(), ran.stderr.as_str()), (1, ""));
        assert_eq!(gateway.editor_with(ran.stdout.trim()).tool_names().await.len(), tools, "{scope:?}");
        tokens.push(ran.stdout.trim().to_owned());
    }
    let (rows, table) = (listed(&gateway, &["token", "list"]).await, gateway.run(&["token", "list"]).await);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["scope"])), ["read", "write", "destructive"]);
    assert!(tokens.iter().all(|token| !format!("{rows:?}{table}").contains(token)));
    assert!(listed(&gateway, &["token", "list", "bob@example.com"]).await.is_empty());

    for (token, named_by) in [(&tokens[0], rows[0]["id"].as_str().unwrap()), (&tokens[1], &tokens[1])] {
        gateway.run(&["token", "revoke", named_by]).await;
        eventually("the token stops", async || status_of(&gateway, token).await == 401).await;
    }
    assert_eq!(status_of(&gateway, &tokens[2]).await, 200);
    assert_eq!(listed(&gateway, &["token", "list"]).await, rows[2..]);
}

#[tokio::test]
async fn a_token_ends_after_ninety_days() {
    let gateway = Gateway::start("").await;
    gateway.add_user(ADA, "editor").await;
    for (days, expected) in [(89_i64, 200), (90, 401)] {
        let token = gateway.run(&["token", "create", ADA]).await;
        gateway.database.run(&format!("UPDATE grants SET expires_at = expires_at - {}", days * 86_400_000)).await;
        assert_eq!(status_of(&gateway, &token).await, expected);
    }
}

#[tokio::test]
async fn a_failed_command_says_why_in_one_line_and_changes_nothing() {
    let gateway = Gateway::stopped("").await;
    gateway.add_user(ADA, "editor").await;
    for (line, expected) in [
        ("user add ADA@example.com --role viewer", "already has an account"),
        ("user add bob --role viewer", "not an email"),
        ("user add bob@example.com --role owner", "admin, auditor, editor, viewer"),
        ("user add bob@example.com --role viewer --password-stdin", "8 characters"),
        ("user roles ada@example.com viewer owner", "no role"),
        ("user disable bob@example.com", "no user"),
        ("user enable bob@example.com", "no user"),
        ("user reset bob\n@example.com", "no user"),
        ("token create bob@example.com", "no user"),
        ("token revoke unknown", "no such token"),
        ("policy apply missing.toml", "missing.toml"),
        ("user list --config missing.toml", "missing.toml"),
        ("token create ada@example.com --scope everything", "everything"),
        ("user add bob@example.com", "--role"),
        ("user lsit", "lsit"),
    ] {
        let said = failure(gateway.command(&Vec::from_iter(line.split(' '))).stdin(std::process::Stdio::null())).await;
        assert!(said.contains(expected), "{line}: {said}");
    }
    assert_eq!(users(&gateway).await, json!([[ADA, ["editor"], "active"]]));
    assert_eq!(gateway.audit().await.len(), 1);
}
