//! Keeps the running upstreams in step with the catalog's entries.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::credentials::{Credentials, OAuth, Store};
use super::remote::{Accounts, Guards, Kind, Remote};
use super::{Catalog, Entry, Upstreams};
use crate::config::Server;
use crate::net::{Guard, Guarded};

/// How long calls may go on at a server that has been removed or replaced.
const LAST_CALLS: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Registry {
    made_from: Arc<Catalog>,
    /// Only a server follows its upstreams. A command asks them when it must.
    pub is_following: bool,
}

impl Upstreams {
    /// Starts what is new, and winds up what is gone or changed. The rest keep their sessions.
    pub(super) fn reconcile(&self) {
        let mut registry = self.registry.lock();
        let (catalog, before) = (self.catalog(), self.remotes.load_full());
        if Arc::ptr_eq(&std::mem::replace(&mut registry.made_from, catalog.clone()), &catalog) {
            return;
        }
        let running = |entry: &Entry| {
            let are_guarded = |Guards { server, document }: &Guards| [server.is_some(), document.is_some()];
            // A stored upstream's address is vouched for only while the settings file names it.
            let is_same = |own: &Remote| {
                own.entry.is_same_as(entry) && are_guarded(&own.guards) == are_guarded(&self.guards(entry))
            };
            before.get(&entry.name).filter(|accounts| is_same(&accounts.remote))
        };
        let mut after = BTreeMap::new();
        for entry in catalog.entries() {
            if let Some(accounts) = running(entry) {
                accounts.close_disconnected(&catalog);
                after.insert(entry.name.clone(), accounts.clone());
                continue;
            }
            match self.remote(entry) {
                Ok(remote) => {
                    let earlier = before.get(&entry.name).filter(|earlier| earlier.remote.entry.source == entry.source);
                    let accounts = Arc::new(Accounts::new(remote, earlier.map(Arc::as_ref)));
                    if registry.is_following {
                        accounts.follow();
                    }
                    after.insert(entry.name.clone(), accounts);
                }
                Err(error) => tracing::error!(upstream = entry.name, cause = %error, "upstream left out"),
            }
        }
        let after = Arc::new(after);
        self.remotes.store(after.clone());
        for Accounts { remote, .. } in before.values().map(Arc::as_ref) {
            match catalog.entry(&remote.entry.name) {
                Some(_) if after.get(&remote.entry.name).is_some_and(|own| Arc::ptr_eq(&own.remote, remote)) => {}
                // Only its settings have changed, so there is no cause to cut a call short.
                Some(entry) if entry.source == remote.entry.source => remote.wind_up(remote.entry.settings.timeout),
                _ => remote.wind_up(LAST_CALLS),
            }
        }
    }

    /// What a URL from the console, the API or a command must pass, unless the settings file names its origin.
    pub fn guard_for(&self, url: &Url) -> Option<Guard> {
        let configured = self.catalogs.configured();
        let mut named = configured.values().filter_map(|settings| settings.server.url());
        (!named.any(|named| named.origin() == url.origin())).then(|| self.guard())
    }

    fn guards(&self, Entry { settings, stored, .. }: &Entry) -> Guards {
        let guard = |url: Option<&Url>| url.filter(|_| stored.is_some()).and_then(|url| self.guard_for(url));
        Guards { server: guard(settings.server.url()), document: guard(settings.document_url()) }
    }

    fn guard(&self) -> Guard {
        Guard::opened_by("upstreams", &self.config.network.upstreams)
    }

    fn remote(&self, entry: &Arc<Entry>) -> anyhow::Result<Remote> {
        let Entry { name, settings, .. } = &**entry;
        let guards = self.guards(entry);
        let kind = Kind::new(entry, &self.config, &guards, self.memory.clone(), self.tasks.clone())?;
        let store = Store {
            upstream: name.clone(),
            source: entry.source.clone(),
            db: self.db.clone(),
            audit: self.audit.clone(),
            cipher: self.cipher.clone(),
            catalogs: self.catalogs.clone(),
        };
        let credentials = match (&settings.server, kind.http()) {
            (Server::Http { url, oauth: Some(client), .. }, Some(server)) => {
                Some(Credentials::OAuth(Arc::new(OAuth {
                    store,
                    url: url.clone(),
                    server: server.clone(),
                    settings: (**client).clone(),
                    http: Guarded::behind(
                        self.guard(),
                        guards.server.is_none().then(|| url.origin()),
                        &self.config.network.egress,
                    ),
                    base: format!("{}/connect/{name}", self.config.public_url()),
                    tasks: self.tasks.clone(),
                })))
            }
            _ => settings.key.as_ref().map(|_| Credentials::Key(store)),
        };
        Ok(Remote {
            entry: entry.clone(),
            kind,
            guards,
            credentials,
            catalogs: self.catalogs.clone(),
            notices: self.notices.clone(),
            calls: Semaphore::new(settings.max_calls),
            retired: CancellationToken::new(),
            cut_off: CancellationToken::new(),
            stopping: self.stopping.child_token(),
        })
    }
}
