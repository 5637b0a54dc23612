//! `query-data-sources`.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

const QUERY: &str = "board_query-data-sources";
const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

/// With the boards 咖啡 and `staff`.
async fn cafe(gateway: &Gateway) -> Editor {
    let editor = gateway.editor("editor@example.com", "editor").await;
    let properties = [("截止時間", "date"), ("Tags", "multi_select"), ("Paid", "checkbox"), ("Cost", "number")];
    let properties = properties.map(|(name, kind)| json!({ "name": name, "type": kind }));
    editor.call("board_create_board", json!({ "name": "咖啡", "properties": properties })).await.ok();
    editor.call("board_create_board", json!({ "name": "staff" })).await.ok();
    let beans = json!({ "截止時間": { "start": "2026-11-30", "end": "2026-12-02" }, "Tags": ["豆", "it's"], "Paid": true, "Cost": 5 });
    for card in [
        json!({ "board": "咖啡", "title": "Beans", "column": "Doing", "properties": beans, "body": "Two sacks" }),
        json!({ "board": "咖啡", "title": "Cups", "properties": { "截止時間": "2026-12-01T14:00" } }),
        json!({ "board": "咖啡", "title": "Milk" }),
        json!({ "board": "staff", "title": "Roster", "column": "Doing" }),
    ] {
        editor.call("board_create_task", card).await.ok();
    }
    editor
}

async fn ask(editor: &Editor, boards: &[&str], sql: &str, params: Value) -> Answer {
    let urls = Vec::from_iter(boards.iter().map(|board| format!("collection://{board}")));
    editor.call(QUERY, json!({ "data": { "data_source_urls": urls, "query": sql, "params": params } })).await
}

async fn rows(editor: &Editor, sql: &str) -> Value {
    ask(editor, &["咖啡"], sql, json!([])).await.ok()["results"].clone()
}

#[tokio::test]
async fn a_viewer_fetches_a_board_and_runs_its_example_and_the_audit_has_the_whole_query() {
    let gateway = Gateway::start("").await;
    cafe(&gateway).await;
    let viewer = gateway.editor("viewer@example.com", "viewer").await;
    let fetched = viewer.call("board_fetch", json!({ "id": "咖啡" })).await;
    let table = fetched.ok()["sql_table"].as_str().unwrap();
    for part in [r#"CREATE TABLE "collection://咖啡""#, r#""date:截止時間:start" TEXT"#, "('豆', 'it''s')", "'__YES__'"]
    {
        assert!(table.contains(part), "{table}");
    }
    let mut example = fetched.ok()["example_query"].clone();
    let sql = format!("{} -- {}", example["data"]["query"].as_str().unwrap(), "why ".repeat(5000));
    example["data"]["query"] = sql.as_str().into();
    let counts = json!([{ "Status": "Doing", "cards": 1 }, { "Status": "Inbox", "cards": 2 }]);
    assert_eq!(
        *viewer.at("board").call("query-data-sources", example).await.ok(),
        json!({ "results": counts, "has_more": false, "data_source_ids": ["咖啡"] })
    );
    ask(&viewer, &["STAFF"], "SELECT nothing", json!([])).await.complaint();

    let lines = gateway.calls(QUERY).await;
    assert_eq!([&lines[0]["user"], &lines[0]["arguments"]["data"]["query"]], ["viewer@example.com", &sql]);
    assert_eq!([&lines[0]["detail"]["boards"], &lines[0]["detail"]["rows"]], [&json!(["咖啡"]), &json!(2)]);
    assert_eq!([&lines[1]["outcome"], &lines[1]["detail"]["boards"]], [&json!("tool_error"), &json!(["staff"])]);
}

#[tokio::test]
async fn rows_have_notions_shapes() {
    let gateway = Gateway::start("").await;
    let editor = cafe(&gateway).await;
    let card = editor.call("board_fetch", json!({ "board": "咖啡", "id": "T-001" })).await.ok().clone();
    let all = rows(&editor, r#"SELECT * FROM "collection://咖啡" ORDER BY id"#).await;
    let beans = json!({
        "url": card["url"], "createdTime": card["createdTime"], "lastEditedTime": card["lastEditedTime"],
        "id": "T-001", "Title": "Beans", "Status": "Doing", "body": "Two sacks",
        "date:截止時間:start": "2026-11-30", "date:截止時間:end": "2026-12-02", "date:截止時間:is_datetime": 0,
        "Tags": r#"["豆","it's"]"#, "Paid": "__YES__", "Cost": 5,
    });
    assert_eq!(all[0], beans);
    let cups = ["date:截止時間:is_datetime", "date:截止時間:end", "Paid", "Tags"].map(|name| &all[1][name]);
    assert_eq!(json!(cups), json!([1, null, "__NO__", null]));

    let sql = r#"SELECT cost / 2 AS half FROM "collection://咖啡", json_each(tags) WHERE value = ? AND status = ? AND paid = ? AND cost > ?"#;
    let found = ask(&editor, &["咖啡"], sql, json!(["豆", "doing", true, 4.5])).await;
    assert_eq!(found.ok()["results"], json!([{ "half": 2.5 }]));
    assert!(ask(&editor, &["咖啡"], sql, json!(["豆"])).await.complaint().contains("takes 4 parameters"));
}

#[tokio::test]
async fn boards_are_joined_and_columns_of_one_name_are_all_kept() {
    let gateway = Gateway::start("").await;
    let editor = cafe(&gateway).await;
    let sql = r#"SELECT a.Title, b.Title, 1 AS "Title:1" FROM "collection://咖啡" a JOIN "collection://staff" b USING (Status)"#;
    let joined = ask(&editor, &["咖啡", "staff", "Staff"], sql, json!([])).await;
    assert_eq!(joined.ok()["results"], json!([{ "Title": "Beans", "Title:2": "Roster", "Title:1": 1 }]));
    assert_eq!(joined.ok()["data_source_ids"], json!(["咖啡", "staff"]));
    let unnamed = ask(&editor, &["咖啡"], sql, json!([])).await;
    assert!(unnamed.complaint().contains(r#"The tables are: "collection://咖啡"."#), "{}", unnamed.text);
}

#[tokio::test]
async fn a_property_named_like_a_built_in_column_is_not_lost() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor("editor@example.com", "editor").await;
    let properties = ["URL", "ID", r#"a"); --"#].map(|name| json!({ "name": name, "type": "text" }));
    editor.call("board_create_board", json!({ "name": "odd one", "properties": properties })).await.ok();
    let card = json!({ "board": "odd one", "title": "A", "properties": { "URL": "u", "ID": "i", r#"a"); --"#: "q" } });
    editor.call("board_create_task", card).await.ok();
    let sql = r#"SELECT "userDefined:URL", ID, "card:id", "a""); --" AS a FROM "collection://odd%20one""#;
    let answer = editor.call(QUERY, json!({ "board": "Odd One", "data": { "query": sql } })).await;
    assert_eq!(answer.ok()["results"], json!([{ "userDefined:URL": "u", "ID": "i", "card:id": "T-001", "a": "q" }]));
}

#[tokio::test]
async fn a_repeated_query_follows_each_change_and_leaves_archived_cards_out() {
    let gateway = Gateway::start("").await;
    let editor = gateway.editor("editor@example.com", "editor").await;
    let arguments = json!({ "data": { "query": r#"SELECT COUNT(*) AS n FROM "collection://Default";"# } });
    let count = async || editor.call(QUERY, &arguments).await.ok()["results"][0]["n"].clone();
    assert_eq!([count().await, count().await], [0, 0]);
    editor.call("board_add_inbox", json!({ "task": "One" })).await.ok();
    assert_eq!(count().await, 1);
    editor.call("board_update_task", json!({ "id": "T-001", "archived": true })).await.ok();
    assert_eq!(count().await, 0);
}

#[tokio::test]
async fn a_misspelt_column_is_an_error_that_lists_the_columns() {
    let gateway = Gateway::start("").await;
    let editor = cafe(&gateway).await;
    let answer = ask(&editor, &["咖啡"], r#"SELECT "Stauts" FROM "collection://咖啡""#, json!([])).await;
    for part in ["Stauts", r#""Status""#, r#""date:截止時間:start""#] {
        assert!(answer.complaint().contains(part), "{}", answer.text);
    }
}

#[tokio::test]
async fn anything_but_one_read_is_refused() {
    let gateway = Gateway::start("").await;
    let editor = cafe(&gateway).await;
    let file = gateway.path("copy.db");
    for sql in [
        r#"DELETE FROM "collection://咖啡""#,
        r#"WITH x AS (SELECT 1) UPDATE "collection://咖啡" SET Title = 'x' RETURNING id"#,
        r#"INSERT INTO "collection://咖啡" (Title) VALUES ('x')"#,
        r#"DROP TABLE "collection://咖啡""#,
        "CREATE TEMP TABLE t (x)",
        "BEGIN",
        "PRAGMA query_only = OFF",
        "SELECT * FROM pragma_database_list",
        "SELECT COUNT(*) FROM Pragma_Table_List()",
        "SELECT sql FROM sqlite_master",
        "SELECT * FROM dbstat",
        "SELECT load_extension('x')",
        "SELECT 1; SELECT 2",
        r#"SELECT 1; DELETE FROM "collection://咖啡""#,
        "-- nothing",
        &format!("ATTACH '{}' AS other", file.display()),
        &format!("VACUUM INTO '{}'", file.display()),
    ] {
        let answer = ask(&editor, &["咖啡"], sql, json!([])).await;
        assert!(answer.complaint().contains("Only one read-only SELECT"), "{sql}: {}", answer.text);
    }
    assert!(!file.exists());
    assert_eq!(rows(&editor, r#"SELECT COUNT(*) AS n FROM "collection://咖啡" WHERE Title <> 'x'"#).await[0]["n"], 3);
}

#[tokio::test]
async fn values_memory_rows_and_the_query_itself_are_bounded() {
    let gateway = Gateway::start("").await;
    let editor = cafe(&gateway).await;
    for (sql, expected) in [
        ("SELECT zeroblob(1000000000)".into(), "larger than 1 MiB"),
        ("SELECT hex(zeroblob(400000)), hex(zeroblob(400001))".into(), "larger than 1 MiB"),
        (format!("{ENDLESS} SELECT zeroblob(900000), i FROM n ORDER BY -i"), "MiB of memory"),
        (format!("SELECT 1 -- {}", "x".repeat(70_000)), "65536 bytes"),
    ] {
        let answer = ask(&editor, &["咖啡"], &sql, json!([])).await;
        assert!(answer.complaint().contains(expected), "{sql:.100}: {}", answer.text);
    }
    // It is the length as sent that decides whether the audit keeps it whole.
    let padded = format!(r#"{{"data":{{"query":"SELECT 1 -- {}"}}}}"#, r"\u0078".repeat(12_000));
    assert!(editor.call(QUERY, padded).await.complaint().contains("65536 bytes"));

    for (select, count, has_more) in
        [("i FROM n LIMIT 1000", 1000, false), ("i FROM n", 1000, true), ("hex(zeroblob(50000)) FROM n", 10, true)]
    {
        let answer = ask(&editor, &["咖啡"], &format!("{ENDLESS} SELECT {select}"), json!([])).await;
        assert_eq!(answer.ok()["results"].as_array().unwrap().len(), count);
        assert_eq!(answer.ok()["has_more"], has_more);
    }
}

#[tokio::test]
async fn endless_queries_are_stopped_and_another_user_is_answered_meanwhile() {
    let gateway = Gateway::start("").await;
    let editor = cafe(&gateway).await;
    let viewer = gateway.editor("viewer@example.com", "viewer").await;
    let recursion = format!("{ENDLESS} SELECT COUNT(*) FROM n");
    // One step of SQLite's, in which it looks for no interrupt.
    let search = "SELECT hex(zeroblob(500000)) LIKE '%' || hex(zeroblob(20000)) || '1'";
    let slow = join_all([&recursion, search, &recursion, search].map(|sql| ask(&editor, &["咖啡"], sql, json!([]))));
    let (stopped, answered) = tokio::join!(slow, rows(&viewer, "SELECT 1 AS one"));
    assert_eq!(answered, json!([{ "one": 1 }]));
    for answer in stopped {
        assert!(answer.complaint().contains("stopped after 2 seconds"), "{}", answer.text);
    }
    assert_eq!(rows(&editor, "SELECT 1 AS one").await, answered);
}

#[tokio::test]
async fn a_roles_boards_limit_what_sql_reads() {
    let mut gateway = Gateway::stopped("").await;
    gateway.apply_policy("[roles.barista]\nread = \"allow\"\nboards = [\"咖啡\"]\n").await;
    gateway.serve().await;
    let editor = cafe(&gateway).await;
    let barista = gateway.editor("barista@example.com", "barista").await;
    let sql = r#"SELECT Title FROM "collection://staff""#;
    // This leaves a copy of both boards behind.
    assert_eq!(ask(&editor, &["咖啡", "staff"], sql, json!([])).await.ok()["results"][0]["Title"], "Roster");

    for boards in [&["staff"][..], &["咖啡", "STAFF"], &[]] {
        assert_eq!(ask(&barista, boards, sql, json!([])).await.outcome(), "forbidden");
    }
    assert!(ask(&barista, &["咖啡"], sql, json!([])).await.complaint().contains("no such table"));
    assert_eq!(rows(&barista, r#"SELECT COUNT(*) AS n FROM "collection://咖啡""#).await[0]["n"], 3);
}
