//! Saving, reading and deleting texts.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_text_is_saved_once_and_read_back_with_its_summary_and_code() {
    let (gateway, editor) = start("").await;
    let text =
        "# Pools\n\nOur pool ran dry at noon. Therefore size the pool by its workers.\n\n```toml\nsize = 8\n```\n";
    let saved = ask(&editor, "add_item", json!({ "content": text, "tags": ["#Ops"] })).await;
    let states = ["status", "ids", "title", "page_read", "has_summary", "summary_by"];
    assert_eq!(pick(&saved, states), json!(["created", [1], "Pools", false, true, "extractive"]));
    assert_eq!(
        pick(&ask(&editor, "get_item", json!({ "item_id": "1" })).await, ["content", "author"]),
        json!([text, ANN])
    );
    assert_eq!(
        pick(&ask(&editor, "get_note", json!({ "id": 1 })).await, ["key_conclusions", "code_snippets", "tags"]),
        json!([["Therefore size the pool by its workers."], [{ "language": "toml", "code": "size = 8\n", "description": "" }], ["ops", "pool"]])
    );

    let again =
        add(&gateway.editor(BOB, "editor").await, &format!("\u{feff}{}\r\n", text.replace('\n', " \r\n"))).await;
    assert_eq!(pick(&again, ["status", "ids", "author"]), json!(["duplicate", [1], ANN]));
    assert_eq!(gateway.calls("notes_add_item").await[1]["detail"]["status"], "duplicate");
}

#[tokio::test]
async fn the_same_text_saved_many_times_at_once_is_one_note() {
    let (_gateway, editor) = start("").await;
    let saved = json!(join_all((0..12).map(|_| add(&editor, "One and the same"))).await);
    assert_eq!(each(&saved, "id"), json!(vec![1; 12]));
    assert_eq!(each(&saved, "status").as_array().unwrap().iter().filter(|status| *status == "created").count(), 1);
}

#[tokio::test]
async fn a_long_text_is_split_at_its_headings_into_linked_parts_that_hold_all_of_it() {
    let (_gateway, editor) = start("").await;
    let section = |n| format!("## Chapter {n}\n\n{}marker{n}\n\n", "A sentence, and 一句中文。 ".repeat(160));
    let text = String::from_iter((0..40).map(section));
    let saved = add(&editor, &text).await;
    assert!(saved["status"] == "split" && text.len() > 200_000);
    let ids = saved["ids"].as_array().unwrap();
    let parts = join_all(ids.iter().map(|id| ask(&editor, "get_item", json!({ "item_id": id })))).await;
    let contents = Vec::from_iter(parts.iter().map(|part| part["content"].as_str().unwrap()));
    assert!(contents.concat() == text && contents.iter().all(|content| content.starts_with("## Chapter")));

    let relations = ask(&editor, "get_relations", json!({ "noteId": ids[1] })).await["relations"].take();
    assert_eq!(
        [each(&relations, "type"), each(&relations, "id")],
        [json!(["previous_part", "next_part"]), json!([ids[0], ids[2]])]
    );
    assert_eq!(found(&editor, "chapter marker39").await, json!([ids.last()]));
    assert_eq!(ask(&editor, "list_notes", json!({})).await["total"], 1);
    assert_eq!(pick(&add(&editor, &text).await, ["status", "ids"]), json!(["duplicate", ids]));
}

#[tokio::test]
async fn bad_input_names_its_cause_and_saves_nothing() {
    let (_gateway, editor) = start("").await;
    for (tool, arguments, why) in [
        ("add_item", json!({ "content": " \n" }), "some text"),
        ("add_item", json!({ "content": "a".repeat((2 << 20) + 1) }), "2 MiB"),
        ("add_item", json!({ "content": "a", "type": "pdf" }), "`text` or `url`"),
        ("add_item", json!({ "content": "a", "tags": ["t".repeat(61)] }), "60 characters"),
        ("add_item", json!({ "content": "file:///notes.txt", "type": "url" }), "https://"),
        ("add_item", json!({ "content": "http://ann:secret@127.0.0.1/", "type": "url" }), "password"),
        ("get_item", json!({ "item_id": 7 }), "no note 7"),
        ("get_note", json!({ "id": "seven" }), "whole number"),
        ("search_knowledge", json!({ "query": "a", "limit": 0 }), "1 to 100"),
        ("list_notes", json!({ "page": 0 }), "from 1"),
    ] {
        let answer = editor.call(&format!("notes_{tool}"), arguments).await;
        assert!(answer.complaint().contains(why), "{:.300}", answer.text);
    }
    assert_eq!(ask(&editor, "list_notes", json!({})).await["total"], 0);
}

#[tokio::test]
async fn only_its_author_or_an_admin_deletes_a_note_and_its_id_is_not_used_again() {
    let (gateway, ann) = start("").await;
    let (bob, root) = (gateway.editor(BOB, "editor").await, gateway.editor(ROOT, "admin").await);
    add(&ann, "Tulips go in in autumn").await;
    add(&ann, &"Tulips like sun. ".repeat(1000)).await;
    let delete = async |editor: &Editor, email: &str, id: i64| {
        let asked = editor.call("notes_delete_note", json!({ "id": id })).await.refusal();
        let page = gateway.browser(email).await.decide(asked["approval_url"].as_str().unwrap(), "approve").await;
        assert!(page.html.contains("Tulips") && page.html.contains(&format!("By {ANN}")), "{}", page.html);
        editor.call("notes_delete_note", json!({ "id": id })).await
    };
    assert!(delete(&bob, BOB, 1).await.complaint().contains("Only its author"));
    assert_eq!(delete(&ann, ANN, 1).await.ok()["deleted"], json!([1]));
    assert_eq!(found(&ann, "autumn").await, json!([]));
    assert_eq!(delete(&root, ROOT, 3).await.ok()["deleted"], json!([2, 3]));
    assert_eq!(add(&ann, "Tulips go in in autumn").await["id"], 4);
    assert_eq!(found(&ann, "tulip").await, json!([4]));
}

#[tokio::test]
async fn each_tool_has_its_class_and_a_schema_that_strict_editors_take() {
    let (gateway, editor) = start("").await;
    let list = editor.at("notes").request("tools/list", json!({})).await;
    assert!(["$ref", "\"null\"", "\"format\"", "anyOf"].iter().all(|word| !list.text.contains(word)), "{}", list.text);
    let rows: Vec<Value> = serde_json::from_str(&gateway.run(&["tools", "list", "--json"]).await).unwrap();
    let of = |class: &str| {
        let rows = rows.iter().filter(|row| row["class"] == class);
        Vec::from_iter(rows.filter_map(|row| row["name"].as_str()?.strip_prefix("notes_"))).join(" ")
    };
    assert_eq!(
        of("read"),
        "get_item get_note get_relations list_notes recall_for_task search_knowledge validate_task_memory"
    );
    assert_eq!([of("write"), of("destructive")], ["add_item update_note write_task_memory", "delete_note"]);
}
