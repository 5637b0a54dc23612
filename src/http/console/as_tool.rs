//! A page that stands for a built-in tool lets a person do what their roles let that tool do.

use std::time::Duration;

use http::StatusCode;
use serde_json::Value;

use super::state::AsTool;
use crate::http::html::{Problem, Visitor};
use crate::policy::{Arguments, BuiltinAccess, Class, Decision};
use crate::quota::Denied;
use crate::util::clock::{self, whole_seconds};

/// `confirm` is enough, since here it is the person who presses the button.
const ENOUGH: Decision = Decision::Confirm;

pub struct Allowed {
    pub class: Class,
    pub role: String,
    pub access: BuiltinAccess,
}

impl AsTool {
    /// `tool` is its name on `/mcp`. The call counts against the same quota.
    pub(super) async fn admit(&self, visitor: &Visitor, tool: &str, arguments: &Value) -> Result<Allowed, Problem> {
        let (user, policy, catalog) = (visitor.signed_in()?, self.policies.get(), self.upstreams.catalog());
        let tool = &**catalog.view(&user.id, None).tool(tool).ok_or_else(Problem::not_found)?;
        let text = arguments.to_string();
        let (allowed, quotas) = {
            let arguments = Arguments::of(&text);
            let ruling = policy.decide(&visitor.member, tool, &arguments);
            let how = match ruling {
                Some(ruling) if ruling.decision == Decision::Review => " without a review",
                Some(ruling) if ruling.is_conditional => " with these values",
                _ => "",
            };
            let ruling = ruling.filter(|ruling| ruling.decision >= ENOUGH).ok_or_else(|| {
                let why = format!(
                    "Your role may not call {}{how}, and this page does the same. An admin can change that.",
                    tool.name
                );
                Problem::page(StatusCode::FORBIDDEN, "Your role does not allow this", why)
            })?;
            let partitions = policy.partitions(&visitor.member, tool, &arguments, ENOUGH);
            let access = policy.builtin_access(&visitor.member, tool, partitions);
            let allowed = Allowed { class: policy.class_of(tool), role: ruling.role.into(), access };
            (allowed, ruling.quotas().cloned().collect())
        };
        self.quotas.reserve(&user.email, quotas, Duration::ZERO, clock::now()).await.map_err(denied)?.keep();
        Ok(allowed)
    }

    /// Whether to show the button for it.
    pub(super) fn offers(&self, visitor: &Visitor, tool: &str) -> bool {
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let tool = visitor.user.as_ref().and_then(|user| catalog.view(&user.id, None).tool(tool));
        tool.and_then(|tool| policy.at_best(&visitor.member, &**tool)).is_some_and(|ruling| ruling.decision >= ENOUGH)
    }

    /// The same on one board.
    pub(super) fn offers_on(&self, visitor: &Visitor, tool: &str, board: &str) -> bool {
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let tool = visitor.user.as_ref().and_then(|user| catalog.view(&user.id, None).tool(tool));
        tool.is_some_and(|tool| policy.offers_on(&visitor.member, &**tool, board, ENOUGH))
    }
}

fn denied(denied: Denied) -> Problem {
    match denied {
        Denied::Spent(wait) => {
            let advice = format!("Try again in {} seconds.", whole_seconds(wait));
            Problem::page(StatusCode::TOO_MANY_REQUESTS, "Your quota is used up", advice)
        }
        Denied::Unavailable => unavailable(),
    }
}

pub fn unavailable() -> Problem {
    Problem::page(StatusCode::SERVICE_UNAVAILABLE, "Postern cannot reach its database", "Try again in a moment.")
}
