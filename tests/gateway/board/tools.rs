//! Named boards with typed properties.

use serde_json::{Value, json};

use crate::harness::*;

async fn with_roadmap() -> (Gateway, Editor) {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor(ANN, "editor").await.at("board");
    let kinds = ["text", "number", "select", "multi_select", "date", "checkbox", "people", "url"];
    let properties = kinds.map(|kind| json!({ "name": kind.to_uppercase(), "type": kind }));
    editor
        .call("create_board", json!({ "name": "路線 Map", "columns": ["Später", "Now"], "properties": properties }))
        .await
        .ok();
    (gateway, editor)
}

async fn complaint(editor: &Editor, tool: &str, arguments: Value) -> String {
    editor.call(tool, arguments).await.complaint().into()
}

#[tokio::test]
async fn a_card_keeps_a_value_of_each_type_and_is_found_by_its_url() {
    let (_gateway, editor) = with_roadmap().await;
    let given = json!({
        "text": "two\nlines", "number": 9007199254740993_i64, "select": "High", "multi_select": ["a", "A", "b"],
        "date": { "start": "2026-11-30T14:00+08:00", "end": "2026-12-02" }, "checkbox": "__YES__", "people": "Ann",
        "url": "https://example.com/x", "status": "NOW",
    });
    let card = editor
        .call("create_task", json!({ "board": "路線 map", "title": "Ship", "properties": given }))
        .await
        .ok()
        .clone();
    let mut kept = json!({
        "TEXT": "two\nlines", "NUMBER": 9007199254740993_i64, "SELECT": "High", "MULTI_SELECT": ["a", "b"],
        "DATE": { "start": "2026-11-30T06:00:00Z", "end": "2026-12-02" }, "CHECKBOX": true, "PEOPLE": ["Ann"],
        "URL": "https://example.com/x",
    });
    assert_eq!((&card["column"], &card["properties"]), (&json!("Now"), &kept));

    editor
        .call("update_task", json!({ "id": card["url"], "properties": { "Select": "high", "Text": null } }))
        .await
        .ok();
    editor.call("move_task", json!({ "board": "路線 Map", "id": "t1", "column": "SPÄTER" })).await.ok();
    let fetched = editor.call("fetch", json!({ "id": card["url"] })).await.ok().clone();
    kept.as_object_mut().unwrap().remove("TEXT");
    assert_eq!(
        [&fetched["title"], &fetched["column"], &fetched["properties"]],
        [&json!("Ship"), &json!("Später"), &kept]
    );

    let board = editor.call("fetch", json!({ "id": "路線 MAP" })).await.ok().clone();
    assert_eq!(board["data_source_url"], "collection://路線%20Map");
    assert_eq!(board["properties"][4], json!({ "name": "SELECT", "type": "select", "options": ["High"] }));
    for address in ["url", "data_source_url"] {
        assert_eq!(*editor.call("fetch", json!({ "id": board[address] })).await.ok(), board);
    }
    assert_eq!(editor.call("list_tasks", "{}").await.ok()["count"], 0, "the default board is another");
}

#[tokio::test]
async fn a_wrong_name_is_answered_with_the_valid_ones_and_a_wrong_value_changes_nothing() {
    let (_gateway, editor) = with_roadmap().await;
    let with = |properties: Value| json!({ "board": "路線 Map", "title": "x", "properties": properties });
    for (tool, arguments, words) in [
        ("list_tasks", json!({ "board": "roadmap" }), "default, 路線 Map"),
        ("list_tasks", json!({ "board": "路線 Map", "column": "Done" }), "Später, Now"),
        ("create_task", with(json!({ "Colour": "red" })), "Title, Status, TEXT"),
        ("create_task", with(json!({ "SELECT": "New", "number": "many" })), "takes a number"),
        ("create_task", with(json!({ "DATE": "2026-02-30" })), "takes a date"),
        ("create_task", with(json!({ "DATE": { "start": "2026-02-02", "end": "2026-02-01" } })), "in order"),
        ("move_task", json!({ "id": "T-009", "column": "Done" }), "no card"),
        ("create_board", json!({ "name": "路線 MAP" }), "already"),
        ("create_board", json!({ "name": "T-7" }), "card's number"),
        ("create_board", json!({ "name": "x", "columns": ["a", "A"] }), "twice"),
        ("fetch", json!({ "id": "collection://default/T-001", "board": "路線 Map" }), "only one"),
    ] {
        let said = complaint(&editor, tool, arguments).await;
        assert!(said.contains(words), "{words}: {said}");
    }
    let board = editor.call("fetch", json!({ "id": "路線 Map" })).await.ok().clone();
    assert_eq!((&board["count"], &board["properties"][4]["options"]), (&json!(0), &Value::Null));
    assert_eq!(editor.call("add_inbox", json!({ "board": "路線 Map", "task": "x" })).await.ok()["id"], "T-001");
}

#[tokio::test]
async fn a_list_is_one_block_and_paged_and_search_spans_the_boards() {
    let (_gateway, editor) = with_roadmap().await;
    for task in ["Order beans", "Fix the grinder", "訂購咖啡豆"] {
        editor.call("add_inbox", json!({ "task": task })).await.ok();
    }
    editor
        .call("create_task", json!({ "board": "路線 Map", "title": "Roast", "body": "Needs BEANS first" }))
        .await
        .ok();
    let pages = [1, 2].map(|page| editor.call("list_tasks", json!({ "page": page, "page_size": 2 })));
    let [first, second] = &futures_util::future::join_all(pages).await[..] else { unreachable!() };
    assert_eq!(first.result()["content"].as_array().unwrap().len(), 1);
    assert_eq!(
        [&first.ok()["count"], &first.ok()["has_more"], &second.ok()["has_more"]],
        [&json!(3), &json!(true), &json!(false)]
    );
    assert_eq!(second.ok()["tasks"][0]["id"], "T-003");

    let titles = async |arguments: Value| {
        let found = editor.call("search", arguments).await;
        Vec::from_iter(found.ok()["results"].as_array().unwrap().iter().map(|hit| hit["title"].clone()))
    };
    assert_eq!(titles(json!({ "query": "beans" })).await, ["Order beans", "Roast"]);
    assert_eq!(titles(json!({ "query": "beans", "board": "default" })).await, ["Order beans"]);
    assert_eq!(titles(json!({ "query": "咖啡" })).await, ["訂購咖啡豆"]);
}

#[tokio::test]
async fn deleting_a_board_shows_what_would_be_lost_and_the_default_one_stays() {
    let (gateway, editor) = with_roadmap().await;
    editor.call("add_inbox", json!({ "board": "路線 Map", "task": "Only copy" })).await.ok();
    let mut browser = gateway.browser(ANN).await;
    for (board, lost, is_refused) in
        [("路線 map", "with 1 card.\nT-001 in Später: Only copy", false), ("default", "cannot be deleted", true)]
    {
        let asked = editor.call("delete_board", json!({ "board": board })).await.asked();
        assert!(browser.decide(&asked.url, "approve").await.html.contains(lost), "{lost}");
        assert_eq!(editor.run_approved(&asked).await.result()["isError"] == true, is_refused);
    }
    assert_eq!(editor.call("list_boards", "{}").await.ok()["boards"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn each_tool_has_its_class_and_a_schema_that_strict_editors_take() {
    let gateway = Gateway::start("").await;
    let list = gateway.editor(ANN, "editor").await.at("board").request("tools/list", json!({})).await;
    assert!(["$ref", "\"null\"", "\"format\"", "anyOf"].iter().all(|word| !list.text.contains(word)), "{}", list.text);
    let rows: Vec<Value> = serde_json::from_str(&gateway.run(&["tools", "list", "--json"]).await).unwrap();
    let of = |class: &str| {
        let names = rows
            .iter()
            .filter(|row| row["class"] == class)
            .filter_map(|row| row["name"].as_str()?.strip_prefix("board_"));
        Vec::from_iter(names).join(" ")
    };
    assert_eq!(of("read"), "check_freshness fetch list_boards list_tasks query-data-sources search");
    assert_eq!(of("write"), "add_comment add_inbox create_board create_task move_task update_board update_task");
    assert_eq!(of("destructive"), "delete_board delete_property delete_task");
}
