//! Follows a running call, one message to its client at a time.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;

use super::{Attached, CallHandle, Calls};
use crate::gate::{Outcome, Refusal};
use crate::limits::MemoryPermit;
use crate::mcp::{self, Object, Reply, RpcError};
use crate::policy::Class;
use crate::upstream::Event;

/// Proxies and clients give up on a connection that stays silent.
pub const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub enum Step {
    /// A message, or `None` after [`KEEP_ALIVE`] without one. The call goes on.
    More(Option<String>, CallHandle),
    Last(Last),
}

pub struct Last {
    pub message: String,
    pub status: StatusCode,
    pub needs_scope: Option<(Class, String)>,
    /// What the message takes, if it has an upstream's reply.
    pub memory: Option<Arc<MemoryPermit>>,
}

impl Last {
    pub fn of(message: String) -> Last {
        Last { message, status: StatusCode::OK, needs_scope: None, memory: None }
    }
}

impl Calls {
    pub async fn last_step(self: &Arc<Self>, mut call: CallHandle) -> Last {
        loop {
            match self.step(call).await {
                Step::More(_, rest) => call = rest,
                Step::Last(last) => return last,
            }
        }
    }

    pub async fn step(self: &Arc<Self>, call: CallHandle) -> Step {
        let mut call = match call {
            CallHandle::Local(call) => call,
            CallHandle::Remote(call) => return Box::pin(call.step()).await,
        };
        loop {
            let next = tokio::select! {
                // Events first: none may follow the result.
                biased;
                Some(next) = call.events.recv() => Some(next),
                () = call.task.run() => match call.events.try_recv() {
                    Ok(next) => Some(next),
                    Err(_) => return Step::Last(last(&mut call)),
                },
                () = tokio::time::sleep(KEEP_ALIVE) => None,
            };
            // From here on it is stepped only as fast as its client reads.
            call.task.detach();
            let Some((next, _memory)) = next.map(|queued| *queued) else {
                return Step::More(None, CallHandle::Local(call));
            };
            match (next, &call.progress_token) {
                (Event::Message(message), _) => return Step::More(Some(message), CallHandle::Local(call)),
                (Event::Progress(params), Some(token)) => {
                    let progress =
                        mcp::notification("notifications/progress", &params.with(&[("progressToken", Some(token))]));
                    return Step::More(Some(progress), CallHandle::Local(call));
                }
                (Event::InputRequired { requests, answers }, _) if !answers.is_closed() => {
                    let id = call.id.clone();
                    let message =
                        mcp::response(&id, &Reply::Result(Box::pin(self.park(call, &requests, answers)).await));
                    return Step::Last(Last::of(message));
                }
                _ => {}
            }
        }
    }
}

fn last(call: &mut Attached) -> Last {
    let failed = || Outcome::Result(Refusal::outcome_unknown("Postern failed while it ran").to_result(true));
    let outcome = call.task.take_outcome().unwrap_or_else(failed);
    let (mut status, mut needs_scope) = (StatusCode::OK, None);
    let reply = match outcome {
        Outcome::Result(result) => Reply::Result(result.for_era(call.kind, call.modern)),
        Outcome::NeedsScope(scope, result) => {
            needs_scope = Some((scope, call.id.clone()));
            Reply::Result(result.for_era(call.kind, call.modern))
        }
        Outcome::InputRequired(result) => Reply::Result(result.into()),
        Outcome::Error(error) if call.modern => {
            let members = Object::parse(&error).unwrap_or_default();
            let recoded = |code: i64| members.with(&[("code", Some(&code.to_string()))]);
            // This era forbids two of the legacy era's codes, and gives one a status of its own.
            let error = match members.get("code") {
                Some("-32002") => recoded(RpcError::INVALID_PARAMS),
                Some("-32042") => recoded(RpcError::INTERNAL),
                Some("-32021") => {
                    status = StatusCode::BAD_REQUEST;
                    error
                }
                _ => error,
            };
            Reply::Error(error.into())
        }
        Outcome::Error(error) => Reply::Error(error.into()),
    };
    Last { message: mcp::response(&call.id, &reply), status, needs_scope, memory: Some(call.memory.clone()) }
}
