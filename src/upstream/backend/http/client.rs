//! The client's side of Streamable HTTP: requests to one endpoint, and the event streams that answer them.
//! Upstreams and the bridge both use it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use http_body_util::BodyExt;
use hyper::body::Body;
use sse_stream::{Sse, SseByteStream};
use url::Url;

use crate::limits::MemoryPermit;
use crate::net::{self, BodyError, Egress, Guard, OriginClient, Response, SendError};

const EVENT_STREAM: &str = "text/event-stream";
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Its clones share one pool of connections.
#[derive(Clone)]
pub struct McpClient(Arc<OriginClient>);

/// How much of a reply may be read.
#[derive(Clone)]
pub struct Bounds {
    pub each_message: ByteSize,
    pub in_all: ByteSize,
    /// Each message waits for memory here.
    pub memory: Option<Arc<MemoryPermit>>,
}

/// Where a stream has got to, and how its server wants it resumed.
#[derive(Default)]
pub struct Position {
    pub last_event: Option<HeaderValue>,
    pub retry: Option<Duration>,
}

pub struct Events {
    stream: BoxStream<'static, Result<Sse, sse_stream::Error>>,
    /// Bytes since the last event.
    buffered: Arc<AtomicUsize>,
}

impl McpClient {
    pub fn new(url: &Url, headers: HeaderMap, guard: Option<&Guard>, egress: &Egress) -> anyhow::Result<McpClient> {
        Ok(McpClient(Arc::new(OriginClient::new(url, headers, guard, egress)?)))
    }

    pub fn origin(&self) -> &OriginClient {
        &self.0
    }

    /// For another URL of the same origin.
    pub fn at(&self, relative: &str) -> Option<McpClient> {
        self.0.at(relative).map(Arc::new).map(McpClient)
    }

    pub async fn post(&self, mut headers: HeaderMap, message: Bytes) -> Result<Response, SendError> {
        headers.insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
        headers.insert(ACCEPT, const { HeaderValue::from_static("application/json, text/event-stream") });
        self.0.send(Method::POST, &headers, message).await
    }

    /// Opens the stream on which a legacy server speaks unasked, or resumes one from `position`.
    pub async fn listen(&self, mut headers: HeaderMap, position: &Position) -> Result<Response, SendError> {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        if let Some(id) = &position.last_event {
            headers.insert("last-event-id", id.clone());
        }
        self.0.send(Method::GET, &headers, Bytes::new()).await
    }

    pub async fn end_session(&self, headers: HeaderMap) -> Result<Response, SendError> {
        self.0.send(Method::DELETE, &headers, Bytes::new()).await
    }
}

pub fn is_event_stream(response: &Response) -> bool {
    response.status().is_success() && net::has_media_type(response.headers(), EVENT_STREAM)
}

/// A reply that is one message.
pub async fn read_whole(response: Response, bounds: &Bounds) -> Result<Bytes, BodyError> {
    let (mut body, limit) = (response.into_body(), bounds.each_message.min(bounds.in_all));
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    bounds.admit(declared, limit).await?;
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|_| BodyError::Broken)?.into_data() else { continue };
        if chunk.len() == declared && whole.is_empty() && body.is_end_stream() {
            return Ok(chunk);
        }
        bounds.admit(whole.len() + chunk.len(), limit).await?;
        whole.reserve(declared.saturating_sub(whole.len()));
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

impl Bounds {
    /// Returns once there is memory for a message of this length.
    async fn admit(&self, length: usize, limit: ByteSize) -> Result<(), BodyError> {
        if length as u64 > limit.as_u64() {
            return Err(BodyError::TooLarge(limit));
        }
        if let Some(memory) = &self.memory {
            memory.hold_reply(length).await;
        }
        Ok(())
    }
}

impl Events {
    pub fn of(response: Response, bounds: Bounds) -> Events {
        let buffered = Arc::new(AtomicUsize::new(0));
        Events { stream: SseByteStream::new(Box::pin(metered(response, bounds, buffered.clone()))).boxed(), buffered }
    }

    /// The next event's message, which is empty if it carries none. `None` at the end of the stream.
    pub async fn next(&mut self, position: &mut Position) -> Result<Option<String>, sse_stream::Error> {
        self.buffered.store(0, Ordering::Relaxed);
        let Some(Sse { event, data, id, retry }) = self.stream.try_next().await? else { return Ok(None) };
        if let Some(id) = id {
            position.last_event = id.parse().ok().filter(|_| !id.is_empty());
        }
        position.retry = retry.map(Duration::from_millis).or(position.retry);
        Ok(Some(data.filter(|_| matches!(event.as_deref(), None | Some("" | "message"))).unwrap_or_default()))
    }

    /// Where a server of the HTTP+SSE transport takes its messages, which its first event says.
    pub async fn endpoint(&mut self) -> Option<String> {
        loop {
            let Sse { event, data, .. } = self.stream.try_next().await.ok()??;
            if event.as_deref() == Some("endpoint") {
                return data;
            }
        }
    }

    /// Reading to the end returns the connection to the pool.
    pub fn drain(self) {
        tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, self.stream.try_for_each(async |_| Ok(()))));
    }
}

/// Gives each chunk once there is memory for it, and for the `buffered` bytes before it.
fn metered(
    response: Response,
    bounds: Bounds,
    buffered: Arc<AtomicUsize>,
) -> impl Stream<Item = Result<Bytes, BodyError>> {
    let mut received = 0;
    response.into_body().into_data_stream().map_err(|_| BodyError::Broken).and_then(move |chunk| {
        received += chunk.len() as u64;
        let (bounds, length) = (bounds.clone(), buffered.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len());
        async move {
            if received > bounds.in_all.as_u64() {
                return Err(BodyError::TooLarge(bounds.in_all));
            }
            bounds.admit(length, bounds.each_message).await.map(|()| chunk)
        }
    })
}
