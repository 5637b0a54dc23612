//! After a leak, a rotation ends what the old keys can do.

use super::old_keys::OldKeys;
use super::{NEW_KEY, give_master_key, master_key};
use crate::harness::*;
use crate::oauth::app::{scene, status_of};

const RETIRE_NOW: [&str; 4] = ["keys", "rotate", "signing", "--retire-now"];

/// Leaves the new key in the file, where a running server finds it.
async fn rotate_master(gateway: &Gateway, options: &[&str]) {
    let mut rotate = gateway.command(&[&["keys", "rotate", "master"], options].concat());
    if gateway.database.url().is_some() {
        rotate.env("POSTERN_MASTER_KEY", NEW_KEY).env("POSTERN_PREVIOUS_MASTER_KEY", master_key(gateway).trim());
        give_master_key(gateway, NEW_KEY);
    }
    let output = rotate.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Two records, and the keys that signed them.
async fn leaked() -> (Gateway, OldKeys) {
    let gateway = Gateway::stopped("network.upstreams = ['127.0.0.1/32']").await;
    gateway.add_user(ANN, "editor").await;
    gateway.run(&["token", "create", ANN]).await;
    let old = OldKeys::of(&gateway).await;
    old.sign_audit(&gateway).await;
    gateway.run(&["audit", "verify"]).await;
    (gateway, old)
}

async fn assert_refused(gateway: &Gateway, cause: &str) {
    let complaint = gateway.fails(&["audit", "verify"]).await;
    assert!(complaint.contains(cause), "{complaint}");
}

#[tokio::test]
async fn the_old_storage_key_opens_nothing_after_a_rotation_and_the_server_opens_all() {
    let team = Team::start().await;
    let Team { gateway, shop, ann } = &team;
    gateway.run(&["upstream", "add", "stored", &shop.url]).await;
    ann.call("board_add_inbox", r#"{"task":"x"}"#).await.ok();
    let before = ann.call("board_delete_task", r#"{"id":"T-001"}"#).await.asked();
    team.decide(&before, "approve").await;
    let old = OldKeys::of(gateway).await;
    assert_eq!(old.readable(gateway).await, 2);
    let sealed = gateway.database.texts("SELECT sealed FROM upstreams").await.remove(0);

    rotate_master(gateway, &[]).await;
    let between = team.approved(r#"{"id":2}"#).await;
    assert_eq!(old.readable(gateway).await, 0);
    assert!(!gateway.database.dump().await.contains(&sealed));

    gateway.run(&RETIRE_NOW).await;
    let versions =
        "SELECT substr(sealed_arguments, 1, 1) FROM approvals UNION SELECT substr(sealed, 1, 1) FROM upstreams";
    assert_eq!(gateway.database.texts(versions).await, ["3"]);
    assert_eq!(ann.run_approved(&before).await.ok()["deleted"]["id"], "T-001");
    // A retired key no longer shows which server it was approved for.
    eventually("the other approval is void", async || {
        gateway.audit().await.iter().any(|line| line["event"] == "approval.voided")
    })
    .await;
    assert_eq!(ann.run_approved(&between).await.outcome(), "forbidden");
    ann.call("stored_get_item", "{}").await.ok();
    assert!(gateway.run(&["upstream", "list"]).await.contains("stored"));
    gateway.run(&["audit", "verify"]).await;
}

#[tokio::test]
async fn one_command_replaces_every_key() {
    let (gateway, mut browser, app) = scene("").await;
    let old = app.connect(&mut browser, &[]).await;
    rotate_master(&gateway, &["--retire-now"]).await;
    eventually("the old token is refused", async || status_of(&gateway, &old.access).await == 401).await;
    assert_eq!(status_of(&gateway, &app.connect(&mut browser, &[]).await.access).await, 200);
    assert_eq!(gateway.database.texts("SELECT purpose FROM keys WHERE version = 2").await.len(), 4);
}

#[tokio::test]
async fn a_retired_audit_key_signs_no_later_record_whatever_is_done_to_the_keys() {
    let (gateway, old) = leaked().await;
    gateway.database.run("CREATE TABLE old_keys AS SELECT * FROM keys").await;
    gateway.run(&["keys", "rotate", "signing"]).await;
    gateway.run(&["token", "create", ANN]).await;
    gateway.run(&["audit", "verify"]).await;

    old.sign_audit(&gateway).await;
    assert_refused(&gateway, "record 3 is signed with a key that was retired").await;
    let put_back = "UPDATE keys SET sealed = (SELECT sealed FROM old_keys WHERE purpose = 'audit')
                    WHERE purpose = 'audit' AND version = 1";
    for edit in [put_back, "DELETE FROM keys WHERE purpose = 'audit' AND version = 2"] {
        gateway.database.run(edit).await;
        assert_refused(&gateway, "an audit key was removed, or put back").await;
    }
}

#[tokio::test]
async fn after_a_master_rotation_neither_old_keys_nor_an_old_record_can_be_put_back() {
    let (gateway, old) = leaked().await;
    gateway.database.run("CREATE TABLE old_keys AS SELECT * FROM keys").await;
    rotate_master(&gateway, &[]).await;

    gateway.database.run("DELETE FROM keys WHERE version > 1").await;
    old.sign_audit(&gateway).await;
    assert_refused(&gateway, "record 3 is signed with a key that was retired").await;
    gateway.database.run("DELETE FROM audit WHERE seq > 2").await;
    assert_refused(&gateway, "the tail was cut").await;
    gateway.database.run("UPDATE audit SET detail = '{}' WHERE seq = 1").await;
    old.sign_audit(&gateway).await;
    assert_refused(&gateway, "was rewritten").await;
    gateway.database.run("DELETE FROM keys; INSERT INTO keys SELECT * FROM old_keys").await;
    assert_refused(&gateway, "the master key is not the one").await;
}

#[tokio::test]
async fn a_retired_audit_key_cannot_move_the_start() {
    let (gateway, old) = leaked().await;
    old.cut_start(&gateway, 1).await;
    gateway.run(&["keys", "rotate", "signing"]).await;
    gateway.run(&["audit", "verify"]).await;
    old.cut_start(&gateway, 2).await;
    assert_refused(&gateway, "where the audit starts was changed").await;
}

#[tokio::test]
async fn calls_made_during_rotations_all_verify() {
    let team = Team::with("", "[roles.editor]\nread = 'allow'\nquota = ['100000/s']").await;
    let rotate = async {
        for _ in 0..5 {
            team.gateway.run(&["keys", "rotate", "signing"]).await;
        }
    };
    let call = async {
        loop {
            team.ann.call("shop_get_item", "{}").await.ok();
        }
    };
    tokio::select! { () = rotate => {}, () = call => {} }
    team.gateway.run(&["audit", "verify"]).await;
}

#[tokio::test]
async fn a_backup_from_before_the_rotation_does_not_bring_the_old_keys_back() {
    let (source, old) = leaked().await;
    source.run(&["upstream", "add", "stored", &Upstream::start(Era::Modern).await.url]).await;
    let file = source.path(&source.run(&["backup"]).await);

    let restored = Gateway::stopped("").await;
    give_master_key(&restored, NEW_KEY);
    restored.write("postern-data/master.key.retired-1", &old.master);
    restored.run(&["restore", file.to_str().unwrap()]).await;
    assert_eq!((old.readable(&source).await, old.readable(&restored).await), (1, 0));
    let first = "SELECT purpose FROM keys WHERE version = 1 ORDER BY 1";
    assert_eq!(restored.database.texts(first).await, ["audit", "storage"]);
    assert!(restored.run(&["upstream", "list"]).await.contains("stored"));
    restored.run(&["audit", "verify"]).await;
}

#[tokio::test]
async fn recorded_results_outlast_a_new_master_key() {
    let mut team = Team::with("upstreams.shop.record_results = true", "").await;
    team.ann.call("shop_get_item", r#"{"id":"lamp"}"#).await.ok();
    team.gateway.shut_down().await;
    rotate_master(&team.gateway, &[]).await;
    let seq = team.gateway.calls("shop_get_item").await[0]["seq"].to_string();
    assert!(team.gateway.run(&["audit", "result", &seq]).await.contains("lamp"));
    team.gateway.run(&["audit", "verify"]).await;
}
