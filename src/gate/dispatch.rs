//! The last stage: sends a permitted call. It is sent again only if the upstream said that it did
//! not run, or asked for input and to be called again with it.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::approve::Approver;
use super::connect::Connector;
use super::intent::Permit;
use super::{Access, CallContext, CallError, Code, Refusal, Watch};
use crate::mcp::{CallResult, Endpoint, Object};
use crate::policy::Class;
use crate::upstream::{Answer, Dispatch, Failure, MaySend, Upstreams};
use crate::util::clock;

const MAX_ROUNDS: u32 = 20;
/// For an upstream that asks only to be called again.
const POLL_PAUSE: Duration = Duration::from_millis(250);

pub struct Dispatcher {
    pub upstreams: Arc<Upstreams>,
    pub access: Arc<Access>,
    pub approver: Approver,
    pub connector: Connector,
    pub retry_wait: Duration,
}

struct Recheck<'a> {
    access: &'a Access,
    permit: &'a Permit<'a>,
    endpoint: &'a Endpoint,
    watch: &'a Watch,
}

impl MaySend for Recheck<'_> {
    fn check(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(self.access.may_send(self.permit, self.endpoint, self.watch))
    }
}

impl Dispatcher {
    pub async fn dispatch(&self, mut permit: Permit<'_>, context: &mut CallContext<'_>) -> Result<Answer, CallError> {
        let ending = self.run_rounds(&mut permit, context).await;
        // A call that never left costs nothing. A write's intent is on disk all the same, so that has a rate.
        let is_over_rate =
            || context.record.intent.is_some() && context.usage.throttle("unsent", clock::now()).is_err();
        if context.was_dispatched || is_over_rate() {
            permit.reservation.keep();
        }
        ending
    }

    async fn run_rounds(&self, permit: &mut Permit<'_>, context: &mut CallContext<'_>) -> Result<Answer, CallError> {
        let mut rounds = 1;
        let failure = loop {
            let failure = match self.send(permit, context).await {
                Ok(Answer::Result(result)) if result.is_incomplete => {
                    rounds += 1;
                    context.record.note("rounds", rounds);
                    match Box::pin(self.next_round(permit, result, rounds, context)).await {
                        Ok(()) => continue,
                        Err(failure) => failure,
                    }
                }
                // A tool error is the tool's own word, and a write may have got halfway before it.
                Ok(Answer::Result(result))
                    if permit.class == Class::Read
                        && let Some(failure) = as_rate_limit(&result) =>
                {
                    failure
                }
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let wait = match failure {
                Failure::RateLimited(Some(wait)) if wait <= self.retry_wait && !context.has_retried => wait,
                _ => break failure,
            };
            if context.retry_after(wait, "upstream").await.is_err() {
                break Failure::CancelledUnsent;
            }
            if let Some(approval) = &permit.approval
                && Box::pin(self.approver.was_denied_since(approval)).await
            {
                break Failure::ApprovalOutdated;
            }
        };
        Err(Box::pin(self.give_up(failure, rounds > 1, permit, context)).await)
    }

    /// Sends the call once, and stops it if the caller loses the tool meanwhile.
    async fn send(&self, permit: &Permit<'_>, context: &mut CallContext<'_>) -> Result<Answer, Failure> {
        let (detail, has_left) = (Mutex::new(Map::new()), AtomicBool::new(false));
        let recording = Mutex::new(context.recording.take());
        let outcome = {
            let context = &*context;
            let may_send = Recheck { access: &self.access, permit, endpoint: context.endpoint, watch: &context.watch };
            let shown = permit.approval.as_ref().filter(|_| permit.allowance.is_none());
            let mut sending = pin!(self.upstreams.dispatch(Dispatch {
                permit: &permit.tool,
                caller: &permit.caller,
                call: &permit.call,
                channel: context.channel,
                approved_loss: shown.and_then(|approval| approval.loss.as_deref()),
                may_send: &may_send,
                has_left: &has_left,
                detail: &detail,
                recording: &recording,
            }));
            tokio::select! {
                biased;
                outcome = &mut sending => outcome,
                () = self.access.ends(context) => {
                    // Cancelling tells the upstream to stop, as the client could have.
                    context.channel.cancelled.cancel();
                    sending.await.map_err(|failure| match failure {
                        Failure::Cancelled | Failure::MayHaveRun(_) => Failure::AccessEnded { was_sent: true },
                        Failure::Database { was_sent } => Failure::AccessEnded { was_sent },
                        _ => Failure::AccessEnded { was_sent: false },
                    })
                }
            }
        };
        context.recording = recording.into_inner();
        context.was_dispatched |= has_left.into_inner();
        context.record.detail.append(&mut detail.into_inner());
        outcome
    }

    /// How a call ends that got no answer. `has_begun` is whether an earlier round of it ran.
    async fn give_up(
        &self,
        failure: Failure,
        has_begun: bool,
        permit: &Permit<'_>,
        context: &mut CallContext<'_>,
    ) -> CallError {
        let upstream = &permit.tool.tool().upstream;
        if (has_begun || failure.may_have_run()) && permit.class > Class::Read {
            return match failure {
                Failure::AccessEnded { .. } => {
                    Refusal::outcome_unknown("it was stopped because this connection's access ended")
                }
                _ => Refusal::outcome_unknown(&format!("`{upstream}` gave no result: {failure}")),
            }
            .into();
        }
        let is_unused = matches!(
            failure,
            Failure::RateLimited(_)
                | Failure::Busy(_)
                | Failure::NeedsConnecting
                | Failure::NeedsScope(_)
                | Failure::CancelledUnsent
                | Failure::ApprovalOutdated
        );
        let (approval, allowance) = (permit.approval.as_ref(), permit.allowance.as_deref());
        let is_given_back = is_unused && !has_begun && (approval.is_some() || allowance.is_some());
        if is_given_back {
            self.approver.give_back(approval, allowance).await;
        }
        let refusal = match failure {
            Failure::RateLimited(wait) => {
                Refusal::rate_limited("upstream", &format!("`{upstream}` is limiting the rate of calls."), wait)
            }
            Failure::Busy(cause) => Refusal::rate_limited(
                "upstream",
                &format!("`{upstream}` is full: {cause}."),
                Some(Duration::from_secs(1)),
            ),
            Failure::NeedsConnecting => self.connector.required(upstream, &permit.caller),
            Failure::NeedsScope(scope) => self.connector.scope_required(upstream, &permit.caller, &scope),
            Failure::NotRun(cause) => {
                Refusal::new(Code::UpstreamError, format!("`{upstream}` did not run the call: {cause}."))
            }
            Failure::MayHaveRun(cause) => Refusal::new(Code::UpstreamError, format!("`{upstream}` failed: {cause}.")),
            Failure::Database { .. } => Refusal::unavailable(),
            Failure::AccessEnded { .. } => Refusal::access_ended(),
            Failure::ApprovalOutdated if !is_given_back => Refusal::access_ended(),
            Failure::ApprovalOutdated => {
                return self.approver.after_outdated(approval, context).await.map_or_else(|error| error, Into::into);
            }
            Failure::Cancelled | Failure::CancelledUnsent => return CallError::Cancelled,
        };
        refusal.into()
    }

    /// Gets the input that a modern upstream asks for, and makes the call its continuation. The
    /// upstream's state stays here, so no client can replay it.
    async fn next_round(
        &self,
        permit: &mut Permit<'_>,
        reply: CallResult,
        round: u32,
        context: &mut CallContext<'_>,
    ) -> Result<(), Failure> {
        let failed = |cause: &str| Failure::MayHaveRun(cause.into());
        let mut result = Object::parse(reply.as_str()).unwrap_or_default();
        drop(reply);
        if result.text("resultType").as_deref() != Some("input_required") {
            return Err(failed("its result is of a type that Postern does not relay"));
        }
        if round > MAX_ROUNDS {
            return Err(failed("it kept asking for input"));
        }
        let requests = result.object("inputRequests").filter(|requests| !requests.is_empty());
        let (upstream, call) = (&permit.tool.tool().upstream, Arc::make_mut(&mut permit.call));
        call.request_state = result.remove("requestState").filter(|state| state != "null");
        let asks_for_roots = |(_, request): (&str, &str)| {
            Object::parse(request).is_some_and(|request| request.text("method").as_deref() == Some("roots/list"))
        };
        call.input_responses = match requests {
            Some(requests) if self.upstreams.is_stdio(upstream) && requests.iter().any(asks_for_roots) => {
                return Err(failed("it asked for roots, which a child is not given"));
            }
            Some(requests) => match context.channel.ask_all(&requests).await {
                None if context.channel.cancelled.is_cancelled() => return Err(Failure::Cancelled),
                responses => Some(responses.ok_or_else(|| failed("it asked for input that the client did not give"))?),
            },
            // The next round would be the very same call again.
            None if call.request_state.is_none() => {
                return Err(failed("it asked for input without saying what"));
            }
            None => {
                tokio::time::sleep(POLL_PAUSE * round).await;
                None
            }
        };
        context.watch = Default::default();
        Ok(())
    }
}

/// Notion's form of a 429, which is also Postern's: a tool error whose `error.code` is `rate_limited`.
fn as_rate_limit(result: &CallResult) -> Option<Failure> {
    if !result.is_error || !result.as_str().contains("rate_limited") {
        return None;
    }
    let result: Value = serde_json::from_str(result.as_str()).ok()?;
    let in_text: Value =
        result["content"][0]["text"].as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let error = [&result["structuredContent"]["error"], &in_text["error"]]
        .into_iter()
        .find(|error| error["code"] == "rate_limited")?;
    Some(Failure::RateLimited(
        error["retry_after_seconds"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    ))
}
