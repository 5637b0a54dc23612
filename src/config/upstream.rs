//! The `[upstreams.NAME]` tables. Their values may be secret, so no message here quotes one.

use std::collections::HashMap;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

use super::Period;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    #[serde(deserialize_with = "http_url")]
    pub url: Url,
    #[serde(default, deserialize_with = "headers")]
    pub headers: HeaderMap,
    #[serde(default = "default_timeout")]
    pub timeout: Period,
}

impl std::fmt::Debug for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Upstream").field("host", &self.url.host_str()).finish_non_exhaustive()
    }
}

fn default_timeout() -> Period {
    Period::seconds(120)
}

fn http_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    Url::parse(&String::deserialize(deserializer)?)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| D::Error::custom("must be an http:// or https:// URL"))
}

fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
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
    let pairs = HashMap::<String, String>::deserialize(deserializer)?;
    pairs.into_iter().map(header).collect::<Result<_, String>>().map_err(D::Error::custom)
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
