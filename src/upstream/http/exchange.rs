//! One request and its reply, which comes as JSON or down an event stream.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use sse_stream::SseByteStream;

use super::{Server, Session};
use crate::clock::{self, Time};
use crate::mcp::{self, Channel, Message, Object, Reply, RpcError, Version, headers};
use crate::net::{self, BodyError};
use crate::upstream::Failure;

/// How many of a server's own requests are answered during one call.
const MOST_QUESTIONS: u32 = 100;

pub struct Request<'a> {
    pub id: &'a str,
    pub method: &'static str,
    pub params: String,
    pub extra: HeaderMap,
    pub progress: Option<Progress<'a>>,
}

/// Where progress goes, and the token that the caller knows it by.
pub struct Progress<'a> {
    pub token: &'a str,
    pub channel: &'a Channel,
}

pub enum Fault {
    Rejected(Rejection),
    Failed(Failure),
}

/// A request turned away with a 3xx or 4xx status, and so not run.
pub struct Rejection {
    pub status: StatusCode,
    pub text: String,
    /// The JSON-RPC error in the text, if there is one.
    pub error: Option<String>,
    /// That error carries the request's id.
    pub names_request: bool,
}

impl From<Rejection> for Failure {
    fn from(Rejection { status, .. }: Rejection) -> Failure {
        let advice = match status.as_u16() {
            401 | 403 => "; an admin should check its `headers`",
            300..=399 | 404 | 405 => "; an admin should check its `url`",
            _ => "",
        };
        Failure::NotRun(format!("it answered HTTP {status}{advice}"))
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Fault {
        Fault::Failed(failure)
    }
}

impl<'a> Request<'a> {
    pub fn plain(id: &'a str, method: &'static str, params: String) -> Request<'a> {
        Request { id, method, params, extra: HeaderMap::new(), progress: None }
    }
}

impl Server {
    /// Gives the reply, and the session id that came with it.
    pub(super) async fn exchange(
        &self,
        session: &Session,
        mut request: Request<'_>,
    ) -> Result<(Reply, Option<HeaderValue>), Fault> {
        if session.version.is_modern() {
            request.extra.insert(headers::METHOD, HeaderValue::from_static(request.method));
        }
        let body = mcp::request(request.id, request.method, &std::mem::take(&mut request.params));
        let sent = self.post(session, body).headers(std::mem::take(&mut request.extra)).send().await;
        let response = sent.map_err(|error| match error.is_connect() {
            true => Failure::NotRun(format!("it cannot be reached: {}", net::cause(error))),
            false => Failure::MayHaveRun(format!("the connection failed: {}", net::cause(error))),
        })?;

        let (status, session_id) = (response.status(), response.headers().get(headers::SESSION).cloned());
        let reply = match status.as_u16() {
            200..300 if net::has_media_type(response.headers(), "text/event-stream") => {
                self.read_stream(session, &request, response).await?
            }
            200..300 => {
                let body = net::read_reply(response, self.reply_limit).await.map_err(unreadable)?;
                match str::from_utf8(&body).map(Message::parse) {
                    Ok(Ok(Message::Response { id, reply })) if answers(id, request.id, &reply) => reply,
                    _ => {
                        return Err(
                            Failure::MayHaveRun("its reply is not a JSON-RPC answer to the request".into()).into()
                        );
                    }
                }
            }
            429 => return Err(Failure::RateLimited(retry_after(response.headers(), clock::now())).into()),
            // 302 and 303 can follow a POST that was handled. With 408 and 499 a proxy gave up on one.
            300..500 if !matches!(status.as_u16(), 302 | 303 | 408 | 499) => {
                let body = net::read_reply(response, net::SMALL_BODY).await.unwrap_or_default();
                let text = String::from_utf8_lossy(&body).into_owned();
                let (error, names_request) = match Message::parse(&text) {
                    Ok(Message::Response { id, reply: Reply::Error(error) }) if is_error_object(&error) => {
                        (Some(error), id == Some(request.id))
                    }
                    _ => (None, false),
                };
                return Err(Fault::Rejected(Rejection { status, text, error, names_request }));
            }
            _ => return Err(Failure::MayHaveRun(format!("it answered HTTP {status}")).into()),
        };
        Ok((reply, session_id))
    }

    pub(super) fn post(&self, session: &Session, body: String) -> reqwest::RequestBuilder {
        let mut post = (self.client.post(self.settings.url.clone()).body(body))
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .header(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if session.version >= Version::V2025_06_18 {
            post = post.header(headers::VERSION, HeaderValue::from_static(session.version.as_str()));
        }
        match &session.id {
            Some(id) => post.header(headers::SESSION, id),
            None => post,
        }
    }

    /// For a message that needs no answer, and that nothing should wait for.
    pub(super) fn post_later(&self, session: &Session, body: String) {
        tokio::spawn(self.post(session, body).timeout(Duration::from_secs(10)).send());
    }

    async fn read_stream(
        &self,
        session: &Session,
        request: &Request<'_>,
        response: reqwest::Response,
    ) -> Result<Reply, Failure> {
        let mut events = SseByteStream::new(self.limited(response));
        let mut questions = 0..MOST_QUESTIONS;
        while let Some(event) = events.next().await {
            let event = event.map_err(unreadable)?;
            let data = event.data.filter(|_| matches!(event.event.as_deref(), None | Some("" | "message")));
            match data.as_deref().map(Message::parse) {
                Some(Ok(Message::Response { id, reply })) if answers(id, request.id, &reply) => {
                    // Reading to the end returns the connection to the pool.
                    tokio::spawn(tokio::time::timeout(Duration::from_secs(1), events.count()));
                    return Ok(reply);
                }
                Some(Ok(Message::Notification { method, params })) => self.notified(&method, params, request),
                Some(Ok(Message::Request { id, method, .. })) if questions.next().is_some() => {
                    let reply = if method == "ping" {
                        Reply::Result("{}".into())
                    } else {
                        RpcError::method_not_found(&method).into()
                    };
                    self.post_later(session, mcp::response(id, &reply));
                }
                _ => {}
            }
        }
        Err(Failure::MayHaveRun("its event stream ended without an answer".into()))
    }

    fn limited(&self, response: reqwest::Response) -> impl Stream<Item = Result<Bytes, BodyError>> + use<> {
        let (limit, mut received) = (self.reply_limit, 0);
        response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|_| BodyError::Broken)?;
            received += chunk.len() as u64;
            if received > limit.as_u64() { Err(BodyError::TooLarge(limit)) } else { Ok(chunk) }
        })
    }

    fn notified(&self, method: &str, params: Option<&str>, request: &Request<'_>) {
        match (method, &request.progress, params.and_then(Object::parse)) {
            ("notifications/tools/list_changed", ..) => self.stale.notify_one(),
            ("notifications/progress", Some(progress), Some(params))
                if params.get("progressToken") == Some(request.id) =>
            {
                progress.channel.notify(method, &params.with(&[("progressToken", Some(progress.token))]));
            }
            _ => {}
        }
    }
}

/// An error about a request that could not be read has no id.
fn answers(id: Option<&str>, asked: &str, reply: &Reply) -> bool {
    let is_ours = id.map(|id| id.trim_matches('"') == asked);
    match reply {
        Reply::Result(_) => is_ours == Some(true),
        Reply::Error(error) => is_ours != Some(false) && is_error_object(error),
    }
}

fn is_error_object(error: &str) -> bool {
    Object::parse(error).is_some_and(|error| {
        error.text("message").is_some() && error.get("code").is_some_and(|code| code.parse::<i64>().is_ok())
    })
}

fn unreadable(cause: impl std::fmt::Display) -> Failure {
    Failure::MayHaveRun(format!("its reply could not be read: {cause}"))
}

/// RFC 9110 §10.2.3: seconds, or a date.
fn retry_after(headers: &HeaderMap, now: Time) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(Time::from(httpdate::parse_http_date(text).ok()?).since(now)),
    }
}
