//! The one path from a caller to a tool.

mod approve;
mod call_telemetry;
mod check;
mod connect;
mod context;
mod coverage;
mod dispatch;
mod ending;
mod freshness;
mod listing;
mod notify;
mod prompt;
mod reauthorize;
mod refusal;
mod resources;
mod status;

use std::sync::Arc;

use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use context::Arrival;
pub use ending::Outcome;
pub use freshness::{Freshness, Snapshot};
pub use reauthorize::Watch;
pub use refusal::{Code, Refusal};

use crate::approval::Approvals;
use crate::audit::{self, Audit, Record};
use crate::config::{Config, Rate};
use crate::crypto::Signer;
use crate::db::Db;
use crate::identity::{Caller, Identity};
use crate::limits::{CallSlot, CallSlots, Full};
use crate::mcp::{Call, Kind, RpcError};
use crate::policy::{Authorized, Class, Policies};
use crate::quota::{Quotas, Usage};
use crate::telemetry::{Limit, METRICS};
use crate::upstream::{Answer, Channel, RUN_APPROVED, STATUS, Upstreams};
use crate::util::clock::{self, Time};
use call_telemetry::CallTelemetry;
use context::CallContext;
use ending::{CallError, conclude};

/// Brisk typing, for a minute on end.
const COMPLETIONS_PER_MINUTE: u32 = 300;

pub struct Gate {
    pub config: Arc<Config>,
    pub db: Db,
    pub audit: Audit,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub approvals: Arc<Approvals>,
    pub upstreams: Arc<Upstreams>,
    pub quotas: Arc<Quotas>,
    pub slots: CallSlots,
    pub freshness: Freshness,
    pub signer: Signer,
    /// Ends the waits for approval when the server stops.
    pub stopping: CancellationToken,
}

impl Gate {
    /// Must be run to its end, on a task of its own: the channel is how a call is cancelled.
    pub async fn call(
        &self,
        caller: &Caller,
        endpoint: Option<&str>,
        call: Call,
        channel: &Channel,
        arrival: Arrival,
    ) -> Outcome {
        let (now, usage) = (clock::now(), self.quotas.of(&caller.email));
        let mut context = CallContext::new(caller, endpoint, call, channel, arrival, now);
        let telemetry = CallTelemetry::begin(&mut context);

        let mut ending = self.pass(caller, &usage, &mut context).await;

        let mut has_result = ending.is_ok();
        if has_result && let Err(refusal) = self.may_release(caller, &mut context).await {
            context.record.note("withheld", true);
            (ending, has_result) = (Err(refusal.into()), false);
        }
        let is_refusal = ending.is_err() && !context.was_dispatched && context.record.intent.is_none();
        let (mut name, mut outcome) = conclude(ending, &mut context);
        // Like a list, a completion is neither counted nor recorded: one comes with each keystroke.
        if context.call.kind.is_completion() {
            return outcome;
        }
        let (tool, class) = (context.record.tool.clone(), context.record.class);
        // What costs no quota must not be able to fill the disk, nor add to an overload.
        if context.was_shed {
            usage.count_unrecorded();
        } else if !is_refusal || usage.may_record_refusal(self.config.limits.audited_refusals, now) {
            if is_refusal {
                context.abridge_record();
            }
            let record = std::mem::take(&mut context.record);
            context.record.intent = record.intent;
            // Nothing leaves before its record is committed.
            if self.audit.commit(record.finish(name, clock::millis(telemetry.elapsed()))).await.is_err() {
                let refusal = match context.has_changed_something() {
                    true => Refusal::outcome_unknown("its outcome could not be recorded"),
                    false => Refusal::unavailable(),
                };
                (name, outcome) = (refusal.code.as_str(), context.refuse(&refusal));
            } else if has_result && let Err(refusal) = self.may_release(caller, &mut context).await {
                // Access has ended during the commit.
                (name, outcome) = (refusal.code.as_str(), context.refuse(&refusal));
            }
            telemetry.log(caller, &tool, name);
        }
        telemetry.end(&context, class, name);
        outcome
    }

    async fn pass(&self, caller: &Caller, usage: &Usage, context: &mut CallContext<'_>) -> Result<Answer, CallError> {
        if let Some(snapshot) = self.freshness.stale() {
            self.note_output_schema(caller, context);
            return Err(Refusal::stale(snapshot).into());
        }
        // One who is over their own limit is told so only after what their role forbids.
        let mut slot = self.take_slot(caller, self.upstream_of(caller, context).as_deref(), context)?;
        let limit = self.config.limits.calls_in_flight;
        let admitted =
            |slot: &Option<CallSlot<'_>>| slot.as_ref().map(drop).ok_or_else(|| Refusal::too_many_in_flight(limit));
        let named = match (context.call.kind, context.call.name.as_str()) {
            (Kind::Tool, STATUS) => {
                admitted(&slot)?;
                return Box::pin(self.status(caller, usage, context)).await;
            }
            // It stands for the call that it names, from here on.
            (Kind::Tool, RUN_APPROVED) => {
                admitted(&slot)?;
                let approval = Box::pin(self.recall(caller, context)).await?;
                drop(slot.take());
                slot = self.take_slot(caller, Some(approval.upstream()), context)?;
                Some(approval)
            }
            _ => None,
        };

        // Resolve and authorize. An upstream may first need this user's account, or time to start.
        if let Some(upstream) = self.unready(caller, context).filter(|_| named.is_none()) {
            admitted(&slot)?;
            Box::pin(self.make_ready(&upstream, caller, context)).await?;
        }
        let (policy, later_policy);
        policy = self.policies.get();
        let mut checked = self.check(&policy, caller, named.as_ref(), context)?;
        admitted(&slot)?;

        // Find the approval. That can take a while, so everything is checked again afterwards.
        let mut approval = None;
        if named.is_some() || matches!(checked.authorized, Authorized::OnceApproved(_)) {
            let found = Box::pin(self.approval(caller, &checked, named, context)).await?;
            context.watch = Watch::start(self);
            let caller = Box::pin(self.identity.recheck(caller, clock::now())).await?;
            let caller = caller.ok_or_else(Refusal::access_ended)?;
            later_policy = self.policies.get();
            checked = self.check(&later_policy, &caller, Some(&found), context)?;
            approval = Some(Box::pin(self.if_it_still_fits(found, &checked.ruling)).await?);
        }
        // The only state that gets this far is an approval's. An upstream's never comes from a client.
        if context.call.request_state.is_some() {
            return Err(CallError::Invalid(RpcError::invalid_state()));
        }

        // Reserve quota, before the approval is spent: a call that is rate limited keeps it.
        let is_counted = !context.call.kind.is_completion();
        if !is_counted {
            let too_often =
                |wait| Refusal::rate_limited("completions", "You ask for completions too often.", Some(wait));
            usage
                .throttle_at(Rate::per_minute(COMPLETIONS_PER_MINUTE), "completions", clock::now())
                .map_err(too_often)?;
        }
        let quotas = checked.ruling.quotas().filter(|_| is_counted).collect();
        let reserved = self.quotas.reserve(&caller.email, quotas, self.config.retry_wait.0, clock::now()).await;
        let reservation = reserved.map_err(Refusal::from)?;
        if !reservation.wait.is_zero() {
            context.retry_after(reservation.wait, "user_quota").await?;
            // So that no approval is spent, and no intent recorded, for a call that will not be sent.
            if !Box::pin(self.has_access(caller, context)).await? {
                return Err(Refusal::access_ended().into());
            }
        }
        if context.channel.cancelled.is_cancelled() {
            return Err(CallError::Cancelled);
        }

        // Spend the approval and record the intent. No change is sent before that is on disk.
        let class = checked.class;
        let permit = match (&approval, checked.authorized) {
            (Some(approval), authorized) => Box::pin(self.spend(approval, authorized, context)).await?,
            (None, Authorized::Now(permit)) if class == Class::Read => permit,
            (None, Authorized::Now(permit)) => {
                let intent = self.audit.commit(context.record.to_intent()).await;
                context.record.intent = Some(intent.map_err(|_| Refusal::unavailable())?);
                permit
            }
            (None, Authorized::OnceApproved(_)) => {
                return Err(Refusal::new(Code::Forbidden, "This call needs approval.").into());
            }
        };

        // Dispatch. The caller records the outcome, whichever way this function ends.
        let ending = self.dispatch(&permit, class, caller, approval.as_ref(), context).await;
        // A call that never left costs nothing. A write's intent is on disk all the same, so that has a rate.
        if context.was_dispatched
            || (context.record.intent.is_some() && usage.throttle("unsent", clock::now()).is_err())
        {
            reservation.keep();
        }
        ending
    }

    /// The upstream that a call is for, if there is one of that name.
    fn upstream_of(&self, caller: &Caller, context: &CallContext<'_>) -> Option<String> {
        let Call { kind, name, .. } = &context.call;
        match context.upstream() {
            _ if *kind == Kind::Tool && [STATUS, RUN_APPROVED].contains(&name.as_str()) => None,
            Some(named) => self.upstreams.has(named).then(|| named.to_owned()),
            None if *kind == Kind::Tool => None,
            None => self.readable(*kind, name, caller, context.endpoint).map(|resource| resource.upstream),
        }
    }

    /// Counts the call toward its caller's and its upstream's shares. `None` if the caller has no slot left.
    fn take_slot<'a>(
        &'a self,
        caller: &'a Caller,
        upstream: Option<&str>,
        context: &mut CallContext<'_>,
    ) -> Result<Option<CallSlot<'a>>, Refusal> {
        let has_memory = upstream.is_none_or(|upstream| {
            context.memory.iter().chain([&context.channel.memory]).all(|permit| permit.assign(upstream))
        });
        let limit = match self.slots.take(&caller.user_id, upstream.unwrap_or_default()) {
            Err(Full::Person) => return Ok(None),
            Err(Full::Server) => Limit::Calls,
            Ok(_) if !has_memory => Limit::RequestMemory,
            Ok(slot) => return Ok(Some(slot)),
        };
        METRICS.overloaded(limit);
        self.note_output_schema(caller, context);
        context.was_shed = true;
        Err(Refusal::overloaded())
    }

    /// Records how many calls went without a record of their own since the last time.
    pub async fn record_counts(&self, now: Time) {
        for (email, count) in self.quotas.take_unrecorded() {
            let _ =
                self.audit.commit(Record::event(now, audit::UNRECORDED, Some(&email), json!({ "count": count }))).await;
        }
    }
}
