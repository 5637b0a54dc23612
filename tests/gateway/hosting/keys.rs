//! Rotating the signing keys and the master key under a running server.

use serde_json::Value;

use super::{NEW_KEY, get, give_master_key, master_key};
use crate::harness::*;
use crate::oauth::app::*;

fn key_id(token: &str) -> String {
    jsonwebtoken::decode_header(token).unwrap().kid.unwrap()
}

async fn published(gateway: &Gateway) -> usize {
    get(&format!("{}/jwks", gateway.url)).await.json()["keys"].as_array().unwrap().len()
}

#[tokio::test]
async fn new_signing_keys_sign_nobody_out() {
    let (mut gateway, mut browser, app) = scene("").await;
    let (old, other) = (app.connect(&mut browser, &[]).await, app.connect(&mut browser, &[]).await);
    let open_form = browser.get(&app.request(&[])).await;

    gateway.run(&["keys", "rotate", "signing"]).await;
    let is_in_use = async || key_id(&Tokens::of(&app.refresh(&other.refresh, &[]).await).access) != key_id(&old.access);
    eventually("the new key signs", is_in_use).await;
    assert_eq!(published(&gateway).await, 2);
    assert!(browser.submit(&open_form, "/authorize", &[("decision", "approve")]).await.param("code").is_some());

    gateway.shut_down().await;
    gateway.serve().await;
    assert_eq!(status_of(&gateway, &old.access).await, 200);
    let new = Tokens::of(&app.refresh(&old.refresh, &[]).await);
    assert_eq!(status_of(&gateway, &new.access).await, 200);
    let versions = "SELECT DISTINCT CAST(key_version AS TEXT) FROM audit ORDER BY 1";
    assert_eq!(gateway.database.texts(versions).await, ["1", "2"]);

    gateway.shut_down().await;
    gateway.database.run("UPDATE keys SET expires_at = 1 WHERE expires_at IS NOT NULL").await;
    gateway.serve().await;
    assert_eq!((status_of(&gateway, &old.access).await, status_of(&gateway, &new.access).await), (401, 200));
    assert_eq!(published(&gateway).await, 1);
    gateway.run(&["audit", "verify"]).await;
    let listed = gateway.run(&["keys", "list", "--json"]).await;
    assert!(serde_json::from_str::<Value>(&listed).unwrap()[0].get("sealed").is_none(), "{listed}");
}

#[tokio::test]
async fn leaked_signing_keys_can_be_retired_at_once() {
    let (gateway, mut browser, app) = scene("").await;
    let old = app.connect(&mut browser, &[]).await;
    assert_eq!(status_of(&gateway, &old.access).await, 200);
    gateway.run(&["keys", "rotate", "signing", "--retire-now"]).await;
    eventually("the old token is refused", async || status_of(&gateway, &old.access).await == 401).await;
    assert_eq!(error(&app.refresh(&old.refresh, &[]).await), (400, "invalid_grant"));
    assert_eq!(status_of(&gateway, &app.connect(&mut browser, &[]).await.access).await, 200);
    gateway.run(&["audit", "verify"]).await;
}

#[tokio::test]
async fn a_master_key_in_the_environment_rotates_and_the_old_one_then_opens_nothing() {
    let (mut gateway, mut browser, app) = scene("").await;
    let (tokens, old_key) = (app.connect(&mut browser, &[]).await, master_key(&gateway));
    let both = [("POSTERN_MASTER_KEY", NEW_KEY), ("POSTERN_PREVIOUS_MASTER_KEY", old_key.trim())];
    let with_both =
        async |args: &[&str]| assert!(gateway.command(args).envs(both).output().await.unwrap().status.success());
    with_both(&["keys", "rotate", "master"]).await;

    // The server still has only the old master key. It cannot follow, and signs nothing with the retired audit key.
    let readyz = format!("{}/readyz", gateway.url);
    eventually("it says so", async || get(&readyz).await.text.contains("master key")).await;
    assert_eq!(gateway.editor_with(&tokens.access).call("board_list_boards", "{}").await.outcome(), "unavailable");
    with_both(&["audit", "verify"]).await;

    gateway.shut_down().await;
    assert!(gateway.fails(&["serve"]).await.contains("the master key is not the one"));
    gateway.serve_with(&both[..1]).await;
    assert_eq!(
        (status_of(&gateway, &tokens.access).await, browser.get("/account").await.url.path()),
        (200, "/account")
    );
}

#[tokio::test]
async fn a_server_that_cannot_open_the_new_keys_still_retires_the_old() {
    let (gateway, mut browser, app) = scene("").await;
    let (tokens, old_key) = (app.connect(&mut browser, &[]).await, master_key(&gateway));
    assert_eq!(status_of(&gateway, &tokens.access).await, 200);
    let both = [("POSTERN_MASTER_KEY", NEW_KEY), ("POSTERN_PREVIOUS_MASTER_KEY", old_key.trim())];
    for args in [&["keys", "rotate", "master"][..], &["keys", "rotate", "signing", "--retire-now"]] {
        assert!(gateway.command(args).envs(both).output().await.unwrap().status.success());
    }
    eventually("the old token is refused", async || status_of(&gateway, &tokens.access).await == 401).await;

    give_master_key(&gateway, NEW_KEY);
    let readyz = format!("{}/readyz", gateway.url);
    eventually("it takes up the key file", async || get(&readyz).await.status == 200).await;
}

#[tokio::test]
async fn a_master_key_in_a_file_is_replaced_unless_replicas_could_share_it() {
    let (mut gateway, mut browser, app) = scene("").await;
    let (tokens, old_key) = (app.connect(&mut browser, &[]).await, master_key(&gateway));
    if gateway.database.url().is_some() {
        assert!(gateway.fails(&["keys", "rotate", "master"]).await.contains("POSTERN_PREVIOUS_MASTER_KEY"));
        return assert_eq!(master_key(&gateway), old_key);
    }
    gateway.run(&["keys", "rotate", "master"]).await;
    gateway.run(&["keys", "rotate", "signing"]).await;
    eventually("the running server follows", async || published(&gateway).await == 2).await;
    gateway.shut_down().await;

    let files = std::fs::read_dir(gateway.path("postern-data")).unwrap().map(|file| file.unwrap().path());
    let retired = Vec::from_iter(files.filter(|path| path.to_string_lossy().contains("retired")));
    assert_eq!(std::fs::read_to_string(&retired[0]).unwrap(), old_key);
    std::fs::remove_file(&retired[0]).unwrap();
    gateway.serve().await;
    assert_eq!(status_of(&gateway, &tokens.access).await, 200);
    give_master_key(&gateway, &old_key);
    assert!(gateway.fails(&["user", "list"]).await.contains("the master key is not the one"));
}
