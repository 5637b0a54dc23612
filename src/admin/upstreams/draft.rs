//! What an admin asks for in an upstream. No message here quotes a value, which may be a secret.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use http::HeaderName;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use crate::config::{Auth, Definition, Location};
use crate::net::mask::{HIDDEN, has_mask, masked};

const LARGEST: usize = 32 << 10;

/// What is left out stays as it is, and what is empty is cleared. Secrets are never shown again.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UpstreamDraft {
    /// Needed to add one, and cannot be changed.
    pub name: Option<String>,
    /// The URL as it is shown, with `***`, stands for the stored one.
    pub url: Option<String>,
    /// The URL of an OpenAPI document, for a service that speaks no MCP. `url` is then the base of its paths.
    pub openapi: Option<String>,
    /// Patterns of that document's operations, or tags. Without any, all are taken.
    pub include: Option<Vec<String>>,
    /// Only for the command line, whose user can read this machine's files anyway.
    #[serde(skip)]
    pub may_name_file: bool,
    /// Sent with every request. They replace all the stored ones.
    pub headers: Option<BTreeMap<String, String>>,
    pub auth: Option<UpstreamAuth>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Option<Vec<String>>,
    /// Added to the authorization request.
    pub parameters: Option<BTreeMap<String, String>>,
    /// What the authorization server's metadata may call itself, besides its own address.
    pub issuer: Option<String>,
    /// The authorization server checks PKCE with S256, although its metadata does not say so.
    pub assume_pkce: Option<bool>,
    /// With `auth` as `key`, the header that carries it. The default is `Authorization`.
    pub key_header: Option<String>,
    /// What stands before the key. The default is `Bearer` in `Authorization`, and nothing elsewhere.
    pub key_prefix: Option<String>,
    /// The audit keeps what its calls return.
    pub record_results: Option<bool>,
    /// For one call, such as `120s`.
    pub timeout: Option<String>,
    #[schema(value_type = Option<u16>, minimum = 1)]
    pub max_calls: Option<NonZeroU16>,
    /// Withhold new and changed tools until they are accepted.
    pub pin: Option<bool>,
    /// The server keeps no state, so people may share one session with it.
    pub shared: Option<bool>,
    /// Send back the one that you read, and a change is refused if someone else has made one since.
    pub digest: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum UpstreamAuth {
    /// Everyone shares the headers, if there are any.
    #[default]
    None,
    /// Each person connects their own account.
    OAuth,
    /// Each person enters their own API key.
    Key,
}

impl UpstreamDraft {
    /// From lines of `Name: value`.
    pub fn parse_headers(text: &str) -> Result<BTreeMap<String, String>, String> {
        let mut headers = BTreeMap::new();
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let pair = line.split_once(':').map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()));
            // What stands before a stray colon may be part of a secret, so it must not be quoted as a bad name.
            let pair = pair.filter(|(name, _)| HeaderName::try_from(name).is_ok());
            let (name, value) = pair.ok_or_else(|| format!("line {number} of the headers is not `Name: value`"))?;
            if headers.insert(name, value).is_some() {
                return Err(format!("line {number} of the headers repeats a name"));
            }
        }
        Ok(headers)
    }

    /// From pairs of `NAME=VALUE`.
    pub fn parse_parameters<'a>(pairs: impl Iterator<Item = &'a str>) -> Result<BTreeMap<String, String>, String> {
        let parse = |pair: &str| {
            let (name, value) = pair.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
            Some((name.trim().to_owned(), value.trim().to_owned()))
        };
        let pairs = pairs.filter(|pair| !pair.trim().is_empty()).map(parse);
        Option::from_iter(pairs).ok_or_else(|| "write each parameter as NAME=VALUE".into())
    }

    pub(super) fn over(&self, before: Option<&Definition>) -> Result<Definition, String> {
        let url = self.url_over(before.map(|before| &before.url))?;
        let mut after = Definition { url: url.clone(), ..before.cloned().unwrap_or_else(|| Definition::at(url)) };
        let text = |given: &String| Some(given.trim().to_owned()).filter(|given| !given.is_empty());
        after.auth = match self.auth {
            Some(UpstreamAuth::OAuth) => Some(Auth::OAuth),
            Some(UpstreamAuth::Key) => Some(Auth::Key),
            Some(UpstreamAuth::None) => None,
            None => after.auth,
        };
        if after.auth != Some(Auth::OAuth) {
            (after.client_id, after.scopes, after.parameters, after.issuer, after.assume_pkce) = Default::default();
        }
        if after.auth != Some(Auth::Key) {
            (after.key_header, after.key_prefix) = (None, None);
        }
        after.openapi = self.document_over(after.openapi.take())?;
        after.include =
            self.include.clone().unwrap_or(if after.openapi.is_some() { after.include } else { Vec::new() });
        after.key_header = self.key_header.as_ref().map_or(after.key_header, text);
        // An empty one is not the default.
        after.key_prefix = self.key_prefix.clone().or(after.key_prefix);
        after.record_results = self.record_results.unwrap_or(after.record_results);
        after.headers = self.headers.clone().unwrap_or(after.headers);
        after.client_id = self.client_id.as_ref().map_or(after.client_id, text);
        let kept_secret = after.client_secret.filter(|_| after.client_id.is_some());
        after.client_secret = self.client_secret.as_ref().map_or(kept_secret, text);
        after.scopes = self.scopes.clone().or(after.scopes).filter(|scopes| !scopes.is_empty());
        after.parameters = self.parameters.clone().unwrap_or(after.parameters);
        after.issuer = self.issuer.as_ref().map_or(after.issuer, text);
        after.assume_pkce = self.assume_pkce.unwrap_or(after.assume_pkce);
        after.timeout = self.timeout.as_ref().map_or(after.timeout, text);
        after.max_calls = self.max_calls.or(after.max_calls);
        after.pin = self.pin.unwrap_or(after.pin);
        after.shared = self.shared.unwrap_or(after.shared);

        if let Some(before) = before {
            self.check_secrets_stay(before, &after)?;
        }
        if after.settings()?.timeout.is_zero() {
            return Err("the timeout must be longer than zero".into());
        }
        if serde_json::json!(after).to_string().len() > LARGEST {
            return Err("the URL, headers and client together are larger than 32 KiB".into());
        }
        Ok(after)
    }

    /// Whoever may edit an upstream must not be able to read its secrets by pointing it at themselves.
    fn check_secrets_stay(&self, before: &Definition, after: &Definition) -> Result<(), String> {
        if self.headers.is_none() && !after.headers.is_empty() && before.url.origin() != after.url.origin() {
            return Err("the stored headers are not sent to another origin: enter them again, or remove them".into());
        }
        // Any other URL may name another authorization server.
        let is_same_client = before.url == after.url && before.client_id == after.client_id;
        if self.client_secret.is_none() && after.client_secret.is_some() && !is_same_client {
            let why =
                "the stored client secret is not used with another URL or client ID: enter it again, or remove it";
            return Err(why.into());
        }
        Ok(())
    }

    fn document_over(&self, before: Option<String>) -> Result<Option<String>, String> {
        let shown = before.as_deref().and_then(|before| Location::parse(before).ok()).map(|before| before.masked());
        match self.openapi.as_deref().map(str::trim) {
            given if given.is_none() || given == shown.as_deref() => Ok(before),
            None | Some("") => Ok(None),
            Some(given) => match Location::parse(given)? {
                Location::Url(url) if has_mask(&url) => {
                    Err(format!("the document's URL has changed, so type the part that is shown as {HIDDEN} again"))
                }
                Location::Url(url) => Ok(Some(url.into())),
                Location::File(path) if self.may_name_file => {
                    let found = path.canonicalize().map_err(|error| format!("cannot read {given}: {error}"))?;
                    Ok(Some(found.to_string_lossy().into()))
                }
                Location::File(_) => {
                    Err("give the document's URL; only the settings and the command line can name a file".into())
                }
            },
        }
    }

    fn url_over(&self, before: Option<&Url>) -> Result<Url, String> {
        let given = self.url.as_deref().map(str::trim);
        if let Some(before) = before.filter(|before| given.is_none_or(|given| given == masked(before))) {
            return Ok(before.clone());
        }
        let url = given.and_then(|given| Url::parse(given).ok()).filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("the URL must start with https:// or http://, such as https://mcp.example.com/mcp")?;
        if has_mask(&url) {
            return Err(format!("the URL has changed, so type the part that is shown as {HIDDEN} again"));
        }
        url.set_fragment(None);
        Ok(url)
    }
}
