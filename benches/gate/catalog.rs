//! What grows with the number of tools: their first listing, and the roles page.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::call::{Call, Era};
use crate::gateway::Gateway;
use crate::setting;
use crate::wrk::Figures;

const FEWER: usize = 500;
const TOOLS_PER_RULE: usize = 10;

pub async fn measure(echo: SocketAddr) -> Result<()> {
    let mut times = [(); 2].map(|()| [(); 3].map(|()| Figures::default()));
    for _ in 0..setting("BENCH_ROUNDS", 5)? {
        for (tools, times) in [FEWER, 10 * FEWER].into_iter().zip(&mut times) {
            let round = round(echo, tools).await?;
            times.iter_mut().zip(round).for_each(|(all, time)| all.0.push(time.as_secs_f64() * 1000.0));
        }
    }
    println!("| Milliseconds | {FEWER} tools | {} tools | Ratio |\n|---|---|---|---|", 10 * FEWER);
    let names = ["From adding the upstream until its tools are stored", "Their first `tools/list`", "The roles page"];
    for ((name, small), large) in names.iter().zip(&times[0]).zip(&times[1]) {
        println!("| {name} | {small:.1} | {large:.1} | {:.1} |", large.over(small));
    }
    Ok(())
}

async fn round(echo: SocketAddr, tools: usize) -> Result<[Duration; 3]> {
    let gateway = Gateway::start(echo, 0, None, "").await?;
    let (server, last) = (&gateway.server, format!("many_read{}", tools - 1));
    let rule = |n: usize| format!("{{ tools = \"many_read{n}?\", decision = \"deny\" }},");
    let rules = String::from_iter((0..tools / TOOLS_PER_RULE).map(rule));
    std::fs::write(
        server.postern.folder().join("many.toml"),
        format!("[roles.limited]\nread = \"allow\"\nrules = [{rules}]"),
    )?;
    server.postern.run(&["policy", "apply", "many.toml"], "")?;

    let started = Instant::now();
    server.postern.run(&["upstream", "add", "many", &format!("http://{echo}/modern/{tools}")], "")?;
    let stored = started.elapsed();
    // The server follows the command within a second.
    tokio::time::sleep(Duration::from_secs(2)).await;

    let started = Instant::now();
    gateway.ask(&Call::list().request(&gateway.door(Era::Modern)), "\"name\":\"postern_status\"").and_then(
        |(_, list)| {
            ensure!(list.contains(&last), "the tools are not listed");
            Ok(())
        },
    )?;
    let listed = started.elapsed();

    server.get("/admin/roles").await?;
    let started = Instant::now();
    ensure!(server.get("/admin/roles").await?.contains("limited"), "the role is not shown");
    Ok([stored, listed, started.elapsed()])
}
