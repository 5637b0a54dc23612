//! A Markdown file as a live board.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

const SHOP: &str = "# 花店\n\n## Inbox\n- [ ] T-004 詢價\n\n## Doing\n- [ ] T-002 換水\n  - [ ] 玫瑰\n- [ ] T-003 修門\n\n\
                    ## Done\n- [x] T-001 開張\n";

async fn start(text: &str) -> (Gateway, Editor) {
    let mut gateway = Gateway::stopped("[boards.shop]\nfile = \"shop.md\"").await;
    gateway.write("shop.md", text);
    gateway.serve().await;
    let editor = gateway.editor(ANN, "editor").await;
    (gateway, editor)
}

fn file(gateway: &Gateway) -> String {
    fs::read_to_string(gateway.path("shop.md")).unwrap()
}

async fn add(editor: &Editor, task: &str) -> Value {
    editor.call("board_add_inbox", json!({ "board": "shop", "task": task })).await.ok()["id"].clone()
}

async fn titles(editor: &Editor, column: &str) -> Value {
    let listed = editor.call("board_list_tasks", json!({ "board": "Shop", "column": column })).await;
    listed.ok()["tasks"].as_array().unwrap().iter().map(|task| task["title"].clone()).collect()
}

#[tokio::test]
async fn a_new_card_is_one_new_line_however_the_file_was_saved() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let cut = |text: &str| text.trim_end().to_owned();
    let added = SHOP.replace("詢價\n", "詢價\n- [ ] T-005 買土\n");
    for (before, after) in [(SHOP.into(), added.clone()), (windows(SHOP), windows(&added)), (cut(SHOP), cut(&added))] {
        let (gateway, editor) = start(&before).await;
        assert_eq!(titles(&editor, "doing").await, json!(["換水", "修門"]));
        assert_eq!(add(&editor, "買土").await, "T-005");
        assert_eq!(file(&gateway), after);
    }
}

#[tokio::test]
async fn fifty_adds_at_once_give_fifty_numbers_and_fifty_lines() {
    let (gateway, editor) = start(SHOP).await;
    let tasks = Vec::from_iter((0..50).map(|n| format!("card {n}")));
    let ids = join_all(tasks.iter().map(|task| add(&editor, task))).await;
    let mut lines =
        Vec::from_iter(ids.iter().zip(&tasks).map(|(id, task)| format!("- [ ] {} {task}\n", id.as_str().unwrap())));
    lines.sort();
    assert!(lines.iter().zip(5..).all(|(line, number)| line.contains(&format!("T-{number:03} "))), "{lines:?}");
    assert_eq!(file(&gateway), SHOP.replace("詢價\n", &format!("詢價\n{}", lines.concat())));
}

#[tokio::test]
async fn an_edit_by_hand_shows_at_once_in_lists_and_sql_and_outlasts_the_next_write() {
    let (gateway, editor) = start(SHOP).await;
    let query =
        json!({ "board": "shop", "data": { "query": r#"SELECT Title FROM "collection://shop" WHERE id = 'T-003'"# } });
    let title = async || editor.call("board_query-data-sources", &query).await.ok()["results"][0]["Title"].clone();
    assert_eq!(title().await, "修門");
    // Neither its size nor its time gives the change away.
    let time = fs::metadata(gateway.path("shop.md")).unwrap().modified().unwrap();
    gateway.write("shop.md", &SHOP.replace("修門", "修窗"));
    fs::File::open(gateway.path("shop.md")).unwrap().set_modified(time).unwrap();
    assert_eq!(title().await, "修窗");

    editor.call("board_move_task", json!({ "board": "shop", "id": "t-2", "column": "done" })).await.ok();
    let moved = SHOP.replace("修門", "修窗").replace("- [ ] T-002 換水\n  - [ ] 玫瑰\n", "");
    assert_eq!(file(&gateway), moved + "- [x] T-002 換水\n  - [ ] 玫瑰\n");
}

#[tokio::test]
async fn a_number_that_left_the_file_is_not_used_again_even_after_a_restart() {
    let (mut gateway, editor) = start(SHOP).await;
    assert_eq!(add(&editor, "Soil").await, "T-005");
    let card = json!({ "board": "shop", "id": "T-005" });
    let asked = editor.call("board_delete_task", &card).await.refusal();
    let page = gateway.browser(ANN).await.decide(asked["approval_url"].as_str().unwrap(), "approve").await;
    assert!(page.html.contains("T-005 in Inbox: Soil"), "{}", page.html);
    editor.call("board_delete_task", &card).await.ok();
    assert_eq!(file(&gateway), SHOP);

    gateway.kill().await;
    gateway.serve().await;
    assert_eq!(add(&editor, "Pots").await, "T-006");
}

#[tokio::test]
async fn a_cards_text_never_becomes_a_heading_or_another_card() {
    let (_gateway, editor) = start(SHOP).await;
    let text = "One\n## Two\n- [ ] T-001 Three\n<!-- four";
    let card = json!({ "board": "shop", "title": text, "body": format!("# Five\n\n{text}\n===") });
    let made = editor.call("board_create_task", &card).await;
    assert_eq!([&made.ok()["title"], &made.ok()["body"]], [&card["title"], &card["body"]]);
    assert_eq!(titles(&editor, "Inbox").await, json!(["詢價", text]));
    assert_eq!(titles(&editor, "Doing").await, json!(["換水", "修門"]));
    let wrong = editor.call("board_list_tasks", json!({ "board": "shop", "column": "Two" })).await;
    assert!(wrong.complaint().ends_with("Inbox, Doing, Done."), "{}", wrong.text);
}

#[tokio::test]
async fn a_write_keeps_a_link_and_the_files_mode() {
    let (gateway, editor) = start(SHOP).await;
    fs::rename(gateway.path("shop.md"), gateway.path("real.md")).unwrap();
    symlink("real.md", gateway.path("shop.md")).unwrap();
    fs::set_permissions(gateway.path("real.md"), fs::Permissions::from_mode(0o640)).unwrap();
    add(&editor, "Soil").await;
    assert!(gateway.path("shop.md").is_symlink() && file(&gateway).contains("Soil"));
    assert_eq!(fs::metadata(gateway.path("real.md")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_named_left_alone_and_hides_no_other_board() {
    let (gateway, editor) = start(SHOP).await;
    let path = gateway.path("shop.md");
    for (bytes, why) in [(&b"## Inbox\n- \xaa\xe1\n"[..], "not UTF-8"), (b"Only prose\n", "no columns")] {
        fs::write(&path, bytes).unwrap();
        let answer = editor.call("board_add_inbox", json!({ "board": "shop", "task": "Soil" })).await;
        assert!(answer.complaint().contains(why), "{}", answer.text);
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
    fs::remove_file(&path).unwrap();
    let listed = editor.call("board_list_boards", json!({})).await;
    assert_eq!([&listed.ok()["boards"][0]["name"], &listed.ok()["unreadable"][0]["board"]], ["default", "shop"]);
}

#[tokio::test]
async fn a_file_can_be_the_default_board() {
    let mut gateway = Gateway::stopped("[boards.default]\nfile = \"shop.md\"").await;
    gateway.write("shop.md", SHOP);
    gateway.serve().await;
    let editor = gateway.editor(ANN, "editor").await;
    assert_eq!(editor.call("board_add_inbox", json!({ "task": "Soil" })).await.ok()["id"], "T-005");
    assert_eq!(editor.call("board_list_boards", json!({})).await.ok()["boards"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_file_is_stale_until_a_card_changes_whatever_its_own_time_says() {
    let (gateway, editor) = start(SHOP).await;
    let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_600_000_000);
    fs::File::open(gateway.path("shop.md")).unwrap().set_modified(long_ago).unwrap();
    let is_stale = async || {
        editor.call("board_check_freshness", json!({ "board": "shop" })).await.ok()["boards"][0]["stale"] == true
    };
    assert!(is_stale().await);
    gateway.write("shop.md", SHOP);
    assert!(is_stale().await);
    gateway.write("shop.md", &SHOP.replace("- [ ] T-003 修門\n", ""));
    assert!(!is_stale().await);
}
