//! The kinds of upstream, and the backend that each gives an account.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::{Config, Server};
use crate::limits::MemoryBudget;
use crate::net::Guard;
use crate::upstream::backend::Backend;
use crate::upstream::backend::http::HttpServer;
use crate::upstream::backend::openapi::ApiServer;
use crate::upstream::backend::session::{Dialer, Pool, Signals, Target};
use crate::upstream::catalog::Entry;

/// Each holds what all accounts of one upstream share.
pub enum Kind {
    /// An MCP server, over HTTP or as a child.
    Mcp(Arc<Dialer>),
    /// A service with an OpenAPI document.
    Api(Arc<ApiServer>),
}

/// For an upstream's `url`, and for that of its document. Absent where the settings file vouches for the address.
#[derive(Clone)]
pub struct Guards {
    pub server: Option<Guard>,
    pub document: Option<Guard>,
}

impl Kind {
    pub fn new(
        entry: &Entry,
        config: &Arc<Config>,
        guards: &Guards,
        memory: Arc<MemoryBudget>,
        tasks: TaskTracker,
    ) -> anyhow::Result<Kind> {
        let (Entry { name, settings, .. }, egress, reply_limit) =
            (entry, &config.network.egress, config.limits.upstream_reply);
        let mcp = |target| Kind::Mcp(Arc::new(Dialer::new(target, settings, reply_limit, memory, tasks)));
        Ok(match &settings.server {
            Server::Http { url, headers, .. } => {
                let server = HttpServer::new(url, headers, guards.server.as_ref(), egress, reply_limit)?;
                let server = server.with_key_in(settings.key.as_ref());
                let Some(api) = &settings.openapi else { return Ok(mcp(Target::Http(server))) };
                let guard = guards.document.as_ref();
                Kind::Api(Arc::new(ApiServer::new(server.for_api(), api, headers, guard, egress)?))
            }
            Server::Stdio(program) => mcp(Target::child(config, name, program, settings.key.as_ref())),
        })
    }

    /// Its tools come from a document, and are the same whoever asks.
    pub fn api(&self) -> Option<&ApiServer> {
        if let Kind::Api(server) = self { Some(server) } else { None }
    }

    /// The backend for one account. It winds up when `closed` is cancelled.
    pub fn backend(&self, signals: &Arc<Signals>, closed: &CancellationToken) -> Box<dyn Backend> {
        match self {
            Kind::Mcp(dialer) => Box::new(Pool::new(dialer.clone(), signals.clone(), closed.clone())),
            Kind::Api(server) => Box::new(server.clone()),
        }
    }

    /// Whether the server keeps state, so that each person needs a backend of their own.
    pub fn keeps_people_apart(&self) -> bool {
        match self {
            Kind::Mcp(dialer) => dialer.keeps_people_apart(),
            Kind::Api(_) => false,
        }
    }

    /// The server, if it can be asked how to sign in.
    pub fn http(&self) -> Option<&HttpServer> {
        match self {
            Kind::Mcp(dialer) => dialer.http(),
            Kind::Api(server) => Some(&server.http),
        }
    }
}
