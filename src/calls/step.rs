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
                Some((next, _memory)) = call.events.recv() => next,
                outcome = &mut call.outcome => {
                    let failed = || Outcome::Result(Refusal::outcome_unknown("Postern failed while it ran").to_result(true));
                    return Step::Last(last(&call, outcome.unwrap_or_else(|_| failed())));
                }
                () = tokio::time::sleep(KEEP_ALIVE) => return Step::More(None, CallHandle::Local(call)),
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

fn last(call: &Attached, outcome: Outcome) -> Last {
    let (mut status, mut needs_scope) = (StatusCode::OK, None);
    let reply = match outcome {
        Outcome::Result(result) => Reply::Result(result.for_era(call.kind, call.modern)),
        Outcome::NeedsScope(scope, result) => {
            needs_scope = Some((scope, call.id.clone()));
            Reply::Result(result.for_era(call.kind, call.modern))
        }
        Outcome::InputRequired(result) => Reply::Result(result),
        Outcome::Error(error) if call.modern => {
            let members = Object::parse(&error).unwrap_or_default();
            let recoded = |code: i64| members.with(&[("code", Some(&code.to_string()))]);
            // This era forbids two of the legacy era's codes, and gives one a status of its own.
            Reply::Error(match members.get("code") {
                Some("-32002") => recoded(RpcError::INVALID_PARAMS),
                Some("-32042") => recoded(RpcError::INTERNAL),
                Some("-32021") => {
                    status = StatusCode::BAD_REQUEST;
                    error
                }
                _ => error,
            })
        }
        Outcome::Error(error) => Reply::Error(error),
    };
    Last { message: mcp::response(&call.id, &reply), status, needs_scope, memory: Some(call.memory.clone()) }
}
