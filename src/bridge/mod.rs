//! `postern bridge`: stdio to a remote Postern, for editors that speak nothing else.
//!
//! Messages cross as text, since rmcp's types would round numbers and drop fields. rmcp does the OAuth.

mod browser;
mod callback;
mod credentials;
mod exchange;
mod listen;
mod mirror;
mod oauth;
mod outgoing;
mod relay;
mod remote;
mod session;
mod stdio;
mod token_file;

use anyhow::{Context, Result, ensure};
use url::Url;

use crate::net;
use credentials::Credentials;
use remote::Remote;

#[derive(clap::Args)]
#[command(after_help = "Signs in through the browser, unless POSTERN_TOKEN holds a token.")]
pub struct Bridge {
    /// The MCP endpoint, such as https://mcp.example.com/mcp
    url: String,
}

impl Bridge {
    pub async fn run(self) -> Result<()> {
        let url = safe_url(&self.url).context("cannot use this URL")?;
        let credentials = Credentials::for_endpoint(&url)?;
        relay::run(Remote::new(url, credentials)?).await;
        Ok(())
    }
}

/// A URL that a token or a password may be sent to.
fn safe_url(text: &str) -> Result<Url> {
    let mut url = Url::parse(text)?;
    let is_private = url.scheme() == "https" || (url.scheme() == "http" && net::is_loopback(&url));
    ensure!(is_private, "it must be https, or http on loopback");
    ensure!(url.username().is_empty() && url.password().is_none(), "it must not hold a user name or password");
    url.set_fragment(None);
    Ok(url)
}

fn client_for(url: &Url) -> reqwest::ClientBuilder {
    net::Egress::default().client_for(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        for url in ["https://mcp.example/mcp", "http://localhost:1/mcp", "http://127.0.0.1/mcp", "http://[::1]/mcp"] {
            assert!(safe_url(url).is_ok(), "{url}");
        }
        for url in ["http://mcp.example", "http://localhost.example", "https://a:b@mcp.example", "file:///mcp", "mcp"] {
            assert!(safe_url(url).is_err(), "{url}");
        }
    }
}
