//! The kinds of upstream, and the backend that each gives an account.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::{Config, Server};
use crate::limits::MemoryBudget;
use crate::net::Guard;
use crate::upstream::backend::Backend;
use crate::upstream::backend::http::HttpServer;
use crate::upstream::backend::session::{Dialer, Pool, Signals, Target};
use crate::upstream::catalog::Entry;

/// Each holds what all accounts of one upstream share.
pub enum Kind {
    /// An MCP server, over HTTP or as a child.
    Mcp(Arc<Dialer>),
}

impl Kind {
    pub fn new(
        Entry { name, settings, .. }: &Entry,
        config: &Arc<Config>,
        guard: Option<&Guard>,
        memory: Arc<MemoryBudget>,
        tasks: TaskTracker,
    ) -> anyhow::Result<Kind> {
        let reply_limit = config.limits.upstream_reply;
        let mcp = |target| Kind::Mcp(Arc::new(Dialer::new(target, settings, reply_limit, memory, tasks)));
        Ok(match &settings.server {
            Server::Http { url, headers, .. } => {
                let server = HttpServer::new(url, headers, guard, &config.network.egress, reply_limit)?;
                mcp(Target::Http(server.with_key_in(settings.key.as_ref())))
            }
            Server::Stdio(program) => mcp(Target::child(config, name, program, settings.key.as_ref())),
        })
    }

    /// The backend for one account. It winds up when `closed` is cancelled.
    pub fn backend(&self, signals: &Arc<Signals>, closed: &CancellationToken) -> Box<dyn Backend> {
        match self {
            Kind::Mcp(dialer) => Box::new(Pool::new(dialer.clone(), signals.clone(), closed.clone())),
        }
    }

    /// Whether the server keeps state, so that each person needs a backend of their own.
    pub fn keeps_people_apart(&self) -> bool {
        match self {
            Kind::Mcp(dialer) => dialer.keeps_people_apart(),
        }
    }

    /// The server, if it can be asked how to sign in.
    pub fn http(&self) -> Option<&HttpServer> {
        match self {
            Kind::Mcp(dialer) => dialer.http(),
        }
    }
}
