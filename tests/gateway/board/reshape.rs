//! Changing a board's columns, properties and options.

use super::*;

async fn start() -> (Gateway, Editor) {
    let gateway = Gateway::start("").await;
    let ann = gateway.editor(ANN, "editor").await;
    for (title, column, tags) in [("Paint", "Inbox", json!(["shed", "old"])), ("Mow", "Doing", json!(["old"]))] {
        ask(
            &ann,
            "create_task",
            json!({ "title": title, "column": column, "properties": { "Tags": tags, "Assignee": "Ann" } }),
        )
        .await;
    }
    (gateway, ann)
}

async fn is_rewritten(gateway: &Gateway) -> bool {
    gateway.database.texts("SELECT name FROM boards WHERE rewrites <> '[]'").await.is_empty()
}

#[tokio::test]
async fn cards_follow_each_change_at_once_and_are_the_same_once_they_are_stored_so() {
    let (gateway, ann) = start().await;
    assert_eq!(rows(&ann, "default", "COUNT(*) AS n", "").await[0]["n"], 2);
    let changes = json!([
        { "action": "add", "column": "Review", "position": 2 },
        { "action": "rename", "column": "inbox", "new_name": "Backlog" },
        { "action": "remove", "column": "Doing", "move_to": "Review" },
        { "action": "reorder", "column": "Done", "position": 1 },
        { "action": "add", "column": "Inbox" },
        { "action": "rename", "property": "Tags", "new_name": "Labels" },
        { "action": "remove", "property": "Labels", "option": "old", "move_to": "shed" },
        { "action": "rename", "property": "Labels", "option": "shed", "new_name": "Shed" },
        { "action": "add", "property": "Tags", "type": "select", "options": ["S", "L"] },
        { "action": "reorder", "property": "Tags", "option": "L", "position": 1 },
        { "action": "remove", "property": "Due" },
        { "action": "reorder", "property": "Assignee", "position": 1 },
    ]);
    let board = ask(&ann, "update_board", json!({ "changes": changes })).await;
    assert_eq!(each(&board["properties"], "name"), json!(["Assignee", "Title", "Status", "Labels", "Tags"]));
    assert_eq!(
        json!([each(&board["columns"], "name"), board["properties"][4]["options"]]),
        json!([["Done", "Backlog", "Review", "Inbox"], ["L", "S"]])
    );
    // The old names mean something new now.
    ask(&ann, "update_task", json!({ "id": "T-002", "column": "Inbox", "properties": { "Tags": "S" } })).await;

    let expected = json!([
        { "Status": "Backlog", "Labels": r#"["Shed"]"#, "Tags": null },
        { "Status": "Inbox", "Labels": r#"["Shed"]"#, "Tags": "S" },
    ]);
    assert_eq!(rows(&ann, "default", "Status, Labels, Tags", "").await, expected);
    let before = gateway.run(&["board", "export", "default"]).await;
    eventually("the cards are rewritten", async || is_rewritten(&gateway).await).await;
    assert_eq!(gateway.run(&["board", "export", "default"]).await, before);
}

#[tokio::test]
async fn a_card_that_is_moved_before_it_is_rewritten_keeps_its_values() {
    let (gateway, ann) = start().await;
    let changes = json!([{ "action": "rename", "property": "Tags", "new_name": "Labels" }]);
    ask(&ann, "update_board", json!({ "changes": changes })).await;
    ask(&ann, "move_task", json!({ "id": "T-002", "column": "Done" })).await;
    eventually("the cards are rewritten", async || is_rewritten(&gateway).await).await;
    let card = ask(&ann, "fetch", json!({ "id": "T-002" })).await;
    assert_eq!(card["column"], "Done");
    assert_eq!(card["properties"], json!({ "Assignee": ["Ann"], "Labels": ["old"] }));
}

#[tokio::test]
async fn a_change_that_would_lose_values_changes_nothing_and_says_what_to_do() {
    let (_gateway, ann) = start().await;
    let before = ask(&ann, "fetch", json!({})).await;
    ask(&ann, "update_task", json!({ "id": "T-002", "archived": true })).await;
    for (change, advice) in [
        (json!({ "action": "remove", "column": "Doing" }), "move_to"),
        (json!({ "action": "remove", "property": "Assignee" }), "delete_property"),
        (json!({ "action": "remove", "property": "Tags", "option": "old" }), "delete_property"),
        (json!({ "action": "remove", "property": "Title" }), "exactly one title"),
        (json!({ "action": "rename", "column": "Doing", "new_name": "done" }), "twice"),
        (json!({ "action": "add", "property": "Cost" }), "`type`"),
        (json!({ "action": "rename", "property": "status", "option": "Done", "new_name": "Old" }), "in `column`"),
        (json!({ "action": "remove_unused", "property": "Status" }), "in `column`"),
        (json!({ "action": "remove", "column": "Later", "options": ["Done"] }), "for each column"),
    ] {
        let changes = json!([{ "action": "add", "column": "Later" }, change]);
        assert!(mistake(&ann, "update_board", json!({ "changes": changes })).await.contains(advice), "{change}");
    }
    assert_eq!(ask(&ann, "fetch", json!({})).await["properties"], before["properties"]);
}

#[tokio::test]
async fn losing_values_waits_for_a_person_who_has_seen_them_all() {
    let (gateway, ann) = start().await;
    let (mut browser, delete) = (gateway.browser(ANN).await, json!({ "property": "Tags", "options": ["old"] }));
    let asked = ann.call("board_delete_property", &delete).await.asked();
    assert!(browser.get(&asked.url).await.html.contains("T-002 (Mow): old"));
    browser.decide(&asked.url, "approve").await;
    ask(&ann, "create_task", json!({ "title": "Rake", "properties": { "Tags": "old" } })).await;
    browser.decide(&ann.call("board_delete_property", &delete).await.asked().url, "approve").await;
    ask(&ann, "add_inbox", json!({ "task": "No matter" })).await;
    assert_eq!(ask(&ann, "delete_property", delete).await["cards"], 3);

    assert_eq!(each(&rows(&ann, "default", "Tags", "").await, "Tags"), json!([r#"["shed"]"#, null, null, null]));
    eventually("the cards are rewritten", async || is_rewritten(&gateway).await).await;
    assert!(gateway.database.texts("SELECT title FROM cards WHERE properties LIKE '%old%'").await.is_empty());
}

#[tokio::test]
async fn no_call_takes_all_the_room_for_tags_and_unused_ones_can_go() {
    let (_gateway, ann) = start().await;
    let tags = |range: std::ops::Range<usize>| json!({ "id": "T-001", "properties": { "Tags": Vec::from_iter(range.map(|n| format!("t{n}"))) } });
    assert!(mistake(&ann, "update_task", tags(0..998)).await.contains("100 new options"));
    for start in (0..998).step_by(100) {
        ask(&ann, "update_task", tags(start..998.min(start + 100))).await;
    }
    assert!(mistake(&ann, "update_task", tags(998..999)).await.contains("remove_unused"));
    let board =
        ask(&ann, "update_board", json!({ "changes": [{ "action": "remove_unused", "property": "Tags" }] })).await;
    assert_eq!(board["properties"][3]["options"].as_array().unwrap().len(), 99);
    ask(&ann, "update_task", tags(998..999)).await;
}
