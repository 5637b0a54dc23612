//! Spends the approval and records the intent. No change is sent before that is on disk.

use std::sync::Arc;

use super::approve::{Approved, already_used, declined};
use super::authorize::Authorized;
use super::reserve::Reserved;
use super::{CallContext, CallError, Code, Refusal};
use crate::approval::{Approval, Approvals, Spent, State};
use crate::audit::{self, Audit};
use crate::identity::Caller;
use crate::mcp::Call;
use crate::policy::{Class, Clearance, Permitted};
use crate::quota::Reservation;
use crate::upstream::Tool;
use crate::util::clock;

pub struct Intents {
    pub audit: Audit,
    pub approvals: Arc<Approvals>,
}

/// All that dispatch may send: this call, with these arguments, for this caller.
pub struct Permit<'a> {
    pub caller: Arc<Caller>,
    pub call: Arc<Call>,
    pub class: Class,
    pub tool: Permitted<Tool>,
    pub approval: Option<Approval>,
    pub reservation: Reservation<'a>,
    _proof: (),
}

impl Intents {
    pub async fn record_intent<'a>(
        &self,
        Reserved { call: Approved { authorized, .. }, reservation, .. }: Reserved<'a>,
        context: &mut CallContext<'_>,
    ) -> Result<Permit<'a>, CallError> {
        let Authorized { call, class, clearance, approval, .. } = authorized;
        let tool = match (&approval, clearance) {
            (Some(approval), clearance) => clearance.release(Box::pin(self.spend(approval, &call, context)).await?),
            (None, Clearance::Now(tool)) if class == Class::Read => tool,
            (None, Clearance::Now(tool)) => {
                let intent = self.audit.commit(context.record.to_intent()).await;
                context.record.intent = Some(intent.map_err(|_| Refusal::unavailable())?);
                tool
            }
            (None, Clearance::OnceApproved(_)) => {
                return Err(Refusal::new(Code::Forbidden, "This call needs approval.").into());
            }
        };
        Ok(Permit { caller: context.caller.clone(), call, class, tool, approval, reservation, _proof: () })
    }

    async fn spend(&self, approval: &Approval, call: &Call, context: &mut CallContext<'_>) -> Result<Spent, CallError> {
        let mut record = context.record.clone();
        record.arguments = audit::redact(call.arguments(), true);
        record.approved_by.clone_from(&approval.decided_by);
        record.note("approved_in", approval.decided_in.as_deref());
        if let Some(comment) = &approval.comment {
            record.note("approval_reason", comment.as_str());
        }
        let Some((spent, intent)) = self.approvals.spend(&approval.id, record.to_intent(), clock::now()).await? else {
            let denial = self.approvals.get(&approval.id, clock::now()).await?.filter(|now| now.state == State::Denied);
            return Err(denial.as_ref().map_or_else(already_used, declined).into());
        };
        record.intent = Some(intent);
        context.record = record;
        Ok(spent)
    }
}
