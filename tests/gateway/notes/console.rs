//! The pages for notes.

use super::*;

#[tokio::test]
async fn a_person_adds_finds_and_deletes_a_note_whose_text_stays_text() {
    let (gateway, editor) = start("").await;
    let mut browser = gateway.browser(ANN).await;
    let form = browser.get("/notes/new").await;
    let refused = browser.submit(&form, "/notes/new", &[("content", "Some <b>words"), ("type", "url")]).await;
    assert!(refused.status == 400 && refused.html.contains("Some &#60;b&#62;words</textarea>"), "{}", refused.html);

    let fields =
        [("content", "<script>tulips</script>\r\nbloom"), ("title", "<img src=x>"), ("tags", "\"><b>，garden")];
    let note = browser.submit(&form, "/notes/new", &fields).await;
    assert_eq!(ask(&editor, "get_item", json!({ "item_id": 1 })).await["content"], "<script>tulips</script>\nbloom");
    for page in [&note, &browser.get("/notes?q=tulip").await, &browser.get("/notes?tag=garden").await] {
        assert!(page.html.contains("&#60;img src=x&#62;"), "{}", page.html);
        assert!(["<script>t", "<img src=x", "><b>"].iter().all(|markup| !page.html.contains(markup)), "{}", page.html);
    }

    gateway.add_user(BOB, "editor").await;
    let mut other = gateway.browser(BOB).await;
    let theirs = other.get("/notes/1").await;
    assert!(
        !theirs.html.contains("/delete")
            && other.submit(&theirs, "/notes/1/delete", &[]).await.html.contains("Only its author")
    );
    assert!(browser.submit(&note, "/notes/1/delete", &[]).await.html.contains("The note is deleted."));
    let events = gateway
        .audit()
        .await
        .into_iter()
        .filter(|line| line["event"].as_str().is_some_and(|name| name.starts_with("notes.")));
    assert_eq!(
        Value::from_iter(events.map(|line| pick(&line, ["event", "user"]))),
        json!([["notes.added", ANN], ["notes.deleted", ANN]])
    );
}

#[tokio::test]
async fn a_page_does_not_delete_a_lesson_that_was_merged_after_it_was_shown() {
    let (gateway, editor) = start("").await;
    ask(&editor, "write_task_memory", lesson("a")).await;
    let mut browser = gateway.browser(ANN).await;
    let old = browser.get("/notes/1").await;
    let mut more = lesson("b");
    more["memory"]["pitfalls"] = json!(["The replica's pool needs it too."]);
    assert_eq!(ask(&gateway.editor(BOB, "editor").await, "write_task_memory", more).await["decision"], "merged");

    assert_eq!(browser.submit(&old, "/notes/1/delete", &[]).await.status, 409);
    let asked = editor.call("notes_delete_note", json!({ "id": 1 })).await.asked();
    let preview = browser.get(&asked.url).await.html;
    assert!(preview.contains(&format!("A lesson by {BOB} was merged")), "{preview}");
    let new = browser.get("/notes/1").await;
    assert!(browser.submit(&new, "/notes/1/delete", &[]).await.html.contains("The memory is deleted."));
}

#[tokio::test]
async fn a_receipt_is_promoted_once_and_is_then_found() {
    let (gateway, editor) = start("").await;
    ask(&editor, "write_task_memory", progress_log("a")).await;
    gateway.add_user(BOB, "editor").await;
    let mut browser = gateway.browser(BOB).await;
    assert!(browser.get("/notes/receipts").await.html.contains("/notes/receipts/1"));
    let receipt = browser.get("/notes/receipts/1").await;
    assert!(receipt.html.contains("Ran the zebra tests, all passed, and merged the PR."));
    assert_eq!(browser.submit(&receipt, "/notes/receipts/1", &[("title", "Zebra")]).await.url.path(), "/notes/2");
    assert!(browser.submit(&receipt, "/notes/receipts/1", &[]).await.html.contains("promoted already"));
    assert_eq!(pick(&ask(&editor, "get_note", json!({ "id": 2 })).await, ["title", "author"]), json!(["Zebra", ANN]));
    assert_eq!(found(&editor, "zebra").await, json!([2]));

    assert_eq!(ask(&editor, "write_task_memory", progress_log("b")).await["receipt_id"], 3);
    for (mut browser, outcome) in
        [(browser, "Only its author"), (gateway.browser(ANN).await, "The receipt is deleted.")]
    {
        let receipt = browser.get("/notes/receipts/3").await;
        assert!(browser.submit(&receipt, "/notes/receipts/3/delete", &[]).await.html.contains(outcome));
    }
}

#[tokio::test]
async fn the_pages_follow_the_roles_rules_and_quotas_of_the_tools() {
    let mut gateway = Gateway::stopped("").await;
    let rule = r#"{ tools = "notes_add_item", when = 'args.type == "url"', decision = "deny" }"#;
    let writer =
        format!("[roles.writer]\nread = \"allow\"\nwrite = \"allow\"\nwrite_quota = [\"1/day\"]\nrules = [{rule}]");
    gateway.apply_policy(&format!("{writer}\n[roles.boards]\nread = \"allow\"\nupstreams = [\"board\"]")).await;
    gateway.serve().await;
    ask(&gateway.editor(ROOT, "admin").await, "write_task_memory", progress_log("a")).await;
    let (text, url) = (&[("content", "Roses")][..], &[("content", "http://127.0.0.1/"), ("type", "url")][..]);
    for (role, may_read, posts) in [
        ("boards", false, &[("/notes/new", text, 403)][..]),
        ("viewer", true, &[("/notes/new", text, 403), ("/notes/receipts/1", &[], 403)]),
        ("writer", true, &[("/notes/new", url, 403), ("/notes/new", text, 200), ("/notes/new", text, 429)]),
    ] {
        let email = format!("{role}@example.com");
        gateway.add_user(&email, role).await;
        let mut browser = gateway.browser(&email).await;
        for path in ["/notes", "/notes?q=zebra", "/notes/receipts", "/notes/receipts/1"] {
            assert_eq!(browser.get(path).await.status, if may_read { 200 } else { 403 }, "{role} {path}");
        }
        for (path, fields, status) in posts {
            let home = browser.get("/").await;
            assert_eq!(browser.submit(&home, path, fields).await.status, *status, "{role} {path}");
        }
    }
}

#[tokio::test]
async fn the_form_takes_two_mebibytes_in_any_script_and_a_note_is_formatted_and_edited() {
    let (gateway, editor) = start("").await;
    let mut browser = gateway.browser(ANN).await;
    let long = "鬱金香的球根要在秋天種下。".repeat((2 << 20) / 39);
    assert!(
        browser
            .post("/notes/new", &[("content", &format!("{long}再多一句就太長了，超過了上限。"))])
            .await
            .html
            .contains("at most 2 MiB")
    );
    let note = browser
        .post("/notes/new", &[("content", "## Steps\r\n- **Stop** [it](javascript:alert(1))"), ("private", "true")])
        .await;
    assert!(
        note.html.contains("<h4>Steps</h4>") && note.html.contains("<li><strong>Stop</strong> it</li>"),
        "{}",
        note.html
    );

    let form = browser.get("/notes/1/edit").await;
    let saved = browser.submit(&form, "/notes/1/edit", &[("content", &long), ("private", "true")]).await;
    assert!(saved.html.contains("Saved.") && saved.html.contains("/notes/1/versions/1"), "{}", saved.status);
    assert!(browser.submit(&form, "/notes/1/edit", &[("content", "Late")]).await.html.contains("Late</textarea>"));
    assert!(browser.get("/notes/1/versions/1").await.html.contains("<h4>Steps</h4>"));
    assert_eq!(
        pick(&ask(&editor, "get_item", json!({ "item_id": 1 })).await, ["version", "visibility"]),
        json!([2, "private"])
    );
}
