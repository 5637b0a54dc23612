//! For a role with `trust_editor_prompt`: the editor's own form in place of the approval page.

use serde_json::{Value, json};

use super::Approver;
use crate::approval::{Approval, DecidedIn, StoredCall, Verdict};
use crate::gate::authorize::Authorized;
use crate::gate::{CallContext, CallError};
use crate::identity::User;
use crate::mcp::{Capabilities, json};
use crate::util::clock;
use crate::util::text::printable;

/// A prompt that showed only a part of the call would approve what nobody saw.
const LONGEST_CALL: usize = 2000;

impl Approver {
    /// The form that asks, if this call may be confirmed by one. It shows the stored call, which is what
    /// would run: a repeat's other params may differ.
    pub(super) async fn form(
        &self,
        approval: &Approval,
        call: &Authorized,
        context: &CallContext<'_>,
    ) -> Result<Option<Value>, CallError> {
        let is_possible = call.terms.trusts_editor_prompt && context.channel.capabilities.has(Capabilities::FORM);
        if !is_possible || approval.review_role.is_some() {
            return Ok(None);
        }
        let StoredCall { arguments, extras, .. } = self.approvals.stored_call(approval).await?;
        if arguments.len() + extras.len() > LONGEST_CALL {
            return Ok(None);
        }
        let mut shown = json::indent(&arguments);
        if extras != "{}" {
            shown += &format!("\nAlso sent: {extras}");
        }
        match self.coverage.loss(approval).await? {
            // An answer counts for the loss that the approval holds, so no other may be shown.
            Some(loss) if loss.text.len() > LONGEST_CALL || Some(&loss.digest) != approval.loss.as_ref() => {
                return Ok(None);
            }
            Some(loss) => shown += &format!("\nWhat would be lost: {}", loss.text),
            None => {}
        }
        if let Some(denial) = self.approvals.earlier_denial(approval, clock::now()).await? {
            let reason = denial.comment.map(|reason| format!(": {}", json::quote(&reason))).unwrap_or_default();
            shown += &format!("\nThis call was denied before{reason}");
        }
        let shown = Vec::from_iter(shown.split('\n').map(printable)).join("\n");
        Ok(Some(json!({
            "message": format!("Run {}, a {} tool, with these arguments?\n{shown}", call.tool.name, call.class),
            // With no default, so that a client which answers by itself has nothing to send back.
            "requestedSchema": {
                "type": "object",
                "properties": { "approve": { "type": "boolean", "title": "Approve this call" } },
                "required": ["approve"],
            },
        })))
    }

    /// Only a form that was filled in decides. Editors accept empty ones and decline without asking anyone.
    pub(super) async fn take_answer(&self, approval: Approval, answer: &str) -> Result<Approval, CallError> {
        let answer: Value = serde_json::from_str(answer).unwrap_or_default();
        let Some(approve) = answer["content"]["approve"].as_bool().filter(|_| answer["action"] == "accept") else {
            return Ok(approval);
        };
        let by = &User { id: approval.user_id.clone(), email: approval.email.clone() };
        self.approvals
            .decide(
                &approval,
                Verdict { by, approve, place: DecidedIn::Editor, comment: None, loss: approval.loss.as_deref() },
                clock::now(),
            )
            .await?;
        self.reread(approval).await
    }
}
