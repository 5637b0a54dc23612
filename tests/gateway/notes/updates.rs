//! Correcting a note, and what becomes of colleagues' lessons.

use super::*;

#[tokio::test]
async fn its_author_or_an_admin_corrects_a_note_in_place_and_its_history_keeps_what_it_was() {
    let (gateway, ann) = start("").await;
    let (bob, root) = (gateway.editor(BOB, "editor").await, gateway.editor(ROOT, "admin").await);
    add(&ann, "# Restart\nRun kettle --stop first.").await;
    let fix = json!({ "id": 1, "old_text": "kettle", "new_text": "boiler", "expected_version": 1 });
    assert!(mistake(&bob, "update_note", fix.clone()).await.contains("Only its author"));
    assert_eq!(
        pick(&ask(&ann, "update_note", fix.clone()).await, ["status", "ids", "version"]),
        json!(["updated", [1], 2])
    );
    assert!(mistake(&ann, "update_note", fix).await.contains("version 2"));
    assert_eq!(json!([found(&bob, "boiler").await, found(&bob, "kettle").await]), json!([[1], []]));

    ask(&root, "update_note", json!({ "id": 1, "content": "# Reboot\nAsk first.", "tags": ["ops"] })).await;
    assert_eq!(ask(&ann, "update_note", json!({ "id": 1, "tags": ["ops"] })).await["status"], "unchanged");
    let now = ask(&bob, "get_item", json!({ "item_id": 1 })).await;
    assert_eq!(pick(&now, ["title", "author", "updated_by", "version"]), json!(["Reboot", ANN, ROOT, 3]));
    assert_eq!(each(&now["history"], "version"), json!([2, 1]));
    assert_eq!(
        ask(&bob, "get_item", json!({ "item_id": 1, "version": 1 })).await["content"],
        "# Restart\nRun kettle --stop first."
    );
    assert_eq!(pick(&add(&bob, "# Reboot\nAsk first.").await, ["status", "id"]), json!(["duplicate", 1]));
}

#[tokio::test]
async fn a_split_note_grows_and_shrinks_under_its_id() {
    let (_gateway, ann) = start("").await;
    let text = |chapters: usize| {
        String::from_iter((0..chapters).map(|n| format!("# Chapter\n\nmark{n} {}\n\n", "words ".repeat(1500))))
    };
    assert_eq!(add(&ann, &text(2)).await["ids"], json!([1, 2]));
    add(&ann, "Another").await;
    assert!(
        mistake(&ann, "update_note", json!({ "id": 2, "content": "Only this part" })).await.contains("one of 2 parts")
    );
    assert_eq!(
        pick(&ask(&ann, "update_note", json!({ "id": 1, "content": text(3) })).await, ["ids", "title"]),
        json!([[1, 2, 4], "Chapter (1/3)"])
    );
    assert_eq!(found(&ann, "mark2").await, json!([4]));
    assert_eq!(
        pick(&ask(&ann, "update_note", json!({ "id": 1, "content": text(1) })).await, ["ids", "title"]),
        json!([[1], "Chapter"])
    );
    assert_eq!(json!([found(&ann, "mark0").await, found(&ann, "mark1 mark2").await]), json!([[1], []]));
    assert_eq!(ask(&ann, "get_item", json!({ "item_id": 1, "version": 2 })).await["content"], text(3));
}

#[tokio::test]
async fn importing_an_edited_file_updates_its_note_and_an_unedited_one_undoes_no_correction() {
    let (gateway, ann) = start("").await;
    gateway.add_user(BOB, "editor").await;
    let import = async |author| gateway.run(&["notes", "import", "restart.md", "--author", author]).await;
    gateway.write("restart.md", "# Restart\nStop the kettle.");
    import(ANN).await;
    gateway.write("restart.md", "# Restart\nStop the boiler.");
    assert_eq!(import(ANN).await, "Added: 0. Updated: 1. Already there: 0.");
    assert_eq!(found(&ann, "restart").await, json!([1]));
    ask(&ann, "update_note", json!({ "id": 1, "old_text": "Stop", "new_text": "Drain" })).await;
    assert_eq!(import(ANN).await, "Added: 0. Already there: 1.");
    assert_eq!(import(BOB).await, "Added: 1. Already there: 0.");
    assert_eq!(ask(&ann, "get_item", json!({ "item_id": 1 })).await["content"], "# Restart\nDrain the boiler.");
}

#[tokio::test]
async fn a_colleagues_merged_lesson_and_receipt_outlast_a_correction_and_a_delete() {
    let (gateway, ann) = start("").await;
    let bob = gateway.editor(BOB, "editor").await;
    ask(&ann, "write_task_memory", lesson("a")).await;
    let mut more = lesson("b");
    more["memory"]["pitfalls"] = json!(["The replica's pool needs it too."]);
    ask(&bob, "write_task_memory", more.clone()).await;
    ask(&bob, "write_task_memory", progress_log("c")).await;
    gateway.database.run("UPDATE note_receipts SET note_id = 1").await;
    let mut corrected = lesson("a")["memory"].clone();
    corrected["resolution"] = "Set max_prepared_statements in pgbouncer.ini.".into();
    assert!(
        mistake(&ann, "update_note", json!({ "id": 1, "memory": progress_log("")["memory"] }))
            .await
            .contains("Nothing was changed")
    );
    assert!(
        mistake(&ann, "update_note", json!({ "id": 1, "visibility": "private" })).await.contains("colleague's lesson")
    );
    ask(&ann, "update_note", json!({ "id": 1, "memory": corrected })).await;

    let mut browser = gateway.browser(ANN).await;
    browser.decide(&ann.call("notes_delete_note", json!({ "id": 1 })).await.asked().url, "approve").await;
    assert_eq!(ask(&ann, "delete_note", json!({ "id": 1 })).await["given_back"], json!([{ "id": 3, "author": BOB }]));
    let kept = ask(&bob, "get_note", json!({ "id": 3 })).await;
    assert_eq!(
        pick(&kept, ["author", "pitfalls", "resolution"]),
        json!([BOB, more["memory"]["pitfalls"], more["memory"]["resolution"]])
    );
    assert_eq!(
        json!([found(&bob, "replica").await, ask(&bob, "write_task_memory", more).await["id"]]),
        json!([[3], 3])
    );
    assert!(browser.get("/notes/receipts/2").await.html.contains("/notes/3"));
}
