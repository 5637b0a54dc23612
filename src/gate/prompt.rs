//! For a role with `trust_editor_prompt`: the editor's own form in place of the approval page.

use serde_json::{Value, json};

use super::check::Checked;
use super::{Gate, Passage, Stop};
use crate::approval::{Approval, Place, Verdict};
use crate::clock;
use crate::identity::User;
use crate::mcp::{Capabilities, json};
use crate::text::printable;

/// A prompt that showed only a part of the call would approve what nobody saw.
const LONGEST_CALL: usize = 2000;

/// The form that asks, if this call may be confirmed by one.
pub fn form(checked: &Checked<'_>, passage: &Passage<'_>) -> Option<Value> {
    let is_possible = checked.answer.trusts_editor_prompt && passage.channel.capabilities.has(Capabilities::FORM);
    let (arguments, extras) = (passage.call.arguments(), is_possible.then(|| passage.call.extras())?);
    (arguments.len() + extras.len() <= LONGEST_CALL).then(|| {
        let also = if extras == "{}" { String::new() } else { format!("\nAlso sent: {extras}") };
        let shown = Vec::from_iter((json::indent(arguments) + &also).split('\n').map(printable)).join("\n");
        json!({
            "message": format!("Run {}, a {} tool, with these arguments?\n{shown}", checked.tool.name, checked.class),
            // With no default, so that a client which answers by itself has nothing to send back.
            "requestedSchema": {
                "type": "object",
                "properties": { "approve": { "type": "boolean", "title": "Approve this call" } },
                "required": ["approve"],
            },
        })
    })
}

impl Gate {
    /// Only a form that was filled in decides. Editors accept empty ones and decline without asking anyone.
    pub(super) async fn take_answer(&self, approval: Approval, answer: &str) -> Result<Approval, Stop> {
        let answer: Value = serde_json::from_str(answer).unwrap_or_default();
        let Some(approve) = answer["content"]["approve"].as_bool().filter(|_| answer["action"] == "accept") else {
            return Ok(approval);
        };
        let by = &User { id: approval.user_id.clone(), email: approval.email.clone() };
        self.approvals
            .decide(&approval, Verdict { by, approve, place: Place::Editor, comment: None }, clock::now())
            .await?;
        self.reread(approval).await
    }
}
