//! Replies as JSON when the answer is all there is to say, and as an event stream otherwise.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use http::{HeaderMap, HeaderValue, StatusCode, header};

use super::calls::{Attached, CallHandle};
use super::{Endpoint, Post};
use crate::gate::{Outcome, Refusal};
use crate::limits::MemoryPermit;
use crate::mcp::{self, Object, Reply, RpcError, headers};
use crate::policy::Class;
use crate::upstream::Event;

/// Proxies and clients give up on a connection that stays silent.
pub const KEEP_ALIVE: Duration = Duration::from_secs(15);
pub const QUIET: &str = ":\n\n";
const EVENT_START: &str = "event: message\ndata: ";

#[derive(Clone, Copy)]
pub struct Accepts {
    json: bool,
    pub events: bool,
}

pub enum Handled {
    Accepted,
    Reply {
        message: String,
        session: Option<String>,
    },
    /// The parts of a message on one line, one of which is shared with other requests.
    List(Vec<Bytes>),
    Call(CallHandle),
    Stream(BoxStream<'static, String>),
}

pub enum Step {
    /// Text for the stream, and the call, which goes on.
    More(String, CallHandle),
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

    fn into_body(self, as_event: bool) -> Bytes {
        let text = if as_event { event(&self.message) } else { self.message };
        match self.memory {
            Some(memory) => memory.attach(text),
            None => text.into(),
        }
    }
}

impl Accepts {
    pub fn of(headers: &HeaderMap) -> Option<Accepts> {
        let lists = |wanted: &str| {
            let ranges = headers
                .get_all(header::ACCEPT)
                .iter()
                .filter_map(|value| value.to_str().ok())
                .flat_map(|value| value.split(','));
            ranges.filter_map(|range| range.split(';').next()).any(|range| range.trim().eq_ignore_ascii_case(wanted))
        };
        let json = ["application/json", "*/*", "application/*"].into_iter().any(lists)
            || !headers.contains_key(header::ACCEPT);
        let events = lists("text/event-stream");
        (json || events).then_some(Accepts { json, events })
    }

    fn one(self, last: Last) -> Response {
        if self.json { json(last.into_body(false)) } else { event_stream(stream::iter([last.into_body(true)])) }
    }

    fn in_parts(self, parts: Vec<Bytes>) -> Response {
        if !self.json {
            return event_stream(stream::iter([EVENT_START.into()].into_iter().chain(parts).chain(["\n\n".into()])));
        }
        let length = [(header::CONTENT_LENGTH, parts.iter().map(Bytes::len).sum::<usize>())];
        (length, json(Body::from_stream(stream::iter(parts).map(Ok::<_, Infallible>)))).into_response()
    }
}

impl Endpoint {
    pub(super) async fn respond(self: &Arc<Self>, post: &Post, handled: Handled, accepts: Accepts) -> Response {
        let first = match handled {
            Handled::Accepted => return StatusCode::ACCEPTED.into_response(),
            Handled::Reply { message, session } => {
                return (session.map(|id| [(headers::SESSION, id)]), accepts.one(Last::of(message))).into_response();
            }
            Handled::List(parts) => return accepts.in_parts(parts),
            Handled::Stream(events) => return event_stream(events),
            Handled::Call(call) if accepts.events => self.step(call).await,
            Handled::Call(call) => Step::Last(self.last_step(call).await),
        };
        match first {
            Step::Last(Last { needs_scope: Some((scope, id)), .. }) => {
                let message = format!("this call needs the `{scope}` scope");
                let challenge = self.challenge(
                    StatusCode::FORBIDDEN,
                    post.upstream.as_deref(),
                    Some("insufficient_scope"),
                    scope,
                    &message,
                );
                challenge.of_request(&id).into_response()
            }
            Step::Last(last @ Last { status: StatusCode::OK, .. }) => accepts.one(last),
            Step::Last(last) => (last.status, json(last.into_body(false))).into_response(),
            Step::More(text, call) => {
                let rest = stream::unfold(Some((self.clone(), call)), async |state| {
                    let (endpoint, call) = state?;
                    Some(match endpoint.step(call).await {
                        Step::More(text, call) => (text.into(), Some((endpoint, call))),
                        Step::Last(last) => (last.into_body(true), None),
                    })
                });
                event_stream(stream::iter([Bytes::from(text)]).chain(rest))
            }
        }
    }

    /// The parts of the reply, for a member of a batch.
    pub(super) async fn message(self: &Arc<Self>, handled: Handled) -> Vec<Bytes> {
        match handled {
            Handled::Accepted | Handled::Stream(_) => Vec::new(),
            Handled::Reply { message, .. } => vec![message.into()],
            Handled::List(parts) => parts,
            Handled::Call(call) => vec![self.last_step(call).await.into_body(false)],
        }
    }

    async fn last_step(self: &Arc<Self>, mut call: CallHandle) -> Last {
        loop {
            match self.step(call).await {
                Step::More(_, rest) => call = rest,
                Step::Last(last) => return last,
            }
        }
    }

    pub(super) async fn step(self: &Arc<Self>, call: CallHandle) -> Step {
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
                () = tokio::time::sleep(KEEP_ALIVE) => return Step::More(QUIET.to_owned(), CallHandle::Local(call)),
            };
            match (next, &call.progress_token) {
                (Event::Message(message), _) => return Step::More(event(&message), CallHandle::Local(call)),
                (Event::Progress(params), Some(token)) => {
                    let progress =
                        mcp::notification("notifications/progress", &params.with(&[("progressToken", Some(token))]));
                    return Step::More(event(&progress), CallHandle::Local(call));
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

pub fn json(body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub fn event(message: &str) -> String {
    [EVENT_START, &mcp::json::on_one_line(message), "\n\n"].concat()
}

pub fn event_stream(events: impl Stream<Item: Into<Bytes> + 'static> + Send + 'static) -> Response {
    let headers = [("content-type", "text/event-stream"), ("cache-control", "no-store"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
}
