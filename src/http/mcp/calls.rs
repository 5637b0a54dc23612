//! Calls that go through the gate: starting one, and taking it up again after it asked for input.
//!
//! A call that asks a modern client for input stays running. Its `requestState` is a random handle
//! on it, good once, for the same grant and the same call. So all of its rounds have one approval,
//! one quota charge and one audit line.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

use super::era::Client;
use super::remote_resume::RemoteCall;
use super::respond::KEEP_ALIVE;
use super::{Endpoint, Post, Rejection};
use crate::cluster::bus::Inbox;
use crate::crypto::{self, Token};
use crate::gate::{Arrival, Outcome};
use crate::limits::MemoryPermit;
use crate::mcp::{Call, Capabilities, Kind, Object, RpcError, json};
use crate::telemetry;
use crate::upstream::{Channel, Event};

const QUEUED_EVENTS: usize = 256;
const STATE_PREFIX: &str = "round.";

/// The endpoint's hold on a running call, for the request that is waiting on it now.
pub enum CallHandle {
    Local(Attached),
    Remote(RemoteCall),
}

pub struct Attached {
    pub id: String,
    pub progress_token: Option<String>,
    pub kind: Kind,
    pub modern: bool,
    pub events: mpsc::Receiver<(Event, Option<MemoryPermit>)>,
    pub memory: Arc<MemoryPermit>,
    pub outcome: JoinHandle<Outcome>,
    /// In the modern era.
    called: Option<Box<Called>>,
    /// A modern client cancels by hanging up.
    _hang_up: Option<DropGuard>,
}

/// What a repeat must match: grant, endpoint, method and name, and then the arguments.
struct Called(String, String);

/// What is new in a repeat.
#[derive(Serialize, Deserialize)]
pub struct Repeat {
    pub id: String,
    progress_token: Option<String>,
    responses: String,
}

/// By address. Each holds one of its user's slots for calls in flight.
#[derive(Default)]
pub struct Parked(Mutex<HashMap<String, (Attached, oneshot::Sender<String>)>>);

impl Called {
    fn of(post: &Post, call: &Call) -> Called {
        let who =
            [&*post.caller.grant_id, post.upstream.as_deref().unwrap_or_default(), call.kind.method(), &call.name];
        Called(who.join("\n"), call.arguments().to_owned())
    }

    /// Only a true repeat arrives at the same address.
    fn address(&self, state: &str) -> String {
        let arguments = json::without_stalling(&self.1, || json::fingerprint(&self.1));
        crypto::sha256_hex([&*crypto::sha256_hex(state), &arguments, &self.0].join("\n"))
    }
}

impl Parked {
    pub fn resume(&self, address: &str, repeat: Repeat) -> Result<Attached, Repeat> {
        let Some((attached, answers)) = self.0.lock().remove(address) else { return Err(repeat) };
        let _ = answers.send(repeat.responses);
        Ok(Attached { id: repeat.id, progress_token: repeat.progress_token, ..attached })
    }
}

impl Endpoint {
    pub(super) async fn attach(
        self: &Arc<Self>,
        post: &Post,
        id: &str,
        call: Call,
        client: Client,
        may_stream: bool,
    ) -> Result<CallHandle, Rejection> {
        let catalog = self.gate.upstreams.catalog();
        let tool = || catalog.view(&post.caller.user_id, post.upstream.as_deref()).tool(&call.name);
        if client.modern
            && call.kind == Kind::Tool
            && let Some(tool) = tool()
        {
            tool.mirrored.check(call.arguments(), &post.headers)?;
        }
        let (id, progress_token) = (id.to_owned(), call.progress_token().map(String::from));
        if let Some(state) =
            call.request_state.as_deref().and_then(json::unquote).filter(|state| state.starts_with(STATE_PREFIX))
        {
            let address = Called::of(post, &call).address(&state);
            let responses = call.input_responses.clone().unwrap_or_else(|| "{}".into());
            let held = match self.parked.resume(&address, Repeat { id, progress_token, responses }) {
                Ok(attached) => Some(CallHandle::Local(attached)),
                Err(repeat) => {
                    Box::pin(self.resume_remotely(post, &address, repeat, call.kind)).await?.map(CallHandle::Remote)
                }
            };
            return Ok(held.ok_or_else(RpcError::invalid_state)?);
        }

        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let cancelled = self.cut_off.child_token();
        let called = client.modern.then(|| Box::new(Called::of(post, &call)));
        let hang_up = client.modern.then(|| cancelled.clone().drop_guard());
        let listed = (!client.modern).then(|| self.running.enter(post, &id, cancelled.clone()));
        let memory = Arc::new(self.gate.upstreams.memory.permit(&post.caller.user_id, None));
        let channel = Channel {
            modern: client.modern,
            // A legacy client is asked down the stream, so it must take one.
            capabilities: if client.modern || may_stream { client.capabilities } else { Capabilities::default() },
            log_level: client.log_level,
            cancelled,
            events: sender,
            memory: memory.clone(),
            bus: self.bus.clone(),
            max_wait: self.gate.config.limits.input_wait.0,
        };
        let (gate, caller, upstream, kind) = (self.gate.clone(), post.caller.clone(), post.upstream.clone(), call.kind);
        let arrival = Arrival { watch: post.watch.clone(), memory: post.memory.clone() };
        // Boxed, because spawning moves it several times.
        let passing = Box::pin(async move {
            let _listed = listed;
            gate.call(&caller, upstream.as_deref(), call, &channel, arrival).await
        });
        let outcome = self.tasks.spawn(telemetry::in_request(telemetry::request_id(), passing));
        let modern = client.modern;
        Ok(CallHandle::Local(Attached {
            id,
            progress_token,
            kind,
            modern,
            events,
            memory,
            outcome,
            called,
            _hang_up: hang_up,
        }))
    }

    /// Sets a call aside until the client repeats it. Gives the `input_required` result.
    pub(super) async fn park(
        self: &Arc<Self>,
        attached: Attached,
        requests: &str,
        answers: oneshot::Sender<String>,
    ) -> String {
        let state = Token::generate(STATE_PREFIX);
        let address = attached.called.as_ref().map(|called| called.address(state.expose())).unwrap_or_default();
        let mut inbox = None;
        if self.gate.db.is_shared() {
            let opened = self.bus.open(&address, self.gate.config.limits.input_wait.0).await;
            inbox = opened.inspect_err(|error| tracing::error!(%error, "a call can only go on at this replica")).ok();
        }
        let (repeat, repeated) = oneshot::channel();
        self.parked.0.lock().insert(address.clone(), (attached, repeat));
        self.keep(address, inbox, repeated, answers);
        Object::default().with(&[
            ("resultType", Some("\"input_required\"")),
            ("inputRequests", Some(requests)),
            ("requestState", Some(&json::quote(state.expose()))),
        ])
    }

    /// Looks after a parked call until it is repeated, or nobody is likely to come for it.
    fn keep(
        self: &Arc<Self>,
        address: String,
        inbox: Option<Inbox>,
        repeated: oneshot::Receiver<String>,
        mut answers: oneshot::Sender<String>,
    ) {
        let endpoint = self.clone();
        // A stopping replica can still be reached through the others.
        let stopping = if inbox.is_some() { self.cut_off.clone() } else { self.gate.stopping.clone() };
        tokio::spawn(async move {
            let given_up = async {
                // The call has stopped waiting. A late repeat can still collect how it ended.
                answers.closed().await;
                tokio::time::sleep(KEEP_ALIVE).await;
            };
            tokio::select! {
                biased;
                Ok(responses) = repeated => return drop(answers.send(responses)),
                () = endpoint.take_repeats(&address, inbox) => {}
                _ = stopping.run_until_cancelled(given_up) => {}
            }
            endpoint.parked.0.lock().remove(&address);
        });
    }
}
