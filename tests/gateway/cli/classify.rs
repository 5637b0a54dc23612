//! `postern classify`.

use serde_json::json;

use super::*;

#[tokio::test]
async fn each_saved_tool_gets_a_class_and_a_reason_without_a_database() {
    let gateway = Gateway::stopped("").await;
    let bare = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" } });
    let tools = [
        tool("get_page", "read"),
        bare("list_issues"),
        tool("create_issue", "write"),
        tool("delete_repo", "read"),
        bare("zork\u{1b}[2J"),
    ];
    gateway.write("tools.json", &json!({ "tools": tools }).to_string());

    let rows = listed(&gateway, &["classify", "tools.json"]).await;
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["class"])),
        ["read", "read", "write", "destructive", "destructive"]
    );
    assert_eq!([&rows[0]["guessed"], &rows[1]["guessed"]], [false, true]);
    for (row, tool) in rows.iter().zip(&tools) {
        assert_eq!(Vec::from_iter(row.as_object().unwrap().keys()), ["class", "guessed", "name", "reason"]);
        assert!(row["name"] == tool["name"] && row["reason"] != "", "{row}");
    }
    let table = gateway.run(&["classify", "tools.json"]).await;
    assert!(table.lines().count() == 6 && table.contains("read (guessed)") && !table.contains('\u{1b}'), "{table}");
    assert!(!gateway.path("postern-data").exists());
}

#[tokio::test]
async fn a_file_that_is_not_a_tool_list_is_named() {
    let gateway = Gateway::stopped("").await;
    assert!(failure(&mut gateway.command(&["classify", "tools.json"])).await.contains("tools.json"));
    for (text, expected) in [("{\n oops", "line 2"), ("{}", "`tools`"), (r#"{"tools":[{"name":"a"},5]}"#, "tool 2")] {
        gateway.write("tools.json", text);
        let said = failure(&mut gateway.command(&["classify", "tools.json", "--json"])).await;
        assert!(said.contains("tools.json") && said.contains(expected), "{said}");
    }
}
