//! The `postern` command.

mod classify;
mod folder;
mod people;
mod start;

use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

use crate::harness::*;

/// Runs a command that must fail with one line and no output, and gives the line.
async fn failure(command: &mut Command) -> String {
    let output =
        tokio::time::timeout(Duration::from_secs(60), command.output()).await.expect("it kept running").unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{command:?}: {said}");
    assert!(said.starts_with("error: ") && said.lines().count() == 1, "{command:?}: {said}");
    said
}

async fn listed(gateway: &Gateway, args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&gateway.run(&[args, &["--json"]].concat()).await).unwrap()
}
