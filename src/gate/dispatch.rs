//! Sends a permitted call. It is sent again only if the upstream said that it did not run, or
//! asked for input and to be called again with it.

use std::pin::pin;
use std::time::Duration;

use serde_json::{Map, Value};

use super::{Code, Gate, Passage, Refusal, Stop};
use crate::approval::Approval;
use crate::identity::Caller;
use crate::mcp::{CallResult, Object};
use crate::policy::{Class, Decision, Permit};
use crate::upstream::{Answer, Failure, Tool};

const MOST_ROUNDS: u32 = 20;
/// For an upstream that asks only to be called again.
const POLL_PAUSE: Duration = Duration::from_millis(250);

impl Gate {
    pub(super) async fn dispatch(
        &self,
        permit: &Permit<Tool>,
        class: Class,
        caller: &Caller,
        approval: Option<&Approval>,
        passage: &mut Passage<'_>,
    ) -> Result<Answer, Stop> {
        passage.was_dispatched = true;
        let (mut rounds, mut has_lost_access) = (1, false);
        let failure = loop {
            let mut detail = Map::new();
            let outcome = {
                let mut sending =
                    pin!(self.upstreams.dispatch(permit, caller, &passage.call, passage.channel, &mut detail));
                tokio::select! {
                    biased;
                    outcome = &mut sending => outcome,
                    () = self.access_ends(caller, permit.tool(), passage.checked_arguments()) => {
                        // Cancelling tells the upstream to stop, as the client could have.
                        has_lost_access = true;
                        passage.channel.cancelled.cancel();
                        sending.await
                    }
                }
            };
            passage.record.detail.append(&mut detail);
            let failure = match outcome {
                Ok(Answer::Result(result)) if result.is_incomplete => {
                    rounds += 1;
                    passage.record.note("rounds", rounds);
                    match Box::pin(self.next_round(permit.tool(), &result, rounds, caller, passage)).await {
                        Ok(()) => continue,
                        Err(failure) => failure,
                    }
                }
                // A tool error is the tool's own word, and a write may have got halfway before it.
                Ok(Answer::Result(result))
                    if class == Class::Read
                        && let Some(failure) = as_rate_limit(&result) =>
                {
                    failure
                }
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            match failure {
                Failure::RateLimited(Some(wait)) if wait <= self.config.retry_wait.0 && !passage.has_retried => {
                    passage.retry_after(wait, "upstream").await?;
                }
                _ => break failure,
            }
        };

        let upstream = &permit.tool().upstream;
        if has_lost_access {
            let stopped = || Refusal::outcome_unknown("it was stopped because this connection's access ended");
            return Err(if class > Class::Read { stopped() } else { Refusal::access_ended() }.into());
        }
        let may_have_run = rounds > 1
            || matches!(failure, Failure::MayHaveRun(_) | Failure::Cancelled | Failure::Database { was_sent: true });
        if may_have_run && class > Class::Read {
            return Err(Refusal::outcome_unknown(&format!("`{upstream}` gave no result: {failure}")).into());
        }
        if matches!(failure, Failure::RateLimited(_) | Failure::Busy | Failure::NeedsConnecting)
            && let Some(approval) = approval
            && let Err(error) = Box::pin(self.approvals.restore(&approval.id)).await
        {
            tracing::error!(%error, "an unused approval could not be restored");
        }
        let refusal = match failure {
            Failure::RateLimited(wait) => {
                Refusal::rate_limited("upstream", &format!("`{upstream}` is limiting the rate of calls."), wait)
            }
            Failure::Busy => Refusal::rate_limited(
                "upstream",
                &format!("`{upstream}` has too many calls running."),
                Some(Duration::from_secs(1)),
            ),
            Failure::NeedsConnecting => self.connect_required(upstream, caller),
            Failure::NotRun(cause) => {
                Refusal::new(Code::UpstreamError, format!("`{upstream}` did not run the call: {cause}."))
            }
            Failure::MayHaveRun(cause) => Refusal::new(Code::UpstreamError, format!("`{upstream}` failed: {cause}.")),
            Failure::Database { .. } => Refusal::unavailable(),
            Failure::Cancelled => return Err(Stop::Cancelled),
        };
        Err(refusal.into())
    }

    /// Gets the input that a modern upstream asks for, and makes the call its continuation. The
    /// upstream's state stays here, so no client can replay it.
    async fn next_round(
        &self,
        tool: &Tool,
        result: &CallResult,
        round: u32,
        caller: &Caller,
        passage: &mut Passage<'_>,
    ) -> Result<(), Failure> {
        let failed = |cause: &str| Failure::MayHaveRun(cause.into());
        let mut result = Object::parse(result.as_str()).unwrap_or_default();
        if result.text("resultType").as_deref() != Some("input_required") {
            return Err(failed("its result is of a type that Postern does not relay"));
        }
        if round > MOST_ROUNDS {
            return Err(failed("it kept asking for input"));
        }
        let requests = result.object("inputRequests").filter(|requests| !requests.is_empty());
        passage.call.request_state = result.remove("requestState").filter(|state| state != "null");
        let asks_for_roots = |(_, request): (&str, &str)| {
            Object::parse(request).is_some_and(|request| request.text("method").as_deref() == Some("roots/list"))
        };
        passage.call.input_responses = match requests {
            Some(requests) if self.upstreams.is_stdio(&tool.upstream) && requests.iter().any(asks_for_roots) => {
                return Err(failed("it asked for roots, which a child is not given"));
            }
            Some(requests) => match passage.channel.ask_all(&requests).await {
                None if passage.channel.cancelled.is_cancelled() => return Err(Failure::Cancelled),
                responses => Some(responses.ok_or_else(|| failed("it asked for input that the client did not give"))?),
            },
            // The next round would be the very same call again.
            None if passage.call.request_state.is_none() => {
                return Err(failed("it asked for input without saying what"));
            }
            None => {
                tokio::time::sleep(POLL_PAUSE * round).await;
                None
            }
        };
        let decision = self.decision_now(caller, tool, passage.checked_arguments()).await;
        let decision = decision.map_err(|_| Failure::Database { was_sent: true })?;
        let needed = if passage.record.approved_by.is_some() { Decision::Review } else { Decision::Allow };
        if decision >= needed { Ok(()) } else { Err(failed("the caller's access ended while it waited for input")) }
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
