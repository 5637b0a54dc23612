//! Replies as JSON when the answer is all there is to say, and as an event stream otherwise.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use http::{HeaderMap, HeaderValue, StatusCode, header};

use super::Post;
use super::admit::Authenticator;
use crate::calls::{CallHandle, Calls, Last, Step};
use crate::mcp::{self, headers};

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

fn into_body(last: Last, as_event: bool) -> Bytes {
    let text = if as_event { event(&last.message) } else { last.message };
    match last.memory {
        Some(memory) => memory.attach(text),
        None => text.into(),
    }
}

fn event_or_quiet(message: Option<String>) -> Bytes {
    message.map_or(QUIET.into(), |message| event(&message).into())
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
        if self.json { json(into_body(last, false)) } else { event_stream(stream::iter([into_body(last, true)])) }
    }

    fn in_parts(self, parts: Vec<Bytes>) -> Response {
        if !self.json {
            return event_stream(stream::iter([EVENT_START.into()].into_iter().chain(parts).chain(["\n\n".into()])));
        }
        let length = [(header::CONTENT_LENGTH, parts.iter().map(Bytes::len).sum::<usize>())];
        (length, json(Body::from_stream(stream::iter(parts).map(Ok::<_, Infallible>)))).into_response()
    }
}

pub(super) async fn to(
    handled: Handled,
    accepts: Accepts,
    post: &Post,
    calls: &Arc<Calls>,
    authenticator: &Authenticator,
) -> Response {
    let first = match handled {
        Handled::Accepted => return StatusCode::ACCEPTED.into_response(),
        Handled::Reply { message, session } => {
            return (session.map(|id| [(headers::SESSION, id)]), accepts.one(Last::of(message))).into_response();
        }
        Handled::List(parts) => return accepts.in_parts(parts),
        Handled::Stream(events) => return event_stream(events),
        Handled::Call(call) if accepts.events => calls.step(call).await,
        Handled::Call(call) => Step::Last(calls.last_step(call).await),
    };
    match first {
        Step::Last(Last { needs_scope: Some((scope, id)), .. }) => {
            let message = format!("this call needs the `{scope}` scope");
            let challenge = authenticator.challenge(
                StatusCode::FORBIDDEN,
                &post.source.endpoint,
                Some("insufficient_scope"),
                scope,
                &message,
            );
            challenge.of_request(&id).into_response()
        }
        Step::Last(last @ Last { status: StatusCode::OK, .. }) => accepts.one(last),
        Step::Last(last) => (last.status, json(into_body(last, false))).into_response(),
        Step::More(message, call) => {
            let rest = stream::unfold(Some((calls.clone(), call)), async |state| {
                let (calls, call) = state?;
                Some(match calls.step(call).await {
                    Step::More(message, call) => (event_or_quiet(message), Some((calls, call))),
                    Step::Last(last) => (into_body(last, true), None),
                })
            });
            event_stream(stream::iter([event_or_quiet(message)]).chain(rest))
        }
    }
}

/// The parts of the reply, for a member of a batch.
pub async fn message(calls: &Arc<Calls>, handled: Handled) -> Vec<Bytes> {
    match handled {
        Handled::Accepted | Handled::Stream(_) => Vec::new(),
        Handled::Reply { message, .. } => vec![message.into()],
        Handled::List(parts) => parts,
        Handled::Call(call) => vec![into_body(calls.last_step(call).await, false)],
    }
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
