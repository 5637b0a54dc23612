//! A call of a read tool that names a file to save to is a write.

use serde_json::{Value, json};

use super::{ASKS, taking, team_with};
use crate::harness::*;

const SAVING: &str = r#"{"filename":"up.toml"}"#;

fn text(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}

fn snapshot() -> Value {
    json!([taking(tool("snapshot", "read"), json!({ "filename": text("Save it to a file, and return nothing.") }))])
}

#[tokio::test]
async fn a_viewer_has_the_tool_but_cannot_save_with_it() {
    let team = team_with(snapshot(), "").await;
    let bob = team.gateway.editor(BOB, "viewer").await;
    assert_eq!(bob.listed("shop_snapshot").await["annotations"]["readOnlyHint"], true);
    for arguments in [SAVING, r#"{"FileName":"a"}"#, r#"{"filename":["a"]}"#] {
        let refused = bob.call("shop_snapshot", arguments).await;
        assert!(refused.outcome() == "forbidden" && refused.text.contains("a file to save to"), "{}", refused.text);
    }
    for arguments in ["{}", r#"{"filename":null}"#, r#"{"filename":""}"#] {
        bob.call("shop_snapshot", arguments).await.ok();
    }
    let classes = Value::from_iter(team.gateway.calls("shop_snapshot").await.iter().map(|line| line["class"].clone()));
    assert_eq!(classes, json!(["write", "write", "write", "read", "read", "read"]));
    let said = team.gateway.run(&["policy", "explain", BOB, "shop_snapshot", SAVING]).await;
    assert!(
        said.starts_with("deny") && said.contains("class       write") && said.contains("listed      yes"),
        "{said}"
    );
}

#[tokio::test]
async fn saving_needs_the_write_scope_and_quota_and_records_its_intent() {
    let team =
        team_with(snapshot(), "roles.editor = { read = 'allow', write = 'allow', write_quota = ['1/day'] }").await;
    let reader = team.ann_with_scope("read").await;
    assert_eq!(reader.call("shop_snapshot", SAVING).await.status, 403);
    reader.call("shop_snapshot", "{}").await.ok();
    team.ann.call("shop_snapshot", SAVING).await.ok();
    assert_eq!(team.ann.call("shop_snapshot", SAVING).await.outcome(), "rate_limited");
    team.ann.call("shop_snapshot", "{}").await.ok();
    assert_eq!(team.gateway.database.texts("SELECT class FROM audit WHERE kind = 'intent'").await, ["write"]);

    team.gateway.write("new.toml", "roles.editor = { read = 'allow' }");
    let printed = team.gateway.run(&["policy", "apply", "new.toml", "--dry-run"]).await;
    assert!(printed.contains("3 of the latest 5 calls"), "{printed}");
}

#[tokio::test]
async fn saving_can_be_approved_and_never_gets_past_a_stricter_answer_for_reads() {
    let policy = r#"
        roles.editor = { read = "allow", write = "confirm" }
        roles.blind = { write = "allow" }
    "#;
    let team = team_with(snapshot(), policy).await;
    let answer = team.ann.at("shop").call("snapshot", SAVING).await;
    assert_eq!(answer.outcome(), ASKS);
    assert!(team.ann.at("shop").listed("postern_run_approved").await.is_object());
    team.decide(&answer.asked(), "approve").await;
    team.ann.run_approved(&answer.asked()).await.ok();

    let bob = team.gateway.editor(BOB, "blind").await;
    assert_eq!(bob.call("shop_snapshot", SAVING).await.outcome(), "forbidden");
    assert!(bob.listed("shop_snapshot").await.is_null());
}

#[tokio::test]
async fn a_file_to_save_to_is_told_from_a_file_to_read() {
    let cases = [
        ("get_log", "filename", "File name to save the log to. If not given, it is returned.", true),
        ("get_page", "filePath", "The path, absolute or relative, to save the page to", true),
        ("get_trace", "path", "Optional. If set, the trace is written there.", true),
        ("get_chart", "output_path", "", true),
        ("get_image", "saveTo", "", true),
        ("get_sheet", "download_dir", "A folder", true),
        ("get_table", "output", "Write the rows to this file", true),
        ("page_snapshot", "filename", "", true),
        ("read_file", "path", "", false),
        ("read_text", "filename", "", false),
        ("get_blame", "path", "Path to the file in the repository", false),
        ("get_game", "path", "Path of the save file", false),
        ("list_logs", "directory", "Where the logs are stored", false),
        ("get_result", "output_file", "The output file to read", false),
        ("get_pods", "output", "Output format: json or yaml", false),
        ("get_route", "destination", "Where the trip ends", false),
    ];
    let mut tools =
        Vec::from(cases.map(|(name, key, about, _)| taking(tool(name, "read"), json!({ key: text(about) }))));
    let jobs = json!({ "type": "array", "items": { "properties": { "out_file": {} } } });
    tools.push(taking(tool("get_batch", "read"), json!({ "jobs": jobs })));
    let team = team_with(tools.into(), "roles.editor = { read = 'allow' }").await;
    for (name, key, _, saves) in cases {
        let outcome = team.ann.at("shop").call(name, json!({ key: "a" })).await.outcome();
        assert_eq!(outcome, if saves { "forbidden" } else { "ok" }, "{name}");
    }
    team.ann.call("shop_get_batch", json!({ "jobs": [{}] })).await.ok();
    let saving = json!({ "jobs": [{}, { "out_file": "a" }] });
    assert_eq!(team.ann.call("shop_get_batch", saving).await.outcome(), "forbidden");
}
