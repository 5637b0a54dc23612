//! How long queries, changes and an import take through the whole gate: `cargo bench --bench boards`.
//!
//! `docs/internals/performance.md` explains the method.

mod changes;
#[path = "../common/mod.rs"]
mod common;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use common::database::Database;
use common::postern::Postern;
use common::server::Server;

const TARGET: Duration = Duration::from_millis(20);
/// For ten times the cards.
const MOST_GROWTH: u32 = 12;
const POLICY: &str = "[roles.admin]\nread = 'allow'\nwrite = 'allow'\nquota = ['1000000/s']";
const ROUNDS: usize = 21;
/// Each property, and the values that the cards take in turn. The copy indexes only the first.
const GROUPS: [(&str, &[&str]); 2] =
    [("Status", &["Backlog", "Blocked", "Doing", "Done"]), ("Team", &["a", "b", "c", "d", "e", "f", "g"])];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let fewer: usize = std::env::var("BENCH_CARDS").map_or(Ok(10_000), |cards| cards.parse())?;
    let postern = Postern::new(None)?;
    std::fs::write(postern.folder().join("policy.toml"), POLICY)?;
    postern.run(&["policy", "apply", "policy.toml"], "")?;
    let server = Server::start(postern).await?;
    let (token, mut database) = (server.editor_token().await?, Database::open(&server.postern).await?);

    println!("| Cards | Grouped by | First | Median | Slowest |\n|---|---|---|---|---|");
    let mut by_status = Vec::new();
    for cards in [fewer, 10 * fewer] {
        let name = format!("cards-{cards}");
        let properties = json!([{ "name": "Team", "type": "text" }, { "name": "Due", "type": "date" }]);
        let board = json!({ "name": name, "columns": GROUPS[0].1, "properties": properties });
        server.call(&token, "board_create_board", &board).await?;
        database.run(seeding(&name, cards)).await?;
        for (property, values) in GROUPS {
            let query = format!(r#"SELECT {property} AS value, COUNT(*) AS n FROM "collection://{name}" GROUP BY 1"#);
            let arguments = json!({ "data": { "data_source_urls": [format!("collection://{name}")], "query": query } });
            let count = |place| (1..=cards).filter(|number| number % values.len() == place).count();
            let counts = values.iter().enumerate().map(|(place, value)| json!({ "value": value, "n": count(place) }));
            let (expected, mut times) = (Value::from_iter(counts), Vec::new());
            for _ in 0..=ROUNDS {
                let started = Instant::now();
                let answer = server.call(&token, "board_query-data-sources", &arguments).await?;
                times.push(started.elapsed());
                ensure!(answer["results"] == expected, "wrong counts: {answer}");
            }
            let first = times.remove(0);
            times.sort();
            let (median, slowest) = (times[ROUNDS / 2], times[ROUNDS - 1]);
            println!("| {cards} | {property} | {first:.1?} | {median:.1?} | {slowest:.1?} |");
            by_status.extend((property == "Status").then_some(median));
        }
    }
    changes::measure(&server, &token, &format!("cards-{}", 10 * fewer)).await?;
    ensure!(by_status[0] < TARGET, "over {TARGET:?} on {fewer} cards");
    ensure!(by_status[1] <= by_status[0] * MOST_GROWTH, "ten times the cards took over {MOST_GROWTH} times as long");
    Ok(())
}

/// SQL that writes the cards straight into the table.
fn seeding(board: &str, cards: usize) -> String {
    let [column, team] = GROUPS.map(|(_, values)| format!("('{}' ->> (i % {}))", json!(values), values.len()));
    format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {cards})
         INSERT INTO cards (board_id, number, title, column_name, properties, body, archived, created_by, created_at)
         SELECT id, i, 'A made-up card with the number ' || i, {column},
                json_object('Team', {team}, 'Due', json_object('start', date('2026-01-01', (i % 365) || ' days'))),
                '', 0, 'bench@example.com', changed_at
         FROM n, boards WHERE name = '{board}';
         UPDATE boards SET last_number = {cards}, version = 'seeded' WHERE name = '{board}'"
    )
}
