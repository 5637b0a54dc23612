//! A configured upstream, and the accounts through which it is reached.

mod account;
mod follow;
mod pool;
mod subscription;

use std::collections::HashMap;
use std::sync::Arc;

use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, broadcast};
use tokio_util::sync::CancellationToken;

pub use account::Account;
pub use follow::{Health, WHEN_UP};
pub use subscription::Subscription;

use super::catalog::Catalogs;
use super::credentials::Credentials;
use super::link::{Dialer, Notice, Signals};
use crate::config::{self, Program, Server};

/// What all accounts of one upstream have in common.
pub struct Remote {
    pub name: String,
    pub settings: config::Upstream,
    pub dialer: Dialer,
    pub reply_limit: ByteSize,
    /// Present where each user connects an account of their own.
    pub credentials: Option<Arc<Credentials>>,
    pub catalogs: Arc<Catalogs>,
    pub notices: broadcast::Sender<Notice>,
    pub calls: Semaphore,
    pub stopping: CancellationToken,
}

pub struct Accounts {
    pub remote: Arc<Remote>,
    pub shared: Option<Arc<Account>>,
    /// By user. Made on first use.
    personal: Mutex<HashMap<String, Arc<Account>>>,
}

impl Remote {
    fn signals(&self, owner: Option<&str>) -> Arc<Signals> {
        Arc::new(Signals::new(&self.name, owner, self.notices.clone()))
    }

    pub fn program(&self) -> Option<&Program> {
        match &self.settings.server {
            Server::Stdio(program) => Some(program),
            Server::Http { .. } => None,
        }
    }
}

impl Accounts {
    pub fn new(remote: Remote) -> Accounts {
        let remote = Arc::new(remote);
        let shared =
            remote.credentials.is_none().then(|| Arc::new(Account::new(remote.clone(), remote.signals(None), None)));
        Accounts { remote, shared, personal: Mutex::default() }
    }

    /// `None` if the user has yet to connect.
    pub fn of(&self, user_id: &str) -> Option<Arc<Account>> {
        if self.shared.is_some() {
            return self.shared.clone();
        }
        let mut personal = self.personal.lock();
        let catalog = self.remote.catalogs.get();
        let connection = catalog.connection(&self.remote.name, user_id);
        let old = personal.get(user_id);
        if let Some(account) = old.filter(|account| account.connection_id() == connection) {
            return Some(account.clone());
        }
        // A session that was opened with one connection's token never serves another.
        old.inspect(|old| old.closed.cancel());
        let connection = connection?;
        // The user's subscriptions carry over.
        let signals = old.map_or_else(|| self.remote.signals(Some(user_id)), |old| old.signals.clone());
        let account = Arc::new(Account::new(self.remote.clone(), signals, Some(connection)));
        tokio::spawn(account.clone().follow());
        personal.insert(user_id.to_owned(), account.clone());
        Some(account)
    }
}
