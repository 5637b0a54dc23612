//! The one path from a caller to a tool.

mod approve;
mod check;
mod dispatch;
mod ending;
mod listing;
mod refusal;
mod status;

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use ending::Outcome;
pub use refusal::Refusal;

use crate::approval::Approvals;
use crate::audit::{self, Audit, CallRecord, Record};
use crate::clock::{self, Time};
use crate::config::Config;
use crate::identity::{Caller, Identity};
use crate::mcp::{Channel, ToolCall};
use crate::policy::{Authorized, Class, Policies};
use crate::quota::{Quotas, Usage};
use crate::secret::Signer;
use crate::upstream::{Answer, RUN_APPROVED, STATUS, Upstreams};
use ending::{Stop, conclude};
use refusal::Code;

pub struct Gate {
    pub config: Arc<Config>,
    pub audit: Audit,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub approvals: Arc<Approvals>,
    pub upstreams: Arc<Upstreams>,
    pub quotas: Quotas,
    pub signer: Signer,
    /// Ends the waits for approval when the server stops.
    pub stopping: CancellationToken,
}

/// One call on its way through.
struct Passage<'a> {
    /// The upstream whose own endpoint was called, or `None` for `/mcp`.
    endpoint: Option<&'a str>,
    call: ToolCall,
    channel: &'a Channel,
    record: CallRecord,
    /// Clients check a refusal's `structuredContent` against the tool's `outputSchema` too.
    has_output_schema: bool,
    has_retried: bool,
    was_dispatched: bool,
}

impl Gate {
    /// Must be run to its end, on a task of its own: the channel is how a call is cancelled.
    pub async fn call(&self, caller: &Caller, endpoint: Option<&str>, call: ToolCall, channel: &Channel) -> Outcome {
        let (started, now) = (Instant::now(), clock::now());
        let usage = self.quotas.of(&caller.email);
        let record = CallRecord {
            time: now,
            email: caller.email.clone(),
            client: caller.client.clone(),
            tool: call.name.chars().take(200).collect(),
            arguments: audit::redact(call.arguments(), false),
            ..CallRecord::default()
        };
        let mut passage = Passage {
            endpoint,
            call,
            channel,
            record,
            has_output_schema: false,
            has_retried: false,
            was_dispatched: false,
        };

        let ending = self.pass(caller, &usage, &mut passage).await;

        let Passage { mut record, was_dispatched, has_output_schema, .. } = passage;
        let changed_something = was_dispatched && record.intent.is_some();
        let is_refusal = ending.is_err() && !was_dispatched && record.intent.is_none();
        let (name, outcome) = conclude(ending, &mut record, has_output_schema);
        // What costs no quota must not be able to fill the disk.
        if is_refusal {
            if !usage.may_record_refusal(self.config.limits.audited_refusals, now) {
                return outcome;
            }
            record.arguments = audit::abridge(record.arguments);
        }
        // Nothing leaves before its record is committed.
        match self.audit.commit(record.finish(name, clock::millis(started.elapsed()))).await {
            Ok(_) => outcome,
            Err(_) if changed_something => Outcome::Result(
                Refusal::outcome_unknown("its outcome could not be recorded").to_result(has_output_schema),
            ),
            Err(_) => Outcome::Result(Refusal::unavailable().to_result(has_output_schema)),
        }
    }

    async fn pass(&self, caller: &Caller, usage: &Usage, passage: &mut Passage<'_>) -> Result<Answer, Stop> {
        let limit = self.config.limits.calls_in_flight;
        let in_flight = usage.enter(limit);
        let admitted = || in_flight.as_ref().map(drop).ok_or_else(|| Refusal::too_many_in_flight(limit));
        let named = match passage.call.name.as_str() {
            STATUS => {
                admitted()?;
                return Box::pin(self.status(caller, usage, passage)).await;
            }
            // It stands for the call that it names, from here on.
            RUN_APPROVED => {
                admitted()?;
                Some(Box::pin(self.recall(caller, passage)).await?)
            }
            _ => None,
        };

        // Resolve and authorize.
        let (policy, later_policy);
        policy = self.policies.get();
        let mut checked = self.check(&policy, caller, named.as_ref(), passage)?;
        admitted()?;

        // Find the approval. That can take a while, so everything is checked again afterwards.
        let mut approval = None;
        if named.is_some() || matches!(checked.authorized, Authorized::OnceApproved(_)) {
            let found = Box::pin(self.approval(caller, &checked, named, passage)).await?;
            let caller = Box::pin(self.identity.recheck(caller, clock::now())).await?;
            let caller = caller.ok_or_else(|| Refusal::new(Code::Forbidden, "This connection's access has ended."))?;
            later_policy = self.policies.get();
            checked = self.check(&later_policy, &caller, Some(&found), passage)?;
            approval = Some(found);
        }

        // Reserve quota, before the approval is spent: a call that is rate limited keeps it.
        let reservation = usage
            .reserve(checked.answer.quotas(), self.config.retry_wait.0, clock::now())
            .map_err(Refusal::over_quota)?;
        if !reservation.wait.is_zero() {
            passage.retry_after(reservation.wait, "user_quota").await?;
        }
        if passage.channel.cancelled.is_cancelled() {
            return Err(Stop::Cancelled);
        }

        // Spend the approval and record the intent. No change is sent before that is on disk.
        let class = checked.class;
        let permit = match (&approval, checked.authorized) {
            (Some(approval), authorized) => Box::pin(self.spend(approval, authorized, passage)).await?,
            (None, Authorized::Now(permit)) if class == Class::Read => permit,
            (None, Authorized::Now(permit)) => {
                let intent = self.audit.commit(passage.record.to_intent()).await;
                passage.record.intent = Some(intent.map_err(|_| Refusal::unavailable())?);
                permit
            }
            (None, Authorized::OnceApproved(_)) => {
                return Err(Refusal::new(Code::Forbidden, "This call needs approval.").into());
            }
        };
        reservation.keep();

        // Dispatch. The caller records the outcome, whichever way this function ends.
        self.dispatch(&permit, class, caller, approval.as_ref(), passage).await
    }

    /// Records how many calls went without a record of their own since the last time.
    pub async fn record_counts(&self, now: Time) {
        for (email, count) in self.quotas.take_unrecorded() {
            let _ = self
                .audit
                .commit(Record::event(now, "refusals.counted", Some(&email), json!({ "count": count })))
                .await;
        }
    }
}

impl Passage<'_> {
    /// Waits for the call's one automatic retry.
    async fn retry_after(&mut self, wait: std::time::Duration, reason: &str) -> Result<(), Stop> {
        self.has_retried = true;
        self.record.note("retry", json!({ "reason": reason, "waited_ms": clock::millis(wait) }));
        self.channel.cancelled.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or(Stop::Cancelled)
    }
}
