//! A Streamable HTTP server of either era, as Postern's upstream.

mod exchange;
mod list;
mod session;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytesize::ByteSize;
use http::{HeaderMap, StatusCode};
use reqwest::redirect::Policy;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, timeout_at};

use super::{Answer, Failure, Tool};
use crate::mcp::{self, Channel, Reply, ToolCall, ToolResult, headers};
use crate::{config, net, secret};
use exchange::{Fault, Progress, Rejection, Request};
use session::Session;

pub struct Server {
    settings: config::Upstream,
    client: reqwest::Client,
    reply_limit: ByteSize,
    session: ArcSwapOption<Session>,
    /// Held while a session is opened. Keeps when the last attempt failed, and how.
    opening: Mutex<Option<(Instant, Failure)>>,
    last_id: AtomicU64,
    /// Signals that the tool list, or the server's health, is worth a fresh look.
    pub stale: Notify,
}

impl Server {
    pub fn new(settings: config::Upstream, reply_limit: ByteSize) -> reqwest::Result<Server> {
        let origin = settings.url.origin();
        // Servers often redirect `/mcp` to `/mcp/`. The configured headers never leave the origin.
        let redirects = Policy::custom(move |attempt| {
            let keeps_method = matches!(attempt.status().as_u16(), 307 | 308);
            if keeps_method && attempt.url().origin() == origin && attempt.previous().len() <= 3 {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        // A write that meets a closing connection has an unknown outcome, so idle ones are dropped
        // first: before the 5 s of most application servers, or the 60 s of most TLS proxies.
        let idle = Duration::from_secs(if settings.url.scheme() == "https" { 50 } else { 4 });
        let mut client =
            net::client().redirect(redirects).pool_idle_timeout(idle).default_headers(settings.headers.clone());
        if net::is_loopback(&settings.url) {
            client = client.no_proxy();
        }
        if settings.url.scheme() == "http" {
            // Loading the system's roots is slow, and this client never speaks TLS.
            client = client.tls_certs_only([]);
        }
        Ok(Server {
            client: client.build()?,
            settings,
            reply_limit,
            session: ArcSwapOption::empty(),
            opening: Mutex::default(),
            last_id: AtomicU64::new(0),
            stale: Notify::new(),
        })
    }

    /// Identifies the server without revealing its URL.
    pub fn source(&self) -> String {
        secret::sha256_hex(self.settings.url.as_str())
    }

    pub async fn call(&self, tool: &Tool, call: &ToolCall, channel: &Channel) -> Result<Answer, Failure> {
        let deadline = Instant::now() + self.settings.timeout.0;
        let send = |session: Arc<Session>| async move {
            // Ids and progress tokens are ours, because callers share the session.
            let id = self.next_id();
            let mut meta = session.meta();
            meta.extend(call.progress_token().map(|_| ("progressToken", Some(id.as_str()))));
            let mut extra = HeaderMap::new();
            if session.version.is_modern() {
                extra.extend(headers::encode(&tool.own_name).map(|name| (headers::NAME, name)));
                tool.mirrored.write(call.arguments(), &mut extra);
            }
            let progress = call.progress_token().map(|token| Progress { token, channel });
            let request = Request {
                id: &id,
                method: "tools/call",
                params: call.forwarded(&tool.own_name, &meta),
                extra,
                progress,
            };

            let failure = match channel
                .cancelled
                .run_until_cancelled(timeout_at(deadline, self.exchange(&session, request)))
                .await
            {
                Some(Ok(answered)) => return answered.map(|(reply, _)| reply),
                Some(Err(_)) => Failure::MayHaveRun(late(self.settings.timeout.0)),
                None => Failure::Cancelled,
            };
            // In the modern era, dropping the connection has already said this.
            if !session.version.is_modern() {
                self.post_later(
                    &session,
                    mcp::notification("notifications/cancelled", &format!("{{\"requestId\":{id}}}")),
                );
            }
            Err(failure.into())
        };
        match self.in_session(deadline, send).await? {
            Reply::Error(error) => Ok(Answer::Error(error)),
            Reply::Result(result) => match ToolResult::parse(result) {
                Some(result) if !result.is_incomplete => Ok(Answer::Result(result)),
                Some(_) => Err(Failure::MayHaveRun("it asked for more input, which Postern does not relay".into())),
                None => Err(Failure::MayHaveRun("its result is not a tool result".into())),
            },
        }
    }

    /// Sends in the current session. Sends again, once and in a new one, only if the server
    /// turned the request away because it no longer knows the old.
    async fn in_session<F>(&self, deadline: Instant, send: impl Fn(Arc<Session>) -> F) -> Result<Reply, Failure>
    where
        F: Future<Output = Result<Reply, Fault>>,
    {
        let mut may_reopen = true;
        loop {
            let session = self.session(deadline).await?;
            match send(session.clone()).await {
                Ok(reply) => return Ok(reply),
                Err(Fault::Failed(failure)) => return Err(failure),
                Err(Fault::Rejected(rejection)) if session.is_lost(&rejection) => {
                    self.session.compare_and_swap(&session, None);
                    if !std::mem::take(&mut may_reopen) {
                        return Err(rejection.into());
                    }
                    self.stale.notify_one();
                }
                // The modern era sends ordinary errors about a request with this status.
                Err(Fault::Rejected(Rejection { status: StatusCode::BAD_REQUEST, error: Some(error), .. })) => {
                    return Ok(Reply::Error(error));
                }
                Err(Fault::Rejected(rejection)) => return Err(rejection.into()),
            }
        }
    }

    fn next_id(&self) -> String {
        (self.last_id.fetch_add(1, Ordering::Relaxed) + 1).to_string()
    }
}

fn late(limit: Duration) -> String {
    format!("it did not answer within {}", humantime::format_duration(limit))
}
