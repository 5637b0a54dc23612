//! A role's `boards`.

use serde_json::{Value, json};

use super::each;
use crate::harness::*;

const POLICY: &str = r#"
[roles.support]
read = "allow"
write = "allow"
destructive = "confirm"
boards = ["HelpDesk"]
[roles.careful]
write = "confirm"
boards = ["payroll"]"#;

async fn start() -> (Gateway, Editor) {
    let mut gateway = Gateway::stopped("").await;
    gateway.apply_policy(POLICY).await;
    gateway.serve().await;
    let ann = gateway.editor(ANN, "editor").await.at("board");
    for board in ["helpdesk", "payroll"] {
        ann.call("create_board", json!({ "name": board })).await.ok();
        ann.call("add_inbox", json!({ "board": board, "task": format!("a card of {board}") })).await.ok();
    }
    let bob = gateway.editor(BOB, "support").await.at("board");
    (gateway, bob)
}

#[tokio::test]
async fn no_tool_and_no_page_reaches_another_roles_board() {
    let (gateway, bob) = start().await;
    let (card, page) = ("collection://payroll/T-001", format!("{}/boards/pay%72oll/T-001", gateway.url));
    for (tool, arguments) in [
        ("list_tasks", json!({ "board": "PAYROLL" })),
        ("list_tasks", json!({})),
        ("list_boards", json!({ "board": "payroll" })),
        ("search", json!({ "board": "payroll", "query": "card" })),
        ("fetch", json!({ "id": "payroll" })),
        ("fetch", json!({ "id": page })),
        ("fetch", json!({ "id": card, "board": "helpdesk" })),
        ("check_freshness", json!({ "board": "helpdesk", "compare_with": "payroll" })),
        ("create_board", json!({ "name": "mine" })),
        ("add_inbox", json!({ "board": "payroll", "task": "x" })),
        ("create_task", json!({ "board": "collection://payroll", "title": "x" })),
        ("update_task", json!({ "id": card, "title": "x" })),
        ("move_task", json!({ "id": card, "column": "Done" })),
        ("delete_task", json!({ "id": card })),
        ("delete_board", json!({ "name": "payroll" })),
    ] {
        let refusal = bob.call(tool, &arguments).await.refusal();
        assert!(
            refusal["code"] == "forbidden" && refusal.to_string().contains("boards: helpdesk."),
            "{tool} {arguments}: {refusal}"
        );
    }
    for (tool, arguments) in [("list_boards", "{}"), ("search", r#"{"query":"card"}"#), ("check_freshness", "{}")] {
        let answer = bob.call(tool, arguments).await.ok().to_string();
        assert!(answer.contains("helpdesk") && !answer.contains("payroll") && !answer.contains("default"), "{answer}");
    }
    let mut browser = gateway.browser(BOB).await;
    assert!(browser.get("/boards/helpdesk").await.html.contains("a card of helpdesk"));
    assert!(!browser.get("/boards").await.html.contains("payroll"));
    assert_eq!([browser.get("/boards/payroll").await.status, browser.get(&page).await.status], [404, 404]);
}

#[tokio::test]
async fn on_each_board_only_the_roles_that_reach_it_answer() {
    let (gateway, bob) = start().await;
    let api = gateway.admin_api().await;
    api.ok("PATCH", &format!("/people/{BOB}"), json!({ "roles": ["viewer", "support", "careful"] })).await;
    for (board, outcome, decision) in
        [("helpdesk", "ok", "allow"), ("payroll", "confirmation_required", "confirm"), ("default", "forbidden", "deny")]
    {
        let arguments = json!({ "board": board, "task": "x" });
        bob.call("list_tasks", json!({ "board": board })).await.ok();
        assert_eq!(bob.call("add_inbox", &arguments).await.outcome(), outcome);
        let said: Value = api
            .ok("POST", "/policy/explain", json!({ "user": BOB, "tool": "board_add_inbox", "arguments": arguments }))
            .await;
        assert_eq!(said["decision"], decision);
    }
    let asked = bob.call("add_inbox", json!({ "board": "payroll", "task": "x" })).await.asked();
    gateway.browser(BOB).await.decide(&asked.url, "approve").await;
    assert_eq!(bob.run_approved(&asked).await.ok()["id"], "T-002");
}

#[tokio::test]
async fn a_condition_on_the_board_holds_however_a_call_names_it() {
    let (gateway, _) = start().await;
    let rule =
        r#"rules = [{ tools = "board_*", when = "has(args.board) && args.board == 'Payroll'", decision = "deny" }]"#;
    gateway.apply_policy(&format!("[roles.viewer]\nread = 'allow'\n{rule}")).await;
    let cy = gateway.editor("cy@example.com", "viewer").await.at("board");
    let list = async |board| cy.call("list_tasks", json!({ "board": board })).await.outcome();
    eventually("the rule is in force", async || list("Payroll").await == "forbidden").await;
    for (tool, arguments) in [
        ("list_tasks", json!({ "board": "PAYROLL" })),
        ("list_tasks", json!({ "board": "collection://payroll" })),
        ("fetch", json!({ "id": "collection://payroll/T-001" })),
        ("check_freshness", json!({ "board": "helpdesk", "compare_with": "payroll" })),
        ("search", json!({ "query": "card" })),
    ] {
        assert_eq!(cy.call(tool, &arguments).await.outcome(), "forbidden", "{tool} {arguments}");
    }
    assert_eq!([list("helpdesk").await, cy.call("list_tasks", "{}").await.outcome()], ["ok", "ok"]);
}

#[tokio::test]
async fn a_condition_on_a_column_a_card_or_an_option_holds_however_a_call_names_it() {
    let (gateway, _) = start().await;
    let rules = [
        "has(args.column) && args.column == 'Done'",
        "has(args.id) && args.id == 'T-002'",
        "has(args.properties) && has(args.properties.Tags) && 'Legal' in args.properties.Tags",
    ];
    let rules = rules.map(|when| format!(r#"{{ tools = "board_*_task", when = "{when}", decision = "deny" }}"#));
    gateway
        .apply_policy(&format!("[roles.viewer]\nread = 'allow'\nwrite = 'allow'\nrules = [{}]", rules.join(",")))
        .await;
    let cy = gateway.editor("cy@example.com", "viewer").await.at("board");
    eventually("the role is in force", async || cy.call("add_inbox", json!({ "task": "One" })).await.outcome() == "ok")
        .await;
    cy.call("add_inbox", json!({ "task": "Two" })).await.ok();

    for (mut arguments, expected) in [
        (json!({ "column": " dONE" }), "forbidden"),
        (json!({ "status": "Done" }), "forbidden"),
        (json!({ "properties": { "status": "Done" } }), "a rule about it"),
        (json!({ "column": "Doing", "properties": { "Status": "Done" } }), "given twice"),
        (json!({ "id": "t2", "column": "Doing" }), "forbidden"),
        (json!({ "id": "collection://default/2", "column": "Doing" }), "forbidden"),
        (json!({ "properties": { "Tags": ["legal"] } }), "forbidden"),
        (json!({ "properties": { " Tags": ["Legal"] } }), "forbidden"),
    ] {
        arguments.as_object_mut().unwrap().entry("id").or_insert("1".into());
        arguments["board"] = "default".into();
        let answer = cy.call("update_task", &arguments).await;
        assert!(answer.complaint().contains(expected), "{arguments}: {}", answer.text);
    }
    let harmless =
        json!({ "board": "default", "id": "1", "column": "doing", "title": "done", "properties": { "Tags": ["ops"] } });
    cy.call("update_task", harmless).await.ok();
    let cards = cy.call("list_tasks", "{}").await;
    assert_eq!(each(&cards.ok()["tasks"], "column"), json!(["Doing", "Inbox"]));
}

#[tokio::test]
async fn a_column_may_come_among_the_properties_unless_the_call_names_another() {
    let (_gateway, bob) = start().await;
    let mut arguments = json!({ "board": "helpdesk", "id": "T-001", "properties": { "Status": "Doing" } });
    assert_eq!(bob.call("update_task", &arguments).await.ok()["column"], "Doing");
    arguments["column"] = "Done".into();
    assert!(bob.call("update_task", &arguments).await.complaint().contains("given twice"));
}

#[tokio::test]
async fn no_literal_of_a_condition_misleads_it_about_another_spelling() {
    let (gateway, _) = start().await;
    let cy = gateway.editor("cy@example.com", "viewer").await.at("board");
    let api = gateway.admin_api().await;
    for (decision, when, mut arguments, expected) in [
        ("deny", "args.column == 'Done' && args.title != 'done'", json!({ "column": "done" }), "forbidden"),
        ("deny", "args.board == 'HelpDesk' && args.title != 'helpdesk'", json!({}), "forbidden"),
        ("deny", "args.column.matches('^Do')", json!({ "column": "doing" }), "forbidden"),
        ("deny", "args.id.startsWith('T-00')", json!({ "id": "1" }), "forbidden"),
        ("deny", "'a' in args.properties.Tags", json!({ "properties": { "Tags": [], "Tags ": ["a"] } }), "forbidden"),
        ("deny", "args.column == 'Done'", json!({ "column": "Doing" }), "ok"),
        ("allow", "args.column.upperAscii() == 'DOING'", json!({ "column": "doing" }), "ok"),
        ("allow", "args.properties.Tags == ['7']", json!({ "properties": { "Tags": ["7"] } }), "ok"),
        (
            "allow",
            "args.board == 'helpdesk' && args.properties.Tags.all(tag, tag.matches('^[A-Z]+-1$'))",
            json!({ "properties": { "Tags": ["HELPDESK-1"] } }),
            "ok",
        ),
    ] {
        let rules = json!([{ "tools": "board_update_task", "when": when, "decision": decision }]);
        let role = json!({ "write": if decision == "deny" { "allow" } else { "deny" }, "rules": rules });
        api.ok("PUT", "/policy", json!({ "policy": { "roles": { "viewer": role } } })).await;
        for (key, usual) in [("board", "helpdesk"), ("id", "T-001"), ("title", "Card")] {
            arguments.as_object_mut().unwrap().entry(key).or_insert(usual.into());
        }
        assert_eq!(cy.call("update_task", &arguments).await.outcome(), expected, "{when} on {arguments}");
    }
}

#[tokio::test]
async fn a_condition_on_the_status_property_is_not_passed_by_giving_the_column() {
    let (gateway, _) = start().await;
    let cy = gateway.editor("cy@example.com", "viewer").await.at("board");
    let when = "has(args.properties) && has(args.properties.Status) && args.properties.Status == 'Done'";
    let role = json!({ "write": "allow", "rules": [{ "tools": "board_*", "when": when, "decision": "deny" }] });
    gateway.admin_api().await.ok("PUT", "/policy", json!({ "policy": { "roles": { "viewer": role } } })).await;
    for tool in ["move_task", "update_task"] {
        let answer = cy.call(tool, json!({ "board": "helpdesk", "id": "T-001", "column": "Done" })).await;
        assert!(answer.complaint().contains("a rule about it"), "{tool}: {}", answer.text);
    }
    let allowed = json!({ "board": "helpdesk", "id": "T-001", "properties": { "Status": "Doing" } });
    assert_eq!(cy.call("update_task", allowed).await.ok()["column"], "Doing");
}
