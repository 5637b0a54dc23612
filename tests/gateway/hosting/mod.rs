//! What an operator relies on, as far as one process shows it. `tests/hosted` has replicas and faults.

mod backup;
mod formats;
mod keys;
mod killed;
mod leaks;
mod log;
#[cfg(target_os = "linux")]
mod memory;
mod old_keys;
mod overload;
mod retention;
mod stopping;
mod tracing;
mod watching;

use crate::harness::*;

const NEW_KEY: &str = "a new master key of more than 32 characters";
const WITH_METRICS: &str = "metrics_listen = \"127.0.0.1:0\"\n";

async fn get(url: &str) -> Answer {
    Answer::to(http().get(url)).await
}

/// `series` is spelled as the text format does, with its labels in alphabetical order.
async fn metric(gateway: &Gateway, series: &str) -> f64 {
    let text = get(gateway.metrics_url.as_ref().unwrap()).await.text;
    let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
}

fn give_master_key(gateway: &Gateway, key: &str) {
    std::fs::create_dir_all(gateway.path("postern-data")).unwrap();
    gateway.write("postern-data/master.key", key);
}

fn master_key(gateway: &Gateway) -> String {
    std::fs::read_to_string(gateway.path("postern-data/master.key")).unwrap()
}
