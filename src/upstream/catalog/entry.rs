//! Which upstreams there are: those of the settings file, and the stored ones whose names it leaves free.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use secrecy::ExposeSecret;
use serde_json::json;

use crate::config::{self, Definition, Server, UpstreamTables};
use crate::crypto::sha256_hex;
use crate::upstream::Stored;

pub struct Entry {
    pub name: String,
    pub settings: config::Upstream,
    /// A hash of where it is. What another server gave under its name does not count.
    pub source: Arc<str>,
    /// Absent for one from the settings file.
    pub stored: Option<Definition>,
    /// It is from the settings file, and a stored one has its name.
    pub shadows: bool,
}

impl Entry {
    pub(super) fn all(configured: &UpstreamTables, stored: Vec<Stored>) -> BTreeMap<String, Arc<Entry>> {
        let mut entries = BTreeMap::new();
        for (name, settings) in configured {
            let source = match &settings.server {
                Server::Http { url, oauth, .. } => json!([url, oauth.is_some()]),
                Server::Stdio(program) => json!([program.name, program.args]),
            };
            let source = if settings.key.is_some() { json!([source, "key"]) } else { source };
            let source = if settings.openapi.is_some() { json!([source, "openapi"]) } else { source };
            let (name, source) = (name.0.clone(), sha256_hex(source.to_string()).into());
            let shadows = stored.iter().any(|stored| stored.name == name);
            entries.insert(
                name.clone(),
                Arc::new(Entry { name, settings: settings.clone(), source, stored: None, shadows }),
            );
        }
        for stored in stored.into_iter().filter(|stored| !configured.contains_key(stored.name.as_str())) {
            let (source, Stored { name, definition, .. }) = (stored.source().into(), stored);
            match definition.settings() {
                Ok(settings) => {
                    let entry =
                        Entry { name: name.clone(), settings, source, stored: Some(definition), shadows: false };
                    entries.insert(name, Arc::new(entry));
                }
                Err(fault) => tracing::error!(upstream = name, fault, "upstream left out"),
            }
        }
        entries
    }

    /// Whether people may have a child or session of their own there, with no account of their own.
    pub(super) fn has_own_sessions(&self) -> bool {
        !self.settings.shared && self.settings.openapi.is_none() && !self.settings.has_own_accounts()
    }

    /// All that says where a call goes and as whom, apart from a user's own account. It holds secrets.
    pub fn destination(&self) -> String {
        let credentials = match &self.settings.server {
            Server::Http { headers, .. } => {
                json!(BTreeMap::from_iter(headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()))))
            }
            Server::Stdio(program) => {
                let env = BTreeMap::from_iter(program.env.iter().map(|(name, value)| (name, value.expose_secret())));
                json!([env, program.user, program.cwd.as_deref().map(Path::to_string_lossy)])
            }
        };
        format!("{} {credentials}", self.source)
    }

    /// The values that Postern gives the server, and that it could quote. Short ones are no secrets.
    pub fn secrets(&self) -> Vec<&str> {
        let mut all: Vec<&str> = match &self.settings.server {
            Server::Http { headers, .. } => {
                headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next()).collect()
            }
            Server::Stdio(program) => program.env.values().map(ExposeSecret::expose_secret).collect(),
        };
        all.retain(|value| value.len() >= 8 && !value.starts_with('/'));
        all
    }

    /// Whether sessions that were opened for `other` may go on.
    pub(in crate::upstream) fn is_same_as(&self, other: &Entry) -> bool {
        self.source == other.source && self.stored == other.stored && self.settings.written == other.settings.written
    }
}
