//! Upstreams as admins and the audit see them, with no secret.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::draft::UpstreamAuth;
use super::no_upstream;
use crate::admin::Result;
use crate::config::{self, KeyPlace, OpenApi, Server};
use crate::crypto::sha256_hex;
use crate::net::mask::masked;
use crate::policy::Policies;
use crate::upstream::{Entry, Health, Upstreams};

#[derive(Serialize, ToSchema)]
pub struct UpstreamView {
    pub name: String,
    pub defined_in: DefinedIn,
    /// The settings file has taken the name of a stored upstream, which is not in force.
    pub shadows_stored: bool,
    /// Absent for a built-in server.
    pub settings: Option<UpstreamSettings>,
    /// Of a stored upstream. It changes with any setting, hidden ones included.
    pub digest: Option<String>,
    /// As this process last saw it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    pub tools: usize,
    /// Tools that wait to be accepted.
    pub waiting: usize,
    /// Each tool that cannot be served, with the cause.
    pub skipped: Vec<String>,
    /// Each tool whose schema a model's API may refuse, with the cause.
    pub schema_warnings: Vec<String>,
    /// The name under which its instructions are shown and accepted, if it has any.
    pub instructions: Option<String>,
    /// Where each person connects their own account.
    pub connected_users: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DefinedIn {
    Postern,
    SettingsFile,
    Database,
}

#[derive(Clone, Default, Serialize, ToSchema)]
pub struct UpstreamSettings {
    /// With `***` for its credentials, its query, and what in its path may be a key.
    pub url: Option<String>,
    /// Its OpenAPI document: a file, or a URL that is masked in the same way.
    pub openapi: Option<String>,
    pub include: Vec<String>,
    /// Without its arguments.
    pub program: Option<String>,
    /// What the program runs, if it is a launcher such as `npx`.
    pub package: Option<String>,
    pub header_names: Vec<String>,
    pub auth: UpstreamAuth,
    pub client_id: Option<String>,
    pub has_client_secret: bool,
    pub scopes: Vec<String>,
    pub parameters: BTreeMap<String, String>,
    pub issuer: Option<String>,
    pub assume_pkce: bool,
    pub key_header: Option<String>,
    pub key_prefix: Option<String>,
    pub key_env: Option<String>,
    pub record_results: bool,
    pub timeout: String,
    pub max_calls: usize,
    pub pin: bool,
    pub shared: bool,
}

impl From<&config::Upstream> for UpstreamSettings {
    fn from(settings: &config::Upstream) -> UpstreamSettings {
        let &config::Upstream {
            ref server, timeout, max_calls, pin, shared, ref key, record_results, ref openapi, ..
        } = settings;
        let timeout = humantime::format_duration(timeout).to_string();
        let mut common =
            UpstreamSettings { timeout, max_calls, pin, shared, record_results, ..UpstreamSettings::default() };
        if let Some(OpenApi { document, include }) = openapi {
            (common.openapi, common.include) = (Some(document.masked()), include.clone());
        }
        match key.clone() {
            Some(KeyPlace::Header { name, prefix }) => {
                (common.key_header, common.key_prefix) = (Some(name.to_string()), Some(prefix.trim_end().into()));
            }
            Some(KeyPlace::Variable(name)) => common.key_env = Some(name),
            None => {}
        }
        common.auth = if key.is_some() { UpstreamAuth::Key } else { UpstreamAuth::None };
        match server {
            Server::Stdio(program) => UpstreamSettings {
                program: Some(program.name.clone()),
                package: program.package().map(Into::into),
                ..common
            },
            Server::Http { url, headers, oauth } => {
                let client = oauth.clone().unwrap_or_default();
                UpstreamSettings {
                    url: Some(masked(url)),
                    header_names: headers.keys().map(ToString::to_string).collect(),
                    auth: if oauth.is_some() { UpstreamAuth::OAuth } else { common.auth },
                    client_id: client.id,
                    has_client_secret: client.secret.is_some(),
                    scopes: client.scopes.unwrap_or_default(),
                    parameters: client.parameters,
                    issuer: client.issuer,
                    assume_pkce: client.assume_pkce,
                    ..common
                }
            }
        }
    }
}

/// The entry's source holds a random id that is never shown, so no secret can be guessed from this.
pub(super) fn digest(entry: &Entry) -> Option<String> {
    Some(sha256_hex(serde_json::json!([entry.source, entry.stored.as_ref()?]).to_string()))
}

impl DefinedIn {
    pub fn label(self) -> &'static str {
        match self {
            DefinedIn::Postern => "built in",
            DefinedIn::SettingsFile => "settings file",
            DefinedIn::Database => "stored",
        }
    }
}

impl UpstreamView {
    /// Its URL or program.
    pub fn address(&self) -> String {
        let parts = self.settings.iter().flat_map(|settings| [&settings.url, &settings.program, &settings.package]);
        Vec::from_iter(parts.flatten().map(String::as_str)).join(" ")
    }
}

pub struct UpstreamViews {
    pub(in crate::admin) policies: Arc<Policies>,
    pub(in crate::admin) upstreams: Arc<Upstreams>,
}

impl UpstreamViews {
    pub fn list_upstreams(&self) -> Vec<UpstreamView> {
        let (catalog, policy) = (self.upstreams.catalog(), self.policies.get());
        let (tools, skipped) = (catalog.all_definitions(), catalog.skipped());
        let view = |name: String| {
            let entry = catalog.entry(&name);
            let tools = tools.iter().filter(|tool| tool.upstream == name);
            let waiting = tools.clone().filter(|tool| tool.waits(&policy));
            let instructions = tools.clone().find(|tool| tool.is_instructions()).map(|tool| tool.name.clone());
            let tools = tools.filter(|tool| !tool.is_instructions());
            let skipped = skipped.iter().filter(|(upstream, _)| *upstream == name);
            UpstreamView {
                defined_in: match entry {
                    None => DefinedIn::Postern,
                    Some(entry) if entry.stored.is_some() => DefinedIn::Database,
                    Some(_) => DefinedIn::SettingsFile,
                },
                shadows_stored: entry.is_some_and(|entry| entry.shadows),
                settings: entry.map(|entry| (&entry.settings).into()),
                digest: entry.and_then(|entry| digest(entry)),
                health: Some(self.upstreams.overall_health(&name)),
                tools: BTreeSet::from_iter(tools.map(|tool| &tool.name)).len(),
                waiting: BTreeSet::from_iter(waiting.map(|tool| &tool.name)).len(),
                skipped: skipped.map(|(_, fault)| (*fault).to_owned()).collect(),
                schema_warnings: catalog.schema_warnings(&name),
                instructions,
                connected_users: self.upstreams.credentials(&name).map(|_| catalog.connected_users(&name)),
                name,
            }
        };
        self.upstreams.names().map(view).collect()
    }

    pub fn upstream(&self, name: &str) -> Result<UpstreamView> {
        self.list_upstreams().into_iter().find(|upstream| upstream.name == name).ok_or_else(|| no_upstream(name))
    }
}
