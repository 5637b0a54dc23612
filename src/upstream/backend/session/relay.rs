//! One caller's request on a session, with all that the server says and asks on the way.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{AbortHandle, abortable};
use futures_util::stream::FuturesUnordered;
use http::HeaderMap;
use tokio::time::{Instant, sleep};

use super::demux::Inbound;
use super::{Fault, Request, RequestSlot, Session, late};
use crate::mcp::{self, Capabilities, RpcError, headers, json, meta};
use crate::upstream::backend::{Dispatch, SharedReply};
use crate::upstream::{Channel, Failure};

const MAX_OPEN_QUESTIONS: usize = 16;
const USUAL_HEADERS: usize = 6;

impl RequestSlot {
    /// The time that the caller takes over a question does not count against `time_left`.
    pub async fn relay(
        mut self,
        dispatch: Dispatch<'_>,
        timeout: Duration,
        mut time_left: Duration,
    ) -> Result<SharedReply, Fault> {
        let (session, channel) = (self.session.clone(), dispatch.channel);
        if channel.cancelled.is_cancelled() {
            return Err(Failure::CancelledUnsent.into());
        }
        dispatch.may_send.check().await?;
        let had_left = dispatch.has_left.swap(true, Ordering::Relaxed);
        let mut exchange = pin!(session.exchange(session.forwarded(self.id, dispatch), &channel.memory));
        let mut deadline = pin!(sleep(time_left));
        let mut questions = FuturesUnordered::new();
        // By the server's id, a way to withdraw each open question.
        let mut open: HashMap<String, AbortHandle> = HashMap::new();
        let failure = loop {
            tokio::select! {
                biased;
                () = channel.cancelled.cancelled() => break Failure::Cancelled,
                () = &mut deadline, if questions.is_empty() => break Failure::MayHaveRun(late(timeout)),
                Some(answered) = questions.next() => {
                    if let Ok((id, answer)) = answered {
                        open.remove(&id);
                        session.send(answer);
                    }
                    deadline.as_mut().reset(Instant::now() + time_left);
                }
                Some(inbound) = self.inbox.recv() => match inbound.id.clone() {
                    Some(id) if questions.len() < MAX_OPEN_QUESTIONS => {
                        if questions.is_empty() {
                            time_left = deadline.deadline().saturating_duration_since(Instant::now());
                        }
                        let (question, withdraw) = abortable(Box::pin(answer(id.clone(), *inbound, channel)));
                        open.insert(id, withdraw);
                        questions.push(question);
                    }
                    Some(id) => session.send(unanswered(&id, &inbound.method)),
                    None if inbound.method == "notifications/cancelled" => {
                        inbound.params.get("requestId").and_then(|id| open.remove(id)).inspect(AbortHandle::abort);
                    }
                    None => pass_on(*inbound, channel),
                },
                reply = &mut exchange => {
                    // What came just before the reply goes out before it too.
                    std::iter::from_fn(|| self.inbox.try_recv().ok()).for_each(|inbound| pass_on(*inbound, channel));
                    match reply {
                        Err(Fault::Failed(failure @ Failure::MayHaveRun(_))) => break failure,
                        Err(unsent @ Fault::Failed(Failure::NotRun(_))) => {
                            dispatch.has_left.store(had_left, Ordering::Relaxed);
                            return Err(unsent);
                        }
                        reply => return reply,
                    }
                }
            }
        };
        // The server may still be at work on it.
        session.cancel(self.id);
        self.is_abandoned = true;
        Err(failure.into())
    }
}

impl Session {
    /// Ids and progress tokens are ours, because callers share the session.
    fn forwarded(&self, id: u64, Dispatch { permit, call, channel, .. }: Dispatch<'_>) -> Request {
        let (tool, is_http) = (permit.tool(), self.http().is_some());
        // A child would take a client's roots as folders on this machine that it may open.
        let capabilities =
            if is_http { channel.capabilities } else { channel.capabilities.without(Capabilities::ROOTS) };
        let (capabilities, token) = (capabilities.as_json(), id.to_string());
        let level = channel.log_level.filter(|_| self.version.is_modern()).map(|level| json::quote(level.as_str()));
        let trace = call.trace_meta(is_http);
        let mut meta = self.meta(capabilities);
        meta.extend(trace.iter().map(|(key, value)| (*key, Some(value.as_str()))));
        meta.extend([("progressToken", call.progress_token().and(Some(&*token))), (meta::LOG_LEVEL, level.as_deref())]);

        let mut mirrors = HeaderMap::with_capacity(if is_http { USUAL_HEADERS } else { 0 });
        call.write_trace(&mut mirrors);
        if is_http && self.version.is_modern() && !call.kind.is_completion() {
            mirrors.extend(headers::encode(&tool.own_name).map(|name| (headers::NAME, name)));
            tool.mirrored.write(call.arguments(), &mut mirrors);
        }
        Request { id, method: call.kind.method(), params: call.forwarded(&tool.own_name, &meta), headers: mirrors }
    }
}

async fn answer(id: String, Inbound { method, params, .. }: Inbound, channel: &Channel) -> (String, String) {
    // A session's roots would outlast this call, and hold for everyone who shares the session.
    let reply = if method == "roots/list" { None } else { channel.ask(&method, params).await };
    let answer = reply.map_or_else(|| unanswered(&id, &method), |reply| mcp::response(&id, &reply));
    (id, answer)
}

fn unanswered(id: &str, method: &str) -> String {
    let error = RpcError::new(RpcError::METHOD_NOT_FOUND, format!("the client does not answer {method:.80}"));
    mcp::response(id, &error.into())
}

fn pass_on(Inbound { method, params, .. }: Inbound, channel: &Channel) {
    match method.as_str() {
        "notifications/progress" => channel.progress(params),
        "notifications/message" => channel.log(&params),
        "notifications/elicitation/complete" if !channel.modern => channel.notify(&method, &params.to_json()),
        _ => {}
    }
}
