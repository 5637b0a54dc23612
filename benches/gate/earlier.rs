//! This build beside an earlier one, which `BENCH_EARLIER` names.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::Result;

use crate::call::{Call, Door, Era};
use crate::common::postern::Postern;
use crate::compare::TOOLS;
use crate::gateway::Gateway;
use crate::wrk::{self, Load};
use crate::{CONNECTIONS, is_wanted, programs};

pub struct Pair(pub [Gateway; 2]);

pub async fn measure(echo: SocketAddr) -> Result<()> {
    let Some(earlier) = std::env::var_os("BENCH_EARLIER") else {
        println!("Not measured: BENCH_EARLIER does not name another `postern`.");
        return Ok(());
    };
    let start = async |databases, settings| Pair::start(earlier.as_ref(), echo, databases, settings).await;
    let (modern, legacy) = (Call::new(Era::Modern, "read", 100), Call::new(Era::Legacy, "read", 100));
    println!("| Case | Earlier | This build | Ratio |\n|---|---|---|---|");

    let mut pair = start([None, None], "").await?;
    pair.rates("Reads a second, 2026-07-28", &modern).await?;
    pair.rates("Reads a second, 2025-11-25", &legacy).await?;
    pair.rates("Writes a second", &Call::new(Era::Modern, "write", 100)).await?;
    pair.rates("`tools/list` a second", &Call::list()).await?;
    pair.rates("100 KB payloads a second", &Call::new(Era::Modern, "read", 100_000)).await?;
    pair.latency("Latency added, 2026-07-28, µs", &modern, echo).await?;
    pair.latency("Latency added, 2025-11-25, µs", &legacy, echo).await?;
    pair.0.iter().try_for_each(Gateway::verify)?;

    if let name = "Reads a second, JSON logs"
        && is_wanted(name)
    {
        pair = start([None, None], "log_format = \"json\"").await?;
        pair.rates(name, &modern).await?;
    }
    if let name = "Reads a second, PostgreSQL"
        && is_wanted(name)
    {
        let servers = [programs::postgres()?, programs::postgres()?];
        pair = start(servers.each_ref().map(|(_, url)| Some(url.clone())), "").await?;
        pair.rates(name, &modern).await?;
        pair.0.iter().try_for_each(Gateway::verify)?;
    }
    Ok(())
}

impl Pair {
    async fn start(
        earlier: &Path,
        echo: SocketAddr,
        [first, second]: [Option<String>; 2],
        settings: &str,
    ) -> Result<Pair> {
        let mut other = Postern::new(first.as_deref())?;
        other.program = earlier.canonicalize()?;
        Ok(Pair([
            Gateway::of(other, echo, TOOLS, settings).await?,
            Gateway::start(echo, TOOLS, second.as_deref(), settings).await?,
        ]))
    }

    pub async fn rates(&mut self, name: &str, call: &Call) -> Result<()> {
        if is_wanted(name) {
            let [earlier, own] = wrk::alternate([&self.0[0].load(call)?, &self.0[1].load(call)?], CONNECTIONS)?;
            for (gateway, rounds) in self.0.iter_mut().zip([&earlier, &own]).filter(|_| call.is_audited()) {
                gateway.account_for(rounds).await?;
            }
            let (earlier, own) = (earlier.per_second, own.per_second);
            println!("| {name} | {earlier} | {own} | {:.2} |", own.over(&earlier));
        }
        Ok(())
    }

    async fn latency(&mut self, name: &str, call: &Call, echo: SocketAddr) -> Result<()> {
        if is_wanted(name) {
            let door = Door {
                path: format!("/{}/{TOOLS}", call.era.name()),
                prefix: String::new(),
                ..self.0[0].door(call.era)
            };
            let loads = [&Load::one(echo, call, &door)?, &self.0[0].load(call)?, &self.0[1].load(call)?];
            let [direct, earlier, own] = wrk::alternate(loads, 1)?;
            for (gateway, rounds) in self.0.iter_mut().zip([&earlier, &own]) {
                gateway.account_for(rounds).await?;
            }
            let [earlier, own] =
                [earlier, own].map(|through| through.p50_micros.with(&direct.p50_micros, |a, b| a - b));
            println!("| {name} | {earlier} | {own} | {:.2} |", own.over(&earlier));
        }
        Ok(())
    }
}
