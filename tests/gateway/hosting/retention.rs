//! Records expire from the start of the chain, and only Postern can make them.

use std::time::Duration;

use futures_util::future::join_all;

use crate::harness::*;
use crate::oauth::app::events;

/// Serves once with a retention that all records so far are past.
async fn expire_all(gateway: &mut Gateway) {
    tokio::time::sleep(Duration::from_millis(1100)).await;
    gateway.serve_with(&[("POSTERN_LIFETIMES_AUDIT", "1s")]).await;
}

#[tokio::test]
async fn old_records_go_and_the_rest_still_verifies_and_is_found() {
    let mut gateway = Gateway::stopped("").await;
    gateway.apply_policy("[roles.editor]\nread = \"allow\"\nquota = [\"100000/s\"]").await;
    gateway.serve().await;
    let (ann, api) = (gateway.editor(ANN, "editor").await, gateway.admin_api().await);
    for _ in 0..42 {
        join_all((0..50).map(|_| ann.call("board_list_boards", "{}"))).await;
    }
    let terms = async |gateway: &Gateway| gateway.database.texts("SELECT term FROM audit_terms").await;
    eventually("a block is indexed", async || !terms(&gateway).await.is_empty()).await;
    gateway.shut_down().await;
    let verified = gateway.run(&["audit", "verify"]).await;
    let checkpoint = verified.split_once("checkpoint: ").unwrap().1;

    expire_all(&mut gateway).await;
    eventually("the calls are gone", async || gateway.calls("board_list_boards").await.is_empty()).await;
    assert!(terms(&gateway).await.is_empty());
    ann.call("board_list_tasks", "{}").await.ok();
    let expired = events(&gateway, "audit.expired").await;
    assert_eq!(expired[0]["detail"]["first"], 1);
    assert!(checkpoint.starts_with(&format!("{}:", expired.last().unwrap()["detail"]["last"])), "{expired:?}");

    let verified = gateway.run(&["audit", "verify", "--checkpoint", checkpoint]).await;
    assert!(verified.starts_with(&format!("ok: {} records", expired.len() + 1)), "{verified}");
    let search = http().get(format!("{}/api/v1/audit?user={ANN}", gateway.url)).bearer_auth(&api.token);
    let found = Answer::to(search).await.text;
    assert!(found.contains("board_list_tasks") && !found.contains("board_list_boards"), "{found}");
}

#[tokio::test]
async fn records_removed_by_anyone_else_are_missed() {
    let mut gateway = Gateway::stopped("").await;
    gateway.add_user(ANN, "editor").await;
    expire_all(&mut gateway).await;
    eventually("it has expired", async || !events(&gateway, "audit.expired").await.is_empty()).await;
    gateway.shut_down().await;
    gateway.add_user(BOB, "editor").await;

    let oldest = "FROM audit WHERE seq = (SELECT MIN(seq) FROM audit)";
    gateway.database.run(&format!("CREATE TABLE hidden AS SELECT * {oldest}; DELETE {oldest}")).await;
    assert!(gateway.fails(&["audit", "verify"]).await.contains("is missing"));
    gateway
        .database
        .run("UPDATE audit_start SET seq = (SELECT seq FROM hidden), hash = (SELECT hash FROM hidden)")
        .await;
    assert!(gateway.fails(&["audit", "verify"]).await.contains("where the audit starts was changed"));
}

#[tokio::test]
async fn an_edited_record_does_not_expire() {
    let mut gateway = Gateway::stopped("").await;
    gateway.add_user(ANN, "editor").await;
    gateway.database.run("UPDATE audit SET time = 1").await;
    expire_all(&mut gateway).await;
    eventually("it complains", async || gateway.log().contains("audit record 1 does not verify")).await;
    assert!(gateway.fails(&["audit", "verify"]).await.contains("record 1 was changed"));
}
