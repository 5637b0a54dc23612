//! What a caller may use.

use serde_json::{Value, json};

use super::Gate;
use crate::identity::Caller;
use crate::mcp::List;
use crate::policy::Authorized;
use crate::upstream::{RUN_APPROVED, STATUS};

impl Gate {
    /// Each as JSON text, in a stable order. A tool is there if some arguments could get it past the gate.
    pub fn list(&self, list: List, caller: &Caller, endpoint: Option<&str>, modern: bool) -> Vec<String> {
        if list != List::Tools {
            return self.entries(list, caller, endpoint);
        }
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let mut tools = Vec::new();
        let mut needs_approval = false;
        for tool in catalog.view(&caller.user_id, endpoint).tools().filter(|tool| !tool.is_withheld) {
            let class = policy.class_of(&**tool);
            let prospects = policy.prospects(&caller.member, &**tool);
            let passes =
                Vec::from_iter(prospects.iter().filter_map(|ruling| policy.authorize(ruling, caller.scope, tool)));
            if !passes.is_empty() {
                needs_approval |= passes.iter().any(|pass| matches!(pass, Authorized::OnceApproved(_)));
                let name = if endpoint.is_some() { tool.local_name() } else { &tool.name };
                tools.push(tool.listing(name, class, modern));
            }
        }
        tools.extend(needs_approval.then(|| run_approved().to_string()));
        tools.push(status().to_string());
        tools
    }
}

fn status() -> Value {
    json!({
        "name": STATUS,
        "title": "Postern status",
        "description": "Show who you are signed in as, your scope and remaining quota, the calls waiting for approval, \
                        whether each server is up, and links to connect your accounts. Costs no quota.",
        "inputSchema": { "type": "object", "properties": {} },
        "annotations": { "readOnlyHint": true, "destructiveHint": false, "openWorldHint": false },
    })
}

fn run_approved() -> Value {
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
        "annotations": { "readOnlyHint": false, "destructiveHint": true },
    })
}
