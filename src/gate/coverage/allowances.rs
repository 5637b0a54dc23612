//! What a person may allow, which allowance covers a call, and when one stops fitting the policy and the tools.

use std::sync::Arc;
use std::time::Duration;

use super::Coverage;
use crate::approval::{Allowance, Approval, Candidate, Scope, State, StoredCall};
use crate::identity::{Caller, members};
use crate::mcp::{Object, json};
use crate::policy::{Arguments, Member, Subject, Terms};
use crate::upstream::Tool;
use crate::util::clock;
use crate::util::text::folded;
use crate::{crypto, db};

/// In bytes. Every call of the grant reads the bound values, and a page offers each as a box to tick.
const LONGEST_VALUE: usize = 2000;
const MAX_BINDABLE: usize = 20;

/// What may be allowed along with one waiting call.
pub struct Offer {
    pub longest: Duration,
    tool: Arc<Tool>,
    /// The upstream's other tools that an allowance of that length could cover.
    pub others: Vec<Arc<Tool>>,
    /// The call's arguments that can be bound.
    pub bindable: Object,
}

/// What the person has chosen from an [`Offer`].
pub struct AllowanceRequest<'a> {
    pub length: Duration,
    pub whole_upstream: bool,
    pub bound: &'a [String],
}

impl Offer {
    /// Changes with the tools that are on offer, so that none is allowed which the page did not name.
    pub fn digest(&self) -> String {
        crypto::sha256_hex(String::from_iter(self.others.iter().map(|tool| tool.digest.as_str())))
    }

    pub fn scope(&self, request: &AllowanceRequest<'_>) -> Result<Scope, String> {
        if request.length.as_secs() == 0 || request.length > self.longest {
            return Err(format!("an allowance lasts from a second up to {}", humantime::format_duration(self.longest)));
        }
        if let Some(name) = request.bound.iter().find(|name| self.bindable.get(name).is_none()) {
            return Err(format!("the call has no argument {name:.100?} that can be bound"));
        }
        let mut values = self.bindable.clone();
        values.retain(|name, _| request.bound.iter().any(|bound| bound == name));
        // A tool would ignore an argument that it does not declare, whatever its value.
        let takes_them = |tool: &&Arc<Tool>| request.bound.iter().all(|name| tool.declared().names(name) == Some(true));
        let others = self.others.iter().filter(|_| request.whole_upstream).filter(takes_them);
        let tools = others.chain([&self.tool]).map(|tool| (tool.name.clone(), tool.digest.clone())).collect();
        Ok(Scope { upstream: self.tool.upstream.clone(), tools, values })
    }
}

impl Coverage {
    /// `None` unless the call waits for its caller, whose roles have `allow_for`.
    pub fn offer(&self, approval: &Approval, stored: &StoredCall, caller: &Member) -> Option<Offer> {
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let is_open = approval.state == State::Pending && approval.review_role.is_none();
        let view = catalog.view(&approval.user_id, None);
        let tool =
            view.tool(&approval.tool).filter(|tool| is_open && tool.digest == json::fingerprint(&stored.definition))?;
        let longest = policy.decide(caller, &**tool, &Arguments::of(&stored.arguments))?.allow_for?;
        let could_be_covered = |other: &&Arc<Tool>| {
            other.upstream == tool.upstream
                && other.name != tool.name
                && !other.is_withheld
                && policy.prospects(caller, &***other).iter().any(|ruling| ruling.allow_for >= Some(longest))
        };
        let mut bindable = Object::parse(&stored.arguments)?;
        bindable.retain(|name, value| {
            name.len() + value.len() <= LONGEST_VALUE && tool.declared().names(name) != Some(false)
        });
        let first = Vec::from_iter(bindable.iter().take(MAX_BINDABLE).map(|(name, _)| name.to_owned()));
        bindable.retain(|name, _| first.iter().any(|kept| kept == name));
        let others = view.tools().filter(could_be_covered).cloned().collect();
        Some(Offer { longest, tool: tool.clone(), others, bindable })
    }

    /// The oldest of the grant's allowances that covers the call.
    pub(in crate::gate) async fn allowance_for(
        &self,
        caller: &Caller,
        tool: &Tool,
        arguments: &str,
        terms: &Terms,
    ) -> db::Result<Option<Allowance>> {
        if terms.allow_for.is_none() {
            return Ok(None);
        }
        let mut all = self.approvals.allowances_of_grant(&caller.grant_id, clock::now()).await?;
        all.retain(|allowance| self.covers(allowance, caller, tool, arguments, terms));
        Ok(self.still_in_force(all).await?.into_iter().next())
    }

    pub(in crate::gate) fn covers(
        &self,
        allowance: &Allowance,
        caller: &Caller,
        tool: &Tool,
        arguments: &str,
        terms: &Terms,
    ) -> bool {
        let call = Candidate { grant_id: &caller.grant_id, tool: &tool.name, digest: &tool.digest, arguments, terms };
        // A card's URL names its board too, whatever the argument for the board says.
        let bound = tool.partitioning().and_then(|partitioning| allowance.scope.values.text(partitioning.argument));
        allowance.covers(&call, clock::now())
            && self.goes_where_allowed(allowance)
            && bound.is_none_or(|bound| tool.partitions(arguments).iter().all(|named| folded(named) == folded(&bound)))
    }

    pub(in crate::gate) async fn has_ended(&self, allowance: &Allowance) -> db::Result<bool> {
        Ok(self.approvals.allowance(&allowance.id, clock::now()).await?.is_none())
    }

    /// Ends those that a change has made unfit, so that undoing the change brings none back.
    pub async fn still_in_force(&self, allowances: Vec<Allowance>) -> db::Result<Vec<Allowance>> {
        let mut in_force = Vec::new();
        for allowance in allowances {
            let member = members::of(&self.db, &allowance.user_id).await?;
            if self.why_unfit(&allowance, &member).is_some() {
                // It may have been given through a replica that is ahead of this one.
                tokio::try_join!(self.policies.sync(), self.upstreams.sync())?;
            }
            match self.why_unfit(&allowance, &member) {
                Some(why) => self.approvals.end_allowance(&allowance, None, why, clock::now()).await?,
                None => in_force.push(allowance),
            }
        }
        Ok(in_force)
    }

    fn why_unfit(&self, allowance: &Allowance, member: &Member) -> Option<&'static str> {
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let view = catalog.view(&allowance.user_id, None);
        // A tool that is out of sight for now is compared when it is called.
        let mut listed = allowance.scope.tools.iter().filter_map(|(name, digest)| Some((view.tool(name)?, digest)));
        let is_permitted =
            |tool: &Tool| policy.prospects(member, tool).iter().any(|ruling| allowance.fits(&ruling.terms()));
        if !self.goes_where_allowed(allowance) {
            Some("the server or the account has changed")
        } else if listed.clone().any(|(tool, digest)| tool.digest != *digest) {
            Some("a tool has changed")
        } else {
            listed.any(|(tool, _)| !is_permitted(tool)).then_some("roles or the policy have changed")
        }
    }

    fn goes_where_allowed(&self, allowance: &Allowance) -> bool {
        self.is_destination(allowance.destination.as_deref(), &allowance.scope.upstream, &allowance.user_id)
    }
}
