//! Settings: what they are and what they default to.

mod audit;
mod board;
pub mod document;
mod limits;
mod load;
mod network;
mod notes;
mod notify;
mod oidc;
mod openapi;
mod operations;
mod package;
mod provider;
mod units;
mod upstream;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use secrecy::SecretString;
use serde::Deserialize;

pub use audit::{Ship, ShipFormat};
pub use board::LiveBoard;
pub use document::Written;
pub use limits::{Lifetimes, Limits};
pub use network::Network;
pub use notes::{ApiUrl, Embedding, Llm, Notes};
pub use notify::Notify;
pub use oidc::Oidc;
pub use openapi::{Location, OpenApi};
pub use operations::{LogFormat, OtlpEndpoint, Proxy};
pub use provider::Provider;
pub use units::{Origin, Period, PublicUrl, Rate};
pub use upstream::{Auth, Definition, KeyPlace, OAuthClient, Program, Server, Upstream, UpstreamName, UpstreamTables};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    public_url: Option<PublicUrl>,
    pub data_dir: PathBuf,
    pub database_url: Option<SecretString>,
    pub allowed_origins: Vec<Origin>,
    pub trusted_proxies: Vec<Proxy>,
    pub metrics_listen: Option<SocketAddr>,
    pub log_format: LogFormat,
    pub otlp_endpoint: Option<OtlpEndpoint>,
    pub builtin: Vec<Builtin>,
    pub retry_wait: Period,
    pub refresh_grace: Period,
    pub local_passwords: bool,
    /// Editors may name themselves by a URL, which Postern must then fetch.
    pub client_documents: bool,
    pub oidc: Option<Oidc>,
    /// As they were at the start. `upstream::Upstreams` has those in force.
    pub upstreams: UpstreamTables,
    pub boards: BTreeMap<String, LiveBoard>,
    pub notes: Notes,
    pub limits: Limits,
    pub lifetimes: Lifetimes,
    pub network: Network,
    pub notify: Notify,
    pub audit: audit::Audit,
    /// Where these settings were read from, or would have been.
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(skip)]
    pub written: BTreeMap<String, Written>,
    /// Only ever from the environment, so that it is not saved beside the data by accident.
    #[serde(skip)]
    pub master_key: Option<SecretString>,
    /// Opens what is not yet sealed under `master_key`, during a rotation.
    #[serde(skip)]
    pub previous_master_key: Option<SecretString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Builtin {
    Board,
    Notes,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            public_url: None,
            data_dir: "postern-data".into(),
            database_url: None,
            allowed_origins: Vec::new(),
            trusted_proxies: Vec::new(),
            metrics_listen: None,
            log_format: LogFormat::Text,
            otlp_endpoint: None,
            builtin: vec![Builtin::Board, Builtin::Notes],
            retry_wait: Period::seconds(2),
            refresh_grace: Period::minutes(5),
            local_passwords: true,
            client_documents: true,
            oidc: None,
            upstreams: BTreeMap::new(),
            boards: BTreeMap::new(),
            notes: Notes::default(),
            limits: Limits::default(),
            lifetimes: Lifetimes::default(),
            network: Network::default(),
            notify: Notify::default(),
            audit: audit::Audit::default(),
            file: PathBuf::new(),
            written: BTreeMap::new(),
            master_key: None,
            previous_master_key: None,
        }
    }
}

impl Config {
    /// The origin that every advertised URL starts with, without a trailing slash.
    pub fn public_url(&self) -> String {
        if let Some(url) = &self.public_url {
            return url.as_str().to_owned();
        }
        // Browsers leave the default port out of `Origin`.
        let url = format!("http://{}", self.own_address());
        url.strip_suffix(":80").unwrap_or(&url).to_owned()
    }

    /// Where this machine reaches the server.
    pub fn own_address(&self) -> SocketAddr {
        match self.listen.ip().is_unspecified() {
            true => (Ipv4Addr::LOCALHOST, self.listen.port()).into(),
            false => self.listen,
        }
    }
}
