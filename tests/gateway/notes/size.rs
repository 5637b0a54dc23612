//! Notes, replies and files that are large.

use super::*;

#[tokio::test]
async fn large_memories_stop_merging_and_fill_no_list_or_recall() {
    let (_gateway, editor) = start("").await;
    let mut ids = Vec::new();
    for nth in 0..18 {
        let mut submission = lesson(&nth.to_string());
        submission["task"]["branch"] = "b".repeat(4000).into();
        submission["memory"]["code_snippets"] = json!([{ "code": format!("{nth} {}", "=".repeat(62_000)) }]);
        ids.push(ask(&editor, "write_task_memory", submission).await["id"].clone());
    }
    ids.dedup();
    assert_eq!(ids.len(), 9, "two fill a note");

    let options = json!({ "project_limit": 20, "include_relations": false });
    let recalled = ask(&editor, "recall_for_task", json!({ "task": lesson("")["task"], "options": options })).await;
    let cut = each(&recalled["project_memories"], "truncated");
    assert!(recalled.to_string().len() < 1 << 20 && cut[0].is_null() && cut[8] == true, "{cut}");
}

#[tokio::test]
async fn a_list_has_only_the_start_of_a_long_summary() {
    let (_gateway, editor) = start("").await;
    let mut submission = lesson("a");
    let summary = format!("{} {}", submission["memory"]["summary"].as_str().unwrap(), "=".repeat(50_000));
    submission["memory"]["summary"] = summary.as_str().into();
    assert_eq!(ask(&editor, "write_task_memory", submission).await["decision"], "created");
    let listed = ask(&editor, "list_notes", json!({})).await;
    assert!(listed.to_string().len() < 5000 && listed["notes"][0]["summary"].as_str().unwrap().ends_with('…'));
    assert_eq!(ask(&editor, "get_note", json!({ "id": 1 })).await["summary"], summary);
}

#[tokio::test]
async fn a_text_file_that_is_too_large_is_refused_unread() {
    let gateway = Gateway::stopped("").await;
    std::fs::File::create(gateway.path("large.md")).unwrap().set_len(9 << 20).unwrap();
    assert!(gateway.fails(&["notes", "import", "large.md"]).await.contains("larger than 8 MiB"));
}
