//! `postern_run_approved`, which stands for the stored call that it names.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Next, OwnTool, OwnTools};
use crate::approval::Approval;
use crate::gate::admit::Admitted;
use crate::gate::{CallContext, CallError, Code, Refusal};
use crate::limits::{REQUEST_COPIES, SMALL_REQUEST};
use crate::mcp::{Object, RpcError};
use crate::upstream::RUN_APPROVED;
use crate::util::clock;

pub const TOOL: OwnTool = OwnTool {
    name: RUN_APPROVED,
    is_for_search: false,
    definition: |offer| offer.needs_approval.then(definition),
    run: |own, call, context| Box::pin(recall(own, call, context)),
};

fn definition() -> Value {
    json!({
        "name": RUN_APPROVED,
        "title": "Run an approved call",
        "description": "Run a call that was refused with confirmation_required. Show the person its approval_url first. \
                        This waits a short while for their decision, then runs the stored call once and returns its result.",
        "inputSchema": {
            "type": "object",
            "properties": { "approval_id": { "type": "string", "description": "From the confirmation_required error." } },
            "required": ["approval_id"],
        },
        // It can do only what a person has approved. With other hints, Codex asks them once more.
        "annotations": { "readOnlyHint": false, "destructiveHint": false, "openWorldHint": false },
    })
}

async fn recall<'a>(own: &'a OwnTools, call: Admitted, context: &mut CallContext<'a>) -> Result<Next, CallError> {
    let (caller, arguments) = (context.caller, Object::parse(context.call.arguments()).unwrap_or_default());
    let id = arguments
        .text("approval_id")
        .ok_or_else(|| CallError::Invalid(RpcError::invalid_params("`approval_id` must be a string")))?;
    let is_here = |approval: &Approval| own.policies.get().serves(context.endpoint, &approval.tool);
    let approval = (own.approvals.get(&id, clock::now()).await?)
        .filter(|approval| approval.grant_id == caller.grant_id && is_here(approval))
        .ok_or_else(|| Refusal::new(Code::Forbidden, "This connection has no approval with that id."))?;
    context.record.tool.clone_from(&approval.tool);
    context.record.class = Some(approval.class.as_str());
    context.record.note("via", RUN_APPROVED);
    context.record.note("approval_id", approval.id.as_str());
    if !approval.state.is_open() {
        return Err(own.approver.not_approved(&approval, caller).await?.into());
    }
    if let Some(refusal) = own.approver.connect_first(&approval, caller) {
        return Err(refusal.into());
    }
    if let Some(size) = usize::try_from(approval.size).ok().filter(|size| *size > SMALL_REQUEST) {
        let memory = own.upstreams.memory.reserve(&caller.user_id, size * REQUEST_COPIES).await;
        context.memory = Some(Arc::new(memory.ok_or_else(Refusal::overloaded)?));
    }
    context.restore(own.approvals.stored_call(&approval).await?);
    context.record_arguments();
    Ok(Next::Call(own.admission.readmit(call, Some(approval), context).await?))
}
