//! Searches and figures over enough records to be indexed, against `audit export`, which uses no index.

use std::collections::BTreeMap;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::*;

const REFUSALS: [&str; 2] = ["forbidden", "rate_limited"];

/// Four blocks and a part, over 36 days and not quite in order. One record in 5 closes the intent before
/// it, which is once in another block, and a few intents stay open.
const SEED: &str = "
    INSERT INTO audit (seq, key_version, time, kind, name, email, class, arguments, outcome, duration_ms,
        approved_by, detail, intent, hash)
    WITH RECURSIVE numbers (n) AS (SELECT MAX(seq) + 1 FROM audit UNION ALL SELECT n + 1 FROM numbers WHERE n < 9000),
    calls AS (SELECT n, n % 5 = 3 AS opens, n % 5 = 4 AND n > 20 AND n % 700 <> 4 AS closes, n % 50 = 0 AS is_event,
        CASE WHEN n % 5 = 4 THEN n - 1 ELSE n END AS id FROM numbers)
    SELECT n, 1, (SELECT MAX(time) FROM audit) - (9000 - id + id % 13 * 40) * 345600,
        CASE WHEN is_event THEN 'event' WHEN opens THEN 'intent' ELSE 'call' END,
        CASE WHEN is_event THEN 'sign_in' ELSE 'shop_tool' || (id % 7) END, 'p' || (id * id % 11) || '@example.com',
        CASE WHEN is_event THEN NULL WHEN id % 5 = 3 THEN 'destructive' ELSE 'read' END, '{\"id\":' || id || '}',
        CASE WHEN is_event THEN NULL WHEN opens THEN 'outcome_unknown' WHEN n % 17 = 0 THEN 'forbidden'
            WHEN n % 19 = 0 THEN 'rate_limited' ELSE 'ok' END,
        CASE WHEN NOT is_event AND NOT opens THEN n % 400 END,
        CASE WHEN id % 5 = 3 THEN 'p' || (id % 3) || '@example.com' END, '{}', CASE WHEN closes THEN n - 1 END, ''
    FROM calls";

/// Two servers race to index the records. Gives the export too, newest first.
async fn indexed() -> (Gateway, Api, Vec<Value>) {
    let gateway = Gateway::start("").await;
    let api = gateway.admin_api().await;
    let mut replica = gateway.command(&["serve"]);
    let mut replica = replica.env("POSTERN_LISTEN", "127.0.0.1:0").stdout(Stdio::piped()).spawn().unwrap();
    tokio::io::AsyncReadExt::read_u8(replica.stdout.as_mut().unwrap()).await.unwrap();
    gateway.database.run(SEED).await;
    let progress = async || gateway.database.texts("SELECT CAST(blocks AS TEXT) FROM audit_progress").await;
    eventually("the full blocks are indexed", async || progress().await == ["4"]).await;
    let lines = gateway.audit().await.into_iter().rev().collect();
    (gateway, api, lines)
}

async fn every_page(api: &Api, query: &str) -> Vec<Value> {
    let (mut records, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("/audit?{query}&limit=200&cursor={cursor}")).await;
        records.extend_from_slice(page["records"].as_array().unwrap());
        let Some(next) = page["next_cursor"].as_str() else { return records };
        cursor = next.into();
    }
}

fn passes(line: &Value, filter: &str) -> bool {
    let text = |field: &str| line[field].as_str().unwrap_or_default();
    match filter.split_once('=').unwrap() {
        ("kind", kind) => line.get("event").is_some() == (kind == "event"),
        ("outcome", "refused") => REFUSALS.contains(&text("outcome")),
        ("from", time) => text("time") >= time,
        ("to", time) => text("time") < time,
        ("q", words) => line["arguments"].to_string().contains(words),
        (field, value) => text(field) == value,
    }
}

#[tokio::test]
async fn every_filter_finds_what_the_export_has_page_by_page() {
    let (gateway, api, lines) = indexed().await;
    let (from, to) = (lines[4000]["time"].as_str().unwrap(), lines[3000]["time"].as_str().unwrap());
    let mut browser = gateway.browser(ROOT).await;
    for query in [
        "kind=call",
        "user=p4@example.com",
        "approved_by=p1@example.com&user=p3@example.com",
        "tool=shop_tool2&class=destructive",
        "outcome=outcome_unknown",
        "outcome=refused&user=p9@example.com",
        "kind=event&user=p5@example.com",
        "q=204&class=destructive",
        &format!("from={from}&to={to}"),
        &format!(
            "to={to}&user=p1@example.com&approved_by=p0@example.com&tool=shop_tool1&kind=call&class=destructive&outcome=ok"
        ),
    ] {
        let expected: Vec<&Value> =
            lines.iter().filter(|line| query.split('&').all(|filter| passes(line, filter))).collect();
        assert!(!expected.is_empty(), "{query}");
        assert!(every_page(&api, query).await.iter().eq(expected.iter().copied()), "{query}");
        let download = browser.get(&format!("/admin/audit/export.jsonl?{query}")).await.html;
        let download: Vec<Value> = download.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(download.iter().eq(expected), "the download of {query}");
    }
}

#[tokio::test]
async fn the_overview_counts_each_call_once() {
    let (_gateway, api, lines) = indexed().await;
    for period in ["24h", "7d", "30d"] {
        let overview = api.get(&format!("/overview?period={period}")).await;
        let within = |figures: &Value| {
            let filters = ["from", "to"].map(|end| format!("{end}={}", figures[end].as_str().unwrap()));
            let is_in =
                move |line: &&Value| passes(line, "kind=call") && filters.iter().all(|filter| passes(line, filter));
            lines.iter().filter(is_in)
        };
        let total = &overview["total"];
        for figures in overview["series"].as_array().unwrap().iter().chain([total]) {
            assert_eq!(figures["calls"], within(figures).count(), "{figures}");
            assert_eq!(figures["refused"], within(figures).filter(|line| passes(line, "outcome=refused")).count());
        }
        let count_by = |field: &str| {
            let mut counts = BTreeMap::new();
            within(total).for_each(|line| *counts.entry(line[field].as_str().unwrap()).or_insert(0) += 1);
            json!(counts)
        };
        assert_eq!(overview["outcomes"], count_by("outcome"));
        for (list, field) in [("users", "user"), ("tools", "tool")] {
            let busiest =
                overview[list].as_array().unwrap().iter().map(|busy| (busy["name"].as_str().unwrap(), &busy["calls"]));
            assert_eq!(json!(BTreeMap::from_iter(busiest)), count_by(field));
        }
        let timed = within(total).filter(|line| line["outcome"] == "ok" && line["approved_by"].is_null());
        let mut durations: Vec<i64> = timed.map(|line| line["duration_ms"].as_i64().unwrap()).collect();
        durations.sort();
        let p95 = durations[(durations.len() * 95).div_ceil(100) - 1];
        assert!((total["p95_ms"].as_i64().unwrap() - p95).abs() <= p95 / 8, "{total} against {p95}");
    }
}

#[tokio::test]
async fn a_wrong_index_shows_nobody_another_persons_calls_and_can_be_built_again() {
    let (gateway, api, _) = indexed().await;
    let before = (every_page(&api, "user=p4@example.com").await, api.get("/overview?period=30d").await["users"].take());
    gateway.add_user(ANN, "viewer").await;
    gateway
        .database
        .run(&format!("UPDATE audit_terms SET term = 'email:{ANN}' WHERE term = 'email:p4@example.com'"))
        .await;
    assert!(every_page(&api, "user=p4@example.com").await.len() < before.0.len(), "the index is in use");
    let own = gateway.browser(ANN).await.get("/calls").await;
    assert!(own.html.contains("No calls yet"), "{}", own.html);

    let empty = "DELETE FROM audit_blocks; DELETE FROM audit_terms; DELETE FROM audit_tallies";
    gateway.database.run(&format!("BEGIN; UPDATE audit_progress SET blocks = 0; {empty}; COMMIT")).await;
    let progress = async || gateway.database.texts("SELECT CAST(blocks AS TEXT) FROM audit_progress").await;
    eventually("the index is built again", async || progress().await == ["4"]).await;
    assert_eq!(every_page(&api, "user=p4@example.com").await, before.0);
    assert_eq!(api.get("/overview?period=30d").await["users"], before.1);
}
