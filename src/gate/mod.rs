//! The one path from a caller to a tool.

mod approve;
mod check;
mod connect;
mod dispatch;
mod ending;
mod listing;
mod notify;
mod passage;
mod prompt;
mod refusal;
mod report;
mod resources;
mod standing;
mod status;

use std::sync::Arc;

use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use ending::Outcome;
pub use refusal::{Code, Refusal};
pub use standing::Watch;

use crate::approval::Approvals;
use crate::audit::{self, Audit, Record};
use crate::clock::{self, Time};
use crate::config::Config;
use crate::db::Db;
use crate::identity::{Caller, Identity};
use crate::mcp::{Call, Channel, Kind, RpcError};
use crate::policy::{Authorized, Class, Policies};
use crate::quota::{Quotas, Usage};
use crate::secret::Signer;
use crate::telemetry::{Limit, METRICS};
use crate::upstream::{Answer, RUN_APPROVED, STATUS, Upstreams};
use ending::{Stop, conclude};
use passage::Passage;
use report::Report;

pub struct Gate {
    pub config: Arc<Config>,
    pub db: Db,
    pub audit: Audit,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub approvals: Arc<Approvals>,
    pub upstreams: Arc<Upstreams>,
    pub quotas: Arc<Quotas>,
    pub signer: Signer,
    /// Ends the waits for approval when the server stops.
    pub stopping: CancellationToken,
}

impl Gate {
    /// Must be run to its end, on a task of its own: the channel is how a call is cancelled.
    pub async fn call(&self, caller: &Caller, endpoint: Option<&str>, call: Call, channel: &Channel) -> Outcome {
        let (now, usage) = (clock::now(), self.quotas.of(&caller.email));
        let mut passage = Passage::new(caller, endpoint, call, channel, now);
        let report = Report::begin(&mut passage);

        let ending = self.pass(caller, &usage, &mut passage).await;

        let is_refusal = ending.is_err() && !passage.was_dispatched && passage.record.intent.is_none();
        let (mut name, mut outcome) = conclude(ending, &mut passage);
        // Like a list, a completion is neither counted nor recorded: one comes with each keystroke.
        if passage.call.kind.is_completion() {
            return outcome;
        }
        let mut record = std::mem::take(&mut passage.record);
        let (tool, class) = (record.tool.clone(), record.class);
        let changed_something = passage.was_dispatched && record.intent.is_some();
        // What costs no quota must not be able to fill the disk, nor add to an overload.
        if passage.was_shed {
            usage.count_unrecorded();
        } else if !is_refusal || usage.may_record_refusal(self.config.limits.audited_refusals, now) {
            if is_refusal && !passage.is_kept_whole {
                record.arguments = audit::abridge(record.arguments);
            }
            // Nothing leaves before its record is committed.
            if self.audit.commit(record.finish(name, clock::millis(report.elapsed()))).await.is_err() {
                let refusal = match changed_something {
                    true => Refusal::outcome_unknown("its outcome could not be recorded"),
                    false => Refusal::unavailable(),
                };
                (name, outcome) = (refusal.code.as_str(), passage.refuse(&refusal));
            }
            report.log(caller, &tool, name);
        }
        report.end(&passage, class, name);
        outcome
    }

    async fn pass(&self, caller: &Caller, usage: &Usage, passage: &mut Passage<'_>) -> Result<Answer, Stop> {
        let limit = self.config.limits.calls_in_flight;
        let in_flight = usage.enter(limit);
        // One who is over their own limit is told so, and takes no place from others.
        let _place =
            in_flight.as_ref().map(|_| self.quotas.enter().ok_or_else(|| self.shed(caller, passage))).transpose()?;
        let admitted = || in_flight.as_ref().map(drop).ok_or_else(|| Refusal::too_many_in_flight(limit));
        let named = match (passage.call.kind, passage.call.name.as_str()) {
            (Kind::Tool, STATUS) => {
                admitted()?;
                return Box::pin(self.status(caller, usage, passage)).await;
            }
            // It stands for the call that it names, from here on.
            (Kind::Tool, RUN_APPROVED) => {
                admitted()?;
                Some(Box::pin(self.recall(caller, passage)).await?)
            }
            _ => None,
        };

        // Resolve and authorize. An upstream may first need this user's account, or time to start.
        if let Some(upstream) = self.unready(caller, passage).filter(|_| named.is_none()) {
            admitted()?;
            Box::pin(self.make_ready(&upstream, caller, passage)).await?;
        }
        let (policy, later_policy);
        policy = self.policies.get();
        let mut checked = self.check(&policy, caller, named.as_ref(), passage)?;
        admitted()?;

        // Find the approval. That can take a while, so everything is checked again afterwards.
        let mut approval = None;
        if named.is_some() || matches!(checked.authorized, Authorized::OnceApproved(_)) {
            let found = Box::pin(self.approval(caller, &checked, named, passage)).await?;
            let caller = Box::pin(self.identity.recheck(caller, clock::now())).await?;
            let caller = caller.ok_or_else(Refusal::access_ended)?;
            later_policy = self.policies.get();
            checked = self.check(&later_policy, &caller, Some(&found), passage)?;
            if !Box::pin(self.fits(&found, &checked.answer, &later_policy)).await? {
                Box::pin(self.settled(found)).await?;
                return Err(approve::no_longer_stands().into());
            }
            approval = Some(found);
        }
        // The only state that gets this far is an approval's. An upstream's never comes from a client.
        if passage.call.request_state.is_some() {
            return Err(Stop::Invalid(RpcError::invalid_state()));
        }

        // Reserve quota, before the approval is spent: a call that is rate limited keeps it.
        let is_counted = !passage.call.kind.is_completion();
        let quotas = checked.answer.quotas().filter(|_| is_counted).collect();
        let reserved = self.quotas.reserve(&caller.email, quotas, self.config.retry_wait.0, clock::now()).await;
        let reservation = reserved.map_err(Refusal::from)?;
        if !reservation.wait.is_zero() {
            passage.retry_after(reservation.wait, "user_quota").await?;
            if Box::pin(self.decision_now(caller, &checked.tool, passage.checked_arguments())).await?
                < checked.answer.decision
            {
                return Err(Refusal::access_ended().into());
            }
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

    fn shed(&self, caller: &Caller, passage: &mut Passage<'_>) -> Refusal {
        METRICS.overloaded(Limit::Calls);
        self.note_output_schema(caller, passage);
        passage.was_shed = true;
        Refusal::overloaded()
    }

    /// Records how many calls went without a record of their own since the last time.
    pub async fn record_counts(&self, now: Time) {
        for (email, count) in self.quotas.take_unrecorded() {
            let _ =
                self.audit.commit(Record::event(now, audit::UNRECORDED, Some(&email), json!({ "count": count }))).await;
        }
    }
}
