//! An approved or allowed call that turns out, on its way to the server, not to be covered after all.

use super::Approver;
use super::refusals::no_longer_stands;
use crate::approval::{Allowance, Approval, State};
use crate::gate::{CallContext, CallError, Code, Refusal};
use crate::policy::Clearance;
use crate::util::clock;

impl Approver {
    /// For what was spent on a call which did not run.
    pub async fn give_back(&self, approval: Option<&Approval>, allowance: Option<&Allowance>) {
        let giving = async {
            if let Some(approval) = approval {
                self.approvals.restore(&approval.id).await?;
            }
            match allowance {
                Some(allowance) => self.approvals.uncount(allowance).await,
                None => Ok(()),
            }
        };
        if let Err(error) = giving.await {
            tracing::error!(%error, "an unused approval could not be restored");
        }
    }

    /// For a call whose approval, or else whose allowance, could not be spent or has been given back.
    pub async fn after_outdated(
        &self,
        approval: Option<&Approval>,
        context: &mut CallContext<'_>,
    ) -> Result<Refusal, CallError> {
        context.record.approved_by = None;
        context.record.detail.remove("allowance_id");
        let Some(approval) = approval else { return self.ask_anew("The allowance has ended. ", None, context).await };
        let stored = self.approvals.get(&approval.id, clock::now()).await?.ok_or_else(no_longer_stands)?;
        let approval = self.coverage.settled(stored).await?;
        if approval.state == State::Approved
            && self.coverage.loss(&approval).await?.map(|loss| loss.digest) != approval.loss
        {
            return self.ask_again(&approval, context).await;
        }
        Ok(self.not_approved(&approval, context.caller).await?)
    }

    /// For an approved call that would now destroy something else than its approver was shown.
    pub(super) async fn ask_again(
        &self,
        approval: &Approval,
        context: &mut CallContext<'_>,
    ) -> Result<Refusal, CallError> {
        self.approvals.lapse(approval, "what would be lost has changed", clock::now()).await?;
        self.ask_anew("What would be lost has changed since it was approved. ", Some(approval.clone()), context).await
    }

    async fn ask_anew(
        &self,
        why: &str,
        earlier: Option<Approval>,
        context: &mut CallContext<'_>,
    ) -> Result<Refusal, CallError> {
        let call = self.reauthorize(context.caller, earlier, context).await?;
        if matches!(call.clearance, Clearance::Now(_)) {
            return Ok(Refusal::new(Code::Forbidden, format!("{why}The call has not run. Call the tool again.")));
        }
        let again = self.find_or_ask(&call, context).await?;
        context.record.note("approval_id", again.id.as_str());
        let mut refusal = self.not_approved(&again, context.caller).await?;
        refusal.message.insert_str(0, why);
        Ok(refusal)
    }

    /// A database that cannot tell counts as a denial.
    pub async fn was_denied_since(&self, approval: &Approval) -> bool {
        !matches!(self.approvals.get(&approval.id, clock::now()).await, Ok(Some(Approval { denied_late_by: None, .. })))
    }
}
