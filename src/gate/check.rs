//! Resolves a call to its tool, and authorizes it.

use std::sync::Arc;

use super::resources::may_not_read;
use super::{CallContext, CallError, Code, Gate, Refusal};
use crate::approval::Approval;
use crate::audit::{self, CallRecord};
use crate::builtin::board;
use crate::identity::Caller;
use crate::mcp::{Kind, RpcError};
use crate::policy::{Arguments, Authorized, BuiltinAccess, Class, Decision, Policy, Ruling, Subject};
use crate::upstream::{Health, Tool};

pub struct Checked<'p> {
    pub tool: Arc<Tool>,
    /// Of this call, which may be stricter than its tool's.
    pub class: Class,
    pub ruling: Ruling<'p>,
    pub authorized: Authorized<Tool>,
    pub policy: &'p Policy,
}

impl Gate {
    /// With an approval, the call must also be the very one that was stored.
    pub(super) fn check<'p>(
        &self,
        policy: &'p Policy,
        caller: &Caller,
        approval: Option<&Approval>,
        context: &mut CallContext<'_>,
    ) -> Result<Checked<'p>, CallError> {
        let tool =
            &self.resolve(caller, approval, context).ok_or_else(|| self.unknown(policy, caller, approval, context))?;
        let class = policy.class_of_call(&**tool, &Arguments::of(context.checked_arguments()));
        let is_tool = context.call.kind == Kind::Tool;
        context.has_output_schema |= approval.is_none() && tool.has_output_schema;
        (context.tool, context.record.class) = (Some(tool.clone()), Some(class.as_str()));
        if tool.name == board::QUERY && context.call.arguments().len() <= board::LONGEST_QUERY {
            (context.record.arguments, context.is_kept_whole) = (audit::redact(context.call.arguments(), true), true);
        }
        if is_tool {
            context.record.tool.clone_from(&tool.name);
        } else {
            context.record.note("upstream", tool.upstream.as_str());
        }

        let forbidden = || match is_tool {
            true => Refusal::new(
                Code::Forbidden,
                format!("Your role may not call {}, a {class} tool. An admin can change that.", tool.name),
            ),
            false => may_not_read(&tool.upstream),
        };
        if tool.is_withheld {
            let message = format!("{} is new or has changed, and is withheld until an admin accepts it.", tool.name);
            return Err(Refusal::new(Code::Forbidden, message).into());
        }
        let arguments = Arguments::of(context.checked_arguments());
        let ruling = policy.decide(&caller.member, &**tool, &arguments);
        // For a refusal, these are the boards on which the call would have had a chance.
        let at_least = ruling.map_or(Decision::Review, |ruling| ruling.decision.max(Decision::Review));
        let boards = policy.boards(&caller.member, &**tool, &arguments, at_least);
        if let Some(ruling) = &ruling {
            note_grounds(&mut context.record, ruling);
        }
        if ruling.is_none_or(|ruling| ruling.decision == Decision::Deny)
            && let Some(names) = boards.names().filter(|names| !names.is_empty())
        {
            let message = format!("Your role may call {} only on these boards: {}.", tool.name, names.join(", "));
            return Err(Refusal::new(Code::Forbidden, message).into());
        }
        let ruling = ruling.ok_or_else(forbidden)?;
        let is_listed = || policy.at_best(&caller.member, &**tool).is_some_and(|best| best.decision != Decision::Deny);
        let authorized = match policy.authorize(&ruling, caller.scope, tool) {
            // Only a tool can wait for approval.
            Some(Authorized::OnceApproved(_)) if !is_tool => return Err(forbidden().into()),
            Some(authorized) => authorized.with(BuiltinAccess { boards, is_admin: policy.is_admin(&caller.member) }),
            None if ruling.decision == Decision::Deny && is_tool && is_listed() => {
                let saves_by = tool.saves_by(context.checked_arguments()).filter(|_| class > policy.class_of(&**tool));
                let saves =
                    saves_by.map(|key| format!(" `{key}` names a file to save to, which makes the call a write."));
                let unevaluable =
                    ruling.unevaluable.map(|unevaluable| format!(" A rule cannot be evaluated: {unevaluable}."));
                let why = String::from_iter(saves.into_iter().chain(unevaluable));
                let message = format!("Your role may not call {} with these arguments.{why}", tool.name);
                return Err(Refusal::new(Code::Forbidden, message).into());
            }
            None if ruling.decision == Decision::Deny => return Err(forbidden().into()),
            None => return Err(CallError::NeedsScope(class)),
        };

        let checked = Checked { tool: tool.clone(), class, ruling, authorized, policy };
        approval.map(|approval| self.check_same_call(approval, &checked, caller, context)).transpose()?;
        Ok(checked)
    }

    fn resolve(&self, caller: &Caller, approval: Option<&Approval>, context: &CallContext<'_>) -> Option<Arc<Tool>> {
        let (endpoint, name) =
            approval.map_or((context.endpoint, &context.call.name), |approval| (None, &approval.tool));
        match context.call.kind {
            Kind::Tool => self.upstreams.catalog().view(&caller.user_id, endpoint).tool(name).cloned(),
            kind => self.readable(kind, name, caller, endpoint).map(Arc::new),
        }
    }

    fn unknown(
        &self,
        policy: &Policy,
        caller: &Caller,
        approval: Option<&Approval>,
        context: &CallContext<'_>,
    ) -> CallError {
        if let Some(upstream) = context.upstream().filter(|upstream| policy.reaches(&caller.member, upstream)) {
            self.upstreams.mark_stale(upstream, &caller.user_id);
            let not_known = |cause: &str| {
                Refusal::new(Code::UpstreamError, format!("The tools of `{upstream}` are not known: {cause}.")).into()
            };
            match self.upstreams.health(upstream, &caller.user_id) {
                Health::Up => {}
                Health::Connecting => return not_known("it has not answered yet"),
                Health::Down { cause, .. } => return not_known(&cause),
                Health::NeedsConnecting => return self.connect_required(upstream, caller).into(),
            }
        }
        let name = approval.map_or(&context.call.name, |approval| &approval.tool);
        CallError::Invalid(match context.call.kind {
            Kind::Tool => RpcError::invalid_params(format!("unknown tool: {name:.200}")),
            Kind::Resource => RpcError::resource_not_found(name),
            _ => RpcError::invalid_params(format!("unknown prompt or template: {name:.200}")),
        })
    }
}

fn note_grounds(record: &mut CallRecord, ruling: &Ruling<'_>) {
    record.note("role", ruling.role);
    if let Some((_, rule)) = ruling.rule {
        record.note("rule", rule.tools.as_str());
        if let Some(when) = &rule.when {
            record.note("when", when.as_str());
        }
    }
    if ruling.unevaluable.is_some() {
        record.note("condition_unevaluated", true);
    }
}
