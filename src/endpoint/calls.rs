//! Calls that go through the gate: starting one, and taking it up again after it asked for input.
//!
//! A call that asks a modern client for input stays running. Its `requestState` is a random handle
//! on it, good once, for the same grant and the same call. So all of its rounds have one approval,
//! one quota charge and one audit line.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::era::Client;
use super::{Endpoint, Post};
use crate::gate::Outcome;
use crate::mcp::{Call, Capabilities, Channel, Event, Kind, Object, RpcError, json};
use crate::secret::Token;

const QUEUED_EVENTS: usize = 256;
const STATE_PREFIX: &str = "round.";

/// The endpoint's hold on a running call, for the request that is waiting on it now.
pub struct Attached {
    pub id: String,
    pub progress_token: Option<String>,
    pub kind: Kind,
    pub modern: bool,
    pub events: mpsc::Receiver<Event>,
    pub outcome: JoinHandle<Outcome>,
    /// What a repeat must match, in the modern era: grant, endpoint, name and arguments.
    called: Option<[String; 4]>,
    /// A modern client cancels by hanging up.
    _hang_up: Option<DropGuard>,
}

/// By state. Each holds one of its user's places for calls in flight.
#[derive(Default)]
pub struct Parked(Mutex<HashMap<String, (Attached, oneshot::Sender<String>)>>);

impl Endpoint {
    pub(super) fn attach(
        self: &Arc<Self>,
        post: &Post,
        id: &str,
        call: Call,
        client: Client,
        may_stream: bool,
    ) -> Result<Attached, RpcError> {
        let catalog = self.gate.upstreams.catalog();
        let tool = || catalog.view(&post.caller.user_id, post.upstream.as_deref()).tool(&call.name);
        if client.modern
            && call.kind == Kind::Tool
            && let Some(tool) = tool()
        {
            tool.mirrored.check(call.arguments(), &post.headers)?;
        }
        let called = || {
            [&*post.caller.grant_id, post.upstream.as_deref().unwrap_or_default(), &call.name, call.arguments()]
                .map(String::from)
        };
        let (id, progress_token) = (id.to_owned(), call.progress_token().map(String::from));
        if let Some(state) =
            call.request_state.as_deref().and_then(json::unquote).filter(|state| state.starts_with(STATE_PREFIX))
        {
            let attached = self.resume(&state, &call, &called()).ok_or_else(RpcError::invalid_state)?;
            return Ok(Attached { id, progress_token, ..attached });
        }

        let (sender, events) = mpsc::channel(QUEUED_EVENTS);
        let cancelled = CancellationToken::new();
        let called = client.modern.then(called);
        let hang_up = client.modern.then(|| cancelled.clone().drop_guard());
        let listed = (!client.modern).then(|| self.running.enter(post, &id, cancelled.clone()));
        let channel = Channel {
            modern: client.modern,
            // A legacy client is asked down the stream, so it must take one.
            capabilities: if client.modern || may_stream { client.capabilities } else { Capabilities::default() },
            log_level: client.log_level,
            cancelled,
            events: sender,
            questions: self.questions.clone(),
            patience: self.gate.config.limits.input_wait.0,
        };
        let (gate, caller, upstream, kind) = (self.gate.clone(), post.caller.clone(), post.upstream.clone(), call.kind);
        let outcome = self.tasks.spawn(async move {
            let _listed = listed;
            gate.call(&caller, upstream.as_deref(), call, &channel).await
        });
        Ok(Attached { id, progress_token, kind, modern: client.modern, events, outcome, called, _hang_up: hang_up })
    }

    /// Sets a call aside until the client repeats it. Gives the `input_required` result.
    pub(super) fn park(
        self: &Arc<Self>,
        attached: Attached,
        requests: &str,
        mut answers: oneshot::Sender<String>,
    ) -> String {
        let state = Token::generate(STATE_PREFIX).expose().to_owned();
        let result = Object::default().with(&[
            ("resultType", Some("\"input_required\"")),
            ("inputRequests", Some(requests)),
            ("requestState", Some(&json::quote(&state))),
        ]);
        let (repeat, repeated) = oneshot::channel();
        self.parked.0.lock().insert(state.clone(), (attached, repeat));
        let endpoint = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                Ok(responses) = repeated => return drop(answers.send(responses)),
                // The call has stopped waiting. A late repeat can still collect how it ended.
                () = answers.closed() => {}
                () = endpoint.gate.stopping.cancelled() => {}
            }
            endpoint.gate.stopping.run_until_cancelled(tokio::time::sleep(super::respond::KEEP_ALIVE)).await;
            endpoint.parked.0.lock().remove(&state);
        });
        result
    }

    fn resume(&self, state: &str, call: &Call, [who @ .., arguments]: &[String; 4]) -> Option<Attached> {
        let (first_arguments, kind) = {
            let parked = self.parked.0.lock();
            let (attached, _) = parked.get(state)?;
            let [first_who @ .., first_arguments] = attached.called.as_ref()?;
            (first_who == who).then(|| (first_arguments.clone(), attached.kind))?
        };
        let is_same =
            || first_arguments == *arguments || json::fingerprint(&first_arguments) == json::fingerprint(arguments);
        if kind != call.kind || !json::without_stalling(arguments, is_same) {
            return None;
        }
        let (attached, repeat) = self.parked.0.lock().remove(state)?;
        let _ = repeat.send(call.input_responses.clone().unwrap_or_else(|| "{}".into()));
        Some(attached)
    }
}
