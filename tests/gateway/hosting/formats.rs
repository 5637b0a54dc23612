//! Databases that earlier versions stored, and one that a later version did.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::give_master_key;
use crate::harness::*;
use crate::oauth::app::{App, CALLBACK, Tokens, text};

const ROOT_DIR: &str = env!("CARGO_MANIFEST_DIR");
const FOR_EVER: &str = "expires_at = 9000000000000";

fn fixture(format: usize, extension: &str) -> PathBuf {
    Path::new(ROOT_DIR).join(format!("tests/data/formats/{format}.{extension}"))
}

#[tokio::test]
async fn a_database_of_each_format_opens_whole() {
    let newest = std::fs::read_dir(Path::new(ROOT_DIR).join("migrations/sqlite")).unwrap().count();
    for format in 9..=newest {
        let facts: Value = serde_json::from_slice(&std::fs::read(fixture(format, "json")).unwrap()).unwrap();
        let mut gateway = Gateway::stopped("").await;
        give_master_key(&gateway, &text(&facts["master_key"]));
        if gateway.database.url().is_some() {
            gateway.run(&["restore", fixture(format, "db").to_str().unwrap()]).await;
        } else {
            std::fs::copy(fixture(format, "db"), gateway.path("postern-data/postern.db")).unwrap();
        }
        // However long ago the file was made.
        let young = "created_at = 8000000000000";
        gateway.database.run(&format!("UPDATE grants SET {FOR_EVER}, {young}; UPDATE approvals SET {FOR_EVER}")).await;
        // A restore ends every allowance.
        let has_allowance = format >= 12;
        if has_allowance {
            let in_force = format!("UPDATE allowances SET {FOR_EVER}, created_at = 8999999999000, has_ended = 0");
            gateway.database.run(&in_force).await;
        }
        gateway.serve().await;

        gateway.run(&["audit", "verify", "--checkpoint", &text(&facts["checkpoint"])]).await;
        let script = gateway.editor_with(&text(&facts["script_token"]));
        assert_eq!(script.own_status().await["quota"][0]["rate"], "500/day");
        assert_eq!(script.own_status().await["allowances"][0]["tools"][0] == "board_delete_board", has_allowance);
        assert!(script.call("board_list_tasks", "{}").await.text.contains("Water the 植物"));
        let app = App::new(&gateway, &text(&facts["client_id"]), CALLBACK);
        let editor = gateway.editor_with(&Tokens::of(&app.refresh(&text(&facts["refresh_token"]), &[]).await).access);
        assert!(editor.call("notes_search_knowledge", json!({ "query": "kettle" })).await.text.contains("vinegar"));
        // What was stored takes part in what came later.
        let rename = json!({ "changes": [{ "action": "rename", "column": "Inbox", "new_name": "New" }] });
        script.call("board_update_board", rename).await.ok();
        let changed =
            script.call("board_update_task", json!({ "id": "T-001", "body": "Daily", "expected_version": 1 })).await;
        assert_eq!([&changed.ok()["column"], &changed.ok()["version"]], [&json!("New"), &json!(2)]);
        script.call("notes_update_note", json!({ "id": 1, "content": "Use lemon." })).await.ok();
        assert!(script.call("notes_get_item", json!({ "item_id": 1, "version": 1 })).await.text.contains("vinegar"));
        assert!(gateway.run(&["upstream", "list"]).await.contains("http://127.0.0.1:"));
        assert!(
            gateway.browser(ANN).await.get(&text(&facts["approval_path"])).await.html.contains("board_delete_task")
        );
    }
}

#[tokio::test]
async fn a_database_from_a_newer_version_is_refused_untouched() {
    let gateway = Gateway::stopped("").await;
    gateway.add_user(ANN, "editor").await;
    let columns = "description, success, checksum, execution_time";
    let step = format!(
        "INSERT INTO _sqlx_migrations (version, {columns}) SELECT 9999, {columns} FROM _sqlx_migrations LIMIT 1"
    );
    gateway.database.run(&step).await;
    let stored = async || match gateway.database.url() {
        Some(_) => gateway.database.dump().await.into_bytes(),
        None => std::fs::read(gateway.path("postern-data/postern.db")).unwrap(),
    };
    let before = stored().await;
    for command in [&["serve"][..], &["user", "add", BOB, "--role", "viewer"], &["backup"]] {
        let complaint = gateway.fails(command).await;
        assert!(complaint.contains("format 9999, from a newer version"), "{complaint}");
    }
    assert!(stored().await == before);
}
