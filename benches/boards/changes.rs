//! What a change costs on a large board, and what that board and an import cost a small one.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::common::server::Server;

const CHANGE_AND_QUERY: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const ROUNDS: usize = 50;
const IMPORTED: usize = 200_000;

pub async fn measure(server: &Server, token: &str, large: &str) -> Result<()> {
    let call = async |tool: &str, arguments: Value| server.call(token, &format!("board_{tool}"), &arguments).await;
    let change_and_query = async |board: &str, nth: usize| {
        let (started, title) = (Instant::now(), format!("Change {nth}"));
        call("update_task", json!({ "board": board, "id": "T-001", "title": title })).await?;
        let table = format!(r#""collection://{board}""#);
        let query =
            format!("SELECT Status, COUNT(*), (SELECT Title FROM {table} LIMIT 1) AS first FROM {table} GROUP BY 1");
        let answer = call("query-data-sources", json!({ "board": board, "data": { "query": query } })).await?;
        ensure!(answer["results"][0]["first"] == title, "an old answer: {answer}");
        Ok(started.elapsed())
    };
    let rounds = async |board: &str| {
        let mut times = Vec::new();
        for nth in 0..ROUNDS {
            times.push(change_and_query(board, nth).await?);
        }
        anyhow::Ok(times)
    };
    let small_until = async |is_over: &dyn Fn() -> bool| {
        let mut times = Vec::new();
        while !is_over() {
            times.push(change_and_query("default", times.len()).await?);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        anyhow::Ok(times)
    };
    call("add_inbox", json!({ "task": "The only card" })).await?;

    println!("\n| A change and then a query | Median | Slowest |\n|---|---|---|");
    let (median, _) = report(&format!("On {large}"), rounds(large).await?);
    report("On a board of one card", rounds("default").await?);
    let is_over = std::cell::Cell::new(false);
    let busy = async {
        let times = rounds(large).await;
        is_over.set(true);
        times
    };
    let has_ended = || is_over.get();
    let (_, beside) = tokio::try_join!(busy, small_until(&has_ended))?;
    let (_, beside_changes) = report("The same, while the large board is changed and queried", beside);

    let cards = (0..IMPORTED).map(|n| {
        format!("A made-up card with the number {n},Stage {},Team {},2026-01-{:02}\n", n % 4, n % 7, n % 28 + 1)
    });
    std::fs::write(
        server.postern.folder().join("many.csv"),
        format!("Name,Status,Team,Due\n{}", String::from_iter(cards)),
    )?;
    let (started, mut import) =
        (Instant::now(), server.postern.command(&["board", "import", "many.csv", "--name", "many"]));
    let importing = std::thread::spawn(move || import.output());
    let (_, beside_import) = report("The same, during an import", small_until(&|| importing.is_finished()).await?);
    ensure!(importing.join().is_ok_and(|ran| ran.is_ok_and(|ran| ran.status.success())), "the import failed");
    println!("\n{IMPORTED} cards were imported in {:.1?}.", started.elapsed());

    ensure!(median <= CHANGE_AND_QUERY, "a change and a query took over {CHANGE_AND_QUERY:?}");
    ensure!(beside_changes.max(beside_import) < LONGEST_WAIT, "the small board waited {LONGEST_WAIT:?} or more");
    Ok(())
}

/// Gives the median and the slowest.
fn report(what: &str, mut times: Vec<Duration>) -> (Duration, Duration) {
    times.sort();
    let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
    println!("| {what} | {median:.1?} | {slowest:.1?} |");
    (median, slowest)
}
