//! Two gateways side by side, one with ten times the users, tools or records.

use std::net::SocketAddr;

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, digest};

use crate::call::{Call, Door, Era};
use crate::common::server::ADMIN;
use crate::gateway::Gateway;
use crate::wrk::{self, Load};
use crate::{CONNECTIONS, is_wanted};

pub async fn measure(echo: SocketAddr) -> Result<()> {
    println!("| From | To | Calls/s before | After | Ratio |\n|---|---|---|---|---|");
    compare(echo, 1000, "users", with_users).await?;
    compare(echo, 500, "tools", with_tools).await?;
    compare(echo, 1_000_000, "records", with_records).await
}

async fn compare(
    echo: SocketAddr,
    fewer: usize,
    what: &str,
    start: impl AsyncFn(SocketAddr, usize) -> Result<(Gateway, Load)>,
) -> Result<()> {
    if !is_wanted(what) {
        return Ok(());
    }
    let (mut small, mut large) = (start(echo, fewer).await?, start(echo, 10 * fewer).await?);
    let [before, after] = wrk::alternate([&small.1, &large.1], CONNECTIONS)?;
    small.0.account_for(&before).await?;
    large.0.account_for(&after).await?;
    let (before, after) = (before.per_second, after.per_second);
    println!("| {fewer} {what} | {} | {before} | {after} | {:.2} |", 10 * fewer, after.over(&before));
    Ok(())
}

/// Each has a script's token, and they all call in turn.
async fn with_users(echo: SocketAddr, count: usize) -> Result<(Gateway, Load)> {
    let mut gateway = Gateway::start(echo, 0, None, "").await?;
    let tokens = Vec::from_iter(scattered(count).map(|n| (n, format!("pst_{n:043}"))));
    let rows = tokens.iter().map(|(n, token)| {
        let hash = hex::encode(digest(&SHA256, token.as_bytes()));
        format!(
            "INSERT INTO users (id, email, created_at) VALUES ('{n}', '{n}.{ADMIN}', 0);
             INSERT INTO user_roles (user_id, role) VALUES ('{n}', 'admin');
             INSERT INTO grants (id, user_id, token_hash, name, scope, generation, created_at, refreshed_at, expires_at)
             VALUES ('{n}', '{n}', '{hash}', 'Script', 'write', 0, 0, 0, {});",
            i64::MAX / 2
        )
    });
    gateway.database.run(format!("BEGIN; {} COMMIT", String::from_iter(rows))).await?;
    let (call, door) = (Call::new(Era::Modern, "read", 100), gateway.door(Era::Modern));
    let requests = Vec::from_iter(tokens.into_iter().map(|(_, token)| call.request(&Door { token, ..door.clone() })));
    // A token's first use looks it up.
    let expected = call.expected(&door);
    requests.iter().try_for_each(|request| gateway.ask(request, &expected).map(drop))?;
    gateway.skip_records().await?;
    let load = Load::new(gateway.serving()?.address, [&expected, ""], requests)?;
    Ok((gateway, load))
}

/// Each is called in turn.
async fn with_tools(echo: SocketAddr, count: usize) -> Result<(Gateway, Load)> {
    let gateway = Gateway::start(echo, count, None, "").await?;
    let (call, door) = (|n: usize| Call::new(Era::Modern, &format!("read{n}"), 100), gateway.door(Era::Modern));
    let requests = scattered(count).map(|n| call(n).request(&door));
    let load = Load::new(gateway.serving()?.address, [&call(0).expected(&door), ""], requests)?;
    Ok((gateway, load))
}

async fn with_records(echo: SocketAddr, count: usize) -> Result<(Gateway, Load)> {
    let mut gateway = Gateway::start(echo, 0, None, "").await?;
    gateway.server.stop();
    let now = gateway.database.number("SELECT MAX(time) FROM audit").await?;
    gateway.database.seed(count.try_into()?, now).await?;
    gateway.database.run("PRAGMA wal_checkpoint(TRUNCATE)".into()).await?;
    gateway.server.serve()?;
    gateway.database.wait_until_indexed().await?;
    gateway.skip_records().await?;
    let load = gateway.load(&Call::new(Era::Modern, "read", 100))?;
    Ok((gateway, load))
}

/// Every number below `count`, in an order that does not favour a cache.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |n| n * 7919 % count)
}
