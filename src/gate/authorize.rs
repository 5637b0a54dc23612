//! Decides a call by its caller's roles and their token's scope.

use std::sync::Arc;

use super::inspect::Stopped;
use super::listing::may_not_read;
use super::own_tools::caller_of;
use super::resolve::Resolved;
use super::{CallContext, CallError, Code, Refusal};
use crate::approval::Approval;
use crate::audit::{self, CallRecord};
use crate::identity::Caller;
use crate::mcp::{Call, Kind};
use crate::policy::{Arguments, Class, Clearance, Decision, Partitioning, Policies, Policy, Ruling, Subject, Terms};
use crate::quota::Bucket;
use crate::upstream::Tool;

#[derive(Clone)]
pub struct Authorizer {
    pub policies: Arc<Policies>,
}

pub struct Authorized {
    pub tool: Arc<Tool>,
    /// The very arguments that were decided on.
    pub call: Arc<Call>,
    /// Of this call, which may be stricter than its tool's.
    pub class: Class,
    pub terms: Terms,
    pub quotas: Vec<Bucket>,
    pub clearance: Clearance<Tool>,
    pub policy: Arc<Policy>,
    /// The approval whose stored call this is.
    pub approval: Option<Approval>,
    /// Set by the next stage.
    pub stopped: Option<Box<Stopped>>,
    _proof: (),
}

impl Authorizer {
    pub fn authorize(&self, call: Resolved, context: &mut CallContext<'_>) -> Result<Authorized, CallError> {
        self.authorize_as(context.caller, call, context)
    }

    /// `caller` has the roles that count, which may have changed since the call arrived.
    pub fn authorize_as(
        &self,
        caller: &Caller,
        Resolved { tool, approval, .. }: Resolved,
        context: &mut CallContext<'_>,
    ) -> Result<Authorized, CallError> {
        let (policy, call) = (self.policies.get(), context.call.clone());
        let arguments = Arguments::of(call.checked_arguments());
        let class = policy.class_of_call(&*tool, &arguments);
        context.has_output_schema |= approval.is_none() && context.max_class.is_none() && tool.has_output_schema;
        note_tool(&tool, class, context);
        if tool.is_withheld {
            let message = format!("{} is new or has changed, and is withheld until an admin accepts it.", tool.name);
            return Err(Refusal::new(Code::Forbidden, message).into());
        }

        let ruling = policy.decide(&caller.member, &*tool, &arguments);
        ruling.inspect(|ruling| note_grounds(&mut context.record, ruling));
        // For a refusal, these are the partitions on which the call would have had a chance.
        let at_least = ruling.map_or(Decision::Review, |ruling| ruling.decision.max(Decision::Review));
        let partitions = policy.partitions(&caller.member, &*tool, &arguments, at_least);
        let Some(ruling) = ruling.filter(|ruling| ruling.decision != Decision::Deny) else {
            return Err(match partitions.names().filter(|names| !names.is_empty()).zip(tool.partitioning()) {
                Some((names, Partitioning { argument, .. })) => forbidden(format!(
                    "Your role may call {} only on these {argument}s: {}.",
                    tool.name,
                    names.join(", ")
                )),
                None => denied(&policy, caller, &tool, &call, class, ruling),
            }
            .into());
        };
        if context.max_class.is_some_and(|max| class > max) {
            let message = format!("This call of {} is a {class} one. Send it with {}.", tool.name, caller_of(class));
            return Err(forbidden(message).into());
        }
        let clearance = match policy.authorize(&ruling, caller.scope, &tool) {
            // Only a tool can wait for approval.
            Some(Clearance::OnceApproved(_)) if call.kind != Kind::Tool => {
                return Err(may_not_read(&tool.upstream).into());
            }
            Some(clearance) => clearance.with(policy.builtin_access(&caller.member, &*tool, partitions)),
            None => return Err(CallError::NeedsScope(class)),
        };
        context.check_limit()?;
        let (terms, quotas) = (ruling.terms(), ruling.quotas().cloned().collect());
        drop(arguments);
        Ok(Authorized { tool, call, class, terms, quotas, clearance, policy, approval, stopped: None, _proof: () })
    }
}

/// Says whether it is the tool that is denied, or only these arguments.
fn denied(
    policy: &Policy,
    caller: &Caller,
    tool: &Tool,
    call: &Call,
    class: Class,
    ruling: Option<Ruling<'_>>,
) -> Refusal {
    if call.kind != Kind::Tool {
        return may_not_read(&tool.upstream);
    }
    let is_listed = policy.at_best(&caller.member, tool).is_some_and(|best| best.decision != Decision::Deny);
    let Some(ruling) = ruling.filter(|_| is_listed) else {
        return forbidden(format!("Your role may not call {}, a {class} tool. An admin can change that.", tool.name));
    };
    let saves_by = tool.saves_by(call.arguments()).filter(|_| class > policy.class_of(tool));
    let saves = saves_by.map(|key| format!(" `{key}` names a file to save to, which makes the call a write."));
    let unevaluable = ruling.unevaluable.map(|cause| format!(" A rule cannot be evaluated: {cause}."));
    let why = String::from_iter(saves.into_iter().chain(unevaluable));
    forbidden(format!("Your role may not call {} with these arguments.{why}", tool.name))
}

fn forbidden(message: String) -> Refusal {
    Refusal::new(Code::Forbidden, message)
}

fn note_tool(tool: &Arc<Tool>, class: Class, context: &mut CallContext<'_>) {
    (context.tool, context.record.class) = (Some(tool.clone()), Some(class.as_str()));
    if tool.is_audited_whole(context.call.arguments()) {
        (context.record.arguments, context.is_kept_whole) = (audit::redact(context.call.arguments(), true), true);
    }
    if context.call.kind == Kind::Tool {
        context.record.tool.clone_from(&tool.name);
    } else {
        context.record.note("upstream", tool.upstream.as_str());
    }
}

fn note_grounds(record: &mut CallRecord, ruling: &Ruling<'_>) {
    record.note("role", ruling.role);
    if let Some((_, rule)) = ruling.rule {
        record.note("rule", rule.tools.to_string());
        if let Some(when) = &rule.when {
            record.note("when", when.as_str());
        }
    }
    if ruling.unevaluable.is_some() {
        record.note("condition_unevaluated", true);
    }
}
