//! One open connection to a server of either era: an HTTP session, or a child process.

mod demux;
mod handshake;
mod list;
mod listen;
mod lost;
mod open;
mod pool;
mod relay;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use http::HeaderMap;
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use demux::{Change, Demux, Notice, Signals};
pub use open::{Dialer, Target};
pub use pool::Pool;

use super::http::{HttpSession, Rejection, SseSession};
use super::stdio::Pipes;
use super::{Fault, SharedReply};
use crate::limits::MemoryPermit;
use crate::mcp::{self, Capabilities, Object, Reply, Version, json, meta};
use crate::upstream::Failure;
use demux::RequestSlot;

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Session {
    transport: Transport,
    version: Version,
    /// The server's, from the handshake.
    capabilities: Object,
    /// From the handshake, as JSON text, until a listing has taken them.
    instructions: Mutex<Option<String>>,
    pub demux: Arc<Demux>,
    last_id: AtomicU64,
    /// The backups that its child is kept from.
    backups: Option<SystemTime>,
    /// Cancelling it ends the session or stops the child. A child that exits cancels it too.
    pub closed: CancellationToken,
}

enum Transport {
    Http(HttpSession),
    Sse(Arc<SseSession>),
    Stdio(Pipes),
}

pub struct Request {
    pub id: u64,
    pub method: &'static str,
    pub params: String,
    /// The modern era's mirrors of the body, for HTTP.
    pub headers: HeaderMap,
}

impl Session {
    /// The user's own access token, for the requests from now on.
    pub fn present(&self, token: Option<&crate::crypto::Token>) {
        if let Some((http, token)) = self.http().zip(token) {
            http.present(token);
        }
    }

    fn http(&self) -> Option<&HttpSession> {
        match &self.transport {
            Transport::Http(http) => Some(http),
            Transport::Sse(sse) => Some(&sse.http),
            Transport::Stdio(_) => None,
        }
    }

    /// Whether the server can tell this session's calls from those on another, and so keep state for them.
    pub fn keeps_state(&self) -> bool {
        !matches!(&self.transport, Transport::Http(http) if !http.is_recognisable())
    }

    /// A request of Postern's own.
    async fn ask(
        &self,
        method: &'static str,
        params: &[(&str, Option<&str>)],
        max_wait: Duration,
    ) -> Result<SharedReply, Fault> {
        timeout(max_wait, self.own_exchange(self.own_request(method, params)))
            .await
            .map_err(|_| Failure::NotRun(late(max_wait)))?
    }

    fn own_request(&self, method: &'static str, params: &[(&str, Option<&str>)]) -> Request {
        let meta = Object::default().with(&self.meta(Capabilities::OWN.as_json()));
        let meta = [("_meta", self.version.is_modern().then_some(meta.as_str()))];
        Request {
            id: self.next_id(),
            method,
            params: Object::default().with(&[params, &meta].concat()),
            headers: HeaderMap::new(),
        }
    }

    /// What this era adds to each request's `_meta`.
    fn meta<'a>(&self, capabilities: &'a str) -> Vec<(&'static str, Option<&'a str>)> {
        static VERSION: LazyLock<String> = LazyLock::new(|| json::quote(Version::MODERN.as_str()));
        static CLIENT: LazyLock<String> = LazyLock::new(|| mcp::implementation().to_string());
        if self.version.is_modern() {
            vec![
                (meta::VERSION, Some(&VERSION)),
                (meta::CAPABILITIES, Some(capabilities)),
                (meta::CLIENT, Some(&CLIENT)),
            ]
        } else {
            Vec::new()
        }
    }

    async fn own_exchange(&self, request: Request) -> Result<SharedReply, Fault> {
        self.exchange(request, &Arc::new(self.demux.memory())).await
    }

    /// `memory` comes to hold the reply.
    async fn exchange(&self, request: Request, memory: &Arc<MemoryPermit>) -> Result<SharedReply, Fault> {
        match &self.transport {
            Transport::Http(http) => http.exchange(self.version, request, &self.demux, memory).await,
            Transport::Sse(sse) => Box::pin(sse.exchange(self.version, request, memory)).await,
            Transport::Stdio(pipes) => Ok(pipes.exchange(request, memory).await?),
        }
    }

    /// For a message that has no answer, and that nothing waits for.
    fn send(&self, message: String) {
        match &self.transport {
            Transport::Http(http) => http.send(self.version, message),
            Transport::Sse(sse) => sse.http.send(self.version, message),
            Transport::Stdio(pipes) => pipes.send(message),
        }
    }

    fn cancel(&self, id: u64) {
        // Over HTTP in the modern era, dropping the connection has said this already.
        if !(self.version.is_modern() && matches!(self.transport, Transport::Http(_))) {
            self.send(mcp::notification("notifications/cancelled", &format!("{{\"requestId\":{id}}}")));
        }
    }

    fn offers(&self, capability: &str) -> bool {
        self.capabilities.object(capability).is_some()
    }

    fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }
}

fn late(limit: Duration) -> String {
    format!("it did not answer within {}", humantime::format_duration(limit))
}

/// Some servers give a numeric id back as a string.
pub fn id_of(json: &str) -> Option<u64> {
    json.trim_matches('"').parse().ok()
}

pub fn is_well_formed(reply: Reply<&str>) -> bool {
    let Reply::Error(error) = reply else { return true };
    Object::parse(error).is_some_and(|error| {
        error.text("message").is_some() && error.get("code").is_some_and(|code| code.parse::<i64>().is_ok())
    })
}
