//! Rounds of load from wrk.

use std::fmt;
use std::io::Write;
use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use crate::call::{Call, Door};
use crate::setting;

pub struct Load {
    address: SocketAddr,
    file: NamedTempFile,
}

#[derive(Default)]
pub struct Rounds {
    /// Right replies, those of the warm-up too.
    pub answered: u64,
    /// The most calls that can have been under way when wrk hung up.
    pub abandoned: u64,
    pub per_second: Figures,
    pub p50_micros: Figures,
}

/// One for each round.
#[derive(Default)]
pub struct Figures(pub Vec<f64>);

impl Load {
    pub fn one(address: SocketAddr, call: &Call, door: &Door) -> Result<Load> {
        Load::new(address, [&call.expected(door), call.also_expected()], [call.request(door)])
    }

    pub fn new(address: SocketAddr, expected: [&str; 2], requests: impl IntoIterator<Item = String>) -> Result<Load> {
        let mut file = NamedTempFile::new()?;
        expected.map(String::from).into_iter().chain(requests).try_for_each(|part| write!(file, "{part}\x0c"))?;
        Ok(Load { address, file })
    }

    /// Fails if any reply is wrong. Gives calls a second and the median time.
    fn run(&self, connections: u64, seconds: u64, rounds: &mut Rounds) -> Result<(f64, f64)> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/gate/wrk.lua");
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", "--timeout=30s", &format!("-c{connections}"), &format!("-d{seconds}s"), "-s", script]);
        wrk.arg(format!("http://{}", self.address)).arg(self.file.path());
        let output = wrk.output().context("cannot run wrk")?;
        let output = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let counts = output.lines().find_map(|line| line.strip_prefix("counted ")).unwrap_or_default();
        let counts = Vec::from_iter(counts.split(' ').filter_map(|count| count.parse::<u64>().ok()));
        let [right, failed, micros, p50] = counts[..] else { bail!("wrk failed: {output}") };
        ensure!(failed == 0 && right > 0, "{failed} calls failed: {output}");
        rounds.answered += right;
        rounds.abandoned += connections;
        Ok((right as f64 * 1e6 / micros as f64, p50 as f64))
    }
}

/// The loads take turns, so that a slow spell of the machine falls on all of them.
pub fn alternate<const N: usize>(loads: [&Load; N], connections: u64) -> Result<[Rounds; N]> {
    let mut all = loads.map(|_| Rounds::default());
    for round in 0..=setting("BENCH_ROUNDS", 5)? {
        for (load, rounds) in loads.iter().zip(&mut all) {
            let is_warm_up = round == 0;
            let seconds = if is_warm_up { 1 } else { setting("BENCH_SECONDS", 2)? };
            let (per_second, p50) = load.run(connections, seconds, rounds)?;
            rounds.per_second.0.extend((!is_warm_up).then_some(per_second));
            rounds.p50_micros.0.extend((!is_warm_up).then_some(p50));
        }
    }
    Ok(all)
}

impl Figures {
    /// Round by round.
    pub fn with(&self, other: &Figures, combine: fn(f64, f64) -> f64) -> Figures {
        Figures(self.0.iter().zip(&other.0).map(|(own, other)| combine(*own, *other)).collect())
    }

    pub fn over(&self, other: &Figures) -> Figures {
        self.with(other, |own, other| own / other)
    }
}

/// The median, and the range in brackets.
impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut sorted, places) = (self.0.clone(), f.precision().unwrap_or(0));
        sorted.sort_by(f64::total_cmp);
        let (least, median, most) = (sorted[0], sorted[sorted.len() / 2], sorted[sorted.len() - 1]);
        write!(f, "{median:.places$} ({least:.places$}–{most:.places$})")
    }
}
