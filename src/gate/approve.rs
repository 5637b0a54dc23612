//! The gate's part in approval: getting the link to the person, waiting, and spending the approval.
//!
//! Nothing that a client says approves a call. Accepting a link only means that it was opened.

use std::future::pending;

use serde_json::{Value, json};

use super::check::Checked;
use super::passage::is_accepted;
use super::{Code, Gate, Passage, Refusal, Stop};
use crate::approval::{Approval, State};
use crate::identity::Caller;
use crate::mcp::{Capabilities, Object, RpcError, json};
use crate::policy::{Authorized, Permit};
use crate::upstream::{RUN_APPROVED, Tool};
use crate::{audit, clock, secret};

const STATE_PURPOSE: &str = "approval state";
const INPUT_KEY: &str = "approval";

impl Gate {
    /// Turns `postern_run_approved` into the stored call that it names.
    pub(super) async fn recall(&self, caller: &Caller, passage: &mut Passage<'_>) -> Result<Approval, Stop> {
        let arguments = Object::parse(passage.call.arguments()).unwrap_or_default();
        let id = arguments
            .text("approval_id")
            .ok_or_else(|| Stop::Invalid(RpcError::invalid_params("`approval_id` must be a string")))?;
        let is_here = |approval: &Approval| {
            passage.endpoint.is_none_or(|upstream| approval.tool.split('_').next() == Some(upstream))
        };
        let approval = (self.approvals.get(&id, clock::now()).await?)
            .filter(|approval| approval.grant_id == caller.grant_id && is_here(approval))
            .ok_or_else(|| Refusal::new(Code::Forbidden, "This connection has no approval with that id."))?;
        passage.record.tool.clone_from(&approval.tool);
        passage.record.class = Some(approval.class.as_str());
        passage.record.note("via", RUN_APPROVED);
        passage.record.note("approval_id", approval.id.as_str());
        if !matches!(approval.state, State::Pending | State::Approved) {
            return Err(self.not_approved(&approval).into());
        }
        self.restore(&approval, passage).await?;
        passage.record.arguments = audit::redact(passage.call.arguments(), false);
        Ok(approval)
    }

    async fn restore(&self, approval: &Approval, passage: &mut Passage<'_>) -> Result<(), Stop> {
        let stored = self.approvals.stored_call(approval).await?;
        passage.call.restore(stored.arguments, &stored.extras);
        Ok(())
    }

    /// The call's approval, once a person has given it.
    pub(super) async fn approval(
        &self,
        caller: &Caller,
        checked: &Checked<'_>,
        named: Option<Approval>,
        passage: &mut Passage<'_>,
    ) -> Result<Approval, Stop> {
        let approval = match (named, &passage.call.request_state) {
            (Some(approval), _) => self.wait(approval, passage, pending()).await?,
            (None, Some(state)) => {
                let approval = self.resumed(state, &checked.request(caller, passage).fingerprint()).await?;
                let answer = passage
                    .call
                    .input_responses
                    .as_deref()
                    .and_then(|answers| Object::parse(answers)?.remove(INPUT_KEY));
                if answer.as_deref().is_some_and(is_accepted) {
                    self.wait(approval, passage, pending()).await?
                } else {
                    approval
                }
            }
            (None, None) => {
                let limit = self.config.limits.pending_approvals;
                let message =
                    format!("You have too many approvals waiting. Decide some at {}.", self.config.public_url());
                let found =
                    self.approvals.find_or_create(&checked.request(caller, passage), limit, clock::now()).await?;
                let approval = found.ok_or_else(|| Refusal::rate_limited("pending_approvals", &message, None))?;
                if approval.state == State::Pending { self.elicit(approval, passage).await? } else { approval }
            }
        };
        passage.record.note("approval_id", approval.id.as_str());
        if approval.state != State::Approved {
            return Err(self.not_approved(&approval).into());
        }
        self.restore(&approval, passage).await?;
        Ok(approval)
    }

    fn not_approved(&self, approval: &Approval) -> Refusal {
        match approval.state {
            State::Pending | State::Approved => self.confirmation_required(approval),
            State::Denied => {
                Refusal::new(Code::Declined, "The person declined this call. Do not repeat it unless they ask.")
            }
            State::Spent => already_used(),
            State::Expired => {
                Refusal::new(Code::Forbidden, "This approval has expired. Call the tool again to ask anew.")
            }
        }
    }

    pub(super) async fn spend(
        &self,
        approval: &Approval,
        authorized: Authorized<Tool>,
        passage: &mut Passage<'_>,
    ) -> Result<Permit<Tool>, Stop> {
        let mut record = passage.record.clone();
        record.arguments = audit::redact(passage.call.arguments(), true);
        record.approved_by.clone_from(&approval.decided_by);
        record.note("approved_in", "browser");
        let (spent, intent) =
            self.approvals.spend(&approval.id, record.to_intent(), clock::now()).await?.ok_or_else(already_used)?;
        record.intent = Some(intent);
        passage.record = record;
        Ok(match authorized {
            Authorized::Now(permit) => permit,
            Authorized::OnceApproved(held) => held.release(spent),
        })
    }

    /// Offers the link through the client, if it can open one.
    async fn elicit(&self, approval: Approval, passage: &mut Passage<'_>) -> Result<Approval, Stop> {
        let message = format!("{} needs your approval before it runs.", approval.tool);
        let mut params = json!({ "mode": "url", "message": message, "url": approval.url(&self.config.public_url()) });
        if !passage.channel.capabilities.has(Capabilities::URL) {
            return Ok(approval);
        }
        // The state is signed and the approval stored, so this round survives a restart.
        if passage.channel.modern {
            passage.record.note("approval_id", approval.id.as_str());
            let result = json!({
                "resultType": "input_required",
                "requestState": self.signer.sign(STATE_PURPOSE, &approval.id),
                "inputRequests": { INPUT_KEY: { "method": "elicitation/create", "params": params } },
            });
            return Err(Stop::InputRequired(result.to_string()));
        }
        let id = Value::from(secret::new_id());
        params["elicitationId"] = id.clone();
        let declined = async {
            if passage.offer_link(params).await {
                pending().await
            }
        };
        let approval = self.wait(approval, passage, declined).await?;
        if approval.state != State::Pending {
            passage.channel.notify("notifications/elicitation/complete", &json!({ "elicitationId": id }).to_string());
        }
        Ok(approval)
    }

    /// The approval in a repeated call's state. It binds the state to a grant, a call and an expiry.
    async fn resumed(&self, state: &str, fingerprint: &str) -> Result<Approval, Stop> {
        let invalid = || Stop::Invalid(RpcError::invalid_state());
        let state = json::unquote(state).ok_or_else(invalid)?;
        let id = self.signer.verify(STATE_PURPOSE, &state).ok_or_else(invalid)?;
        self.approvals
            .get(id, clock::now())
            .await?
            .filter(|approval| approval.fingerprint == fingerprint)
            .ok_or_else(invalid)
    }

    /// The approval as it stands once decided, or once waiting is no more use.
    async fn wait(
        &self,
        approval: Approval,
        passage: &Passage<'_>,
        give_up: impl Future<Output = ()>,
    ) -> Result<Approval, Stop> {
        let waiting = async {
            tokio::select! {
                biased;
                () = give_up => {}
                // A database that fails here fails the look below too.
                _ = self.approvals.decision(&approval.id, clock::now) => {}
                () = tokio::time::sleep(self.config.limits.approval_wait.0) => {}
            }
        };
        self.while_wanted(passage, waiting).await?;
        Ok(self
            .approvals
            .get(&approval.id, clock::now())
            .await?
            .unwrap_or(Approval { state: State::Expired, ..approval }))
    }

    fn confirmation_required(&self, approval: &Approval) -> Refusal {
        let url = approval.url(&self.config.public_url());
        let message = format!(
            "This call has not run: a person must approve it. Show them {url} and then call {RUN_APPROVED} with this \
             approval_id, which waits for their decision."
        );
        Refusal::new(Code::ConfirmationRequired, message)
            .with("approval_id", approval.id.as_str())
            .with("approval_url", url)
    }
}

fn already_used() -> Refusal {
    Refusal::new(Code::Forbidden, "This approval was used by another request, and the call is not run twice.")
}
