//! Replies as JSON when the answer is all there is to say, and as an event stream otherwise.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, Stream, StreamExt};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::sync::DropGuard;

use super::{Endpoint, Post};
use crate::gate::{Outcome, Refusal};
use crate::mcp::{self, Object, Reply, RpcError, headers};

/// Proxies and clients give up on a connection that stays silent.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub struct Accepts {
    json: bool,
    pub events: bool,
}

pub enum Handled {
    Accepted,
    Reply { message: String, session: Option<String> },
    Call(Call),
}

pub struct Call {
    pub id: String,
    pub modern: bool,
    pub events: mpsc::Receiver<String>,
    pub outcome: JoinHandle<Outcome>,
    pub _hang_up: Option<DropGuard>,
}

enum Step {
    Event(String),
    Quiet,
    Done(Result<Outcome, JoinError>),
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
    pub(super) async fn respond(&self, post: &Post, handled: Handled, accepts: Accepts) -> Response {
        let mut call = match handled {
            Handled::Accepted => return StatusCode::ACCEPTED.into_response(),
            Handled::Reply { message, session } => {
                return (session.map(|id| [(headers::SESSION, id)]), accepts.one(message)).into_response();
            }
            Handled::Call(call) => call,
        };
        let first = if accepts.events { call.step().await } else { Step::Done((&mut call.outcome).await) };
        match first {
            Step::Done(Ok(Outcome::NeedsScope(scope, _))) => {
                let message = format!("this call needs the `{scope}` scope");
                let challenge = self.challenge(
                    StatusCode::FORBIDDEN,
                    post.upstream.as_deref(),
                    Some("insufficient_scope"),
                    scope,
                    &message,
                );
                challenge.of_request(&call.id).into_response()
            }
            Step::Done(outcome) => accepts.one(call.message(outcome)),
            first => event_stream(stream::unfold(Some((call, Some(first))), |state| async {
                let (mut call, first) = state?;
                let step = match first {
                    Some(first) => first,
                    None => call.step().await,
                };
                Some(match step {
                    Step::Event(message) => (event(&message), Some((call, None))),
                    Step::Quiet => (":\n\n".to_owned(), Some((call, None))),
                    Step::Done(outcome) => (event(&call.message(outcome)), None),
                })
            })),
        }
    }
}

impl Handled {
    /// The reply, for a member of a batch.
    pub async fn into_message(self) -> Option<String> {
        match self {
            Handled::Accepted => None,
            Handled::Reply { message, .. } => Some(message),
            Handled::Call(mut call) => {
                let outcome = (&mut call.outcome).await;
                Some(call.message(outcome))
            }
        }
    }
}

impl Call {
    async fn step(&mut self) -> Step {
        tokio::select! {
            // Events first: none may follow the result.
            biased;
            Some(message) = self.events.recv() => Step::Event(message),
            outcome = &mut self.outcome => Step::Done(outcome),
            () = tokio::time::sleep(KEEP_ALIVE) => Step::Quiet,
        }
    }

    fn message(&self, outcome: Result<Outcome, JoinError>) -> String {
        let outcome = outcome.unwrap_or_else(|_| {
            Outcome::Result(Refusal::outcome_unknown("Postern failed while it ran").to_result(true))
        });
        let reply = match outcome {
            Outcome::Result(result) | Outcome::NeedsScope(_, result) => Reply::Result(result.for_era(self.modern)),
            Outcome::InputRequired(result) => Reply::Result(result),
            Outcome::Error(error) if self.modern => Reply::Error(without_retired_code(error)),
            Outcome::Error(error) => Reply::Error(error),
        };
        mcp::response(&self.id, &reply)
    }
}

/// The modern era forbids two codes that a legacy upstream may send.
fn without_retired_code(error: String) -> String {
    let members = Object::parse(&error).unwrap_or_default();
    let code = match members.get("code") {
        Some("-32002") => RpcError::INVALID_PARAMS,
        Some("-32042") => RpcError::INTERNAL,
        _ => return error,
    };
    members.with(&[("code", Some(&code.to_string()))])
}

pub fn json(body: String) -> Response {
    let mut response = Response::new(Body::from(body));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// In JSON, a raw line break can only be spacing.
fn event(message: &str) -> String {
    ["event: message\ndata: ", &message.replace(['\r', '\n'], " "), "\n\n"].concat()
}

fn event_stream(events: impl Stream<Item = String> + Send + 'static) -> Response {
    let headers = [("content-type", "text/event-stream"), ("cache-control", "no-store"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
}
