//! The built-in knowledge base.

mod cli;
mod console;
mod memories;
mod models;
mod pages;
mod private;
mod search;
mod size;
mod texts;
mod updates;

use axum::Router;
use serde_json::{Value, json};

use crate::harness::*;

/// Lets pages be fetched from the tests' own servers.
const OPEN: &str = "network.pages = [\"127.0.0.1/32\"]\n";

async fn start(settings: &str) -> (Gateway, Editor) {
    let gateway = Gateway::start(settings).await;
    let editor = gateway.editor(ANN, "editor").await;
    (gateway, editor)
}

/// The result of a tool that must succeed.
async fn ask(editor: &Editor, tool: &str, arguments: Value) -> Value {
    editor.call(&format!("notes_{tool}"), arguments).await.ok().clone()
}

/// The message of one that must fail.
async fn mistake(editor: &Editor, tool: &str, arguments: Value) -> String {
    let answer = editor.call(&format!("notes_{tool}"), arguments).await;
    assert_eq!(answer.result()["isError"], true, "{}", answer.text);
    answer.result()["content"][0]["text"].as_str().unwrap().into()
}

async fn add(editor: &Editor, text: &str) -> Value {
    ask(editor, "add_item", json!({ "content": text })).await
}

async fn found(editor: &Editor, query: &str) -> Value {
    each(&ask(editor, "search_knowledge", json!({ "query": query })).await["results"], "id")
}

fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn pick<const N: usize>(object: &Value, keys: [&str; N]) -> Value {
    json!(keys.map(|key| &object[key])[..])
}

/// A memory that the quality gate accepts.
pub fn lesson(key: &str) -> Value {
    json!({
        "mode": "auto",
        "source_run_key": key,
        "task": { "goal": "Stop the nightly export from hanging", "task_kind": "debug", "project_key": "shop" },
        "memory": {
            "title": "PgBouncer in transaction mode breaks prepared statements",
            "summary": "The export failed because PgBouncer in transaction mode hands each query to another backend, which lacks the prepared statement. Set statement_cache_capacity to 0 for pooled connections.",
            "outcome_type": "fix",
            "resolution": "Set statement_cache_capacity(0) on the pool that goes through PgBouncer.",
            "error_signatures": ["ERROR 26000: prepared statement \"s_12\" does not exist at /home/ann/shop/src/export.rs:88:13"],
            "files_touched": ["src/db/pool.rs"],
        },
    })
}

/// One that it turns away.
fn progress_log(key: &str) -> Value {
    let mut submission = lesson(key);
    submission["memory"] = json!({ "title": "Update", "summary": "Ran the zebra tests, all passed, and merged the PR.", "outcome_type": "fix" });
    submission
}
