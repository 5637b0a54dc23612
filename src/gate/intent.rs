//! Spends the approval and records the intent. No change is sent before that is on disk.

use std::sync::Arc;

use super::approve::{Approved, Approver};
use super::authorize::Authorized;
use super::reserve::Reserved;
use super::{CallContext, CallError, Code, Refusal};
use crate::approval::{Allowance, Approval, Approvals, DecidedIn, Spent};
use crate::audit::{self, Audit, CallRecord};
use crate::identity::Caller;
use crate::mcp::Call;
use crate::policy::{Class, Clearance, Permitted};
use crate::quota::Reservation;
use crate::upstream::Tool;
use crate::util::clock;

pub struct Intents {
    pub audit: Audit,
    pub approvals: Arc<Approvals>,
    pub approver: Approver,
}

/// All that dispatch may send: this call, with these arguments, for this caller.
pub struct Permit<'a> {
    pub caller: Arc<Caller>,
    pub call: Arc<Call>,
    pub class: Class,
    pub tool: Permitted<Tool>,
    pub approval: Option<Approval>,
    pub allowance: Option<Box<Allowance>>,
    pub reservation: Reservation<'a>,
    _proof: (),
}

impl Intents {
    pub async fn record_intent<'a>(
        &self,
        Reserved { call: Approved { authorized, allowance, .. }, reservation, .. }: Reserved<'a>,
        context: &mut CallContext<'_>,
    ) -> Result<Permit<'a>, CallError> {
        let Authorized { call, class, clearance, approval, .. } = authorized;
        let tool = match (approval.as_ref(), clearance) {
            (None, Clearance::Now(tool)) if class == Class::Read => tool,
            (None, Clearance::Now(tool)) => {
                let intent = self.audit.commit(context.record.to_intent()).await;
                context.record.intent = Some(intent.map_err(|_| Refusal::unavailable())?);
                tool
            }
            (approval, clearance) => {
                clearance.release(Box::pin(self.spend(approval, allowance.as_deref(), &call, context)).await?)
            }
        };
        Ok(Permit { caller: context.caller.clone(), call, class, tool, approval, allowance, reservation, _proof: () })
    }

    async fn spend(
        &self,
        approval: Option<&Approval>,
        allowance: Option<&Allowance>,
        call: &Call,
        context: &mut CallContext<'_>,
    ) -> Result<Spent, CallError> {
        let (mut record, now) = (context.record.clone(), clock::now());
        record.arguments = audit::redact(&context.recorded_arguments(call), true);
        let spent = match (approval, allowance) {
            (waiting, Some(allowance)) => {
                note_approver(
                    &mut record,
                    Some(&allowance.email),
                    Some(DecidedIn::Browser.as_str()),
                    allowance.with_passkey,
                );
                record.note("allowance_id", allowance.id.as_str());
                self.approvals.spend_allowance(allowance, waiting, record.to_intent(), now).await?
            }
            (Some(approval), None) => {
                note_approver(
                    &mut record,
                    approval.decided_by.as_deref(),
                    approval.decided_in.as_deref(),
                    approval.with_passkey,
                );
                if let Some(comment) = &approval.comment {
                    record.note("approval_reason", comment.as_str());
                }
                self.approvals.spend(&approval.id, record.to_intent(), now).await?
            }
            (None, None) => return Err(Refusal::new(Code::Forbidden, "This call needs approval.").into()),
        };
        let Some((spent, intent)) = spent else {
            return Err(self.approver.after_outdated(approval, context).await?.into());
        };
        record.intent = Some(intent);
        context.record = record;
        Ok(spent)
    }
}

fn note_approver(record: &mut CallRecord, email: Option<&str>, place: Option<&str>, with_passkey: bool) {
    record.approved_by = email.map(String::from);
    record.note("approved_in", place);
    if with_passkey {
        record.note("approved_with", "passkey");
    }
}
