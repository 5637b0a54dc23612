//! The `[upstreams.NAME]` tables. Their values may be secret, so no message here quotes one.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use http::header::{AUTHORIZATION, HOST};
use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::SecretString;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

use super::oidc::OWN_PARAMETERS;
use super::{Location, OpenApi, Period, Written};

pub type UpstreamTables = BTreeMap<UpstreamName, Upstream>;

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
    /// Present where each person enters an API key of their own.
    pub key: Option<KeyPlace>,
    /// The audit keeps what its calls return.
    pub record_results: bool,
    /// Present for a service that speaks no MCP.
    pub openapi: Option<OpenApi>,
    /// Its table in the settings file.
    pub written: Written,
}

/// How a person's key reaches the server.
#[derive(Clone)]
pub enum KeyPlace {
    Header { name: HeaderName, prefix: String },
    Variable(String),
}

#[derive(Clone)]
pub enum Server {
    Http { url: Url, headers: HeaderMap, oauth: Option<Box<OAuthClient>> },
    Stdio(Program),
}

/// Without an id, Postern registers itself.
#[derive(Clone, Default)]
pub struct OAuthClient {
    pub id: Option<String>,
    pub secret: Option<SecretString>,
    pub scopes: Option<Vec<String>>,
    /// Added to the authorization request. An empty one is left out.
    pub parameters: BTreeMap<String, String>,
    /// What the authorization server's metadata may call itself, besides its own address.
    pub issuer: Option<String>,
    /// It checks PKCE with S256, although its metadata does not say so.
    pub assume_pkce: bool,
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
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    pub issuer: Option<String>,
    #[serde(default)]
    pub assume_pkce: bool,
    pub key_header: Option<String>,
    pub key_prefix: Option<String>,
    #[serde(default)]
    pub record_results: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub openapi: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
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
    parameters: BTreeMap<String, String>,
    issuer: Option<String>,
    assume_pkce: bool,
    key_header: Option<String>,
    key_prefix: Option<String>,
    key_env: Option<String>,
    record_results: bool,
    openapi: Option<String>,
    include: Option<Vec<String>>,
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
#[serde(rename_all = "lowercase")]
pub enum Auth {
    OAuth,
    Key,
}

impl Upstream {
    /// Whether each person connects an account of their own.
    pub fn has_own_accounts(&self) -> bool {
        self.key.is_some() || matches!(self.server, Server::Http { oauth: Some(_), .. })
    }

    pub fn document_url(&self) -> Option<&Url> {
        if let Location::Url(url) = &self.openapi.as_ref()?.document { Some(url) } else { None }
    }
}

impl Table {
    fn key_place(&self) -> Result<KeyPlace, String> {
        if self.shared {
            return Err("`shared` cannot go with `auth = \"key\"`, since each person needs their own session".into());
        }
        if self.command.is_some() {
            let is_name =
                |name: &&String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let name =
                self.key_env.as_ref().filter(is_name).ok_or("`key_env` must name the variable that carries the key")?;
            return match self.env.iter().flatten().any(|(own, _)| own == name) {
                true => Err(format!("`env` cannot have {name}, which carries each person's key")),
                false => Ok(KeyPlace::Variable(name.clone())),
            };
        }
        let name = header_name(self.key_header.as_deref().unwrap_or("Authorization"))?;
        if name == HOST {
            return Err("`key_header` cannot be Host".into());
        }
        if self.headers.contains_key(&name) {
            return Err(format!("`headers` cannot have {name}, which carries each person's key"));
        }
        let prefix = self.key_prefix.as_deref().unwrap_or(if name == AUTHORIZATION { "Bearer" } else { "" }).trim();
        HeaderValue::try_from(prefix).map_err(|_| "`key_prefix` has a line break or control character")?;
        let is_word = prefix.ends_with(char::is_alphanumeric);
        Ok(KeyPlace::Header { name, prefix: format!("{prefix}{}", if is_word { " " } else { "" }) })
    }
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
        let (parameters, issuer, assume_pkce, key_header, key_prefix, record_results) = Default::default();
        Definition {
            url,
            headers,
            auth,
            client_id,
            client_secret,
            scopes,
            timeout,
            max_calls,
            pin,
            shared,
            parameters,
            issuer,
            assume_pkce,
            key_header,
            key_prefix,
            record_results,
            openapi: None,
            include: Vec::new(),
        }
    }

    /// Checked as a table of the settings file is.
    pub fn settings(&self) -> Result<Upstream, String> {
        let own = self.clone();
        Upstream::try_from(Table {
            url: Some(own.url),
            headers: header_map(own.headers)?,
            auth: own.auth,
            client_id: own.client_id,
            client_secret: own.client_secret.map(Into::into),
            scopes: own.scopes,
            parameters: own.parameters,
            issuer: own.issuer,
            assume_pkce: own.assume_pkce,
            key_header: own.key_header,
            key_prefix: own.key_prefix,
            record_results: own.record_results,
            openapi: own.openapi,
            include: Some(own.include).filter(|include| !include.is_empty()),
            timeout: own.timeout.map(Period::try_from).transpose()?,
            max_calls: own.max_calls,
            pin: own.pin,
            shared: own.shared,
            ..Table::default()
        })
    }

    /// Whether they are of one kind, and the URLs differ at most in their credentials and query.
    pub fn has_address_of(&self, other: &Definition) -> bool {
        self.url.origin() == other.url.origin()
            && self.url.path() == other.url.path()
            && self.openapi.is_some() == other.openapi.is_some()
    }

    /// Whether people's accounts at the one hold for the other.
    pub fn has_accounts_of(&self, other: &Definition) -> bool {
        self.has_address_of(other) && (&self.url, self.auth) == (&other.url, other.auth)
    }
}

impl TryFrom<Table> for Upstream {
    type Error = String;

    fn try_from(table: Table) -> Result<Upstream, String> {
        let (is_http, is_stdio) = (table.url.is_some(), table.command.is_some());
        let (is_oauth, is_key) = (table.auth == Some(Auth::OAuth), table.auth == Some(Auth::Key));
        let (oauth, key) = ("auth = \"oauth\"", "auth = \"key\"");
        let needs = [
            ("headers", !table.headers.is_empty(), "url", is_http),
            (oauth, is_oauth, "url", is_http),
            ("openapi", table.openapi.is_some(), "url", is_http),
            ("include", table.include.is_some(), "openapi", table.openapi.is_some()),
            ("key_header", table.key_header.is_some(), key, is_key),
            ("key_prefix", table.key_prefix.is_some(), key, is_key),
            ("key_env", table.key_env.is_some(), key, is_key),
            ("key_header", table.key_header.is_some(), "url", is_http),
            ("key_prefix", table.key_prefix.is_some(), "url", is_http),
            ("key_env", table.key_env.is_some(), "command", is_stdio),
            ("client_id", table.client_id.is_some(), oauth, is_oauth),
            ("client_secret", table.client_secret.is_some(), "client_id", table.client_id.is_some()),
            ("scopes", table.scopes.is_some(), oauth, is_oauth),
            ("parameters", !table.parameters.is_empty(), oauth, is_oauth),
            ("issuer", table.issuer.is_some(), oauth, is_oauth),
            ("assume_pkce", table.assume_pkce, oauth, is_oauth),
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
        if is_oauth && table.headers.contains_key(AUTHORIZATION) {
            return Err("an Authorization header cannot go with `auth`".into());
        }
        let is_own =
            |name: &str, value: &str| OWN_PARAMETERS.contains(&name) || name == "resource" && !value.is_empty();
        if let Some((name, _)) = table.parameters.iter().find(|(name, value)| is_own(name, value)) {
            return Err(format!("`parameters` cannot have `{name}`, which Postern sets itself"));
        }
        let key = is_key.then(|| table.key_place()).transpose()?;
        if table.include.as_ref().is_some_and(Vec::is_empty) {
            return Err("`include` needs a pattern or a tag; leave it out for all operations".into());
        }
        let document = table.openapi.as_deref().map(Location::parse).transpose()?;
        let openapi = document.map(|document| OpenApi { document, include: table.include.clone().unwrap_or_default() });
        let count = |set: Option<NonZeroU16>, default: usize| set.map_or(default, |count| count.get().into());
        let server = match (table.url, table.command.as_deref()) {
            (Some(url), None) => {
                let Table { client_id: id, client_secret: secret, scopes, parameters, issuer, assume_pkce, .. } = table;
                let client = Box::new(OAuthClient { id, secret, scopes, parameters, issuer, assume_pkce });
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
        let Table { pin, shared, record_results, .. } = table;
        let (max_calls, written) = (count(table.max_calls, 256), Written::default());
        Ok(Upstream { server, timeout, max_calls, pin, shared, key, record_results, openapi, written })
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

pub(super) fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
    header_map(BTreeMap::deserialize(deserializer)?).map_err(D::Error::custom)
}

fn header_name(name: &str) -> Result<HeaderName, String> {
    let header = HeaderName::try_from(name).map_err(|_| format!("{name:?} is not a header name"))?;
    let own = ["content-type", "content-length", "transfer-encoding", "mcp-session-id", "mcp-protocol-version"];
    if own.contains(&header.as_str()) { Err(format!("{name} is set by Postern itself")) } else { Ok(header) }
}

fn header_map(pairs: BTreeMap<String, String>) -> Result<HeaderMap, String> {
    let header = |(name, value): (String, String)| {
        let key = header_name(&name)?;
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

impl std::borrow::Borrow<str> for UpstreamName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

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
