//! A role with both guards beside one with none.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;

use crate::call::{Call, Era};
use crate::compare::TOOLS;
use crate::earlier::Pair;
use crate::gateway::{Gateway, POLICY};

const GUARDS: &str = r#"[roles.admin]
guard = { destinations = "confirm", secrets = "mask", known = ["example.com"] }"#;
/// Each line makes both guards look closer. Its addresses are known, so that the call is not stopped.
const BUSY: &str = "On 2026-03-14 ann@example.com fixed src/gate/mod.rs in 9fceb02d0ae598e95dc970b74767f19372d61af8, \
    see https://git.example.com/shop/pull/1187 for why.\n";

pub async fn measure(echo: SocketAddr) -> Result<()> {
    let mut pair = Pair([Gateway::start(echo, TOOLS, None, "").await?, Gateway::start(echo, TOOLS, None, "").await?]);
    let guarded = &pair.0[1].server.postern;
    std::fs::write(guarded.folder().join("policy.toml"), POLICY.replacen("[roles.admin]", GUARDS, 1))?;
    guarded.run(&["policy", "apply", "policy.toml"], "")?;
    tokio::time::sleep(Duration::from_secs(1)).await;

    println!("| Case | No guard | Both | Ratio |\n|---|---|---|---|");
    pair.rates("Small reads", &Call::new(Era::Modern, "read", 100)).await?;
    pair.rates("100 KB each way", &Call::new(Era::Modern, "read", 100_000)).await?;
    pair.rates("1 MB each way", &Call::new(Era::Modern, "read", 1_000_000)).await?;
    pair.rates("Small reads with addresses", &Call::repeating(BUSY, Era::Modern, "read", BUSY.len() + 13)).await?;
    pair.rates(
        "100 KB each way, full of addresses",
        &Call::repeating(BUSY, Era::Modern, "read", 650 * BUSY.len() + 13),
    )
    .await?;
    pair.0.iter().try_for_each(Gateway::verify)
}
