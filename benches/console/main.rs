//! How long the audit pages and the overview take over a million records: `cargo bench --bench console`.
//!
//! `docs/internals/performance.md` explains the method.

mod cases;
#[path = "../common/mod.rs"]
mod common;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use cases::Expected;
use common::database::{BLOCK, Database};
use common::postern::Postern;
use common::server::Server;

const TARGET: Duration = Duration::from_millis(200);
const ROUNDS: usize = 11;
/// What only a row of the list has.
const ROW: &str = r#"<tr class="entry">"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Ok(url) = std::env::var("BENCH_DATABASE_URL") else { return measure(None).await };
    let (mut server, name) = (PgConnection::connect(&url).await?, format!("postern_bench_{}", std::process::id()));
    server.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await?;
    let mut url = url::Url::parse(&url)?;
    url.set_path(&name);
    let outcome = measure(Some(url.as_str())).await;
    server.execute(AssertSqlSafe(format!("DROP DATABASE {name} WITH (FORCE)"))).await?;
    outcome
}

async fn measure(url: Option<&str>) -> Result<()> {
    let wanted: i64 = std::env::var("BENCH_RECORDS").map_or(Ok(1_000_000), |records| records.parse())?;
    // One short of a full block, which leaves the most records past the watermark.
    let records = (wanted / BLOCK + 1) * BLOCK - 1;
    let mut server = Server::start(Postern::new(url)?).await?;
    let mut database = Database::open(&server.postern).await?;

    server.stop();
    #[expect(clippy::disallowed_methods, reason = "the server reads the real clock")]
    let now = Timestamp::now().as_millisecond();
    database.seed(records, now).await?;
    // Leaves one old intent open.
    database.run("UPDATE audit SET intent = NULL WHERE seq = 309".into()).await?;
    let started = Instant::now();
    server.serve()?;
    database.wait_until_indexed().await?;
    println!("{records} records were indexed in {:.0?}.\n", started.elapsed());

    println!("| Page | Rows | Median | Slowest |\n|---|---|---|---|");
    let mut late = Vec::new();
    for (name, address, expected) in cases::all(now) {
        let (mut times, mut bodies) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let started = Instant::now();
            bodies.push(server.get(&address).await?);
            times.push(started.elapsed());
        }
        // After the timing, so that this query does not warm the cache for it.
        let (text, count) = match expected {
            Expected::Rows(condition) => {
                let page = format!("SELECT COUNT(*) FROM (SELECT 1 FROM audit WHERE {condition} LIMIT 50) page");
                (ROW, Some(database.number(&page).await? as usize))
            }
            Expected::Text(text) => (text, None),
        };
        for body in &bodies {
            let found = body.matches(text).count();
            ensure!(count.map_or(found > 0, |count| found == count), "{address} is wrong: {body}");
        }
        let stopped = bodies.iter().any(|body| body.contains("Search further back"));
        ensure!(!stopped || address.contains("q="), "{address} stopped early");
        times.sort();
        let (median, slowest) = (times[ROUNDS / 2], times[ROUNDS - 1]);
        let note = if stopped { " (stopped early)" } else { "" };
        let rows = count.map(|count| count.to_string()).unwrap_or_default();
        println!("| {name}{note} | {rows} | {} ms | {} ms |", median.as_millis(), slowest.as_millis());
        late.extend((median > TARGET).then_some(name));
    }
    ensure!(late.is_empty(), "over {TARGET:?}: {late:?}");
    Ok(())
}
