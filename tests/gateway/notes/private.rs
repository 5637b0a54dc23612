//! Nothing of a private note reaches another person.

use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use regex::Regex;

use super::*;

const WORDS: [&str; 6] = ["tulip", "kettle", "ladder", "袋鼠", "harbour", "violin"];
const POLICY: &str = "[roles.editor]\nread = 'allow'\nwrite = 'allow'\ndestructive = 'confirm'\nquota = ['9000/s']\n\
                      [roles.admin]\nread = 'allow'\nwrite = 'allow'\ndestructive = 'confirm'\nquota = ['9000/s']\n\
                      [toolsets.all]\ntools = ['*']\nsearch = true";
const STEPS: usize = 24;

/// What is saved, whether it is Ann's private one, and its words by their places.
type Step = (u8, bool, Vec<usize>);

/// All that Bob and an admin can see after the steps. `turn` changes the words of Ann's private notes, and nothing else.
async fn seen_by_others(steps: &[Step], turn: usize) -> Vec<String> {
    let mut gateway = Gateway::stopped("").await;
    gateway.apply_policy(POLICY).await;
    gateway.serve().await;
    let [ann, bob, root] =
        [gateway.editor(ANN, "editor").await, gateway.editor(BOB, "editor").await, gateway.editor(ROOT, "admin").await];
    let (mut seen, mut last_private) = (Vec::new(), json!(0));
    for (nth, (kind, is_private, words)) in steps.iter().enumerate() {
        let words =
            Vec::from_iter(words.iter().map(|place| WORDS[(place + if *is_private { turn } else { 0 }) % WORDS.len()]));
        // Half of the private texts are ones that Bob may save too.
        let text = format!("{}{}", words.join(" "), if *is_private && nth % 2 == 0 { " hush" } else { "" });
        let (tool, mut arguments) = match kind {
            0 => ("write_task_memory", lesson(&nth.to_string())),
            1 => ("write_task_memory", progress_log(&nth.to_string())),
            2 if *is_private => ("update_note", json!({ "id": last_private, "title": format!("hush {text}") })),
            _ => ("add_item", json!({ "content": text, "tags": words })),
        };
        if tool == "write_task_memory" {
            (arguments["memory"]["tags"], arguments["task"]["goal"]) = (json!(words), json!(text));
        }
        if !*is_private {
            seen.push(bob.call(&format!("notes_{tool}"), arguments).await.text);
            continue;
        }
        arguments["visibility"] = "private".into();
        let wrapped = json!({ "tool": format!("notes_{tool}"), "arguments": arguments });
        let answer = match nth % 3 {
            0 => ann.call(&format!("notes_{tool}"), arguments).await,
            1 => ann.at("notes").call(tool, arguments).await,
            _ => ann.at("sets/all").call("postern_write", wrapped).await,
        };
        last_private =
            answer.result()["structuredContent"].get("id").filter(|id| id.is_number()).cloned().unwrap_or(last_private);
    }
    assert!(!found(&ann, "hush").await.as_array().unwrap().is_empty());

    for (email, editor) in [(BOB, &bob), (ROOT, &root)] {
        let (mut calls, mut paths) = (
            vec![("list_notes", json!({})), ("validate_task_memory", lesson("new"))],
            Vec::from(["/notes", "/notes/receipts"].map(String::from)),
        );
        for word in WORDS.into_iter().chain(["pgbouncer"]) {
            let task = json!({ "goal": word, "task_kind": "debug", "error_signatures": lesson("")["memory"]["error_signatures"] });
            calls.extend([
                ("search_knowledge", json!({ "query": format!("{word} tulip") })),
                ("recall_for_task", json!({ "task": task })),
            ]);
            calls.extend([("list_notes", json!({ "tag": word })), ("list_notes", json!({ "search": word }))]);
            paths.push(format!("/notes?q={word}"));
        }
        for id in 1..=STEPS {
            calls
                .extend([("get_item", json!({ "item_id": id })), ("get_item", json!({ "item_id": id, "version": 1 }))]);
            calls.extend([
                ("get_note", json!({ "id": id })),
                ("get_relations", json!({ "noteId": id })),
                ("update_note", json!({ "id": id })),
            ]);
            paths.extend(
                ["ID", "ID/edit", "ID/versions/1", "receipts/ID"]
                    .map(|path| format!("/notes/{}", path.replace("ID", &id.to_string()))),
            );
        }
        let mut browser = gateway.browser(email).await;
        for (tool, arguments) in calls {
            seen.push(editor.call(&format!("notes_{tool}"), arguments).await.text);
        }
        for path in paths {
            seen.push(browser.get(&path).await.html);
        }
        let asked = editor.call("notes_delete_note", json!({ "id": last_private })).await.asked();
        assert!(browser.get(&asked.url).await.html.contains(&format!("There is no note {last_private}.")));
    }
    seen.extend([
        gateway.run(&["notes", "list", "--json"]).await,
        gateway.run(&["notes", "search", "tulip", "pgbouncer"]).await,
    ]);
    let audit = gateway
        .audit()
        .await
        .into_iter()
        .filter(|line| line["user"] == ANN && line["tool"] != "notes_search_knowledge");
    seen.extend(audit.filter_map(|line| Some(line.get("arguments")?.to_string())));
    let varying = Regex::new(r#"127\.0\.0\.1:\d+|\d{4}-\d\d-\d\dT[\d:.]+Z|name="(csrf|once)" value="[^"]*"|just now|\d+ \w+ ago|"id":\d+,"result"#).unwrap();
    seen.iter().map(|text| varying.replace_all(text, "").into()).collect()
}

#[tokio::test]
async fn what_others_see_is_the_same_whatever_a_private_note_says() {
    let step = (0..5_u8, any::<bool>(), subsequence(Vec::from_iter(0..WORDS.len()), 1..3));
    let mut runner = TestRunner::deterministic();
    for _ in 0..2 {
        let steps = prop::collection::vec(step.clone(), STEPS).new_tree(&mut runner).unwrap().current();
        let (one, other) = tokio::join!(seen_by_others(&steps, 0), seen_by_others(&steps, 1));
        assert_eq!(one.len(), other.len());
        for (one, other) in one.iter().zip(&other) {
            assert!(one == other && !one.contains("hush"), "{steps:?}\n{one}\n{other}");
        }
    }
}

#[tokio::test]
async fn sharing_a_note_shares_none_of_its_private_drafts_and_only_its_author_takes_it_back() {
    let (gateway, ann) = start("").await;
    let root = gateway.editor(ROOT, "admin").await;
    let draft = json!({ "content": "A rude draft", "visibility": "private" });
    ask(&ann, "add_item", draft.clone()).await;
    assert_eq!(ask(&ann, "add_item", draft).await["status"], "duplicate");
    ask(&ann, "update_note", json!({ "id": 1, "content": "A polite text", "visibility": "team" })).await;
    assert_eq!(ask(&root, "get_item", json!({ "item_id": 1 })).await["history"], json!([]));
    assert!(mistake(&root, "get_item", json!({ "item_id": 1, "version": 1 })).await.contains("no earlier version"));
    assert_eq!(ask(&ann, "get_item", json!({ "item_id": 1, "version": 1 })).await["content"], "A rude draft");

    let hide = json!({ "id": 1, "visibility": "private" });
    assert!(mistake(&root, "update_note", hide.clone()).await.contains("Only its author"));
    assert_eq!(found(&root, "polite").await, json!([1]));
    ask(&ann, "update_note", hide).await;
    assert_eq!(json!([found(&root, "polite").await, found(&ann, "polite").await]), json!([[], [1]]));

    gateway.run(&["user", "remove", ANN]).await;
    assert!(
        gateway.database.texts("SELECT content FROM notes UNION SELECT content FROM note_versions").await.is_empty()
    );
}

#[tokio::test]
async fn neither_a_refused_save_nor_an_untouched_title_gives_private_words_away() {
    let (gateway, ann) = start("").await;
    ann.call("notes_add_item", json!({ "content": "hush", "private": true })).await;
    ask(&ann, "add_item", json!({ "content": "hush\n\nRunbook", "visibility": "private" })).await;
    let mut browser = gateway.browser(ANN).await;
    let form = browser.get("/notes/1/edit").await;
    browser.submit(&form, "/notes/1/edit", &[("content", "Runbook"), ("title", "hush")]).await;
    let seen = ask(&gateway.editor(ROOT, "admin").await, "get_item", json!({ "item_id": 1 })).await;
    assert_eq!(seen["title"], "Runbook");
    assert!(!gateway.run(&["audit", "export"]).await.contains("hush"));
}
