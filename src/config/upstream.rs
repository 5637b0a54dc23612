//! The `[upstreams.NAME]` tables. Their values may be secret, so no message here quotes one.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::SecretString;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

use super::Period;

#[derive(Clone, Deserialize)]
#[serde(try_from = "Table")]
pub struct Upstream {
    pub server: Server,
    pub timeout: Duration,
    pub max_calls: usize,
    /// New and changed tools are withheld until an admin accepts them.
    pub pin: bool,
    /// The server keeps no state, so people may share its processes or its session.
    pub shared: bool,
}

#[derive(Clone)]
pub enum Server {
    Http { url: Url, headers: HeaderMap, oauth: Option<OAuthClient> },
    Stdio(Program),
}

/// Without an id, Postern registers itself.
#[derive(Clone, Default)]
pub struct OAuthClient {
    pub id: Option<String>,
    pub secret: Option<SecretString>,
    pub scopes: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Program {
    pub name: String,
    pub args: Vec<String>,
    pub env: HashMap<String, SecretString>,
    pub cwd: Option<PathBuf>,
    pub user: Option<String>,
    pub sandbox: bool,
    pub max_processes: usize,
    pub idle_timeout: Duration,
}

/// An upstream as the database keeps it, sealed. It has no way to name a command.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Definition {
    pub url: Url,
    pub headers: BTreeMap<String, String>,
    pub auth: Option<Auth>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Option<Vec<String>>,
    pub timeout: Option<String>,
    pub max_calls: Option<NonZeroU16>,
    pub pin: bool,
    #[serde(default)]
    pub shared: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    #[serde(deserialize_with = "http_url")]
    url: Option<Url>,
    #[serde(deserialize_with = "headers")]
    headers: HeaderMap,
    auth: Option<Auth>,
    client_id: Option<String>,
    client_secret: Option<SecretString>,
    scopes: Option<Vec<String>>,
    command: Option<Vec<String>>,
    env: Option<HashMap<String, SecretString>>,
    cwd: Option<PathBuf>,
    user: Option<String>,
    sandbox: Option<bool>,
    max_processes: Option<NonZeroU16>,
    idle_timeout: Option<Period>,
    timeout: Option<Period>,
    max_calls: Option<NonZeroU16>,
    pin: bool,
    shared: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum Auth {
    #[serde(rename = "oauth")]
    OAuth,
}

impl Server {
    pub fn url(&self) -> Option<&Url> {
        match self {
            Server::Http { url, .. } => Some(url),
            Server::Stdio(_) => None,
        }
    }
}

impl Definition {
    pub fn at(url: Url) -> Definition {
        let (headers, auth, client_id, client_secret, scopes, timeout, max_calls, pin, shared) = Default::default();
        Definition { url, headers, auth, client_id, client_secret, scopes, timeout, max_calls, pin, shared }
    }

    /// Checked as a table of the settings file is.
    pub fn settings(&self) -> Result<Upstream, String> {
        let Definition { url, headers, auth, client_id, client_secret, scopes, timeout, max_calls, pin, shared } =
            self.clone();
        Upstream::try_from(Table {
            url: Some(url),
            headers: header_map(headers)?,
            auth,
            client_id,
            client_secret: client_secret.map(Into::into),
            scopes,
            timeout: timeout.map(Period::try_from).transpose()?,
            max_calls,
            pin,
            shared,
            ..Table::default()
        })
    }

    /// Whether the URLs differ at most in their credentials and query.
    pub fn has_address_of(&self, other: &Definition) -> bool {
        self.url.origin() == other.url.origin() && self.url.path() == other.url.path()
    }
}

impl TryFrom<Table> for Upstream {
    type Error = String;

    fn try_from(table: Table) -> Result<Upstream, String> {
        let (is_http, is_stdio, is_oauth) = (table.url.is_some(), table.command.is_some(), table.auth.is_some());
        let needs = [
            ("headers", !table.headers.is_empty(), "url", is_http),
            ("auth", is_oauth, "url", is_http),
            ("client_id", table.client_id.is_some(), "auth", is_oauth),
            ("client_secret", table.client_secret.is_some(), "client_id", table.client_id.is_some()),
            ("scopes", table.scopes.is_some(), "auth", is_oauth),
            ("env", table.env.is_some(), "command", is_stdio),
            ("cwd", table.cwd.is_some(), "command", is_stdio),
            ("user", table.user.is_some(), "command", is_stdio),
            ("sandbox", table.sandbox.is_some(), "command", is_stdio),
            ("max_processes", table.max_processes.is_some(), "command", is_stdio),
            ("idle_timeout", table.idle_timeout.is_some(), "command", is_stdio),
        ];
        if let Some((key, _, needed, _)) = needs.into_iter().find(|(_, is_set, _, is_met)| *is_set && !is_met) {
            return Err(format!("`{key}` goes only with `{needed}`"));
        }
        if is_oauth && table.headers.contains_key(http::header::AUTHORIZATION) {
            return Err("an Authorization header cannot go with `auth`".into());
        }
        let count = |set: Option<NonZeroU16>, default: usize| set.map_or(default, |count| count.get().into());
        let server = match (table.url, table.command.as_deref()) {
            (Some(url), None) => {
                let client = OAuthClient { id: table.client_id, secret: table.client_secret, scopes: table.scopes };
                Server::Http { url, headers: table.headers, oauth: is_oauth.then_some(client) }
            }
            (None, Some([name, args @ ..])) => Server::Stdio(Program {
                name: name.clone(),
                args: args.to_vec(),
                env: table.env.unwrap_or_default(),
                cwd: table.cwd,
                user: table.user,
                sandbox: table.sandbox.unwrap_or(true),
                max_processes: count(table.max_processes, if table.shared { 4 } else { 64 }),
                idle_timeout: table.idle_timeout.unwrap_or(Period::minutes(10)).0,
            }),
            _ => return Err("needs either a `url` or a `command` that names a program".into()),
        };
        let timeout = table.timeout.unwrap_or(Period::seconds(120)).0;
        Ok(Upstream { server, timeout, max_calls: count(table.max_calls, 256), pin: table.pin, shared: table.shared })
    }
}

impl std::fmt::Debug for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Upstream").finish_non_exhaustive()
    }
}

fn http_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let url =
        Url::parse(&String::deserialize(deserializer)?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(Some).ok_or_else(|| D::Error::custom("must be an http:// or https:// URL"))
}

fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
    header_map(BTreeMap::deserialize(deserializer)?).map_err(D::Error::custom)
}

fn header_map(pairs: BTreeMap<String, String>) -> Result<HeaderMap, String> {
    let header = |(name, value): (String, String)| {
        let key = HeaderName::try_from(&name).map_err(|_| format!("{name:?} is not a header name"))?;
        let own = ["content-type", "content-length", "transfer-encoding", "mcp-session-id", "mcp-protocol-version"];
        if own.contains(&key.as_str()) {
            return Err(format!("{name} is set by Postern itself"));
        }
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| format!("the value of {name} has a line break or control character"))?;
        value.set_sensitive(true);
        Ok((key, value))
    };
    pairs.into_iter().map(header).collect()
}

/// Has no underscore, so `UPSTREAM_TOOL` splits in only one way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct UpstreamName(pub String);

impl TryFrom<String> for UpstreamName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<UpstreamName, Self::Error> {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        if ["postern", "board", "notes"].contains(&name.as_str()) {
            Err("this name is reserved for a built-in server")
        } else if name.len() <= 32 && name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(allowed) {
            Ok(UpstreamName(name))
        } else {
            Err("a name is a lowercase letter, then up to 31 lowercase letters, digits or hyphens")
        }
    }
}
