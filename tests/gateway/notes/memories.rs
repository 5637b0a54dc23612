//! Writing lessons, and recalling them.

use futures_util::future::join_all;

use super::*;

const WRITE: &str = "write_task_memory";

fn other_lesson(key: &str, outcome: &str) -> Value {
    let mut submission = lesson(key);
    submission["task"]["goal"] = "匯出報表".into();
    submission["memory"] = json!({
        "title": "Excel 開啟 CSV 報表時中文變成亂碼",
        "summary": "因為 Excel 在沒有 BOM 時會用系統編碼讀取 CSV，中文會變成亂碼。匯出時要在檔案開頭寫入 UTF-8 BOM。",
        "outcome_type": outcome,
    });
    submission
}

/// The ids of the project's memories, and of the global ones.
async fn recall(editor: &Editor, mut task: Value) -> Value {
    task["task_kind"] = "debug".into();
    let recalled = ask(editor, "recall_for_task", json!({ "task": task })).await;
    json!([each(&recalled["project_memories"], "id"), each(&recalled["global_memories"], "id")])
}

#[tokio::test]
async fn a_lesson_is_recalled_first_by_a_colleague_who_meets_its_error() {
    let (gateway, ann) = start("").await;
    ask(&ann, WRITE, other_lesson("a", "pitfall")).await;
    let written = ask(&ann, WRITE, lesson("b")).await;
    assert_eq!(pick(&written, ["decision", "id"]), json!(["created", 2]));

    let bob = gateway.editor(BOB, "viewer").await;
    let error = r#"ERROR 26000: prepared statement "s_7" does not exist at C:\work\shop\src\export.rs:91:2"#;
    let task = json!({ "goal": "CSV 報表的中文亂碼", "task_kind": "debug", "cwd": r"C:\work\Shop\src", "error_signatures": [error] });
    let recalled =
        ask(&bob, "recall_for_task", json!({ "mode": "debug", "task": task })).await["project_memories"].take();
    assert_eq!(each(&recalled, "id"), json!([2, 1]));
    assert_eq!(pick(&recalled[0], ["author", "resolution"]), json!([ANN, lesson("")["memory"]["resolution"]]));
    assert!(recalled[0]["why"].as_str().unwrap().contains("the same error") && recalled[0]["relations"].is_array());
    assert_eq!(found(&bob, "pgbouncer").await, json!([2]));
}

#[tokio::test]
async fn only_what_bears_on_the_task_and_its_project_is_recalled() {
    let (_gateway, editor) = start("").await;
    ask(&editor, WRITE, lesson("a")).await;
    let mut global = other_lesson("b", "pattern");
    (global["mode"], global["scope"]) = ("manual".into(), "global".into());
    ask(&editor, WRITE, global).await;
    add(&editor, "PgBouncer and prepared statements: a saved text is no memory.").await;
    for (task, expected) in [
        (
            json!({ "goal": "Put PgBouncer in front of our prepared statements", "project_key": "Shop" }),
            json!([[1], []]),
        ),
        (
            json!({ "goal": "Put PgBouncer in front of our prepared statements", "project_key": "blog" }),
            json!([[], []]),
        ),
        (json!({ "goal": "Tidy up", "related_files": ["/srv/shop/src/db/pool.rs"] }), json!([[1], []])),
        (json!({ "goal": "修復 Excel 報表亂碼", "project_key": "blog" }), json!([[], [2]])),
        (
            json!({ "goal": "Fix the failing dark mode on the settings page", "error_signatures": ["Error"] }),
            json!([[], []]),
        ),
        (json!({ "goal": "把系統的登入頁面改成深色" }), json!([[], []])),
    ] {
        assert_eq!(recall(&editor, task.clone()).await, expected, "{task}");
    }
    let task = json!({ "goal": "PgBouncer", "task_kind": "config" });
    let none = ask(&editor, "recall_for_task", json!({ "task": task, "options": { "project_limit": 0 } })).await;
    assert_eq!(none["project_memories"], json!([]));
}

#[tokio::test]
async fn debugging_favours_a_fix() {
    let (_gateway, editor) = start("").await;
    ask(&editor, WRITE, other_lesson("a", "fix")).await;
    let mut elsewhere = other_lesson("b", "pattern");
    elsewhere["task"]["project_key"] = "blog".into();
    ask(&editor, WRITE, elsewhere).await;
    for (mode, order) in [("task", [2, 1]), ("debug", [1, 2])] {
        let asked = json!({ "mode": mode, "task": { "goal": "Excel 亂碼", "task_kind": "debug" } });
        assert_eq!(each(&ask(&editor, "recall_for_task", asked).await["project_memories"], "id"), json!(order));
    }
}

#[tokio::test]
async fn a_run_writes_once_and_the_same_lesson_from_a_colleague_is_merged() {
    let (gateway, ann) = start("").await;
    let written = json!(join_all((0..6).map(|_| ask(&ann, WRITE, lesson("run-1")))).await);
    assert_eq!(
        each(&written, "decision").as_array().unwrap().iter().filter(|decision| *decision == "created").count(),
        1
    );
    assert_eq!(
        pick(&ask(&ann, WRITE, other_lesson("run-1", "fix")).await, ["decision", "id", "receipt_id"]),
        json!(["skipped", 1, null])
    );

    let mut same = lesson("run-1");
    same["memory"]["summary"] =
        "Queries failed because PgBouncer in transaction mode loses each prepared statement. Disable the cache.".into();
    same["memory"]["pitfalls"] = json!(["Session mode hides this on a laptop."]);
    assert_eq!(
        pick(&ask(&gateway.editor(BOB, "editor").await, WRITE, same).await, ["decision", "id"]),
        json!(["merged", 1])
    );
    let note = ask(&ann, "get_note", json!({ "id": 1 })).await;
    assert_eq!(
        pick(&note, ["author", "summary", "pitfalls"]),
        json!([ANN, lesson("")["memory"]["summary"], ["Session mode hides this on a laptop."]])
    );
    assert_eq!(
        [found(&ann, "laptop").await, ask(&ann, "list_notes", json!({})).await["total"].take()],
        [json!([1]), json!(1)]
    );
}

#[tokio::test]
async fn the_same_error_with_another_cause_is_a_memory_of_its_own_and_related() {
    let (_gateway, editor) = start("").await;
    ask(&editor, WRITE, lesson("a")).await;
    let mut other = lesson("b");
    other["memory"]["title"] = "DISCARD ALL in the health check drops cached plans".into();
    other["memory"]["summary"] =
        "The health check ran DISCARD ALL, which deallocates whatever the driver remembers, so later calls break."
            .into();
    other["memory"]["resolution"] = "Use SELECT 1 as the health check instead.".into();
    assert_eq!(ask(&editor, WRITE, other).await["decision"], "created");
    let relations = ask(&editor, "get_relations", json!({ "noteId": 2 })).await;
    assert_eq!(pick(&relations["relations"][0], ["id", "type"]), json!([1, "same_error"]));
}

#[tokio::test]
async fn a_progress_log_is_skipped_with_reasons_and_no_search_finds_it() {
    let (_gateway, editor) = start("").await;
    let written = ask(&editor, WRITE, progress_log("a")).await;
    assert_eq!(pick(&written, ["decision", "id", "receipt_id"]), json!(["skipped", null, 1]));
    assert!(written["reasons"][0].as_str().unwrap().contains("title"), "{written}");
    assert_eq!(ask(&editor, WRITE, progress_log("a")).await["receipt_id"], 1);
    assert_eq!(
        [found(&editor, "zebra").await, recall(&editor, json!({ "goal": "zebra tests" })).await],
        [json!([]), json!([[], []])]
    );
}

#[tokio::test]
async fn a_viewer_can_validate_which_writes_nothing_and_cannot_write() {
    let (gateway, editor) = start("").await;
    let viewer = gateway.editor(BOB, "viewer").await;
    assert_eq!(viewer.call("notes_write_task_memory", lesson("a")).await.outcome(), "forbidden");
    let verdict = ask(&viewer, "validate_task_memory", lesson("a")).await;
    assert!(
        verdict["accepted"] == true && verdict["warnings"][0].as_str().unwrap().contains("root_cause"),
        "{verdict}"
    );

    let (mut keyless, mut global) = (lesson(" "), lesson("a"));
    (keyless["scope"], global["scope"]) = ("project".into(), "global".into());
    for (wrong, why) in [(keyless, "source_run_key"), (global, "manual")] {
        let verdict = ask(&viewer, "validate_task_memory", wrong.clone()).await;
        assert!(verdict["accepted"] == false && verdict["reason"].as_str().unwrap().contains(why), "{verdict}");
        assert!(editor.call("notes_write_task_memory", wrong).await.complaint().contains(why));
    }
    assert_eq!(ask(&editor, "validate_task_memory", progress_log("a")).await["accepted"], false);
    assert_eq!(pick(&ask(&editor, WRITE, lesson("a")).await, ["decision", "id"]), json!(["created", 1]));
}

#[tokio::test]
async fn lessons_in_like_words_stay_apart_if_their_subjects_or_projects_differ() {
    let (_gateway, editor) = start("").await;
    for (key, subject, cwd) in
        [("a", "PgBouncer", "/a/shop/backend"), ("b", "Odyssey", "/b/shop"), ("c", "PgBouncer", "/a/blog/backend")]
    {
        let mut submission: Value =
            serde_json::from_str(&lesson(key).to_string().replace("PgBouncer", subject)).unwrap();
        submission["task"] = json!({ "goal": "Export", "task_kind": "debug", "cwd": cwd, "files_touched": null });
        assert_eq!(ask(&editor, WRITE, submission).await["decision"], "created");
    }
    assert_eq!(recall(&editor, json!({ "goal": "PgBouncer", "cwd": "/c/shop/web" })).await, json!([[1], []]));
}
