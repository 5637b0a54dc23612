//! Settings for running behind a proxy, and for being watched.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

/// One address, or a range of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Proxy(IpNet);

impl Proxy {
    pub fn has(&self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }
}

impl TryFrom<String> for Proxy {
    type Error = String;

    fn try_from(text: String) -> Result<Proxy, String> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Proxy).map_err(|_| format!("{text:?} is not an address or a range such as \"10.0.0.0/8\""))
    }
}

/// Where spans are posted.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct OtlpEndpoint(pub Url);

impl TryFrom<String> for OtlpEndpoint {
    type Error = &'static str;

    /// People give the collector, or its whole endpoint.
    fn try_from(text: String) -> Result<OtlpEndpoint, Self::Error> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("must be a URL such as http://127.0.0.1:4318")?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/v1/traces").to_owned();
        url.set_path(&format!("{base}/v1/traces"));
        Ok(OtlpEndpoint(url))
    }
}
