//! Postern beside nginx.

use std::net::SocketAddr;
use std::os::unix::fs::FileExt;
use std::time::Instant;

use anyhow::Result;

use crate::call::{Call, Door, Era};
use crate::common::postern::new_folder;
use crate::gateway::{Gateway, RULED};
use crate::programs::{self, Program};
use crate::wrk::{self, Figures, Load, Rounds};
use crate::{CONNECTIONS, is_wanted};

pub const TOOLS: usize = 97;
const RATES: &str = "| Case | nginx, calls/s | Postern, calls/s | Of nginx |\n|---|---|---|---|";

struct Baseline {
    echo: SocketAddr,
    nginx: Program,
}

impl Baseline {
    fn start(echo: SocketAddr) -> Result<Baseline> {
        Ok(Baseline { echo, nginx: programs::nginx(&[echo])? })
    }

    /// Straight to the upstream, and through nginx. Both carry the token that Postern is sent.
    fn loads(&self, call: &Call, gateway: &Gateway) -> Result<[Load; 2]> {
        let door =
            Door { path: format!("/{}/{TOOLS}", call.era.name()), prefix: String::new(), ..gateway.door(call.era) };
        Ok([Load::one(self.echo, call, &door)?, Load::one(self.nginx.address, call, &door)?])
    }

    /// Prints a row, and gives the rounds of `load`.
    fn compare(&self, name: &str, call: &Call, gateway: &Gateway, load: &Load, connections: u64) -> Result<Rounds> {
        let [nginx, other] = wrk::alternate([&self.loads(call, gateway)?[1], load], connections)?;
        let (base, own) = (&nginx.per_second, &other.per_second);
        println!("| {name} | {base} | {own} | {:.3} |", own.over(base));
        Ok(other)
    }
}

pub async fn rates(echo: SocketAddr) -> Result<()> {
    let (baseline, mut gateway) = (Baseline::start(echo)?, Gateway::start(echo, TOOLS, None, "").await?);
    let modern = |tool: &str, bytes: usize| Call::new(Era::Modern, tool, bytes);
    let cases = [
        ("Read, 2026-07-28", modern("read", 100), CONNECTIONS),
        ("Read, 2025-11-25", Call::new(Era::Legacy, "read", 100), CONNECTIONS),
        ("Read under a rule with a condition", modern(RULED, 100), CONNECTIONS),
        ("Write", modern("write", 100), CONNECTIONS),
        ("Streamed reply", modern("stream", 100), CONNECTIONS),
        ("`tools/list`", Call::list(), CONNECTIONS),
        ("100 KB each way", modern("read", 100_000), CONNECTIONS),
        ("4 MiB each way, 4 connections", modern("read", 4 << 20), 4),
    ];
    let mut peaks = Vec::new();
    println!("{RATES}");
    for (name, call, connections) in cases.iter().filter(|(name, ..)| is_wanted(name)) {
        let rounds = baseline.compare(name, call, &gateway, &gateway.load(call)?, *connections)?;
        if call.is_audited() {
            gateway.account_for(&rounds).await?;
        }
        peaks.push(format!("| {name} | {:.0} |", gateway.memory("VmHWM")?));
    }
    if let name = "Read, with JSON logs"
        && is_wanted(name)
    {
        let (mut logging, call) =
            (Gateway::start(echo, TOOLS, None, "log_format = \"json\"").await?, modern("read", 100));
        logging.account_for(&baseline.compare(name, &call, &logging, &logging.load(&call)?, CONNECTIONS)?).await?;
    }
    println!("\n| By the end of | Most memory, MB |\n|---|---|\n{}", peaks.join("\n"));
    println!("\nA sync of this disk takes {} µs.", sync_time()?);
    gateway.verify()
}

pub async fn latency(echo: SocketAddr) -> Result<()> {
    let (baseline, mut gateway) = (Baseline::start(echo)?, Gateway::start(echo, TOOLS, None, "").await?);
    println!("| Case | Direct, µs | nginx adds | Postern adds | Times nginx |\n|---|---|---|---|---|");
    let cases = [
        ("Read, 2026-07-28", Era::Modern, "read"),
        ("Read, 2025-11-25", Era::Legacy, "read"),
        ("Write", Era::Modern, "write"),
    ];
    for (name, era, tool) in cases.into_iter().filter(|(name, ..)| is_wanted(name)) {
        let call = Call::new(era, tool, 100);
        let [direct, nginx] = baseline.loads(&call, &gateway)?;
        let [direct, nginx, postern] = wrk::alternate([&direct, &nginx, &gateway.load(&call)?], 1)?;
        gateway.account_for(&postern).await?;
        let [base, own] = [nginx, postern].map(|through| through.p50_micros.with(&direct.p50_micros, |a, b| a - b));
        println!("| {name} | {} | {base} | {own} | {:.1} |", direct.p50_micros, own.over(&base));
    }
    gateway.verify()
}

pub async fn postgres(echo: SocketAddr) -> Result<()> {
    let (baseline, (_postgres, url)) = (Baseline::start(echo)?, programs::postgres()?);
    let mut gateway = Gateway::start(echo, TOOLS, Some(&url), "").await?;
    let [read, write] = ["read", "write"].map(|tool| Call::new(Era::Modern, tool, 100));
    println!("{RATES}");
    for (name, call) in [("Read, one replica", &read), ("Write, one replica", &write)] {
        gateway.account_for(&baseline.compare(name, call, &gateway, &gateway.load(call)?, CONNECTIONS)?).await?;
    }
    let others = [gateway.server.postern.serve()?, gateway.server.postern.serve()?];
    let balancer = programs::nginx(&[gateway.serving()?.address, others[0].address, others[1].address])?;
    let load = Load::one(balancer.address, &read, &gateway.door(Era::Modern))?;
    let rounds = baseline.compare("Read, three replicas behind nginx", &read, &gateway, &load, CONNECTIONS)?;
    gateway.account_for(&rounds).await?;
    gateway.verify()
}

pub async fn fastmcp(echo: SocketAddr) -> Result<()> {
    let Some(program) = std::env::var_os("BENCH_FASTMCP") else {
        println!("Not measured: BENCH_FASTMCP does not name a `fastmcp` program.");
        return Ok(());
    };
    let (baseline, gateway) = (Baseline::start(echo)?, Gateway::start(echo, TOOLS, None, "").await?);
    let proxy = programs::fastmcp(program.as_ref(), &format!("http://{echo}/modern/0"))?;
    let call = Call::new(Era::Modern, "read", 100);
    let load = Load::one(proxy.address, &call, &Door { prefix: String::new(), ..gateway.door(Era::Modern) })?;
    println!("{}", RATES.replace("Postern", "FastMCP"));
    // With more, the warm-up ends before its first reply.
    baseline.compare("Read, 4 connections", &call, &gateway, &load, 4).map(drop)
}

/// Of one page, written in place as a log that is reused is.
fn sync_time() -> Result<Figures> {
    let folder = new_folder()?;
    let file = std::fs::File::create(folder.path().join("file"))?;
    let time = |_| {
        let started = Instant::now();
        file.write_all_at(&[1; 4096], 0).and_then(|()| file.sync_all())?;
        Ok(started.elapsed().as_secs_f64() * 1e6)
    };
    Ok(Figures((0..201).map(time).collect::<Result<_>>()?))
}
