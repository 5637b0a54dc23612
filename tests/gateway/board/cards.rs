//! Two people at one card: which card is meant, its version, comments and history.

use super::*;

async fn team(settings: &str) -> (Gateway, Editor, Editor) {
    let mut gateway = Gateway::stopped(settings).await;
    gateway.write("shop.md", "## Inbox\n- Sweep\n\n## Doing\n");
    gateway.serve().await;
    let (ann, bob) = (gateway.editor(ANN, "editor").await, gateway.editor(BOB, "editor").await);
    (gateway, ann, bob)
}

#[tokio::test]
async fn a_change_that_names_no_board_is_refused_if_another_in_reach_has_that_number() {
    let (gateway, ann, bob) = team("").await;
    ask(&bob, "add_inbox", json!({ "task": "Bob's" })).await;
    ask(&ann, "create_board", json!({ "name": "Launch" })).await;
    assert_eq!(ask(&bob, "move_task", json!({ "id": "T-001", "column": "Doing" })).await["column"], "Doing");
    let made = ask(&ann, "add_inbox", json!({ "task": "Ann's", "board": "Launch" })).await;
    for (tool, arguments) in [
        ("move_task", json!({ "id": "T-001", "column": "Done" })),
        ("update_task", json!({ "id": "t1", "title": "Mine" })),
        ("add_comment", json!({ "id": "T-001", "text": "Mine" })),
        ("delete_task", json!({ "id": "T-001" })),
    ] {
        assert!(mistake(&ann, tool, arguments).await.contains("T-001: default, Launch."), "{tool}");
    }
    assert_eq!(ask(&ann, "move_task", json!({ "id": made["url"], "column": "Done" })).await["title"], "Ann's");
    assert_eq!(ask(&ann, "fetch", json!({ "id": "T-001" })).await["version"], 2);

    gateway.apply_policy("[roles.narrow]\nread = 'allow'\nwrite = 'allow'\nboards = ['default']").await;
    let narrow = gateway.editor("cy@example.com", "narrow").await;
    eventually("the role is known", async || narrow.tool_names().await.len() > 1).await;
    assert_eq!(ask(&narrow, "move_task", json!({ "id": "T-001", "column": "Done" })).await["title"], "Bob's");
}

#[tokio::test]
async fn of_many_who_claim_one_version_one_wins_and_the_card_tells_who_did_what() {
    let (gateway, ann, bob) = team("[boards.shop]\nfile = \"shop.md\"").await;
    for board in ["default", "shop"] {
        let id = ask(&ann, "create_task", json!({ "board": board, "title": "Paint" })).await["id"].clone();
        let claim = |name: String| json!({ "board": board, "id": id, "properties": { "Assignee": name }, "expected_version": 1 });
        let claims =
            join_all((0..8).map(|n| [&ann, &bob][n % 2].call("board_update_task", claim(format!("P{n}"))))).await;
        let (won, lost): (Vec<_>, Vec<_>) = claims.iter().partition(|answer| answer.result()["isError"] != true);
        assert!(
            won.len() == 1 && lost.iter().all(|answer| answer.text.contains("is at version 2, and not 1")),
            "{board}"
        );

        let winner = &won[0].ok()["properties"]["Assignee"][0];
        let replaced =
            ask(&bob, "update_task", json!({ "board": board, "id": id, "properties": { "Assignee": "Bob" } })).await;
        assert_eq!(replaced["changes"], json!([{ "field": "Assignee", "from": winner, "to": "Bob" }]));
        ask(&ann, "add_comment", json!({ "board": board, "id": id, "text": "I had that" })).await;
        let card = ask(&ann, "fetch", json!({ "board": board, "id": id })).await;
        assert_eq!([&card["version"], &each(&card["history"], "version")], [&json!(3), &json!([3, 2, 1])]);
        assert_eq!([&card["history"][0]["author"], &card["history"][2]["author"]], [BOB, ANN]);
        assert_eq!([&card["comments"][0]["author"], &card["comments"][0]["text"]], [ANN, "I had that"]);
    }
    let file = std::fs::read_to_string(gateway.path("shop.md")).unwrap();
    gateway.write("shop.md", &file.replace("Paint", "Paint twice"));
    assert!(
        mistake(&ann, "move_task", json!({ "board": "shop", "id": "T-001", "column": "Doing", "expected_version": 3 }))
            .await
            .contains("version 4")
    );
}

#[tokio::test]
async fn comments_come_in_pages_and_go_with_their_card_once_its_approver_has_seen_them() {
    let (gateway, ann, bob) = team("").await;
    ask(&ann, "add_inbox", json!({ "task": "Paint" })).await;
    for n in 1..=21 {
        ask(&bob, "add_comment", json!({ "id": "T-001", "text": format!("Thought {n}") })).await;
    }
    let older = ask(&ann, "fetch", json!({ "id": "T-001", "page": 2 })).await;
    assert_eq!([&older["comment_count"], &each(&older["comments"], "text")], [&json!(21), &json!(["Thought 1"])]);

    let (mut browser, delete) = (gateway.browser(ANN).await, json!({ "id": "T-001" }));
    browser.decide(&ann.call("board_delete_task", &delete).await.asked().url, "approve").await;
    ask(&bob, "add_comment", json!({ "id": "T-001", "text": "Wait" })).await;
    let again = ann.call("board_delete_task", &delete).await.asked();
    assert!(browser.get(&again.url).await.html.contains("Its comments go too: 22."));
    browser.decide(&again.url, "approve").await;
    ask(&ann, "delete_task", delete).await;
    assert!(gateway.database.texts("SELECT content FROM card_events").await.is_empty());
}

#[tokio::test]
async fn cards_are_listed_by_any_property_and_no_number_is_rounded() {
    let (_gateway, ann, _) = team("").await;
    let kinds = [
        ("Cost", "number"),
        ("Size", "select"),
        ("Who", "people"),
        ("Due", "date"),
        ("Paid", "checkbox"),
        ("Ref", "text"),
    ];
    ask(
        &ann,
        "create_board",
        json!({ "name": "b", "properties": kinds.map(|(name, kind)| json!({ "name": name, "type": kind })) }),
    )
    .await;
    for (title, properties) in [
        ("a", json!({ "Cost": 5, "Size": "S", "Who": ["Ann", "Bob"], "Due": "2026-03-01T23:00", "Ref": "A-1" })),
        (
            "b",
            json!({ "Cost": 7.5, "Size": "L", "Who": "Bob", "Due": { "start": "2026-02-01", "end": "2026-04-01" }, "Paid": true }),
        ),
        ("c", json!({ "Ref": "A-10" })),
    ] {
        ask(&ann, "create_task", json!({ "board": "b", "title": title, "properties": properties })).await;
    }
    for (filter, titles) in [
        (json!({ "who": "ann" }), "a"),
        (json!({ "Who": null }), "c"),
        (json!({ "Size": ["s", "L"], "Paid": false }), "a"),
        (json!({ "Cost": { "from": 6 } }), "b"),
        (json!({ "Cost": 5 }), "a"),
        (json!({ "Due": "2026-03-01" }), "ab"),
        (json!({ "Due": { "to": "2026-02-15" } }), "b"),
        (json!({ "Ref": "a-1" }), "a"),
        (json!({ "Title": "c", "Status": "inbox" }), "c"),
    ] {
        let listed = ask(&ann, "list_tasks", json!({ "board": "b", "properties": filter })).await;
        assert_eq!(each(&listed["tasks"], "title"), json!(Vec::from_iter(titles.chars())), "{filter}");
    }
    assert!(
        mistake(&ann, "list_tasks", json!({ "board": "b", "properties": { "Size": "XL" } })).await.contains("S, L")
    );

    let set = |number: &str| {
        ann.call("board_update_task", format!(r#"{{"board":"b","id":"T-001","properties":{{"Cost":{number}}}}}"#))
    };
    for number in
        ["9007199254740993.0", "12345678901234567890123", "0.1234567890123456789", "\"99999999999999999999\"", "1e-400"]
    {
        assert!(set(number).await.text.contains("would be rounded"), "{number}");
    }
    for number in ["9007199254740993", "5.751927649130028e-25", "-0.1"] {
        assert_eq!(set(number).await.ok()["properties"]["Cost"].to_string(), number);
    }
}
