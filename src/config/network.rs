//! `[network]`: the way out, and the private addresses that fetches may reach.

use std::path::PathBuf;

use ipnet::IpNet;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use crate::net::Egress;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    pub clients: Vec<IpNet>,
    pub pages: Vec<IpNet>,
    pub provider: Vec<IpNet>,
    pub upstreams: Vec<IpNet>,
    proxy: Option<SecretString>,
    no_proxy: Option<Vec<String>>,
    ca_file: Option<PathBuf>,
    #[serde(skip)]
    pub egress: Egress,
}

impl Network {
    /// `no_proxy` is the environment's. `Err` is a key, and what is wrong with its value.
    pub(super) fn load_egress(&mut self, no_proxy: Option<&String>) -> Result<(), (&'static str, String)> {
        let proxy = self.proxy.as_ref().map(|proxy| proxy.expose_secret().trim()).filter(|proxy| !proxy.is_empty());
        let parse = |proxy: &str| Url::parse(proxy).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let not_a_url = || ("proxy", "must be a URL such as \"http://proxy.example.com:3128\"".to_owned());
        let proxy = proxy.map(|proxy| parse(proxy).ok_or_else(not_a_url)).transpose()?;
        if proxy.is_none() && self.no_proxy.is_some() {
            return Err(("no_proxy", "goes only with `proxy`".into()));
        }
        let no_proxy = self.no_proxy.clone().unwrap_or_else(|| no_proxy.cloned().into_iter().collect());
        let file = self.ca_file.as_ref().map(std::fs::read).transpose();
        let file = file.map_err(|error| ("ca_file", format!("cannot be read: {error}")))?;
        self.egress = Egress::new(proxy, &no_proxy, file.as_deref()).map_err(|why| ("ca_file", why.into()))?;
        Ok(())
    }
}
