//! Sends a permitted call. It is sent again only if the upstream said that it did not run.

use std::time::Duration;

use serde_json::Value;

use super::{Code, Gate, Passage, Refusal, Stop};
use crate::approval::Approval;
use crate::identity::Caller;
use crate::mcp::ToolResult;
use crate::policy::{Class, Permit};
use crate::upstream::{Answer, Failure, Tool};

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
        let failure = loop {
            let failure = match self.upstreams.dispatch(permit, caller, &passage.call, passage.channel).await {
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
        let refusal = match (failure, class) {
            (Failure::RateLimited(wait), _) => {
                if let Some(approval) = approval
                    && let Err(error) = Box::pin(self.approvals.restore(&approval.id)).await
                {
                    tracing::error!(%error, "an unused approval could not be restored");
                }
                Refusal::rate_limited("upstream", &format!("`{upstream}` is limiting the rate of calls."), wait)
            }
            (Failure::NotRun(cause), _) => {
                Refusal::new(Code::UpstreamError, format!("`{upstream}` did not run the call: {cause}."))
            }
            (Failure::Cancelled, Class::Read) => return Err(Stop::Cancelled),
            (Failure::Database, Class::Read) => Refusal::unavailable(),
            (Failure::MayHaveRun(cause), Class::Read) => {
                Refusal::new(Code::UpstreamError, format!("`{upstream}` failed: {cause}."))
            }
            (failure, _) => Refusal::outcome_unknown(&format!("`{upstream}` gave no result: {failure}")),
        };
        Err(refusal.into())
    }
}

/// Notion's form of a 429, which is also Postern's: a tool error whose `error.code` is `rate_limited`.
fn as_rate_limit(result: &ToolResult) -> Option<Failure> {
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
