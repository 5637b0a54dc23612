//! `postern_status`.

use serde_json::{Value, json};

use super::{Next, OwnTool, OwnTools};
use crate::approval::Allowance;
use crate::gate::{CallContext, CallError, Refusal};
use crate::identity::Caller;
use crate::mcp::CallResult;
use crate::policy::{Class, Decision};
use crate::upstream::{Answer, Health, STATUS};
use crate::util::clock;

pub const TOOL: OwnTool = OwnTool {
    name: STATUS,
    is_for_search: false,
    definition: |_| Some(definition()),
    run: |own, _, context| Box::pin(status(own, context)),
};

fn definition() -> Value {
    json!({
        "name": STATUS,
        "title": "Postern status",
        "description": "Show who you are signed in as, your scope and remaining quota, the calls waiting for approval, \
                        whether each server is up, and links to connect your accounts. Costs no quota.",
        "inputSchema": { "type": "object", "properties": {} },
        "annotations": { "readOnlyHint": true, "destructiveHint": false, "openWorldHint": false },
    })
}

async fn status(own: &OwnTools, context: &mut CallContext<'_>) -> Result<Next, CallError> {
    context.record.class = Some(Class::Read.as_str());
    let (caller, now, base) = (context.caller, clock::now(), &own.base);
    // It costs none of the user's quota, but each answer has a record, so it has a rate of its own.
    let too_often = |wait| Refusal::rate_limited("status", "You have asked for your status too often.", Some(wait));
    context.usage.throttle(STATUS, now).map_err(too_often)?;
    let quota = own.quotas.left(&caller.email, own.policies.get().quotas(&caller.member), now).await?;

    let endpoint = context.endpoint;
    let (policy, catalog) = (own.policies.get(), own.upstreams.catalog());

    // Only this grant could run them, and another client's calls are not this one's business.
    let pending = own.approvals.pending(&caller.user_id, now).await?;
    let pending = pending.iter().filter(|approval| approval.grant_id == caller.grant_id).map(|approval| {
            json!({ "approval_id": approval.id, "approval_url": approval.url(base), "tool": approval.tool, "expires": approval.expires_at })
        });
    let is_shown = |name: &String| policy.may_serve_from(endpoint, name) && policy.reaches(&caller.member, name);
    let upstreams = own.upstreams.names().filter(is_shown).map(|name| {
        let health = own.upstreams.health(&name, &caller.user_id);
        let mut upstream = json!(health);
        if health == Health::NeedsConnecting && !caller.member.is_service {
            upstream["connect_url"] = own.connector.url(&name, &caller.user_id).into();
        }
        let skipped = catalog.view(&caller.user_id, endpoint.upstream()).skipped(&name);
        if !skipped.is_empty() {
            upstream["skipped_tools"] = skipped.into();
        }
        upstream["name"] = name.into();
        upstream
    });

    let mut status = json!({
        "user": caller.email,
        "roles": policy.roles_of(&caller.member),
        "client": caller.client,
        "scope": caller.scope.scopes(),
        "quota": quota,
        "pending_approvals": Value::from_iter(pending),
        "upstreams": Value::from_iter(upstreams),
    });
    let allowances = own.approvals.allowances_of_grant(&caller.grant_id, now).await?;
    if !allowances.is_empty() {
        status["allowances"] = allowances.iter().map(describe).collect();
    }
    let allowed = catalog.view(&caller.user_id, endpoint.upstream()).tools().filter(|tool| {
        policy.serves(endpoint, &tool.name)
            && policy.at_best(&caller.member, &***tool).is_some_and(|ruling| ruling.decision != Decision::Deny)
    });
    if let Some(needed) = allowed.map(|tool| policy.class_of(&**tool)).max().filter(|needed| *needed > caller.scope) {
        status["widen_scope"] = how_to_widen(caller, needed, base).into();
    }
    Ok(Next::Answer(Answer::Result(CallResult::own(&status, false))))
}

fn describe(Allowance { scope, expires_at, .. }: &Allowance) -> Value {
    let bound = Vec::from_iter(scope.values.iter().map(|(name, _)| name));
    json!({ "tools": Vec::from_iter(scope.tools.keys()), "same_arguments": bound, "expires": expires_at })
}

fn how_to_widen(caller: &Caller, needed: Class, base: &str) -> String {
    let way = match caller.is_script {
        _ if caller.member.is_service => format!("Ask for a token with the scope `{needed}`."),
        true => format!("Create a token with the scope `{needed}` at {base}/account."),
        false => format!("Revoke this editor at {base}, connect it again, and grant `{needed}` on the consent page."),
    };
    format!("Your role allows more tools than this connection's scope. {way}")
}
