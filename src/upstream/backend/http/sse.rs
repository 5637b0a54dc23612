//! The HTTP+SSE transport of 2024-11-05: messages go out by POST, and all that the server says comes down one stream.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use bytestring::ByteString;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::client::{Bounds, Events, Position, is_event_stream};
use super::{HttpSession, unreadable};
use crate::limits::MemoryPermit;
use crate::mcp::{self, Message, Version};
use crate::upstream::Failure;
use crate::upstream::backend::session::{Demux, Request, id_of, is_well_formed};
use crate::upstream::backend::{Fault, SharedReply};

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(5);
/// A stream that ends sooner is not opened again at once.
const STEADY_AFTER: Duration = Duration::from_secs(2);

pub struct SseSession {
    /// At the URL that takes this session's messages.
    pub http: HttpSession,
    /// By request id, or else why the stream has ended.
    waiters: Mutex<Result<HashMap<u64, Waiter>, String>>,
}

type Waiter = oneshot::Sender<(SharedReply, MemoryPermit)>;

impl SseSession {
    /// `None` if the server does not speak this transport. The stream is read until `closed`, and its end cancels that.
    pub async fn open(
        mut http: HttpSession,
        demux: Arc<Demux>,
        closed: CancellationToken,
    ) -> Result<Option<Arc<SseSession>>, Fault> {
        let response = http.server.client.listen(http.headers(Version::V2024_11_05), &Position::default()).await;
        let response = response.map_err(Failure::from)?;
        if matches!(response.status().as_u16(), 401 | 403) {
            return Err(http.fault(response).await);
        }
        if !is_event_stream(&response) {
            return Ok(None);
        }
        http.cookies.keep(response.headers());
        let memory = Arc::new(demux.memory());
        let mut events = Events::of(response, Bounds { in_all: ByteSize(u64::MAX), ..http.server.bounds(&memory) });
        let Ok(Some(endpoint)) = timeout(ENDPOINT_TIMEOUT, events.endpoint()).await else { return Ok(None) };
        let elsewhere =
            || Failure::NotRun("it asks for its messages at another origin, where its credentials are not sent".into());
        http.server.client = http.server.client.at(endpoint.trim()).ok_or_else(elsewhere)?;

        let session = Arc::new(SseSession { http, waiters: Mutex::new(Ok(HashMap::new())) });
        let (reader, opened) = (session.clone(), Instant::now());
        tokio::spawn(async move {
            let ending = closed.run_until_cancelled(reader.read(events, &demux, &memory)).await;
            closed.cancel();
            if ending.is_some() && opened.elapsed() > STEADY_AFTER {
                demux.signals.stale.notify_one();
            }
            *reader.waiters.lock() = Err(ending.unwrap_or_else(|| "its session was closed".into()));
        });
        Ok(Some(session))
    }

    pub async fn exchange(
        &self,
        version: Version,
        request: Request,
        memory: &MemoryPermit,
    ) -> Result<SharedReply, Fault> {
        let (Request { id, method, params, headers }, (waiter, answered)) = (request, oneshot::channel());
        match &mut *self.waiters.lock() {
            Ok(waiters) => {
                waiters.retain(|_, waiter| !waiter.is_closed());
                waiters.insert(id, waiter);
            }
            Err(ending) => return Err(Failure::NotRun(ending.clone()).into()),
        }
        let message = mcp::request(&id.to_string(), method, &params).into();
        drop(params);
        let response = self.http.server.client.post(self.http.add_headers(headers, version), message).await;
        let response = response.map_err(Failure::from)?;
        self.http.cookies.keep(response.headers());
        if !response.status().is_success() {
            return Err(self.http.fault(response).await);
        }
        drop(response);
        let ending = |_| {
            Failure::MayHaveRun(
                self.waiters.lock().as_ref().err().cloned().unwrap_or_else(|| "its reply is not JSON-RPC".into()),
            )
        };
        let (reply, held) = answered.await.map_err(ending)?;
        memory.take_over(held);
        Ok(reply)
    }

    /// Gives why the stream ended.
    async fn read(&self, mut events: Events, demux: &Demux, memory: &MemoryPermit) -> String {
        loop {
            let text = match events.next(&mut Position::default()).await {
                Ok(Some(text)) => ByteString::from(text),
                Ok(None) => return "its event stream ended without an answer".into(),
                Err(error) => return unreadable(error).to_string(),
            };
            memory.shrink_to(0);
            match Message::parse(&text) {
                Ok(Message::Response { id, reply }) => {
                    let waiter = id.and_then(id_of).and_then(|id| self.waiters.lock().as_mut().ok()?.remove(&id));
                    if let Some(waiter) = waiter.filter(|_| is_well_formed(reply)) {
                        let held = demux.memory();
                        held.hold_reply(text.len()).await;
                        let _ = waiter.send((reply.map(|part| text.slice_ref(part)), held));
                        continue;
                    }
                }
                Ok(message) => demux
                    .route(None, message)
                    .into_iter()
                    .for_each(|answer| self.http.send(Version::V2024_11_05, answer)),
                Err(_) => {}
            }
            demux.unasked.throttle(text.len()).await;
        }
    }
}
