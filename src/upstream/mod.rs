//! The servers behind the gate: what they offer, and running a call on one.

mod builtin;
mod catalog;
mod classify;
pub mod credentials;
mod health;
mod link;
mod remote;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Semaphore, broadcast};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use catalog::{
    Catalog, Novelty, RUN_APPROVED, STATUS, Tool, accept, changed_since_shown, mark_shown, pinned_definition,
};
pub use classify::classify;
pub use link::{Change, Notice};
pub use remote::{Health, Subscription};

use crate::audit::Audit;
use crate::board::{self, Board};
use crate::config::{Builtin, Config, Server};
use crate::db::{self, Db};
use crate::identity::Caller;
use crate::mcp::{Call, CallResult, Channel, Reply};
use crate::net::Guarded;
use crate::policy::Permit;
use crate::secret::Cipher;
use catalog::Catalogs;
use credentials::Credentials;
use link::{Dialer, Dispatch};
use remote::{Account, Accounts, Remote};

pub struct Upstreams {
    board: Option<Board>,
    remotes: BTreeMap<String, Accounts>,
    catalogs: Arc<Catalogs>,
    notices: broadcast::Sender<Notice>,
    stopping: CancellationToken,
    /// Children, sessions and token refreshes, which must be wound up before the process ends.
    tasks: TaskTracker,
}

/// What an upstream said to a call.
pub enum Answer {
    Result(CallResult),
    /// A JSON-RPC error object, as JSON text.
    Error(String),
}

/// Why there is no answer. Only `MayHaveRun`, `Cancelled` and a sent `Database` may have run.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    NotRun(String),
    /// Holds the wait, if the upstream gave one.
    #[error("it is limiting the rate of calls")]
    RateLimited(Option<Duration>),
    #[error("it has as many calls running as it may")]
    Busy,
    #[error("the user has no account connected there")]
    NeedsConnecting,
    #[error("{0}")]
    MayHaveRun(String),
    #[error("the database did not answer")]
    Database { was_sent: bool },
    #[error("the call was cancelled")]
    Cancelled,
}

impl Upstreams {
    pub async fn load(config: &Arc<Config>, db: Db, audit: Audit, cipher: &Cipher) -> anyhow::Result<Upstreams> {
        let catalogs = Arc::new(Catalogs::load(config.clone(), db.clone(), audit.clone()).await?);
        let (notices, stopping, tasks) = (broadcast::Sender::new(1024), CancellationToken::new(), TaskTracker::new());
        let reply_limit = config.limits.upstream_reply;
        let mut remotes = BTreeMap::new();
        for (name, settings) in config.upstreams.iter().map(|(name, settings)| (&name.0, settings)) {
            let dialer = Dialer::new(name, settings, reply_limit, tasks.clone())?;
            let credentials = match (&settings.server, dialer.http()) {
                (Server::Http { url, oauth: Some(client), .. }, Some(server)) => Some(Arc::new(Credentials {
                    upstream: name.clone(),
                    url: url.clone(),
                    server: server.clone(),
                    settings: client.clone(),
                    http: Guarded::new(&config.network.upstreams, Some(url.origin())),
                    base: format!("{}/connect/{name}", config.public_url()),
                    db: db.clone(),
                    audit: audit.clone(),
                    cipher: cipher.clone(),
                    catalogs: catalogs.clone(),
                    tasks: tasks.clone(),
                })),
                _ => None,
            };
            let remote = Remote {
                name: name.clone(),
                settings: settings.clone(),
                dialer,
                reply_limit,
                credentials,
                catalogs: catalogs.clone(),
                notices: notices.clone(),
                calls: Semaphore::new(settings.max_calls),
                stopping: stopping.clone(),
            };
            remotes.insert(name.clone(), Accounts::new(remote));
        }
        let board = config.builtin.contains(&Builtin::Board).then(|| Board::new(db));
        Ok(Upstreams { board, remotes, catalogs, notices, stopping, tasks })
    }

    /// Starts following each shared upstream, and gives their first answers `patience` to arrive.
    pub async fn start(&self, patience: Duration) {
        let shared = || self.remotes.values().filter_map(|accounts| accounts.shared.as_ref());
        shared().for_each(|account| drop(tokio::spawn(account.clone().follow())));
        let _ = timeout(patience, join_all(shared().map(|account| account.settled()))).await;
    }

    /// Returns once every child is reaped.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalogs.get()
    }

    pub async fn sync(&self) -> db::Result<()> {
        self.catalogs.sync().await
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.board.iter().map(|_| board::NAME).chain(self.remotes.keys().map(String::as_str))
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|known| known == name)
    }

    /// Present where each user connects an account of their own.
    pub fn credentials(&self, name: &str) -> Option<&Credentials> {
        self.remotes.get(name)?.remote.credentials.as_deref()
    }

    pub fn is_stdio(&self, name: &str) -> bool {
        self.remotes.get(name).is_some_and(|accounts| accounts.remote.program().is_some())
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    /// Sends the call once.
    pub async fn dispatch(
        &self,
        permit: &Permit<Tool>,
        caller: &Caller,
        call: &Call,
        channel: &Channel,
    ) -> Result<Answer, Failure> {
        let tool = permit.tool();
        if let Some(board) = self.board.as_ref().filter(|_| tool.upstream == board::NAME) {
            return Box::pin(builtin::call(board.clone(), tool, caller, call)).await;
        }
        let account = self.account(&tool.upstream, &caller.user_id).ok_or(Failure::NeedsConnecting)?;
        match account.call(Dispatch { tool, caller, call, channel }).await? {
            Reply::Error(error) => Ok(Answer::Error(error)),
            Reply::Result(result) => CallResult::parse(result)
                .map(Answer::Result)
                .ok_or_else(|| Failure::MayHaveRun("its result is not an MCP result".into())),
        }
    }

    /// The permit is to read the resource.
    pub fn subscribe(&self, permit: &Permit<Tool>, user_id: &str, limit: u32) -> Option<Subscription> {
        self.account(&permit.tool().upstream, user_id)?.subscribe(user_id, &permit.tool().own_name, limit)
    }

    /// What a call would destroy, where the server is built in and can tell.
    pub async fn preview(&self, tool: &str, arguments: &str) -> db::Result<Option<String>> {
        match (&self.board, tool.split_once('_')) {
            (Some(board), Some((board::NAME, tool))) => board.preview(tool, arguments).await,
            _ => Ok(None),
        }
    }

    fn account(&self, name: &str, user_id: &str) -> Option<Arc<Account>> {
        self.remotes.get(name)?.of(user_id)
    }
}
