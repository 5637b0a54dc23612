//! A log that nobody reads.

use std::process::Stdio;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{WITH_METRICS, metric};
use crate::harness::*;

const DROPPED: &str = "postern_log_lines_dropped_total";

/// A server that has had to drop lines, and has then failed to store the record of a call.
async fn with_full_pipe() -> (Gateway, Child) {
    let settings = format!("{WITH_METRICS}log_format = 'json'\nlimits.audited_refusals = 100000");
    let mut gateway = Gateway::stopped(&settings).await;
    let token = gateway.editor(ANN, "editor").await.token;
    let mut server = gateway.command(&["serve"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut printed = BufReader::new(server.stdout.take().unwrap()).lines();
    while gateway.metrics_url.is_none() {
        let line = printed.next_line().await.unwrap().unwrap();
        gateway.metrics_url = line.strip_prefix("Metrics: ").map(String::from);
        if let Some(address) = line.strip_prefix("Postern is listening on ") {
            gateway.url = format!("http://{address}");
        }
    }
    let ann = gateway.editor_with(&token);
    // A line has the tool's name, and these take six bytes each.
    let (legacy, call) = (ann.in_era(Era::Legacy), json!({ "name": "\u{1}".repeat(200) }).to_string());
    for _ in 0..60 {
        let answers = join_all((0..20).map(|_| Answer::to(legacy.prepare("tools/call", &call)))).await;
        assert!(answers.iter().all(|answer| answer.status == 200));
    }
    assert_eq!(ann.call("board_list_boards", "{}").await.outcome(), "ok");
    assert!(metric(&gateway, DROPPED).await > 0.0);

    gateway.database.run("ALTER TABLE audit RENAME TO away").await;
    let long = json!({ "query": format!("only in the log{}", ".".repeat(1500)) });
    assert_eq!(ann.call("board_search", long).await.outcome(), "unavailable");
    gateway.database.run("ALTER TABLE away RENAME TO audit").await;
    (gateway, server)
}

async fn stop(server: &Child) {
    let signal = format!("kill -TERM {}", server.id().unwrap());
    assert!(Command::new("sh").args(["-c", &signal]).status().await.unwrap().success());
}

#[tokio::test]
async fn calls_go_on_while_nobody_reads_and_the_log_then_says_what_it_dropped() {
    let (gateway, mut server) = with_full_pipe().await;
    let dropped = metric(&gateway, DROPPED).await;
    stop(&server).await;
    let mut log = String::new();
    server.stderr.take().unwrap().read_to_string(&mut log).await.unwrap();
    assert!(server.wait().await.unwrap().success());

    let lines = Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(lines.iter().filter_map(|line| line["dropped"].as_f64()).sum::<f64>() >= dropped);
    assert!(log.contains("only in the log"));
    let checkpoint = lines.iter().rev().find_map(|line| line["checkpoint"].as_str()).unwrap();
    assert!(gateway.run(&["audit", "verify"]).await.ends_with(checkpoint));
}

#[tokio::test]
async fn a_server_whose_log_is_never_read_stops_and_keeps_the_records_that_only_the_log_has() {
    let (gateway, mut server) = with_full_pipe().await;
    stop(&server).await;
    eventually("it ends", async || server.try_wait().unwrap().is_some_and(|status| status.success())).await;
    assert!(std::fs::read_to_string(gateway.path("postern-data/unwritten.log")).unwrap().contains("only in the log"));
}

#[tokio::test]
async fn a_full_stdout_does_not_keep_the_server_from_serving() {
    let mut gateway = Gateway::start("").await;
    gateway.shut_down().await;
    let (_unread, stdout) = std::os::unix::net::UnixStream::pair().unwrap();
    stdout.set_nonblocking(true).unwrap();
    while std::io::Write::write(&mut &stdout, &[b'.'; 1024]).is_ok() {}
    stdout.set_nonblocking(false).unwrap();

    let stdout = std::os::fd::OwnedFd::from(stdout);
    let mut server = gateway.command(&["serve"]).stdout(stdout).stderr(Stdio::null()).spawn().unwrap();
    eventually("it is ready", async || gateway.try_run(&["health"], "").await.success).await;
    stop(&server).await;
    eventually("it ends", async || server.try_wait().unwrap().is_some_and(|status| status.success())).await;
}
