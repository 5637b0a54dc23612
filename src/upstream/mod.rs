//! The servers behind the gate: their tools, and running one.

mod builtin;
mod catalog;
mod classify;
mod http;
mod refresh;
mod schema;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use catalog::{Catalog, accept};
pub use classify::classify;
pub use refresh::Health;
pub use tool::{RUN_APPROVED, STATUS, Tool};

use crate::board::{self, Board};
use crate::config::{Builtin, Config};
use crate::db::{self, Area, Db, Snapshot};
use crate::identity::Caller;
use crate::mcp::{Channel, ToolCall, ToolResult};
use crate::policy::Permit;

pub struct Upstreams {
    db: Db,
    board: Option<Board>,
    remotes: BTreeMap<String, Arc<refresh::Remote>>,
    catalog: Snapshot<Catalog>,
}

/// What an upstream said to a call.
pub enum Answer {
    Result(ToolResult),
    /// A JSON-RPC error object, as JSON text.
    Error(String),
}

/// Why there is no answer. Above all, it says whether the call may have run.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    NotRun(String),
    /// Not run either. Holds the wait, if the upstream gave one.
    #[error("it is limiting the rate of calls")]
    RateLimited(Option<Duration>),
    #[error("{0}")]
    MayHaveRun(String),
    /// A built-in server's database failed, perhaps after the change.
    #[error("the database did not answer")]
    Database,
    #[error("the call was cancelled")]
    Cancelled,
}

impl Upstreams {
    pub async fn load(config: &Config, db: Db) -> anyhow::Result<Upstreams> {
        let mut remotes = BTreeMap::new();
        for (name, settings) in &config.upstreams {
            let server = http::Server::new(settings.clone(), config.limits.upstream_reply)?;
            remotes.insert(name.0.clone(), Arc::new(refresh::Remote::new(name.0.clone(), server)));
        }
        let board = config.builtin.contains(&Builtin::Board).then(|| Board::new(db.clone()));
        let upstreams = Upstreams { db, board, remotes, catalog: Snapshot::new(Area::Catalog, Catalog::default()) };
        upstreams.sync().await?;
        Ok(upstreams)
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.get()
    }

    pub async fn sync(&self) -> db::Result<()> {
        self.catalog.sync(&self.db, self.load_catalog()).await
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.board.iter().map(|_| board::NAME).chain(self.remotes.keys().map(String::as_str))
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|known| known == name)
    }

    /// Sends the call once.
    pub async fn dispatch(
        &self,
        permit: &Permit<Tool>,
        caller: &Caller,
        call: &ToolCall,
        channel: &Channel,
    ) -> Result<Answer, Failure> {
        let tool = permit.tool();
        if let Some(remote) = self.remotes.get(&tool.upstream) {
            let answer = remote.server.call(tool, call, channel).await;
            remote.observe(&answer);
            return answer;
        }
        match &self.board {
            Some(board) if tool.upstream == board::NAME => {
                Box::pin(builtin::call(board.clone(), tool, caller, call)).await
            }
            _ => Err(Failure::NotRun("it is not configured".into())),
        }
    }

    /// What a call would destroy, where the server is built in and can tell.
    pub async fn preview(&self, tool: &str, arguments: &str) -> db::Result<Option<String>> {
        match (&self.board, tool.split_once('_')) {
            (Some(board), Some((board::NAME, tool))) => board.preview(tool, arguments).await,
            _ => Ok(None),
        }
    }
}
