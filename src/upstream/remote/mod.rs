//! A configured upstream, and the accounts through which it is reached.

mod account;
mod follow;
mod kind;
mod subscription;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, broadcast};
use tokio_util::sync::CancellationToken;

pub use account::Account;
pub use follow::{Health, WHEN_UP};
pub use kind::{Guards, Kind};
pub use subscription::Subscription;

use super::Failure;
use super::backend::session::{Notice, Signals};
use super::backend::{Dispatch, Fault, SharedReply};
use super::catalog::{Catalog, Catalogs, Entry};
use super::credentials::Credentials;
use crate::config::{Program, Server};

pub const REPLACED: &str = "an admin has just removed or changed it";

/// What all accounts of one upstream have in common.
pub struct Remote {
    pub entry: Arc<Entry>,
    pub kind: Kind,
    pub guards: Guards,
    /// Present where each user connects an account of their own.
    pub credentials: Option<Credentials>,
    pub catalogs: Arc<Catalogs>,
    pub notices: broadcast::Sender<Notice>,
    pub calls: Semaphore,
    /// It was removed or changed, and takes no more calls.
    pub retired: CancellationToken,
    /// The calls that it still had are given up.
    pub cut_off: CancellationToken,
    pub stopping: CancellationToken,
}

pub struct Accounts {
    pub remote: Arc<Remote>,
    /// Absent where users connect their own. Where the server keeps state, it only lists.
    pub shared: Option<Arc<Account>>,
    /// The one that lists the tools for all: `shared`, or for an API, one that reads its document.
    pub lister: Option<Arc<Account>>,
    /// By user: their own account, child or session. Made on first use.
    personal: Mutex<HashMap<String, Arc<Account>>>,
}

impl Remote {
    pub fn signals(&self, owner: Option<&str>) -> Arc<Signals> {
        Arc::new(Signals::new(&self.entry.name, owner, self.notices.clone()))
    }

    /// Closes the sessions once the running calls have ended, or `grace` has.
    pub fn wind_up(self: &Arc<Self>, grace: Duration) {
        self.retired.cancel();
        let remote = self.clone();
        tokio::spawn(async move {
            let all = u32::try_from(remote.entry.settings.max_calls).unwrap_or(u32::MAX);
            let _idle = tokio::time::timeout(grace, remote.calls.acquire_many(all)).await;
            remote.cut_off.cancel();
            remote.stopping.cancel();
        });
    }

    pub fn program(&self) -> Option<&Program> {
        match &self.entry.settings.server {
            Server::Stdio(program) => Some(program),
            Server::Http { .. } => None,
        }
    }
}

impl Accounts {
    /// `earlier` is the same server under other settings, whose subscriptions carry over.
    pub fn new(remote: Remote, earlier: Option<&Accounts>) -> Accounts {
        let remote = Arc::new(remote);
        let signals = earlier.and_then(|earlier| Some(earlier.shared.as_ref()?.signals.clone()));
        let lister =
            || Arc::new(Account::new(remote.clone(), signals.unwrap_or_else(|| remote.signals(None)), None, None));
        let lister = (remote.credentials.is_none() || remote.kind.api().is_some()).then(lister);
        let shared = lister.clone().filter(|_| remote.credentials.is_none());
        let personal = earlier.map(|earlier| earlier.personal.lock().clone()).unwrap_or_default();
        Accounts { remote, shared, lister, personal: personal.into() }
    }

    /// Users' own accounts are followed from their first use.
    pub fn follow(&self) {
        self.lister.iter().for_each(|account| drop(tokio::spawn(account.clone().follow())));
    }

    /// The account that the user's calls go through. `None` if they have yet to connect.
    pub fn of(&self, user_id: &str) -> Option<Arc<Account>> {
        match &self.shared {
            Some(lister) if self.remote.kind.keeps_people_apart() => Some(self.own_session(lister, user_id)),
            Some(shared) => Some(shared.clone()),
            None => self.own_account(user_id),
        }
    }

    /// The user's own account, child or session, if they have used it here. Nothing is opened.
    pub fn in_use_by(&self, user_id: &str) -> Option<Arc<Account>> {
        self.personal.lock().get(user_id).filter(|account| !account.closed.is_cancelled()).cloned()
    }

    /// Ends the sessions and children of accounts that have been disconnected or replaced.
    pub fn close_disconnected(&self, catalog: &Catalog) {
        for (user_id, account) in &*self.personal.lock() {
            if account
                .connection_id()
                .is_some_and(|id| catalog.connection(&self.remote.entry.name, user_id) != Some(id))
            {
                account.closed.cancel();
            }
        }
    }

    /// Sends the call once.
    pub async fn call(&self, dispatch: Dispatch<'_>) -> Result<SharedReply, Failure> {
        let user_id = &dispatch.caller.user_id;
        let mut account = self.of(user_id).ok_or(Failure::NeedsConnecting)?;
        loop {
            match account.call(dispatch).await {
                Err(Fault::NeedsOwnSession) => account = self.own_session(&account, user_id),
                reply => return Ok(reply?),
            }
        }
    }

    /// It opens nothing until it is used.
    fn own_session(&self, lister: &Arc<Account>, user_id: &str) -> Arc<Account> {
        let mut personal = self.personal.lock();
        match personal.get(user_id) {
            Some(own) if Arc::ptr_eq(&own.remote, &self.remote) => own.clone(),
            _ => self.replace(&mut personal, user_id, None, Some(lister.clone())),
        }
    }

    fn own_account(&self, user_id: &str) -> Option<Arc<Account>> {
        let mut personal = self.personal.lock();
        let catalog = self.remote.catalogs.get();
        // A connection to a server that has since taken this one's name is not for this one.
        let Entry { name, source, .. } = &*self.remote.entry;
        let connection = catalog.connection(name, user_id).filter(|_| catalog.source(name) == Some(source));
        let own = personal.get(user_id).filter(|account| Arc::ptr_eq(&account.remote, &self.remote));
        if let Some(account) =
            own.filter(|account| account.connection_id() == connection && !account.closed.is_cancelled())
        {
            return Some(account.clone());
        }
        // A session that was opened with one connection's token never serves another.
        own.inspect(|old| old.closed.cancel());
        Some(self.replace(&mut personal, user_id, Some(connection?), None))
    }

    fn replace(
        &self,
        personal: &mut HashMap<String, Arc<Account>>,
        user_id: &str,
        connection_id: Option<&str>,
        lister: Option<Arc<Account>>,
    ) -> Arc<Account> {
        // The user's subscriptions carry over.
        let signals =
            personal.get(user_id).map_or_else(|| self.remote.signals(Some(user_id)), |old| old.signals.clone());
        let account = Arc::new(Account::new(self.remote.clone(), signals, connection_id, lister));
        tokio::spawn(account.clone().follow());
        personal.insert(user_id.to_owned(), account.clone());
        account
    }
}
