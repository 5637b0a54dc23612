//! The built-in board.

mod cards;
mod console;
mod freshness;
mod import;
mod import_csv;
mod import_markdown;
mod large;
mod live;
mod reach;
mod reshape;
mod size;
mod sql;
mod tools;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

/// The result of a tool that must succeed.
async fn ask(editor: &Editor, tool: &str, arguments: Value) -> Value {
    editor.call(&format!("board_{tool}"), arguments).await.ok().clone()
}

/// The message of one that must fail.
async fn mistake(editor: &Editor, tool: &str, arguments: Value) -> String {
    let answer = editor.call(&format!("board_{tool}"), arguments).await;
    assert_eq!(answer.result()["isError"], true, "{}", answer.text);
    answer.result()["content"][0]["text"].as_str().unwrap().into()
}

fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

async fn rows(editor: &Editor, board: &str, select: &str, rest: &str) -> Value {
    let query = format!(r#"SELECT {select} FROM "collection://{board}" {rest}"#);
    ask(editor, "query-data-sources", json!({ "board": board, "data": { "query": query } })).await["results"].clone()
}

#[tokio::test]
async fn a_card_is_added_listed_and_deleted_and_its_number_is_not_reused() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor("editor@example.com", "editor").await;
    let added = editor.call("board_add_inbox", json!({ "task": "Order <b>豆</b>" })).await;
    assert_eq!(added.ok()["id"], "T-001");
    assert!(added.result()["content"][0]["text"].as_str().unwrap().contains("T-001"));

    let inbox = editor.at("board").call("list_tasks", json!({ "column": "inbox" })).await;
    assert_eq!(
        inbox.ok()["tasks"],
        json!([{ "id": "T-001", "title": "Order <b>豆</b>", "column": "Inbox", "version": 1 }])
    );
    assert_eq!(editor.call("board_list_tasks", json!({ "column": "Done" })).await.ok()["count"], 0);

    let asked = editor.call("board_delete_task", json!({ "id": "T-001" })).await.refusal();
    let page =
        gateway.browser("editor@example.com").await.decide(asked["approval_url"].as_str().unwrap(), "approve").await;
    assert!(page.html.contains("T-001 in Inbox: Order &#60;b&#62;豆"), "{}", page.html);
    assert_eq!(editor.call("board_delete_task", json!({ "id": "T-001" })).await.ok()["deleted"]["id"], "T-001");

    assert_eq!(editor.call("board_list_tasks", json!({})).await.ok()["count"], 0);
    assert_eq!(editor.call("board_add_inbox", json!({ "task": "Next" })).await.ok()["id"], "T-002");
}

#[tokio::test]
async fn cards_added_at_once_get_different_numbers() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor("editor@example.com", "editor").await;
    let added = join_all((0..30).map(|n| editor.call("board_add_inbox", json!({ "task": n.to_string() })))).await;
    let mut ids: Vec<_> = added.iter().map(|answer| answer.ok()["id"].as_str().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, (1..=30).map(|n| format!("T-{n:03}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn bad_input_is_a_tool_error_that_says_how_to_mend_it() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor("editor@example.com", "editor").await;
    for (tool, arguments, expected) in [
        ("board_list_tasks", json!({ "column": "Later" }), "Inbox, Doing, Done"),
        ("board_add_inbox", json!({ "task": "  " }), "1 to 2000 characters"),
        ("board_add_inbox", json!({ "task": "a\0b" }), "no NUL"),
        ("board_add_inbox", json!({}), "task"),
    ] {
        let answer = editor.call(tool, arguments).await;
        assert!(answer.result()["isError"] == true && answer.text.contains(expected), "{}", answer.text);
    }
    assert_eq!(editor.call("board_list_tasks", json!({})).await.ok()["count"], 0);
}

#[tokio::test]
async fn the_board_can_be_switched_off() {
    let gateway = Gateway::start("builtin = []").await;
    let editor = gateway.editor("editor@example.com", "editor").await;
    assert_eq!(editor.tool_names().await, ["postern_status"]);
    assert_eq!(editor.at("board").request("tools/list", json!({})).await.status, 404);
}
