//! The whole gate beside a plain proxy: `cargo bench --bench gate`. Words after `--` choose parts.
//!
//! `docs/internals/performance.md` explains the method.

mod call;
mod catalog;
#[path = "../common/mod.rs"]
mod common;
mod compare;
mod earlier;
mod echo;
mod footprint;
mod gateway;
mod guards;
mod programs;
mod scale;
mod wrk;

use anyhow::{Context, Result, bail};

const CONNECTIONS: u64 = 32;
const PARTS: [&str; 9] =
    ["rates", "guards", "latency", "postgres", "fastmcp", "earlier", "scale", "catalog", "footprint"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let echo = echo::start()?;
    for part in if chosen.is_empty() { PARTS.map(String::from).into() } else { chosen } {
        println!("\n## {part}\n");
        match part.as_str() {
            "rates" => compare::rates(echo).await?,
            "guards" => guards::measure(echo).await?,
            "latency" => compare::latency(echo).await?,
            "postgres" => compare::postgres(echo).await?,
            "fastmcp" => compare::fastmcp(echo).await?,
            "earlier" => earlier::measure(echo).await?,
            "catalog" => catalog::measure(echo).await?,
            "scale" => scale::measure(echo).await?,
            "footprint" => footprint::measure(echo).await?,
            _ => bail!("there is no such part; there are {}", PARTS.join(", ")),
        }
    }
    Ok(())
}

fn setting(name: &str, default: u64) -> Result<u64> {
    let Ok(value) = std::env::var(name) else { return Ok(default) };
    value.parse().map(std::num::NonZero::get).with_context(|| format!("{name} must be a number above 0"))
}

/// `BENCH_CASE` keeps only the cases whose names hold it.
fn is_wanted(case: &str) -> bool {
    case.contains(&std::env::var("BENCH_CASE").unwrap_or_default())
}
