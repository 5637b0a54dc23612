//! The Streamable HTTP transport. A reply comes as JSON, or down an event stream.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::{Stream, StreamExt, TryStreamExt};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use reqwest::redirect::Policy;
use reqwest::{RequestBuilder, Response};
use sse_stream::SseByteStream;
use url::Url;

use super::{Demux, Fault, Request, id_of, is_well_formed};
use crate::crypto::Token;
use crate::limits::MemoryPermit;
use crate::mcp::{self, Message, Object, Reply, Version, headers};
use crate::net::{self, BodyError, Guard};
use crate::upstream::Failure;
use crate::util::clock::{self, Time};

const RESUME_PAUSE: Duration = Duration::from_millis(100);
const EVENT_STREAM: &str = "text/event-stream";
/// How many of a server's requests that reach no caller are answered on one stream.
const MAX_STRAY_REQUESTS: u32 = 1000;

/// A server's address, and the pool of connections that all its sessions share.
#[derive(Clone)]
pub struct HttpServer {
    url: Url,
    client: reqwest::Client,
    reply_limit: ByteSize,
}

pub struct HttpSession {
    server: HttpServer,
    id: OnceLock<HeaderValue>,
    authorization: ArcSwapOption<HeaderValue>,
}

/// A request turned away with a 3xx or 4xx status, and so not run.
pub struct Rejection {
    pub status: StatusCode,
    /// The JSON-RPC error in the body, if there is one.
    pub error: Option<String>,
    /// That error carries an id, so the server had read the request.
    names_request: bool,
}

impl HttpServer {
    pub fn new(
        url: &Url,
        headers: &HeaderMap,
        guard: Option<&Guard>,
        reply_limit: ByteSize,
    ) -> reqwest::Result<HttpServer> {
        let origin = url.origin();
        // Servers often redirect `/mcp` to `/mcp/`. Credentials never leave the origin.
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
        let idle = Duration::from_secs(if url.scheme() == "https" { 50 } else { 4 });
        let mut client = net::client().redirect(redirects).pool_idle_timeout(idle).default_headers(headers.clone());
        if let Some(guard) = guard {
            client = guard.confine(client, url);
        } else if net::is_loopback(url) {
            client = client.no_proxy();
        }
        if url.scheme() == "http" {
            // Loading the system's roots is slow, and this client never speaks TLS.
            client = client.tls_certs_only([]);
        }
        Ok(HttpServer { url: url.clone(), client: client.build()?, reply_limit })
    }

    pub(super) fn session(&self) -> HttpSession {
        HttpSession { server: self.clone(), id: OnceLock::new(), authorization: ArcSwapOption::empty() }
    }

    /// The status and challenge with which the server answers a request that has no user's token.
    pub async fn challenge(&self) -> Result<(StatusCode, String), Failure> {
        let ping = self.session().post(Version::V2025_03_26, mcp::request("0", "ping", "{}"));
        let response = ping.timeout(Duration::from_secs(10)).send().await.map_err(failed)?;
        let challenges = response.headers().get_all(http::header::WWW_AUTHENTICATE);
        Ok((
            response.status(),
            challenges.iter().filter_map(|value| value.to_str().ok()).collect::<Vec<_>>().join(", "),
        ))
    }
}

impl HttpSession {
    pub fn present(&self, token: &Token) {
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose())).ok();
        value.iter_mut().for_each(|value| value.set_sensitive(true));
        self.authorization.store(value.map(Arc::new));
    }

    pub(super) async fn exchange(
        &self,
        version: Version,
        request: Request,
        demux: &Demux,
        memory: &Arc<MemoryPermit>,
    ) -> Result<Reply, Fault> {
        let Request { id, method, params, headers: mut mirrors } = request;
        if version.is_modern() {
            mirrors.insert(headers::METHOD, HeaderValue::from_static(method));
        }
        let post = self.post(version, mcp::request(&id.to_string(), method, &params)).headers(mirrors);
        drop(params);
        let response = post.send().await.map_err(failed)?;
        if let ("initialize", Some(session)) = (method, response.headers().get(headers::SESSION)) {
            let _ = self.id.set(session.clone());
        }

        let status = response.status();
        match status.as_u16() {
            _ if is_event_stream(&response) => Ok(self.read_stream(version, Some(id), response, demux, memory).await?),
            200..300 => {
                let body = read_whole(response, self.server.reply_limit, memory).await.map_err(unreadable)?;
                match str::from_utf8(&body).map(Message::parse) {
                    Ok(Ok(Message::Response { id: answered, reply })) if answers(answered, id, &reply) => Ok(reply),
                    _ => Err(Failure::MayHaveRun("its reply is not a JSON-RPC answer to the request".into()).into()),
                }
            }
            429 => Err(Failure::RateLimited(retry_after(response.headers(), clock::now())).into()),
            // 302 and 303 can follow a POST that was handled. With 408 and 499 a proxy gave up on one.
            300..500 if !matches!(status.as_u16(), 302 | 303 | 408 | 499) => {
                Err(Fault::Rejected(Rejection::read(response).await))
            }
            _ => Err(Failure::MayHaveRun(format!("it answered HTTP {status}")).into()),
        }
    }

    /// Reads the legacy era's standalone stream to its end. False if the server has none.
    pub(super) async fn listen(&self, version: Version, demux: &Demux) -> bool {
        match self.request(Method::GET, version).header(ACCEPT, EVENT_STREAM).send().await {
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

    pub(super) async fn deliver(&self, version: Version, message: String) -> Result<(), Failure> {
        self.post(version, message).send().await.map(drop).map_err(failed)
    }

    pub fn send(&self, version: Version, message: String) {
        tokio::spawn(self.post(version, message).timeout(Duration::from_secs(10)).send());
    }

    pub async fn end(&self, version: Version) {
        if self.id.get().is_some() {
            let _ = self.request(Method::DELETE, version).timeout(Duration::from_secs(1)).send().await;
        }
    }

    pub fn has_id(&self) -> bool {
        self.id.get().is_some()
    }

    fn request(&self, method: Method, version: Version) -> RequestBuilder {
        let mut request = self.server.client.request(method, self.server.url.clone());
        if version >= Version::V2025_06_18 {
            request = request.header(headers::VERSION, HeaderValue::from_static(version.as_str()));
        }
        if let Some(id) = self.id.get() {
            request = request.header(headers::SESSION, id);
        }
        match self.authorization.load().as_deref() {
            Some(authorization) => request.header(AUTHORIZATION, authorization),
            None => request,
        }
    }

    fn post(&self, version: Version, body: String) -> RequestBuilder {
        (self.request(Method::POST, version).body(body))
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .header(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"))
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
    ) -> Result<Reply, Failure> {
        let (mut strays, mut last_event, mut pause) = (0..MAX_STRAY_REQUESTS, None, RESUME_PAUSE);
        loop {
            let buffered = Arc::new(AtomicUsize::new(0));
            let chunks = metered(response, self.server.reply_limit, memory.clone(), buffered.clone());
            let mut events = SseByteStream::new(Box::pin(chunks));
            let mut failure = Failure::MayHaveRun("its event stream ended without an answer".into());
            while let Some(event) = events.next().await {
                let event = match event {
                    Ok(event) => event,
                    Err(sse_stream::Error::Body(cause)) if matches!(cause.downcast_ref(), Some(BodyError::Broken)) => {
                        failure = unreadable(cause);
                        break;
                    }
                    Err(error) => return Err(unreadable(error)),
                };
                (last_event, pause) = (event.id.or(last_event), event.retry.map_or(pause, Duration::from_millis));
                let data = event.data.filter(|_| matches!(event.event.as_deref(), None | Some("" | "message")));
                match data.as_deref().map(Message::parse) {
                    Some(Ok(Message::Response { id, reply }))
                        if asked.is_some_and(|asked| answers(id, asked, &reply)) =>
                    {
                        memory.hold_reply(data.as_ref().map_or(0, String::len)).await;
                        // Reading to the end returns the connection to the pool, but would hold a large buffer.
                        if memory.is_empty() {
                            tokio::spawn(tokio::time::timeout(Duration::from_secs(1), events.count()));
                        }
                        return Ok(reply);
                    }
                    Some(Ok(message)) => {
                        if let Some(answer) = demux.route(asked, message).filter(|_| strays.next().is_some()) {
                            self.send(version, answer);
                        }
                    }
                    _ => {}
                }
                let length = data.map_or(0, |data| data.len());
                buffered.store(0, Ordering::Relaxed);
                memory.shrink_to(0);
                demux.unasked.throttle(length).await;
            }
            let Some(after) =
                last_event.as_deref().filter(|id| !id.is_empty() && asked.is_some() && !version.is_modern())
            else {
                return Err(failure);
            };
            tokio::time::sleep(pause.max(RESUME_PAUSE)).await;
            let resumed = self
                .request(Method::GET, version)
                .header(ACCEPT, EVENT_STREAM)
                .header("last-event-id", after)
                .send()
                .await;
            response = resumed.ok().filter(is_event_stream).ok_or(failure)?;
        }
    }
}

fn is_event_stream(response: &Response) -> bool {
    response.status().is_success() && net::has_media_type(response.headers(), EVENT_STREAM)
}

impl Rejection {
    async fn read(response: Response) -> Rejection {
        let status = response.status();
        let body = net::read_reply(response, net::SMALL_BODY).await.unwrap_or_default();
        let text = String::from_utf8_lossy(&body);
        let (error, names_request) = match Message::parse(&text) {
            Ok(Message::Response { id, reply: ref reply @ Reply::Error(ref error) }) if is_well_formed(reply) => {
                (Some(error.clone()), id.and_then(id_of).is_some())
            }
            _ => (None, false),
        };
        Rejection { status, error, names_request }
    }

    /// For a lost session the specification says 404, and servers built from the SDKs' examples answer 400.
    pub(super) fn may_mean_lost(&self, version: Version) -> bool {
        // The modern era sends ordinary errors about a request with these statuses.
        let is_ordinary = version.is_modern() && self.names_request && self.code().as_deref() != Some("-32022");
        matches!(self.status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) && !is_ordinary
    }

    pub(super) fn is_like(&self, other: &Rejection) -> bool {
        self.status == other.status && self.code() == other.code()
    }

    fn code(&self) -> Option<String> {
        Object::parse(self.error.as_deref()?)?.remove("code")
    }
}

impl From<Rejection> for Failure {
    fn from(Rejection { status, .. }: Rejection) -> Failure {
        let advice = match status.as_u16() {
            401 | 403 => "; an admin should check its `headers` or `auth`",
            300..=399 | 404 | 405 => "; an admin should check its `url`",
            _ => "",
        };
        Failure::NotRun(format!("it answered HTTP {status}{advice}"))
    }
}

async fn read_whole(response: Response, limit: ByteSize, memory: &Arc<MemoryPermit>) -> Result<Vec<u8>, BodyError> {
    let declared = response.content_length().unwrap_or(0);
    let declared = usize::try_from(declared).ok().filter(|_| declared <= limit.as_u64());
    let declared = declared.ok_or(BodyError::TooLarge(limit))?;
    memory.hold_reply(declared).await;
    let append = async |mut body: Vec<u8>, chunk: Bytes| {
        body.extend_from_slice(&chunk);
        Ok(body)
    };
    metered(response, limit, memory.clone(), Arc::default()).try_fold(Vec::with_capacity(declared), append).await
}

/// Gives each chunk once there is memory for it, and for the `buffered` bytes before it.
fn metered(
    response: Response,
    limit: ByteSize,
    memory: Arc<MemoryPermit>,
    buffered: Arc<AtomicUsize>,
) -> impl Stream<Item = Result<Bytes, BodyError>> {
    let mut received = 0;
    response.bytes_stream().map_err(|_| BodyError::Broken).and_then(move |chunk| {
        received += chunk.len() as u64;
        let (memory, length) = (memory.clone(), buffered.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len());
        async move {
            if received > limit.as_u64() {
                return Err(BodyError::TooLarge(limit));
            }
            memory.hold_reply(length).await;
            Ok(chunk)
        }
    })
}

/// An error about a request that could not be read has no id.
fn answers(id: Option<&str>, asked: u64, reply: &Reply) -> bool {
    id.map_or(matches!(reply, Reply::Error(_)), |id| id_of(id) == Some(asked)) && is_well_formed(reply)
}

fn failed(error: reqwest::Error) -> Failure {
    match error.is_connect() {
        true => Failure::NotRun(format!("it cannot be reached: {}", net::cause(error))),
        false => Failure::MayHaveRun(format!("the connection failed: {}", net::cause(error))),
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Failure {
    Failure::MayHaveRun(format!("its reply could not be read: {cause}"))
}

/// RFC 9110 §10.2.3: seconds, or a date.
fn retry_after(headers: &HeaderMap, now: Time) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(Time::from(httpdate::parse_http_date(text).ok()?).since(now)),
    }
}
