//! A board's pages.

use regex::Regex;

use super::*;

/// Sends a card's form with these fields changed, and the others as the page has them.
async fn send(browser: &mut Browser, page: &Page, changed: &[(&str, &str)]) -> Page {
    let input = Regex::new(r#"name="((?:original|value)\.[^"]+)"(?: value="([^"]*)"|>(?:<option[^>]*>[^<]*</option>)*?<option value="([^"]*)" selected)"#).unwrap();
    let html = page.html.replace("&#60;", "<").replace("&#62;", ">");
    let own = input
        .captures_iter(&html)
        .map(|found| (found.get(1).unwrap().as_str(), found.get(2).or(found.get(3)).unwrap().as_str()));
    let fields = Vec::from_iter(
        own.filter(|(name, _)| changed.iter().all(|(other, _)| other != name)).chain(changed.iter().copied()),
    );
    browser.submit(page, page.url.path(), &fields).await
}

#[tokio::test]
async fn a_person_adds_edits_and_moves_a_card_as_their_own_calls_and_loses_nobodys_change() {
    let gateway = Gateway::start("").await;
    let bob = gateway.editor(BOB, "editor").await;
    gateway.add_user(ANN, "editor").await;
    let mut browser = gateway.browser(ANN).await;
    let form = browser.get("/boards/default/new?column=Doing").await;
    let refused = send(&mut browser, &form, &[("value.Title", "<b>Paint"), ("value.Due", "soon")]).await;
    assert!(refused.status == 400 && refused.html.contains(r#"value="&#60;b&#62;Paint""#), "{}", refused.html);
    let card = send(
        &mut browser,
        &refused,
        &[("value.Title", "<b>Paint"), ("value.Due", "2026-11-30"), ("value.Tags", "a, b")],
    )
    .await;
    assert!(card.html.contains("The card is added.") && !card.html.contains("<b>Paint"), "{}", card.html);

    let form = browser.get("/boards/default/T-001/edit").await;
    ask(&bob, "update_task", json!({ "id": "T-001", "title": "Paint twice" })).await;
    let late = send(&mut browser, &form, &[("value.Assignee", "Ann")]).await;
    assert!(late.status == 400 && late.html.contains("Someone has changed this card"), "{}", late.html);
    assert_eq!(browser.submit(&card, "/boards/default/T-001", &[("column", "Inbox")]).await.status, 400);
    let card = send(&mut browser, &late, &[]).await;
    let card = browser.submit(&card, "/boards/default/T-001", &[("column", "Done")]).await;
    let card = browser.submit(&card, "/boards/default/T-001", &[("comment", "<i>Dry")]).await;
    assert!(card.html.contains("&#60;i&#62;Dry") && card.html.contains(BOB), "{}", card.html);

    let card = ask(&bob, "fetch", json!({ "id": "T-001" })).await;
    let values = json!({ "Assignee": ["Ann"], "Due": { "start": "2026-11-30" }, "Tags": ["a", "b"] });
    assert_eq!(json!([card["title"], card["column"], card["properties"]]), json!(["Paint twice", "Done", values]));
    let moves = Value::from(gateway.calls("board_move_task").await);
    assert_eq!(
        json!(["user", "client", "outcome"].map(|key| each(&moves, key))),
        json!([[ANN, ANN], ["console", "console"], ["tool_error", "ok"]])
    );
}

#[tokio::test]
async fn the_forms_follow_the_roles_boards_rules_and_quota() {
    let mut gateway = Gateway::stopped("").await;
    let rule = r#"{ tools = "board_move_task", when = 'args.column == "Done"', decision = "review" }"#;
    gateway.apply_policy(&format!("[roles.desk]\nread = 'allow'\nwrite = 'allow'\nboards = ['desk']\nwrite_quota = ['1/day']\nrules = [{rule}]")).await;
    gateway.serve().await;
    let root = gateway.editor(ROOT, "admin").await;
    ask(&root, "create_board", json!({ "name": "desk" })).await;
    gateway.add_user(ANN, "viewer").await;
    gateway.run(&["user", "roles", ANN, "viewer", "desk"]).await;
    let mut browser = gateway.browser(ANN).await;
    for (board, column, ends_in) in [
        ("default", "Doing", "Inbox"),
        ("desk", "Done", "Inbox"),
        ("desk", "Doing", "Doing"),
        ("desk", "Doing", "Inbox"),
    ] {
        let id = ask(&root, "add_inbox", json!({ "board": board, "task": "Card" })).await["id"].clone();
        let path = format!("/boards/{board}/{}", id.as_str().unwrap());
        assert_eq!(browser.get(&path).await.html.contains(">Move<"), board == "desk");
        browser.post(&path, &[("column", column), ("version", "1")]).await;
        assert_eq!(
            ask(&root, "fetch", json!({ "board": board, "id": id })).await["column"],
            ends_in,
            "{board} {column}"
        );
    }
}

#[tokio::test]
async fn each_column_pages_by_itself_and_new_and_archived_cards_are_found() {
    let gateway = Gateway::start("").await;
    let ann = gateway.editor(ANN, "editor").await;
    let cards = String::from_iter((1..=120).map(|n| format!("Todo {n}!,Todo\nDone {n}!,Done\n")));
    import::read(&gateway, &ann, "big.csv", &format!("Name,Status\n{cards}"), &[]).await;
    ask(&ann, "add_inbox", json!({ "board": "big", "task": "Fresh!" })).await;
    ask(&ann, "update_task", json!({ "board": "big", "id": "T-001", "archived": true })).await;
    let mut browser = gateway.browser(ANN).await;
    for (query, shown, hidden) in [
        ("", &["Todo 2!", "Done 1!", "Fresh!", "1 archived"][..], &["Todo 1!", "Done 51!"][..]),
        ("p1=2", &["Todo 2!", "Done 51!", "p1=2&#38;p0=2"], &["Done 1!"]),
        ("q=todo+77", &["Todo 77!"], &["Todo 2!", "Done 77!"]),
        ("archived=1", &["Todo 1!"], &["Todo 2!"]),
    ] {
        let html = browser.get(&format!("/boards/big?{query}")).await.html;
        assert!(
            shown.iter().all(|text| html.contains(text)) && !hidden.iter().any(|text| html.contains(text)),
            "{query}: {html}"
        );
    }
}

#[tokio::test]
async fn a_form_shows_a_clash_keeps_what_has_no_field_left_and_takes_a_name_with_a_comma() {
    let gateway = Gateway::start("").await;
    let ann = gateway.editor(ANN, "editor").await;
    ask(&ann, "add_inbox", json!({ "task": "Paint" })).await;
    let mut browser = gateway.browser(ANN).await;
    let form = browser.get("/boards/default/T-001/edit").await;
    ask(&ann, "update_task", json!({ "id": "T-001", "properties": { "Assignee": "Cy" } })).await;
    let people = [("value.Assignee", r#""Lee, Ann", [Bob]"#)];
    let clash = send(&mut browser, &form, &people).await;
    assert!(clash.html.contains("what it is now: <bdi>Cy"), "{}", clash.html);
    send(&mut browser, &clash, &people).await;
    assert_eq!(
        ask(&ann, "fetch", json!({ "id": "T-001" })).await["properties"]["Assignee"],
        json!(["Lee, Ann", "[Bob]"])
    );

    let form = browser.get("/boards/default/new").await;
    ask(&ann, "update_board", json!({ "changes": [{ "action": "rename", "property": "Tags", "new_name": "Labels" }] }))
        .await;
    let late = send(&mut browser, &form, &[("value.Title", "Mow"), ("value.Tags", "lawn")]).await;
    assert!(late.status == 400 && late.html.contains("You had typed Tags: lawn"), "{}", late.html);
}
