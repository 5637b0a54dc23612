//! The form that adds or changes an upstream.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::admin::{Error, UpstreamAuth, UpstreamDraft, UpstreamSettings};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UpstreamForm {
    pub name: String,
    pub url: String,
    pub openapi: String,
    pub include: String,
    pub auth: SignIn,
    /// Private, like the secret, so that no template can send them back.
    headers: String,
    pub client_id: String,
    client_secret: String,
    pub scopes: String,
    pub parameters: String,
    pub issuer: String,
    pub assume_pkce: bool,
    pub key_header: String,
    pub key_prefix: String,
    pub record_results: bool,
    pub timeout: String,
    pub pin: bool,
    pub shared: bool,
    /// The upstream's digest when its page was opened.
    pub base: String,
    /// A digest of the effects that the admin has been shown.
    pub seen: String,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SignIn {
    #[default]
    None,
    Headers,
    OAuth,
    Key,
}

impl UpstreamForm {
    pub fn of(settings: &UpstreamSettings) -> UpstreamForm {
        UpstreamForm {
            url: settings.url.clone().unwrap_or_default(),
            openapi: settings.openapi.clone().unwrap_or_default(),
            include: settings.include.join("\n"),
            auth: match settings.auth {
                UpstreamAuth::OAuth => SignIn::OAuth,
                UpstreamAuth::Key => SignIn::Key,
                UpstreamAuth::None if settings.header_names.is_empty() => SignIn::None,
                UpstreamAuth::None => SignIn::Headers,
            },
            client_id: settings.client_id.clone().unwrap_or_default(),
            scopes: settings.scopes.join(" "),
            parameters: settings.parameters.iter().map(|(name, value)| format!("{name}={value}\n")).collect(),
            issuer: settings.issuer.clone().unwrap_or_default(),
            assume_pkce: settings.assume_pkce,
            timeout: settings.timeout.clone(),
            key_header: settings.key_header.clone().unwrap_or_default(),
            key_prefix: settings.key_prefix.clone().unwrap_or_default(),
            record_results: settings.record_results,
            pin: settings.pin,
            shared: settings.shared,
            ..UpstreamForm::default()
        }
    }

    /// Whether a secret was typed, which a refused form does not bring back.
    pub fn had_secret(&self) -> bool {
        !(self.headers.is_empty() && self.client_secret.is_empty())
    }

    /// A secret that is left empty stays as it is in `stored`. Fields of the other ways to sign in are ignored.
    pub fn draft(&self, stored: Option<&UpstreamSettings>) -> Result<UpstreamDraft, Error> {
        let (was, is_oauth) = (stored.map(|stored| UpstreamForm::of(stored).auth), self.auth == SignIn::OAuth);
        let headers = match self.auth {
            SignIn::Headers if !self.headers.trim().is_empty() => {
                Some(UpstreamDraft::parse_headers(&self.headers).map_err(Error::Refused)?)
            }
            SignIn::Headers | SignIn::OAuth | SignIn::Key if was == Some(self.auth) => None,
            SignIn::Headers => return Err(Error::Refused("enter at least one header, or choose None".into())),
            SignIn::None | SignIn::OAuth | SignIn::Key => Some(BTreeMap::new()),
        };
        Ok(UpstreamDraft {
            name: stored.is_none().then(|| self.name.clone()),
            url: Some(self.url.clone()),
            openapi: Some(self.openapi.clone()),
            include: Some(
                self.include.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect(),
            ),
            may_name_file: false,
            headers,
            auth: Some(match self.auth {
                SignIn::OAuth => UpstreamAuth::OAuth,
                SignIn::Key => UpstreamAuth::Key,
                SignIn::None | SignIn::Headers => UpstreamAuth::None,
            }),
            key_header: (self.auth == SignIn::Key).then(|| self.key_header.clone()),
            // The form shows the prefix in force, so an empty one means none. With both empty, the defaults hold.
            key_prefix: (self.auth == SignIn::Key && !(self.key_header.is_empty() && self.key_prefix.is_empty()))
                .then(|| self.key_prefix.clone()),
            record_results: Some(self.record_results),
            client_id: is_oauth.then(|| self.client_id.clone()),
            client_secret: (is_oauth && !self.client_secret.is_empty()).then(|| self.client_secret.clone()),
            scopes: is_oauth.then(|| self.scopes.split_whitespace().map(String::from).collect()),
            parameters: is_oauth
                .then(|| UpstreamDraft::parse_parameters(self.parameters.lines()))
                .transpose()
                .map_err(Error::Refused)?,
            issuer: is_oauth.then(|| self.issuer.clone()),
            assume_pkce: is_oauth.then_some(self.assume_pkce),
            timeout: stored.is_none_or(|stored| stored.timeout != self.timeout).then(|| self.timeout.clone()),
            max_calls: None,
            pin: Some(self.pin),
            shared: Some(self.shared),
            digest: Some(self.base.clone()),
        })
    }
}
