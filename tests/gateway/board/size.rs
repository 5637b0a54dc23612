//! Cards, replies and files that are large.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use crate::harness::*;

/// A page of 1 MiB is in a reply twice: as text, and as structured content.
const LARGEST_REPLY: usize = 5 << 19;

fn texts(count: usize, text: &str) -> Map<String, Value> {
    (0..count).map(|nth| (format!("P{nth}"), text.into())).collect()
}

/// With the board `big`, which has 80 text properties.
async fn start() -> (Gateway, Editor) {
    let mut gateway = Gateway::stopped("").await;
    // As on 16 cores, where each thread has an arena of its own.
    gateway.serve_with(&[("TOKIO_WORKER_THREADS", "16"), ("MALLOC_ARENA_MAX", "128")]).await;
    let editor = gateway.editor(ANN, "editor").await.at("board");
    let mut properties = Vec::from_iter((0..80).map(|nth| json!({ "name": format!("P{nth}"), "type": "text" })));
    properties.push(json!({ "name": "Due", "type": "date" }));
    for name in ["big", "mirror"] {
        editor.call("create_board", json!({ "name": name, "properties": properties })).await.ok();
    }
    (gateway, editor)
}

/// Overdue cards as an earlier version stored them, whatever their size. The last property ends in `needle`.
async fn store(gateway: &Gateway, board: &str, cards: usize, properties: usize, length: usize) {
    let mut values = texts(properties, &"x".repeat(length));
    values[&format!("P{}", properties - 1)] = format!("{}needle", "x".repeat(length - 6)).into();
    values.insert("Due".into(), json!({ "start": "2020-01-01" }));
    let values = Value::Object(values);
    let seed = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {cards})
         INSERT INTO cards (board_id, number, title, column_name, properties, body, archived, created_by)
         SELECT id, i, 'Card ' || i, 'Inbox', '{values}', 'Body', 0, '{ANN}' FROM n, boards WHERE name = '{board}';
         UPDATE boards SET last_number = {cards}, version = 'stored' WHERE name = '{board}'"
    );
    gateway.database.run(&seed).await;
}

async fn bounded(editor: &Editor, tool: &str, arguments: Value) -> Value {
    let answer = editor.call(tool, arguments).await;
    assert!(answer.text.len() < LARGEST_REPLY, "{tool} gave {} bytes", answer.text.len());
    answer.ok().clone()
}

#[tokio::test]
async fn a_card_cannot_be_written_or_imported_past_its_size() {
    let (gateway, editor) = start().await;
    let full = "x".repeat(100_000);
    let card = json!({ "board": "big", "title": "Large", "properties": texts(10, &full) });
    assert_eq!(editor.call("create_task", card).await.ok()["properties"]["P9"], full);
    for (tool, arguments) in [
        ("create_task", json!({ "board": "big", "title": "Larger", "properties": texts(11, &full) })),
        ("update_task", json!({ "board": "big", "id": "T-001", "body": full })),
    ] {
        let answer = editor.call(tool, arguments).await;
        assert!(answer.text.contains("can have 1 MiB"), "{tool}: {:.200}", answer.text);
    }
    let header = Vec::from_iter(texts(11, "").into_iter().map(|(name, _)| name)).join(",");
    gateway.write("a.csv", &format!("Name,{header}\nLarger,{}\n", [full.as_str(); 11].join(",")));
    assert!(gateway.fails(&["board", "import", "a.csv", "--name", "a"]).await.contains("can have 1 MiB"));
}

#[tokio::test]
async fn sixty_stored_cards_of_8_mb_are_listed_opened_and_changed_by_sixteen_calls_at_once() {
    let (gateway, editor) = start().await;
    store(&gateway, "big", 60, 80, 100_000).await;
    let first = bounded(&editor, "list_tasks", json!({ "board": "big" })).await;
    assert_eq!(first["tasks"].as_array().unwrap().len(), 60);
    assert!(first["tasks"][59]["truncated"] == true && first["notice"].as_str().unwrap().contains("60"));
    let page = gateway.browser(ANN).await.get("/boards/big/T-060").await.html;
    assert!(page.len() < LARGEST_REPLY && page.contains("only the start"), "{}", page.len());

    let calls = (1..=16).map(|nth| match nth % 4 {
        0 => bounded(&editor, "list_tasks", json!({ "board": "big" })),
        1 => bounded(&editor, "check_freshness", json!({})),
        2 => bounded(&editor, "fetch", json!({ "board": "big", "id": nth.to_string() })),
        _ => bounded(&editor, "move_task", json!({ "board": "big", "id": nth.to_string(), "column": "Doing" })),
    });
    let replies = join_all(calls).await;
    assert_eq!(replies[0]["boards"][1]["overdue_count"], 60);
    assert_eq!(replies[1]["truncated"].as_array().unwrap().len(), 80);
    assert_eq!(replies[2]["column"], "Doing");
    #[cfg(target_os = "linux")]
    assert!(gateway.peak_mib() < 400, "{} MiB", gateway.peak_mib());
}

#[tokio::test]
async fn a_stored_card_that_is_too_large_loses_nothing_and_may_shrink_but_not_grow() {
    let (gateway, editor) = start().await;
    store(&gateway, "big", 2, 12, 100_000).await;
    store(&gateway, "mirror", 2, 12, 100_000).await;
    let with = |more: Value| {
        let mut arguments = json!({ "board": "big", "id": "T-001" });
        arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        arguments
    };
    let whole = format!("{}needle", "x".repeat(99_994));
    assert_eq!(
        bounded(&editor, "fetch", with(json!({ "property": "p11" }))).await["properties"],
        json!({ "P11": whole })
    );
    assert_eq!(bounded(&editor, "search", json!({ "board": "big", "query": "needle card" })).await["count"], 2);
    let query =
        json!({ "board": "big", "data": { "query": r#"SELECT SUM(length(P11)) AS n FROM "collection://big""# } });
    assert_eq!(bounded(&editor, "query-data-sources", query).await["results"], json!([{ "n": 200_000 }]));
    for (format, start, end) in [("csv", ",", ","), ("md", "[P11:: ", "]")] {
        let exported = gateway.run(&["board", "export", "big", "--format", format]).await;
        assert_eq!(exported.matches(&format!("{start}{whole}{end}")).count(), 2);
    }

    let changed = whole.replace("needle", "thread");
    bounded(&editor, "update_task", with(json!({ "properties": { "P11": changed } }))).await;
    let compared = bounded(&editor, "check_freshness", json!({ "board": "big", "compare_with": "mirror" })).await;
    let compared = &compared["comparison"];
    assert_eq!([&compared["count"], &compared["differences"][0]["differs_in"]], [&json!(1), &json!(["P11"])]);

    assert!(editor.call("update_task", with(json!({ "body": "A longer body" }))).await.complaint().contains("1 MiB"));
    let shrunk = bounded(&editor, "update_task", with(json!({ "properties": { "P0": null, "P1": null } }))).await;
    assert!(shrunk["truncated"].is_null() && shrunk["properties"]["P11"] == changed);

    let asked = editor.call("delete_task", json!({ "board": "big", "id": "T-002" })).await.asked();
    let page = gateway.browser(ANN).await.decide(&asked.url, "approve").await.html;
    assert!(page.len() < 100_000 && page.contains("more bytes"));
    assert_eq!(editor.run_approved(&asked).await.ok()["deleted"]["id"], "T-002");
}

#[tokio::test]
async fn pages_of_large_cards_lose_none_and_cut_only_as_far_as_they_must() {
    let (gateway, editor) = start().await;
    store(&gateway, "big", 25, 2, 100_000).await;
    let note = "\"Quoted\" 字\n".repeat(2000).trim().to_owned();
    editor.call("create_task", json!({ "board": "big", "title": "Card 26", "properties": { "P0": note } })).await.ok();
    for (tool, key, mut arguments) in [
        ("list_tasks", "tasks", json!({ "board": "big", "page_size": 13 })),
        ("search", "results", json!({ "query": "card", "page_size": 13 })),
    ] {
        let mut cards = Vec::new();
        for page in [1, 2] {
            arguments["page"] = page.into();
            let reply = bounded(&editor, tool, arguments.clone()).await;
            assert_eq!(reply["has_more"], page == 1);
            cards.extend(reply[key].as_array().unwrap().clone());
        }
        assert_eq!(BTreeSet::from_iter(cards.iter().map(|card| card["id"].to_string())).len(), 26);
        assert!(cards[0]["truncated"] == true && cards[0]["has_body"] == true);
        assert!(cards[25]["truncated"].is_null() && cards[25]["properties"]["P0"] == note);
    }
    let few = bounded(&editor, "list_tasks", json!({ "board": "big", "page_size": 4 })).await;
    assert!(few["notice"].is_null() && few["tasks"][3]["properties"]["P1"].as_str().unwrap().ends_with("needle"));
}

#[tokio::test]
async fn many_long_columns_fill_no_reply_and_hide_no_board() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor(ANN, "editor").await.at("board");
    let columns = Vec::from_iter((0..1000).map(|nth| format!("{nth} {}", "列".repeat(190))));
    for name in ["a", "b", "c"] {
        bounded(&editor, "create_board", json!({ "name": name, "columns": columns[..900] })).await;
    }
    let listed = bounded(&editor, "list_boards", json!({})).await;
    assert_eq!([&listed["boards"][3]["name"], &listed["boards"][3]["truncated"]], [&json!("c"), &json!(true)]);
    let properties = json!([{ "name": "Kind", "type": "select", "options": columns }]);
    let answer =
        editor.call("create_board", json!({ "name": "d", "columns": columns, "properties": properties })).await;
    assert!(answer.text.contains("can have 1 MiB"), "{:.200}", answer.text);
}

/// Imports a file with 1 GiB of memory at most. Gives what the command printed.
async fn import_in_little_memory(gateway: &Gateway, file: &str, content: &str) -> String {
    gateway.write(file, content);
    let inner = gateway.command(&["board", "import", file, "--name", file]);
    let (inner, mut limited) = (inner.as_std(), tokio::process::Command::new("sh"));
    limited.args(["-c", r#"ulimit -d 1048576; exec "$@""#, "sh"]).arg(inner.get_program()).args(inner.get_args());
    limited.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = limited.current_dir(gateway.path("")).output().await.unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[tokio::test]
async fn an_imports_limits_are_checked_while_it_is_read() {
    let gateway = Gateway::stopped("").await;
    let (rows, list) = ("a\n".repeat(20_000), r#""lists":[{"id":"","name":"Now"}]"#);
    let named = Vec::from_iter((0..16_384).map(|nth| format!("c{nth}"))).join(",");
    let long_names = Vec::from_iter((0..99).map(|nth| format!("{nth}{}", "列".repeat(190)))).join(",");
    let member = format!(r#""members":[{{"id":"m","fullName":"{}"}}]"#, "x".repeat(2 << 20));
    for (file, content, outcome) in [
        ("wide.csv", format!("{named}\n{}", "a,b\n".repeat(20_000)), "more than 100 columns"),
        ("padded.csv", format!("Name,Status{}\n{}", ",".repeat(16_382), rows.replace('a', "a,Done")), "Cards: 20000"),
        (
            "ragged.csv",
            format!("Name,Status\n{}a{}\n", "a,b\n".repeat(60), ",".repeat(100_000)),
            "Line 62 has more than",
        ),
        ("names.csv", format!("{long_names}\n{}", format!("{}\n", ["a"; 99].join(",")).repeat(20_000)), "Split it"),
        ("cards.json", format!(r#"{{{list},"cards":[{}{{}}]}}"#, "{},".repeat(1_900_000)), "more than 200000 cards"),
        ("labels.json", format!(r#"{{{list},"cards":[{{"labels":[{}{{}}]}}]}}"#, "{},".repeat(3_000_000)), "Split it"),
        (
            "member.json",
            format!(r#"{{{list},{member},"cards":[{{"idMembers":{}}}]}}"#, json!(vec!["m"; 900])),
            "200 characters",
        ),
        ("cards.md", format!("## Now\n{}", "- a\n".repeat(8_000_000)), "more than 200000 cards"),
        ("marks.md", format!("## Now\n- {}", "*a".repeat(6_000_000)), "Split it"),
    ] {
        let said = import_in_little_memory(&gateway, file, &content).await;
        assert!(said.contains(outcome), "{file}: {said:.300}");
    }
}

#[tokio::test]
async fn a_file_of_two_million_cards_is_refused_and_nothing_is_stored_of_it() {
    let mut gateway = Gateway::stopped("[boards.shop]\nfile = \"shop.md\"").await;
    gateway.write("shop.md", &format!("## Inbox\n{}", "- a\n".repeat(2_000_000)));
    gateway.serve().await;
    let editor = gateway.editor(ANN, "editor").await.at("board");
    let answer = editor.call("list_tasks", json!({ "board": "shop" })).await;
    assert!(answer.complaint().contains("more than 200000 cards"), "{}", answer.text);
    assert!(gateway.database.texts("SELECT id FROM live_cards LIMIT 1").await.is_empty());
}
