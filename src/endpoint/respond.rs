//! Replies as JSON when the answer is all there is to say, and as an event stream otherwise.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use http::{HeaderMap, HeaderValue, StatusCode, header};

use super::calls::{Attached, Held};
use super::{Endpoint, Post};
use crate::gate::{Outcome, Refusal};
use crate::mcp::{self, Event, Object, Reply, RpcError, headers};
use crate::policy::Class;

/// Proxies and clients give up on a connection that stays silent.
pub const KEEP_ALIVE: Duration = Duration::from_secs(15);
pub const QUIET: &str = ":\n\n";

#[derive(Clone, Copy)]
pub struct Accepts {
    json: bool,
    pub events: bool,
}

pub enum Handled {
    Accepted,
    Reply { message: String, session: Option<String> },
    Call(Held),
    Stream(BoxStream<'static, String>),
}

pub enum Step {
    /// Text for the stream, and the call, which goes on.
    More(String, Held),
    Last(Last),
}

pub struct Last {
    pub message: String,
    pub status: StatusCode,
    pub needs_scope: Option<(Class, String)>,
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

    fn one(self, message: String) -> Response {
        if self.json { json(message) } else { event_stream(stream::iter([event(&message)])) }
    }
}

impl Endpoint {
    pub(super) async fn respond(self: &Arc<Self>, post: &Post, handled: Handled, accepts: Accepts) -> Response {
        let first = match handled {
            Handled::Accepted => return StatusCode::ACCEPTED.into_response(),
            Handled::Reply { message, session } => {
                return (session.map(|id| [(headers::SESSION, id)]), accepts.one(message)).into_response();
            }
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
            Step::Last(Last { message, status: StatusCode::OK, .. }) => accepts.one(message),
            Step::Last(Last { message, status, .. }) => (status, json(message)).into_response(),
            Step::More(text, call) => {
                let rest = stream::unfold(Some((self.clone(), call)), async |state| {
                    let (endpoint, call) = state?;
                    Some(match endpoint.step(call).await {
                        Step::More(text, call) => (text, Some((endpoint, call))),
                        Step::Last(last) => (event(&last.message), None),
                    })
                });
                event_stream(stream::iter([text]).chain(rest))
            }
        }
    }

    /// The reply, for a member of a batch.
    pub(super) async fn message(self: &Arc<Self>, handled: Handled) -> Option<String> {
        match handled {
            Handled::Accepted | Handled::Stream(_) => None,
            Handled::Reply { message, .. } => Some(message),
            Handled::Call(call) => Some(self.last_step(call).await.message),
        }
    }

    async fn last_step(self: &Arc<Self>, mut call: Held) -> Last {
        loop {
            match self.step(call).await {
                Step::More(_, rest) => call = rest,
                Step::Last(last) => return last,
            }
        }
    }

    pub(super) async fn step(self: &Arc<Self>, call: Held) -> Step {
        let mut call = match call {
            Held::Here(call) => call,
            Held::Elsewhere(call) => return Box::pin(call.step()).await,
        };
        loop {
            let next = tokio::select! {
                // Events first: none may follow the result.
                biased;
                Some(next) = call.events.recv() => next,
                outcome = &mut call.outcome => {
                    let failed = || Outcome::Result(Refusal::outcome_unknown("Postern failed while it ran").to_result(true));
                    return Step::Last(last(&call, outcome.unwrap_or_else(|_| failed())));
                }
                () = tokio::time::sleep(KEEP_ALIVE) => return Step::More(QUIET.to_owned(), Held::Here(call)),
            };
            match (next, &call.progress_token) {
                (Event::Message(message), _) => return Step::More(event(&message), Held::Here(call)),
                (Event::Progress(params), Some(token)) => {
                    let progress =
                        mcp::notification("notifications/progress", &params.with(&[("progressToken", Some(token))]));
                    return Step::More(event(&progress), Held::Here(call));
                }
                (Event::InputRequired { requests, answers }, _) if !answers.is_closed() => {
                    let id = call.id.clone();
                    let message =
                        mcp::response(&id, &Reply::Result(Box::pin(self.park(call, &requests, answers)).await));
                    return Step::Last(Last { message, status: StatusCode::OK, needs_scope: None });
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
    Last { message: mcp::response(&call.id, &reply), status, needs_scope }
}

pub fn json(body: String) -> Response {
    let mut response = Response::new(Body::from(body));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub fn event(message: &str) -> String {
    ["event: message\ndata: ", &mcp::json::on_one_line(message), "\n\n"].concat()
}

pub fn event_stream(events: impl Stream<Item = String> + Send + 'static) -> Response {
    let headers = [("content-type", "text/event-stream"), ("cache-control", "no-store"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
}
