//! Stale boards, and boards that have drifted apart.

use serde_json::{Value, json};

use crate::harness::*;

fn titles(cards: &Value) -> Vec<&str> {
    cards.as_array().unwrap().iter().map(|card| card["title"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_board_left_alone_is_stale_with_its_overdue_and_stuck_cards_until_it_changes() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor(ANN, "editor").await.at("board");
    for (title, column, due) in [
        ("waiting", "Inbox", json!("2020-01-01")),
        ("stuck", "Doing", json!({ "start": "2020-01-01", "end": "2999-01-01" })),
        ("finished", "Done", json!("2020-01-01")),
    ] {
        editor
            .call("create_task", json!({ "title": title, "column": column, "properties": { "Due": due } }))
            .await
            .ok();
    }
    let report = async || editor.call("check_freshness", "{}").await.ok()["boards"][0].clone();
    let fresh = report().await;
    assert_eq!(
        (&fresh["stale"], titles(&fresh["overdue"]), titles(&fresh["stuck"])),
        (&json!(false), vec!["waiting"], vec![])
    );

    let days = 20 * 86_400_000_i64;
    gateway.database.run(&format!("UPDATE cards SET moved_at = moved_at - {days}")).await;
    gateway.database.run(&format!("UPDATE boards SET changed_at = changed_at - {days}, version = 'aged'")).await;
    let aged = report().await;
    assert_eq!(
        [&aged["stale"], &aged["days_idle"], &aged["newest_card"]["id"]],
        [&json!(true), &json!(20), &json!("T-003")]
    );
    assert_eq!(titles(&aged["stuck"]), ["stuck"]);
    let mut browser = gateway.browser(ANN).await;
    assert!(browser.get("/boards").await.html.contains(">stale<"));
    assert!(browser.get("/boards/default").await.html.contains("here 20 days"));

    editor.call("update_task", json!({ "id": "T-002", "title": "renamed" })).await.ok();
    let touched = report().await;
    assert_eq!((&touched["stale"], titles(&touched["stuck"])), (&json!(false), vec!["renamed"]));
}

#[tokio::test]
async fn a_mirror_is_compared_by_title_whatever_its_numbers() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor(ANN, "editor").await.at("board");
    editor.call("create_board", json!({ "name": "mirror" })).await.ok();
    for (board, title, column) in [
        ("default", "same", "Inbox"),
        ("default", "moved", "Done"),
        ("default", "new", "Inbox"),
        ("mirror", "Moved", "Doing"),
        ("mirror", "same", "Inbox"),
    ] {
        editor.call("create_task", json!({ "board": board, "title": title, "column": column })).await.ok();
    }
    let answer = editor.call("check_freshness", json!({ "compare_with": "mirror" })).await;
    let [moved, new] = &answer.ok()["comparison"]["differences"].as_array().unwrap()[..] else {
        panic!("{}", answer.text)
    };
    assert_eq!([&moved["differs_in"], &moved["other"]["column"]], [&json!(["Status"]), &json!("Doing")]);
    assert_eq!([&new["only_in"], &new["card"]["title"]], ["default", "new"]);
}
