//! A session with a server over Streamable HTTP. A reply comes as JSON, or down an event stream.

pub mod client;
mod cookies;
mod rejection;
mod sse;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytesize::ByteSize;
use bytestring::ByteString;
use http::header::{AUTHORIZATION, COOKIE, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use tokio::time::timeout;
use url::Url;

pub use rejection::{Rejection, challenge, challenge_parameter};
pub use sse::SseSession;

use super::session::{Demux, Request, id_of, is_well_formed};
use super::{Fault, SharedReply};
use crate::config::KeyPlace;
use crate::crypto::Token;
use crate::limits::MemoryPermit;
use crate::mcp::{self, Message, Reply, Version, headers};
use crate::net::{self, BodyError, Egress, Guard, OriginClient, Response, SendError};
use crate::upstream::Failure;
use crate::util::clock::{self, Time};
use client::{Bounds, Events, McpClient, Position, is_event_stream};

const RESUME_PAUSE: Duration = Duration::from_millis(100);
/// For a message that no call waits on.
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// How many of a server's requests that reach no caller are answered on one stream.
const MAX_STRAY_REQUESTS: u32 = 1000;
/// So many messages on a call's own stream skip the session's rate, which all of its callers share.
const FREE_MESSAGES: u32 = 16;

/// A server's address, and the pool of connections that all its sessions share.
#[derive(Clone)]
pub struct HttpServer {
    client: McpClient,
    reply_limit: ByteSize,
    /// The header that carries a user's token or key, and what stands before it.
    credential: Arc<(HeaderName, String)>,
    /// It speaks no MCP.
    is_api: bool,
}

pub struct HttpSession {
    server: HttpServer,
    id: OnceLock<HeaderValue>,
    authorization: ArcSwapOption<HeaderValue>,
    cookies: cookies::Jar,
}

impl HttpServer {
    pub fn new(
        url: &Url,
        headers: &HeaderMap,
        guard: Option<&Guard>,
        egress: &Egress,
        reply_limit: ByteSize,
    ) -> anyhow::Result<HttpServer> {
        let credential = Arc::new((AUTHORIZATION, "Bearer ".into()));
        Ok(HttpServer {
            client: McpClient::new(url, headers.clone(), guard, egress)?,
            reply_limit,
            credential,
            is_api: false,
        })
    }

    pub fn with_key_in(self, place: Option<&KeyPlace>) -> HttpServer {
        match place.cloned() {
            Some(KeyPlace::Header { name, prefix }) => HttpServer { credential: Arc::new((name, prefix)), ..self },
            _ => self,
        }
    }

    pub fn for_api(self) -> HttpServer {
        HttpServer { is_api: true, ..self }
    }

    pub fn origin(&self) -> &OriginClient {
        self.client.origin()
    }

    pub fn credential(&self) -> (&HeaderName, &str) {
        (&self.credential.0, &self.credential.1)
    }

    pub fn credential_header(&self, token: &Token) -> Option<(HeaderName, HeaderValue)> {
        let mut value = HeaderValue::try_from(format!("{}{}", self.credential.1, token.expose())).ok()?;
        value.set_sensitive(true);
        Some((self.credential.0.clone(), value))
    }

    pub fn session(&self) -> HttpSession {
        HttpSession {
            server: self.clone(),
            id: OnceLock::new(),
            authorization: ArcSwapOption::empty(),
            cookies: Default::default(),
        }
    }

    /// The status and challenge with which the server answers a request that has no user's token.
    pub async fn challenge(&self) -> Result<(StatusCode, String), Failure> {
        let ping = async {
            match self.is_api {
                true => self.origin().send(Method::HEAD, &HeaderMap::new(), Default::default()).await,
                false => self.client.post(HeaderMap::new(), mcp::request("0", "ping", "{}").into()).await,
            }
        };
        let late = |_| SendError::MayHaveArrived("operation timed out".into());
        let mut response = timeout(SEND_TIMEOUT, ping).await.map_err(late)??;
        if !self.is_api
            && rejection::may_mean_sse(response.status())
            && let Ok(Ok(listening)) =
                timeout(SEND_TIMEOUT, self.client.listen(HeaderMap::new(), &Position::default())).await
            && listening.status() == StatusCode::UNAUTHORIZED
        {
            response = listening;
        }
        Ok((response.status(), rejection::challenge(response.headers())))
    }

    pub fn bounds(&self, memory: &Arc<MemoryPermit>) -> Bounds {
        Bounds { each_message: self.reply_limit, in_all: self.reply_limit, memory: Some(memory.clone()) }
    }
}

impl HttpSession {
    pub fn present(&self, token: &Token) {
        self.authorization.store(self.server.credential_header(token).map(|(_, value)| Arc::new(value)));
    }

    /// One that the server does not know yet, with the same token.
    pub fn fresh(&self) -> HttpSession {
        HttpSession { authorization: self.authorization.load_full().into(), ..self.server.session() }
    }

    pub async fn exchange(
        &self,
        version: Version,
        request: Request,
        demux: &Demux,
        memory: &Arc<MemoryPermit>,
    ) -> Result<SharedReply, Fault> {
        let Request { id, method, params, headers: mut mirrors } = request;
        if version.is_modern() {
            mirrors.insert(headers::METHOD, HeaderValue::from_static(method));
        }
        let message = mcp::request(&id.to_string(), method, &params).into();
        drop(params);
        let response =
            self.server.client.post(self.add_headers(mirrors, version), message).await.map_err(Failure::from)?;
        if let ("initialize", Some(session)) = (method, response.headers().get(headers::SESSION)) {
            // A copy, because the value would keep the connection's whole buffer.
            HeaderValue::from_bytes(session.as_bytes()).into_iter().for_each(|id| _ = self.id.set(id));
        }

        // Otherwise it serves everyone, so it keeps nothing that one person's call has set.
        if self.is_recognisable() || matches!(method, "initialize" | "server/discover") {
            self.cookies.keep(response.headers());
        }
        match response.status().as_u16() {
            _ if is_event_stream(&response) => {
                Ok(Box::pin(self.read_stream(version, Some(id), response, demux, memory)).await?)
            }
            200..300 => {
                let body = client::read_whole(response, &self.server.bounds(memory)).await.map_err(unreadable)?;
                let body = ByteString::try_from(body).unwrap_or_default();
                match Message::parse(&body) {
                    Ok(Message::Response { id: answered, reply }) if answers(answered, id, reply) => {
                        Ok(reply.map(|part| body.slice_ref(part)))
                    }
                    _ => Err(Failure::MayHaveRun("its reply is not a JSON-RPC answer to the request".into()).into()),
                }
            }
            _ => Err(Box::pin(self.fault(response)).await),
        }
    }

    /// What an answer means that is no success.
    async fn fault(&self, response: Response) -> Fault {
        let (status, url) = (response.status(), self.server.client.origin().url());
        match status.as_u16() {
            429 => Failure::RateLimited(retry_after(response.headers(), clock::now())).into(),
            // 302 and 303 can follow a POST that was handled. With 408 and 499 a proxy gave up on one.
            300..500 if !matches!(status.as_u16(), 302 | 303 | 408 | 499) => {
                Fault::Rejected(Rejection::read(url, response).await)
            }
            _ => {
                let target =
                    net::mask::redirect_target(url, url, response.headers()).filter(|_| status.is_redirection());
                let advice = target.as_deref().map(rejection::redirect_advice).unwrap_or_default();
                Failure::MayHaveRun(format!("it answered HTTP {status}{advice}")).into()
            }
        }
    }

    /// Reads the legacy era's standalone stream to its end. False if the server has none.
    pub async fn listen(&self, version: Version, demux: &Demux) -> bool {
        match self.server.client.listen(self.headers(version), &Position::default()).await {
            Ok(response) if is_event_stream(&response) => {
                let _ = self.read_stream(version, None, response, demux, &Arc::new(demux.memory())).await;
                // The server may have restarted, and anything may have been missed.
                demux.signals.stale.notify_one();
                true
            }
            Ok(response) => {
                response.status().is_server_error() || matches!(response.status().as_u16(), 401 | 409 | 429)
            }
            Err(_) => true,
        }
    }

    pub async fn deliver(&self, version: Version, message: String) -> Result<(), Failure> {
        Ok(self.server.client.post(self.headers(version), message.into()).await.map(drop)?)
    }

    pub fn send(&self, version: Version, message: String) {
        let (client, headers) = (self.server.client.clone(), self.headers(version));
        tokio::spawn(async move { timeout(SEND_TIMEOUT, client.post(headers, message.into())).await });
    }

    pub async fn end(&self, version: Version) {
        if self.has_id() {
            let _ = timeout(Duration::from_secs(1), self.server.client.end_session(self.headers(version))).await;
        }
    }

    pub fn has_id(&self) -> bool {
        self.id.get().is_some()
    }

    /// Whether the server can tell it from other sessions.
    pub fn is_recognisable(&self) -> bool {
        self.has_id() || !self.cookies.is_empty()
    }

    fn headers(&self, version: Version) -> HeaderMap {
        self.add_headers(HeaderMap::new(), version)
    }

    fn add_headers(&self, mut to: HeaderMap, version: Version) -> HeaderMap {
        if version >= Version::V2025_06_18 {
            to.insert(headers::VERSION, HeaderValue::from_static(version.as_str()));
        }
        if let Some(id) = self.id.get() {
            to.insert(headers::SESSION, id.clone());
        }
        if let Some(authorization) = self.authorization.load().as_deref() {
            to.insert(&self.server.credential.0, authorization.clone());
        }
        to.extend(self.cookies.header(|| self.server.client.origin().header(&COOKIE)).map(|cookies| (COOKIE, cookies)));
        to
    }

    /// `asked` is the request whose stream this is. A legacy server may close it early, to be
    /// resumed by a GET, which sends the request no second time.
    async fn read_stream(
        &self,
        version: Version,
        asked: Option<u64>,
        mut response: Response,
        demux: &Demux,
        memory: &Arc<MemoryPermit>,
    ) -> Result<SharedReply, Failure> {
        let (mut strays, mut position) = (0..MAX_STRAY_REQUESTS, Position::default());
        let mut free = 0..asked.map_or(0, |_| FREE_MESSAGES);
        loop {
            let mut events = Events::of(response, self.server.bounds(memory));
            let failure = loop {
                let text = match events.next(&mut position).await {
                    Ok(Some(text)) => ByteString::from(text),
                    Ok(None) => break Failure::MayHaveRun("its event stream ended without an answer".into()),
                    Err(sse_stream::Error::Body(cause)) if matches!(cause.downcast_ref(), Some(BodyError::Broken)) => {
                        break unreadable(cause);
                    }
                    Err(error) => return Err(unreadable(error)),
                };
                match Message::parse(&text) {
                    Ok(Message::Response { id, reply }) if asked.is_some_and(|asked| answers(id, asked, reply)) => {
                        memory.hold_reply(text.len()).await;
                        // After a large reply, that would hold a large buffer.
                        if memory.is_empty() {
                            events.drain();
                        }
                        return Ok(reply.map(|part| text.slice_ref(part)));
                    }
                    Ok(message) => {
                        if let Some(answer) = demux.route(asked, message).filter(|_| strays.next().is_some()) {
                            self.send(version, answer);
                        }
                    }
                    Err(_) => {}
                }
                let length = text.len();
                drop(text);
                memory.shrink_to(0);
                if free.next().is_none() {
                    demux.unasked.throttle(length).await;
                }
            };
            if position.last_event.is_none() || asked.is_none() || version.is_modern() {
                return Err(failure);
            }
            tokio::time::sleep(position.retry.unwrap_or_default().max(RESUME_PAUSE)).await;
            let resumed = self.server.client.listen(self.headers(version), &position).await;
            response = resumed.ok().filter(is_event_stream).ok_or(failure)?;
        }
    }
}

/// An error about a request that could not be read has no id.
fn answers(id: Option<&str>, asked: u64, reply: Reply<&str>) -> bool {
    id.map_or(matches!(reply, Reply::Error(_)), |id| id_of(id) == Some(asked)) && is_well_formed(reply)
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Failure {
        match error {
            SendError::NotSent(cause) => Failure::NotRun(format!("it cannot be reached: {cause}")),
            SendError::MayHaveArrived(cause) => Failure::MayHaveRun(format!("the connection failed: {cause}")),
        }
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Failure {
    Failure::MayHaveRun(format!("its reply could not be read: {cause}"))
}

/// RFC 9110 §10.2.3: seconds, or a date.
pub fn retry_after(headers: &HeaderMap, now: Time) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(Time::from(httpdate::parse_http_date(text).ok()?).since(now)),
    }
}
