//! Calls that wait for a modern client's input.
//!
//! A call that asks a modern client for input stays running. Its `requestState` is a random handle
//! on it, good once, for the same grant and the same call. So all of its rounds have one approval,
//! one quota charge and one audit line.

use std::collections::HashMap;
use std::sync::Arc;

use bytestring::ByteString;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::{Attached, CallHandle, Calls, KEEP_ALIVE, ResumeError, Source};
use crate::cluster::bus::Inbox;
use crate::crypto::{self, Token};
use crate::mcp::{Call, Object, json};
use crate::telemetry::NOTICES;

const STATE_PREFIX: &str = "round.";

/// What a repeat must match: grant, endpoint, method and name, and then the arguments.
pub struct Called(String, ByteString);

/// What is new in a repeat.
#[derive(Serialize, Deserialize)]
pub struct Repeat {
    pub id: String,
    progress_token: Option<String>,
    responses: String,
}

/// By address. Each holds one of its user's slots for calls in flight.
#[derive(Default)]
pub struct Parked(Mutex<HashMap<String, ParkedCall>>);

struct ParkedCall {
    attached: Attached,
    answers: oneshot::Sender<String>,
    /// Other replicas can send a repeat to it.
    has_inbox: bool,
}

impl Called {
    pub fn of(source: &Source, call: &Call) -> Called {
        let endpoint = source.endpoint.path().unwrap_or_default();
        let who = [&*source.caller.grant_id, &endpoint, call.kind.method(), &call.name];
        Called(who.join("\n"), call.shared_arguments())
    }

    /// Only a true repeat arrives at the same address.
    fn address(&self, state: &str) -> String {
        let arguments = json::without_stalling(&self.1, || json::fingerprint(&self.1));
        crypto::sha256_hex([&*crypto::sha256_hex(state), &arguments, &self.0].join("\n"))
    }
}

impl Parked {
    pub fn resume(&self, address: &str, repeat: Repeat) -> Result<Attached, Repeat> {
        let Some(ParkedCall { attached, answers, .. }) = self.0.lock().remove(address) else { return Err(repeat) };
        let _ = answers.send(repeat.responses);
        Ok(Attached { id: repeat.id, progress_token: repeat.progress_token, ..attached })
    }
}

/// The call's `requestState`, if that is a handle on a parked call.
pub fn state_of(call: &Call) -> Option<String> {
    call.request_state
        .as_deref()
        .and_then(json::unquote)
        .filter(|state| state.starts_with(STATE_PREFIX))
        .map(Into::into)
}

impl Calls {
    pub(super) async fn resume(
        &self,
        source: &Source,
        id: &str,
        call: &Call,
        state: &str,
    ) -> Result<CallHandle, ResumeError> {
        let address = Called::of(source, call).address(state);
        // A repeat may be on its way from another replica. The one that takes the inbox's first frame has the call.
        let has_inbox = self.parked.0.lock().get(&address).is_some_and(|parked| parked.has_inbox);
        if has_inbox && !self.cluster.bus.send(&address, 0, "").await.map_err(ResumeError::Db)? {
            return Err(ResumeError::NoSuchCall);
        }
        let responses = call.input_responses.clone().unwrap_or_else(|| "{}".into());
        let repeat = Repeat { id: id.to_owned(), progress_token: call.progress_token().map(String::from), responses };
        match self.parked.resume(&address, repeat) {
            Ok(attached) => Ok(CallHandle::Local(attached)),
            Err(repeat) => {
                self.resume_remotely(&source.caller, &address, repeat, call.kind).await.map(CallHandle::Remote)
            }
        }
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
        let inbox = self.cluster.bus.open_to_replicas(&address, self.input_wait).await.unwrap_or_else(|error| {
            tracing::error!(target: NOTICES, %error, "a call can only go on at this replica");
            None
        });
        let (repeat, repeated) = oneshot::channel();
        self.parked
            .0
            .lock()
            .insert(address.clone(), ParkedCall { attached, answers: repeat, has_inbox: inbox.is_some() });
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
        let calls = self.clone();
        // A stopping replica can still be reached through the others.
        let stopping = if inbox.is_some() { self.shutdown.cut_off.clone() } else { self.shutdown.stopping.clone() };
        tokio::spawn(async move {
            let given_up = async {
                // The call has stopped waiting. A late repeat can still collect how it ended.
                answers.closed().await;
                tokio::time::sleep(KEEP_ALIVE).await;
            };
            tokio::select! {
                biased;
                Ok(responses) = repeated => return drop(answers.send(responses)),
                () = calls.take_repeats(&address, inbox) => {}
                _ = stopping.run_until_cancelled(given_up) => {}
            }
            calls.parked.0.lock().remove(&address);
        });
    }
}
