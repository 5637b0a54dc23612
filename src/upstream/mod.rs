//! The servers behind the gate: what they offer, and running a call on one.

mod backend;
mod catalog;
mod channel;
mod classify;
pub mod credentials;
mod health;
mod own_accounts;
mod registry;
mod reload;
mod remote;
pub mod sandbox;
mod stored;
mod tool_search;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use backend::http::client as mcp_client;
pub use backend::session::{Change, Notice};
pub use backend::{Dispatch, MaySend};
pub use catalog::{
    Catalog, Difference, Entry, Novelty, RUN_APPROVED, STATUS, Tool, accept, changed_since_shown, differences,
    keep_in_use, mark_shown,
};
pub use channel::{Channel, Event, Queued};
pub use classify::classify;
pub use health::{OFFERS_OAUTH, Tested};
pub use own_accounts::AccountState;
pub use reload::Reloaded;
pub use remote::{Health, Subscription};
pub use stored::Stored;
pub use tool_search::{Found, ToolSearch};

use crate::audit::Audit;
use crate::builtin::Loss;
use crate::builtin::board::{self, Boards};
use crate::builtin::notes::Notes;
use crate::config::Config;
use crate::crypto::{Cipher, MASK, Token};
use crate::db::{self, Db};
use crate::limits::MemoryBudget;
use crate::mcp::{CallResult, Endpoint, Object, Reply};
use crate::policy::{Partitions, Permitted, Policy};
use crate::search::Encoder;
use backend::builtin;
use catalog::Catalogs;
use credentials::Credentials;
use registry::Registry;
use remote::{Account, Accounts, REPLACED};

pub struct Upstreams {
    builtin: builtin::Servers,
    remotes: ArcSwap<BTreeMap<String, Arc<Accounts>>>,
    /// Held while `remotes` is replaced. Lookups do not take it.
    registry: Mutex<Registry>,
    catalogs: Arc<Catalogs>,
    notices: broadcast::Sender<Notice>,
    stopping: CancellationToken,
    /// Children, sessions and token refreshes, which must be wound up before the process ends.
    tasks: TaskTracker,
    pub memory: Arc<MemoryBudget>,
    pub tool_search: ToolSearch,
    config: Arc<Config>,
    db: Db,
    audit: Audit,
    cipher: Cipher,
}

/// What an upstream said to a call.
pub enum Answer {
    Result(CallResult),
    /// A JSON-RPC error object, as JSON text.
    Error(String),
}

impl Answer {
    pub fn as_str(&self) -> &str {
        match self {
            Answer::Result(result) => result.as_str(),
            Answer::Error(error) => error,
        }
    }
}

/// Why there is no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    NotRun(String),
    /// Holds the wait, if the upstream gave one.
    #[error("it is limiting the rate of calls")]
    RateLimited(Option<Duration>),
    #[error("{0}")]
    Busy(&'static str),
    #[error("the caller's access has ended")]
    AccessEnded { was_sent: bool },
    /// The account, the server, or what would be lost is no longer what the approver was shown.
    #[error("its approval no longer covers it")]
    ApprovalOutdated,
    #[error("the user has no account connected there")]
    NeedsConnecting,
    #[error("the user's account there lacks the scope `{0}`")]
    NeedsScope(String),
    #[error("{0}")]
    MayHaveRun(String),
    #[error("the database did not answer")]
    Database { was_sent: bool },
    #[error("the call was cancelled")]
    Cancelled,
    #[error("the call was cancelled")]
    CancelledUnsent,
}

impl Failure {
    /// A server may quote the credential that it refuses.
    fn hiding(self, secret: &Token) -> Failure {
        match self {
            Failure::NotRun(cause) => Failure::NotRun(cause.replace(secret.expose(), MASK)),
            Failure::MayHaveRun(cause) => Failure::MayHaveRun(cause.replace(secret.expose(), MASK)),
            other => other,
        }
    }

    pub fn may_have_run(&self) -> bool {
        use Failure::{AccessEnded, Cancelled, Database, MayHaveRun};
        matches!(self, MayHaveRun(_) | Cancelled | Database { was_sent: true } | AccessEnded { was_sent: true })
    }
}

impl Upstreams {
    pub async fn load(config: &Arc<Config>, db: Db, audit: Audit, cipher: &Cipher) -> db::Result<Upstreams> {
        let encoder = config.notes.embedding.as_ref().map(|settings| Arc::new(Encoder::new(settings, config)));
        let (builtin, mut listings) = (builtin::Servers::new(config, &db, &audit, encoder.clone()), Vec::new());
        for (name, backend) in builtin.all() {
            listings.push((name, backend.list(&Object::default(), None).await.unwrap_or_default().to_json()));
        }
        let upstreams = Upstreams {
            builtin,
            remotes: ArcSwap::default(),
            registry: Mutex::default(),
            catalogs: Arc::new(Catalogs::new(
                config.upstreams.clone(),
                listings,
                db.clone(),
                audit.clone(),
                cipher.clone(),
            )),
            notices: broadcast::Sender::new(1024),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            memory: MemoryBudget::new(config.limits.request_memory),
            tool_search: ToolSearch::new(encoder),
            config: config.clone(),
            cipher: cipher.clone(),
            db,
            audit,
        };
        upstreams.sync().await?;
        Ok(upstreams)
    }

    /// Starts following each shared upstream, and gives their first answers `max_wait` to arrive.
    pub async fn start(&self, max_wait: Duration) -> db::Result<()> {
        self.note_settings(&self.catalogs.configured()).await?;
        self.sync().await?;
        let remotes = {
            let mut registry = self.registry.lock();
            registry.is_following = true;
            self.remotes.load_full()
        };
        remotes.values().for_each(|accounts| accounts.follow());
        let listers = remotes.values().filter_map(|accounts| accounts.lister.as_ref());
        let _ = timeout(max_wait, join_all(listers.map(|account| account.settled()))).await;
        Ok(())
    }

    /// Returns once every child is reaped.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// `None` where they are switched off.
    pub fn boards(&self) -> Option<&Arc<Boards>> {
        self.builtin.boards.as_ref()
    }

    pub fn notes(&self) -> Option<&Arc<Notes>> {
        self.builtin.notes.as_ref()
    }

    pub fn builtin_names(&self) -> impl Iterator<Item = &'static str> {
        self.builtin.all().map(|(name, _)| name)
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalogs.get()
    }

    pub async fn sync(&self) -> db::Result<()> {
        self.catalogs.sync().await?;
        self.reconcile();
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = String> + use<> {
        Vec::from_iter(self.builtin_names().map(String::from).chain(self.remotes.load().keys().cloned())).into_iter()
    }

    pub fn has(&self, name: &str) -> bool {
        self.builtin.named(name).is_some() || self.remotes.load().contains_key(name)
    }

    pub fn has_endpoint(&self, endpoint: &Endpoint, policy: &Policy) -> bool {
        match endpoint {
            Endpoint::All => true,
            Endpoint::Upstream(name) => self.has(name),
            Endpoint::Set(name) => {
                let mut seen = HashSet::new();
                policy.toolset(name).is_some() || name.split('+').all(|part| self.has(part) && seen.insert(part))
            }
        }
    }

    /// Present where each user connects an account of their own.
    pub fn credentials(&self, name: &str) -> Option<Credentials> {
        self.remotes.load().get(name)?.remote.credentials.clone()
    }

    pub fn is_stdio(&self, name: &str) -> bool {
        self.remotes.load().get(name).is_some_and(|accounts| accounts.remote.program().is_some())
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    /// Sends the call once.
    pub async fn dispatch(&self, dispatch: Dispatch<'_>) -> Result<Answer, Failure> {
        let tool = dispatch.permit.tool();
        let reply = match self.builtin.named(&tool.upstream) {
            Some(backend) => backend.call(dispatch, None, Duration::MAX).await?,
            None => self.server_of(tool).ok_or_else(|| Failure::NotRun(REPLACED.into()))?.call(dispatch).await?,
        };
        match reply {
            Reply::Error(error) => Ok(Answer::Error(error.into())),
            Reply::Result(result) => CallResult::open(result)
                .map(Answer::Result)
                .ok_or_else(|| Failure::MayHaveRun("its result is not an MCP result".into())),
        }
    }

    /// The permit is to read the resource.
    pub fn subscribe(&self, permit: &Permitted<Tool>, user_id: &str, limit: u32) -> Option<Subscription> {
        self.account(&permit.tool().upstream, user_id)?.subscribe(user_id, &permit.tool().own_name, limit)
    }

    /// What a call would destroy, where the server is built in and can tell.
    pub async fn preview(&self, user_id: &str, tool: &str, arguments: &str) -> db::Result<Option<Loss>> {
        let (upstream, tool) = tool.split_once('_').unwrap_or_default();
        let Some(backend) = self.builtin.named(upstream) else { return Ok(None) };
        backend.preview(user_id, tool, arguments).await
    }

    /// Why a call that would wait for approval does not say what it is about. `reach` gives the caller's boards.
    pub async fn ambiguity(
        &self,
        tool: &Tool,
        arguments: &str,
        reach: impl FnOnce() -> Partitions,
    ) -> db::Result<Option<String>> {
        let Some(boards) = self.boards().filter(|_| tool.upstream == board::NAME) else { return Ok(None) };
        boards.ambiguity(&reach(), &tool.own_name, arguments).await
    }

    fn account(&self, name: &str, user_id: &str) -> Option<Arc<Account>> {
        self.remotes.load().get(name)?.of(user_id)
    }

    fn accounts(&self, name: &str) -> Option<Arc<Accounts>> {
        self.remotes.load().get(name).cloned()
    }

    /// A call that was checked against one server's tool never goes to another that has taken its name.
    fn server_of(&self, tool: &Tool) -> Option<Arc<Accounts>> {
        let has_listed = |accounts: &Arc<Accounts>| {
            tool.source.as_ref().is_none_or(|source| *source == accounts.remote.entry.source)
        };
        self.accounts(&tool.upstream).filter(has_listed).or_else(|| {
            // The catalog can be a moment ahead.
            self.reconcile();
            self.accounts(&tool.upstream).filter(has_listed)
        })
    }
}
