//! For a role with `trust_editor_prompt`: the editor's own form in place of the approval page.

use serde_json::{Value, json};

use super::Approver;
use crate::approval::{Approval, DecidedIn, Shown, StoredCall, Verdict};
use crate::gate::authorize::Authorized;
use crate::gate::{CallContext, CallError};
use crate::identity::User;
use crate::mcp::{Capabilities, Object, json};
use crate::util::clock;
use crate::util::text::printable;

/// A prompt that showed only a part of the call would approve what nobody saw. This is as much as Claude Code
/// shows in a terminal of 80 columns.
const LINES: usize = 4;
const COLUMNS: usize = 72;
/// In bytes, with `_meta`.
const LONGEST_CALL: usize = 8 << 10;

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
        let loss = self.coverage.loss(approval).await?;
        // An answer counts for the loss that the approval holds, so no other may be shown.
        if arguments.len() + extras.len() > LONGEST_CALL
            || loss.as_ref().map(|loss| &loss.digest) != approval.loss.as_ref()
        {
            return Ok(None);
        }
        // `_meta` is the editor's own, and a role that trusts its prompt trusts that too.
        let [arguments, extras] = [arguments, extras].map(|json| Object::parse(&json).unwrap_or_default());
        let others = extras.iter().filter(|(name, _)| *name != "_meta").map(|other| format!("also {}", member(other)));
        let mut parts = Vec::from_iter(arguments.iter().map(member).chain(others));
        parts.extend(loss.map(|loss| format!("Loses {}", loss.text.replace('\n', " / "))));
        if let Some(denial) = self.approvals.earlier_denial(approval, clock::now()).await? {
            let reason = denial.comment.map(|reason| format!(": {}", json::quote(&reason))).unwrap_or_default();
            parts.insert(0, format!("This call was denied before{reason}"));
        }
        let Some(message) = fitted(&format!("Run {} ({})?", call.tool.name, call.class), &parts) else {
            return Ok(None);
        };
        Ok(Some(json!({
            "message": message,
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
        let verdict = Verdict { by, approve, place: DecidedIn::Editor, comment: None, passkey: None };
        let shown =
            Shown { approval: approval.clone(), loss: approval.loss.clone(), allowance: None, remembered: Vec::new() };
        self.approvals.decide(&[shown], &verdict, clock::now()).await?;
        self.reread(approval).await
    }
}

fn member((name, value): (&str, &str)) -> String {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let value = serde_json::from_str::<String>(value)
        .map_or_else(|_| json::on_one_line(value).into(), |text| json::quote(&text));
    format!("{}: {value}", if is_plain { name.into() } else { json::quote(name) })
}

/// The question and then each part on lines of its own, or else all run together. `None` if neither fits.
fn fitted(question: &str, parts: &[String]) -> Option<String> {
    let apart = Vec::from_iter([question].into_iter().chain(parts.iter().map(String::as_str)).flat_map(wrapped));
    let together = [wrapped(question), wrapped(&parts.join(", "))].concat();
    [apart, together].into_iter().find(|lines| lines.len() <= LINES).map(|lines| lines.join("\n"))
}

fn wrapped(text: &str) -> Vec<String> {
    let (mut lines, mut room) = (Vec::<String>::new(), 0);
    for c in printable(text).chars() {
        // No character before the Hangul block takes two columns.
        let width = if c < '\u{1100}' { 1 } else { 2 };
        if width > room {
            lines.push(String::new());
            room = COLUMNS;
        }
        lines.last_mut().into_iter().for_each(|line| line.push(c));
        room -= width;
    }
    lines
}
