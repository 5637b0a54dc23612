//! Gets the approval's link or form to the person through their client.

use std::future::pending;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Approver, request};
use crate::approval::{Approval, State};
use crate::crypto;
use crate::gate::authorize::Authorized;
use crate::gate::context::is_accepted;
use crate::gate::{CallContext, CallError};
use crate::mcp::{Capabilities, Object, Reply, RpcError, json};
use crate::util::clock;

const STATE_PURPOSE: &str = "approval state";
const INPUT_KEY: &str = "approval";

impl Approver {
    /// Offers a form or the link through the client, if it can show one.
    pub(super) async fn elicit(
        &self,
        mut approval: Approval,
        call: &Authorized,
        context: &mut CallContext<'_>,
    ) -> Result<Approval, CallError> {
        let form = self.form(&approval, call, context).await?;
        let (is_form, deadline) = (form.is_some(), self.deadline());
        if !is_form && !context.channel.capabilities.has(Capabilities::URL) {
            return Ok(approval);
        }
        if !is_form && self.approvals.is_watching(&approval.user_id, clock::now()).await? {
            approval = self.wait_for_page(approval, call, context, deadline).await?;
            let has_left = Instant::now() < deadline && !self.stopping.is_cancelled();
            if approval.state != State::Pending || !has_left || self.allowance_for(call, context).await?.is_some() {
                return Ok(approval);
            }
        }
        let message = format!("{} needs your approval before it runs.", approval.tool);
        let link = json!({ "mode": "url", "message": message, "url": approval.url(&self.config.public_url()) });
        let mut params = form.unwrap_or(link);
        // The state is signed and the approval stored, so this round survives a restart.
        if context.channel.modern {
            context.record.note("approval_id", approval.id.as_str());
            let result = json!({
                "resultType": "input_required",
                "requestState": self.signer.sign(STATE_PURPOSE, &approval.id),
                "inputRequests": { INPUT_KEY: { "method": "elicitation/create", "params": params } },
            });
            return Err(CallError::InputRequired(result.to_string()));
        }
        if is_form {
            let (form, mut reply) = (Object::parse(&params.to_string()).unwrap_or_default(), None);
            let answered = async { reply = context.channel.ask("elicitation/create", form).await };
            let approval = self.wait(approval, call, context, deadline, answered).await?;
            return match reply {
                Some(Reply::Result(answer)) => self.take_answer(approval, &answer).await,
                _ => Ok(approval),
            };
        }
        let id = Value::from(crypto::new_id());
        params["elicitationId"] = id.clone();
        let declined = async {
            if context.offer_link(params).await {
                pending().await
            }
        };
        let approval = self.wait(approval, call, context, deadline, declined).await?;
        if approval.state != State::Pending || self.allowance_for(call, context).await?.is_some() {
            context.channel.notify("notifications/elicitation/complete", &json!({ "elicitationId": id }).to_string());
        }
        Ok(approval)
    }

    /// Takes a modern client's repeat, with its answer to what `elicit` asked.
    pub(super) async fn resume(
        &self,
        state: &str,
        call: &Authorized,
        context: &CallContext<'_>,
    ) -> Result<Approval, CallError> {
        let approval = self.resumed(state, &request(call, context).fingerprint()).await?;
        let answers = call.call.input_responses.as_deref().and_then(Object::parse).unwrap_or_default();
        match answers.get(INPUT_KEY) {
            Some(answer) if self.form(&approval, call, context).await?.is_some() => {
                self.take_answer(approval, answer).await
            }
            Some(answer) if is_accepted(answer) => self.wait(approval, call, context, self.deadline(), pending()).await,
            _ => Ok(approval),
        }
    }

    /// The approval in a repeated call's state. It binds the state to a grant, a call and an expiry.
    async fn resumed(&self, state: &str, fingerprint: &str) -> Result<Approval, CallError> {
        let invalid = || CallError::Invalid(RpcError::invalid_state());
        let state = json::unquote(state).ok_or_else(invalid)?;
        let id = self.signer.verify(STATE_PURPOSE, &state).ok_or_else(invalid)?;
        self.approvals
            .get(id, clock::now())
            .await?
            .filter(|approval| approval.fingerprint == fingerprint)
            .ok_or_else(invalid)
    }
}
