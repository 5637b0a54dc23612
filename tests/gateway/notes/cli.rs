//! `postern notes`.

use std::fs;

use super::*;

async fn listed(gateway: &Gateway, key: &str) -> Value {
    each(&serde_json::from_str(&gateway.run(&["notes", "list", "--json"]).await).unwrap(), key)
}

#[tokio::test]
async fn what_the_command_line_adds_a_running_server_finds_and_the_audit_has() {
    let (gateway, editor) = start("").await;
    assert_eq!(found(&editor, "tulip").await, json!([]));
    let added = gateway.try_run(&["notes", "add", "--tag", "a,b", "--author", ANN], "Tulips \u{1b}[31mbloom").await;
    assert_eq!(added.stdout, "Created note 1: Tulips [31mbloom\n");
    assert!(gateway.run(&["notes", "add", "Tulips \u{1b}[31mbloom"]).await.starts_with("Duplicate of note 1"));
    assert_eq!(found(&editor, "tulip").await, json!([1]));
    assert!(gateway.run(&["notes", "search", "red", "tulip"]).await.contains("1.00"));
    assert_eq!(listed(&gateway, "tags").await, json!([["a", "b"]]));
    let events = Vec::from_iter(gateway.audit().await.into_iter().filter(|line| line["event"] == "notes.added"));
    assert_eq!([each(&json!(events), "user"), each(&json!(events), "detail")], [json!([ANN]), json!([{ "ids": [1] }])]);
}

#[tokio::test]
async fn a_folder_imports_once_and_a_bad_file_is_named_and_stops_no_other() {
    let gateway = Gateway::stopped("").await;
    for folder in ["docs/deep", "docs/.hidden"] {
        fs::create_dir_all(gateway.path(folder)).unwrap();
    }
    let turn = |role: &str, text: &str| json!({ "type": role, "sessionId": "s", "message": { "role": role, "content": text } });
    let log = [
        turn("user", "Why do the tulips in the north bed rot?"),
        turn("assistant", "The soil there is wet, so move them to the slope."),
    ];
    gateway.write("docs/a.md", "---\ntitle: Roses\ntags: [garden]\n\n---\nPrune them in March.\n");
    gateway
        .write("docs/copy.md", "\u{feff}---\r\ntitle: Roses\r\ntags: [garden]\r\n\r\n---\r\nPrune them in March.\r\n");
    gateway.write("docs/deep/chat.jsonl", &format!("{}\n{}\n", log[0], log[1]));
    gateway.write("docs/.hidden/b.md", "Hidden");
    gateway.write("docs/photo.png", "Picture");
    fs::write(gateway.path("docs/big5.txt"), encoding_rs::BIG5.encode("玫瑰在三月修剪").0).unwrap();

    let first = gateway.try_run(&["notes", "import", "docs"], "").await;
    assert_eq!((first.success, &*first.stdout), (false, "Added: 2. Already there: 1.\n"), "{}", first.stderr);
    assert!(first.stderr.contains("big5.txt") && first.stderr.contains("--encoding"), "{}", first.stderr);
    assert!(first.stderr.contains("skipped: 1 .png"), "{}", first.stderr);
    let packed = zstd::encode_all(&fs::read(gateway.path("docs/deep/chat.jsonl")).unwrap()[..], 1).unwrap();
    fs::write(gateway.path("docs/deep/old.jsonl.zst"), packed).unwrap();
    gateway.run(&["notes", "import", "docs/big5.txt", "--encoding", "big5"]).await;
    assert_eq!(gateway.run(&["notes", "import", "docs/a.md", "docs/deep"]).await, "Added: 0. Already there: 3.");
    assert_eq!(listed(&gateway, "title").await, json!(["big5", "Why do the tulips in the north bed rot?", "Roses"]));
    assert_eq!(listed(&gateway, "summary").await[2], "Prune them in March.");
}

#[tokio::test]
async fn a_weekly_reports_links_are_saved_and_a_dead_one_is_kept() {
    let site =
        serve("127.0.0.1", Router::new().route("/roses", axum::routing::get(async || "Prune them in March."))).await;
    let gateway = Gateway::stopped(OPEN).await;
    gateway.write("week.md", &format!("- [Roses]({site}/roses?utm_source=a)\n- 見 {site}/gone。還有 {site}/roses\n"));
    for counts in ["Added: 2. Already there: 1.", "Added: 0. Already there: 3."] {
        let ran = gateway.try_run(&["notes", "import", "--links", "week.md"], "").await;
        assert_eq!(ran.stdout, format!("{counts} Links kept without their page: 1.\n"), "{}", ran.stderr);
        assert!(ran.success && ran.stderr.contains("/gone was not read: it answered HTTP 404"), "{}", ran.stderr);
    }
    assert_eq!(listed(&gateway, "summary").await, json!([null, "Prune them in March."]));
}
