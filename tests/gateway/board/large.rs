//! Work on a board follows the change, and a whole board comes and goes a few cards at a time.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

fn cards(count: usize) -> String {
    format!("Name,Status\n{}", String::from_iter((1..=count).map(|n| format!("Card {n},Todo\n"))))
}

#[tokio::test]
async fn a_change_has_only_its_own_card_read_again() {
    let gateway = Gateway::start("").await;
    let ann = gateway.editor(ANN, "editor").await;
    import::read(&gateway, &ann, "big.csv", &cards(3), &[]).await;
    rows(&ann, "big", "Name", "").await;
    // No reader learns of this, unless it reads the card again.
    gateway.database.run("UPDATE cards SET title = 'Read again'").await;
    ask(&ann, "update_task", json!({ "board": "big", "id": "T-002", "body": "New" })).await;
    let titles = json!(["Card 1", "Read again", "Card 3"]);
    assert_eq!(each(&ask(&ann, "list_tasks", json!({ "board": "big" })).await["tasks"], "title"), titles);
    assert_eq!(each(&rows(&ann, "big", "Name", "").await, "Name"), titles);
    let write = json!({ "board": "big", "data": { "query": r#"DELETE FROM "collection://big" RETURNING 1"# } });
    assert!(mistake(&ann, "query-data-sources", write).await.contains("read-only"));
}

#[tokio::test]
async fn after_any_changes_on_two_replicas_lists_and_sql_show_what_is_stored() {
    let mut gateway = Gateway::stopped("").await;
    gateway
        .apply_policy("[roles.free]\nread = 'allow'\nwrite = 'allow'\nquota = ['9000/s']\nrules = [{ tools = 'board_delete_task', decision = 'allow', waive_approval = true }]")
        .await;
    gateway.serve().await;
    gateway.add_user(ANN, "free").await;
    let (replica, token) = (gateway.replica().await, gateway.run(&["token", "create", ANN]).await);
    let editors = [gateway.editor_with(&token), replica.editor_with(&token)];
    let steps = prop::collection::vec((0..7_u8, 1..12_usize, 0..2_usize, any::<bool>()), 120);
    let mut tags = "Tags";
    for (nth, (kind, id, side, looks)) in
        steps.new_tree(&mut TestRunner::deterministic()).unwrap().current().into_iter().enumerate()
    {
        let (id, other) = (id.to_string(), if tags == "Tags" { "Labels" } else { "Tags" });
        let (tool, arguments) = match kind {
            0 | 1 => ("add_inbox", json!({ "task": format!("Step {nth}") })),
            2 => ("update_task", json!({ "id": id, "archived": looks })),
            3 => ("update_task", json!({ "id": id, "column": "Done", "properties": { tags: format!("t{nth}") } })),
            4 if nth % 3 == 0 => ("delete_task", json!({ "id": id })),
            5 if nth % 3 == 0 => (
                "update_board",
                json!({ "changes": [{ "action": "rename", "property": std::mem::replace(&mut tags, other), "new_name": other }] }),
            ),
            _ => ("update_task", json!({ "id": id, "title": format!("Step {nth}") })),
        };
        editors[side].call(&format!("board_{tool}"), arguments).await;
        if !looks {
            continue;
        }
        let reader = &editors[nth % 2];
        let mut stored = Vec::new();
        for id in gateway
            .database
            .texts("SELECT CAST(number AS TEXT) FROM cards WHERE archived = 0 ORDER BY cards.number")
            .await
        {
            let card = ask(reader, "fetch", json!({ "id": id })).await;
            stored.push(json!({ "id": card["id"], "Title": card["title"], "Status": card["column"], "tag": card["properties"][tags][0] }));
        }
        let stored = Value::from(stored);
        assert_eq!(
            rows(reader, "default", &format!("id, Title, Status, {tags} ->> 0 AS tag"), "").await,
            stored,
            "step {nth}"
        );
        assert_eq!(
            each(&ask(reader, "list_tasks", json!({})).await["tasks"], "title"),
            each(&stored, "Title"),
            "step {nth}"
        );
    }
}

#[tokio::test]
async fn an_import_that_is_killed_halfway_is_never_seen_and_is_cleared_away() {
    let mut gateway = Gateway::start("").await;
    let ann = gateway.editor(ANN, "editor").await;
    gateway.write("big.csv", &cards(60_000));
    let mut importing = gateway.command(&["board", "import", "big.csv", "--name", "big"]).spawn().unwrap();
    let hidden =
        "SELECT title FROM cards WHERE number = 1 AND board_id IN (SELECT id FROM boards WHERE hidden_at IS NOT NULL)";
    eventually("its first cards are stored", async || !gateway.database.texts(hidden).await.is_empty()).await;
    importing.kill().await.unwrap();
    assert_eq!(each(&ask(&ann, "list_boards", json!({})).await["boards"], "name"), json!(["default"]));
    assert_eq!(ask(&ann, "add_inbox", json!({ "task": "Meanwhile" })).await["id"], "T-001");
    ask(&ann, "move_task", json!({ "id": "T-001", "column": "Done" })).await;

    assert!(import::read(&gateway, &ann, "big.csv", &cards(1500), &[]).await.0.contains("Cards: 1500"));
    gateway.kill().await;
    gateway.database.run("UPDATE boards SET hidden_at = 1 WHERE hidden_at IS NOT NULL").await;
    gateway.serve().await;
    eventually("what it left is gone", async || gateway.database.texts("SELECT name FROM boards").await.len() == 2)
        .await;
    assert_eq!(gateway.database.texts("SELECT CAST(COUNT(*) AS TEXT) FROM cards").await, ["1501"]);
}
