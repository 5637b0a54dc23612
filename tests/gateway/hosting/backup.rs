//! `postern backup` and `postern restore`.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{give_master_key, master_key};
use crate::harness::*;
use crate::oauth::app::*;

async fn back_up(gateway: &Gateway) -> String {
    gateway.path(&gateway.run(&["backup"]).await).to_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_restored_gateway_keeps_its_editors_and_does_not_repeat_what_was_used_since() {
    let mut team = Team::start().await;
    let (mut browser, app) = (team.gateway.browser(ANN).await, App::named(&team.gateway, "Editor").await);
    let before = app.connect(&mut browser, &[]).await;
    team.ann.call("board_create_task", json!({ "title": "Kept 卡片" })).await.ok();
    let (approved, code) = (team.approved("{}").await, app.code(&mut browser, &[]).await);

    let file = back_up(&team.gateway).await;
    assert_eq!(std::fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let recorded = team.gateway.audit().await;
    team.ann.run_approved(&approved).await.ok();
    let after = Tokens::of(&app.refresh(&before.refresh, &[]).await);
    team.gateway.kill().await;

    let mut restored = Gateway::stopped(&team.shop.named("shop")).await;
    give_master_key(&restored, &master_key(&team.gateway));
    restored.run(&["restore", &file]).await;
    restored.url.clone_from(&team.gateway.url);
    restored.serve().await;

    let audit = restored.audit().await;
    assert_eq!((&audit[..recorded.len()], &audit[recorded.len()]["event"]), (&recorded[..], &json!("backup.restored")));
    assert!(restored.editor_with(&after.access).call("board_list_tasks", "{}").await.text.contains("Kept 卡片"));
    assert_eq!(status_of(&restored, &Tokens::of(&app.refresh(&after.refresh, &[]).await).access).await, 200);
    assert_eq!(browser.get("/account").await.url.path(), "/account");
    assert_eq!(team.ann.run_approved(&approved).await.outcome(), "forbidden");
    assert_eq!(error(&app.redeem(&code, &[]).await), (400, "invalid_grant"));
    assert_eq!(team.shop.seen("delete_item").len(), 1);
    restored.run(&["audit", "verify"]).await;
}

#[tokio::test]
async fn nothing_is_overwritten_and_a_failed_restore_can_be_tried_again() {
    let source = Gateway::stopped("").await;
    let complaint = source.fails(&["backup"]).await;
    assert!(complaint.contains("there is no database"), "{complaint}");
    source.add_user(ANN, "editor").await;
    let file = back_up(&source).await;
    assert!(source.fails(&["backup", &file]).await.contains("exists already"));
    assert!(source.fails(&["restore", &file]).await.contains("is not replaced"));

    let target = Gateway::stopped("").await;
    assert!(target.fails(&["restore", &file]).await.contains("master.key is missing"));
    give_master_key(&target, &"0".repeat(64));
    assert!(target.fails(&["restore", &file]).await.contains("the master key is not the one"));
    give_master_key(&target, &master_key(&source));
    let whole = std::fs::read(&file).unwrap();
    for damaged in [&whole[..whole.len() / 2], b"some text that is no database at all", b""] {
        std::fs::write(target.path("damaged.db"), damaged).unwrap();
        assert!(target.fails(&["restore", "damaged.db"]).await.contains("cannot read damaged.db"));
    }
    assert_eq!(std::fs::read_dir(target.path("postern-data")).unwrap().count(), 1);

    target.run(&["restore", &file]).await;
    assert!(target.run(&["user", "list"]).await.contains(ANN));
    assert_eq!(std::fs::read(&file).unwrap(), whole);
}
