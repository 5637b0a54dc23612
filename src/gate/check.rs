//! Resolves a call to its tool, and authorizes it.

use std::sync::Arc;

use super::{Code, Gate, Passage, Refusal, Stop};
use crate::approval::{Approval, Request};
use crate::identity::Caller;
use crate::mcp::RpcError;
use crate::policy::{Answer, Authorized, Class, Decision, Policy};
use crate::upstream::{Health, Tool};

pub struct Checked<'p> {
    pub tool: Arc<Tool>,
    pub class: Class,
    pub answer: Answer<'p>,
    pub authorized: Authorized<Tool>,
    policy: &'p Policy,
}

impl Gate {
    /// With an approval, the call must also be the very one that was stored.
    pub(super) fn check<'p>(
        &self,
        policy: &'p Policy,
        caller: &Caller,
        approval: Option<&Approval>,
        passage: &mut Passage<'_>,
    ) -> Result<Checked<'p>, Stop> {
        let (endpoint, name) =
            approval.map_or((passage.endpoint, &passage.call.name), |approval| (None, &approval.tool));
        let catalog = self.upstreams.catalog();
        let tool = catalog.find(endpoint, name).ok_or_else(|| self.unknown(policy, caller, endpoint, name))?;
        let class = policy.class_of(&**tool);
        passage.has_output_schema |= approval.is_none() && tool.has_output_schema;
        passage.record.tool.clone_from(&tool.name);
        passage.record.class = Some(class.as_str());

        let forbidden = || {
            Refusal::new(
                Code::Forbidden,
                format!("Your role may not call {}, a {class} tool. An admin can change that.", tool.name),
            )
        };
        let answer = policy.decide(&caller.roles, &**tool).ok_or_else(forbidden)?;
        passage.record.note("role", answer.role);
        if let Some(rule) = answer.rule {
            passage.record.note("rule", rule);
        }
        let authorized = match policy.authorize(&answer, caller.scope, tool) {
            Some(authorized) => authorized,
            None if answer.decision == Decision::Deny => return Err(forbidden().into()),
            None => return Err(Stop::NeedsScope(class)),
        };

        let checked = Checked { tool: tool.clone(), class, answer, authorized, policy };
        if approval.is_some_and(|approval| approval.fingerprint != checked.request(caller, passage).fingerprint()) {
            let message = "The tool has changed since approval was asked for. Call it again to ask anew.";
            return Err(Refusal::new(Code::Forbidden, message).into());
        }
        Ok(checked)
    }

    fn unknown(&self, policy: &Policy, caller: &Caller, endpoint: Option<&str>, name: &str) -> Stop {
        let upstream = endpoint
            .or_else(|| Some(name.split_once('_')?.0))
            .filter(|upstream| policy.reaches(&caller.roles, upstream));
        if let Some(upstream) = upstream {
            self.upstreams.doubt(upstream);
            let cause = match self.upstreams.health(upstream) {
                Health::Up => None,
                Health::Connecting => Some("it has not answered yet".to_owned()),
                Health::Down { cause } => Some(cause),
            };
            if let Some(cause) = cause {
                return Refusal::new(Code::UpstreamError, format!("The tools of `{upstream}` are not known: {cause}."))
                    .into();
            }
        }
        Stop::Invalid(RpcError::invalid_params(format!("unknown tool: {name:.200}")))
    }
}

impl Checked<'_> {
    pub(super) fn request<'a>(&'a self, caller: &'a Caller, passage: &'a Passage<'_>) -> Request<'a> {
        let Answer { role, rule, .. } = self.answer;
        let class = self.tool.reason(self.policy);
        let reason = match rule {
            Some(rule) => format!(
                "The rule {rule} of your role, {role}, needs your approval for this {} tool. {class}",
                self.class
            ),
            None => format!("Your role, {role}, needs your approval for {} tools. {class}", self.class),
        };
        Request {
            caller,
            tool: &self.tool.name,
            class: self.class,
            definition: &self.tool.definition,
            arguments: passage.call.arguments(),
            extras: passage.call.extras(),
            reason,
        }
    }
}
