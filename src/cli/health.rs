//! `postern health`, for an image that has no other program to ask with.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use crate::config::Config;
use crate::net;
use crate::util::output;

pub async fn run(config: &Config) -> Result<()> {
    let address = config.own_address();
    let client = net::client().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(4)).build()?;
    let reply = client.get(format!("http://{address}/readyz")).send().await;
    let reply = reply.map_err(|error| anyhow!("no gateway answers at {address}: {}", net::cause(error)))?;
    let (status, text) = (reply.status(), net::read_reply(reply, net::SMALL_BODY).await?);
    ensure!(status.is_success(), "{address} answers {status}: {:.200}", String::from_utf8_lossy(&text).trim());
    Ok(output::line("ready")?)
}
