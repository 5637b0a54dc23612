//! The approval stage: finds the call's approval or asks for one, and lets the call on once a person has given it.
//!
//! Outside `prompt`, nothing that a client says approves a call. Accepting a link only means that it was opened.

mod elicit;
mod notify;
mod prompt;
mod refusals;

use std::future::pending;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use notify::Notifier;
pub use refusals::{already_used, declined};

use super::authorize::{Authorized, Authorizer};
use super::resolve::Resolver;
use super::{Access, CallContext, CallError, Code, Coverage, Refusal};
use crate::approval::{Approval, Approvals, Found, Request, State};
use crate::config::Config;
use crate::crypto::Signer;
use crate::identity::Caller;
use crate::mcp::RpcError;
use crate::policy::{Clearance, Decision, Policies, Terms};
use crate::util::clock;
use refusals::no_longer_stands;

#[derive(Clone)]
pub struct Approver {
    pub config: Arc<Config>,
    pub access: Arc<Access>,
    pub policies: Arc<Policies>,
    pub approvals: Arc<Approvals>,
    pub coverage: Arc<Coverage>,
    pub resolver: Resolver,
    pub authorizer: Authorizer,
    pub notifier: Notifier,
    pub signer: Signer,
    pub stopping: CancellationToken,
}

/// It needs no approval, or `authorized` has one that a person has given.
pub struct Approved {
    pub authorized: Authorized,
    _proof: (),
}

impl Approver {
    pub async fn await_approval(
        &self,
        mut call: Authorized,
        context: &mut CallContext<'_>,
    ) -> Result<Approved, CallError> {
        if call.approval.is_some() || matches!(call.clearance, Clearance::OnceApproved(_)) {
            call = Box::pin(self.approve(call, context)).await?;
        }
        // The only state that gets this far is an approval's. An upstream's never comes from a client.
        if call.call.request_state.is_some() {
            return Err(CallError::Invalid(RpcError::invalid_state()));
        }
        Ok(Approved { authorized: call, _proof: () })
    }

    /// A person can take a while, so all is checked again afterwards, on the call as it was stored.
    async fn approve(&self, call: Authorized, context: &mut CallContext<'_>) -> Result<Authorized, CallError> {
        check_same_call(&call, context)?;
        let approval = self.decided(&call, context).await?;
        context.record.note("approval_id", approval.id.as_str());
        if approval.state != State::Approved {
            return Err(self.not_approved(&approval).into());
        }
        context.restore(self.approvals.stored_call(&approval).await?);
        if self.coverage.loss(&approval).await?.map(|loss| loss.digest) != approval.loss {
            return Err(self.ask_again(&approval, context).await?.into());
        }
        context.watch = self.access.watch();
        let caller = self.access.recheck(context.caller).await?.ok_or_else(Refusal::access_ended)?;
        let call = self.reauthorize(&caller, approval.clone(), context)?;
        self.check_fit(approval, &call.terms).await?;
        Ok(call)
    }

    /// The call's approval, once it is decided or waiting is no more use.
    async fn decided(&self, call: &Authorized, context: &mut CallContext<'_>) -> Result<Approval, CallError> {
        match (&call.approval, &call.call.request_state) {
            (Some(named), _) => self.wait(named.clone(), context, pending()).await,
            (None, Some(state)) => self.resume(state, call, context).await,
            (None, None) => match self.find_or_ask(call, context).await? {
                // The caller can do nothing on a review's page, so their client is not asked to open it.
                approval if approval.state != State::Pending || approval.review_role.is_some() => Ok(approval),
                approval => self.elicit(approval, call, context).await,
            },
        }
    }

    fn reauthorize(
        &self,
        caller: &Caller,
        approval: Approval,
        context: &mut CallContext<'_>,
    ) -> Result<Authorized, CallError> {
        let call = self.authorizer.authorize_as(caller, self.resolver.find(Some(approval), context)?, context)?;
        check_same_call(&call, context)?;
        Ok(call)
    }

    /// Voids an approval that `terms`, or the account that the call would go to, has outdated.
    async fn check_fit(&self, approval: Approval, terms: &Terms) -> Result<(), CallError> {
        let fits = self.coverage.fits(&approval, terms).await?;
        if fits && self.coverage.goes_where_approved(&approval) {
            return Ok(());
        }
        let is_open = self.coverage.settled(approval).await?.state.is_open();
        Ok((fits && is_open).then_some(()).ok_or_else(no_longer_stands)?)
    }

    /// For an approved call that would now destroy something else than its approver was shown.
    async fn ask_again(&self, approval: &Approval, context: &mut CallContext<'_>) -> Result<Refusal, CallError> {
        let call = self.reauthorize(context.caller, approval.clone(), context)?;
        self.approvals.lapse(approval, "what would be lost has changed", clock::now()).await?;
        let again = self.find_or_ask(&call, context).await?;
        context.record.note("approval_id", again.id.as_str());
        let mut refusal = self.not_approved(&again);
        refusal.message.insert_str(0, "What would be lost has changed since it was approved. ");
        Ok(refusal)
    }

    /// For an approval that was spent on a call which did not run.
    pub async fn give_back(&self, approval: &Approval) {
        if let Err(error) = self.approvals.restore(&approval.id).await {
            tracing::error!(%error, "an unused approval could not be restored");
        }
    }

    /// For an approval that turned out, as the call was sent, not to cover it. It has been given back.
    pub async fn after_outdated(
        &self,
        approval: &Approval,
        context: &mut CallContext<'_>,
    ) -> Result<Refusal, CallError> {
        let stored = self.approvals.get(&approval.id, clock::now()).await?.ok_or_else(no_longer_stands)?;
        let approval = self.coverage.settled(stored).await?;
        context.record.approved_by = None;
        if approval.state != State::Approved {
            return Ok(self.not_approved(&approval));
        }
        self.ask_again(&approval, context).await
    }

    /// A database that cannot tell counts as a denial.
    pub async fn was_denied_since(&self, approval: &Approval) -> bool {
        !matches!(self.approvals.get(&approval.id, clock::now()).await, Ok(Some(Approval { denied_late_by: None, .. })))
    }

    async fn find_or_ask(&self, call: &Authorized, context: &CallContext<'_>) -> Result<Approval, CallError> {
        let loss = self.coverage.preview(&call.tool.name, context.call.arguments()).await?;
        let request = Request {
            destination: self.coverage.destination(&call.tool.upstream, &context.caller.user_id),
            loss: loss.map(|loss| loss.digest),
            ..request(call, context)
        };
        let limit = self.config.limits.pending_approvals;
        let mut found = self.approvals.find_or_create(&request, limit, clock::now()).await?;
        if let Found::Existing(existing) = found {
            found = match self.coverage.settled(existing).await? {
                voided if voided.state == State::Expired => {
                    self.approvals.find_or_create(&request, limit, clock::now()).await?
                }
                existing => Found::Existing(existing),
            };
        }
        match found {
            Found::New(review) if review.review_role.is_some() => {
                self.notifier.announce(&review);
                Ok(review)
            }
            Found::New(approval) | Found::Existing(approval) => Ok(approval),
            Found::TooMany => {
                let message =
                    format!("You have too many approvals waiting. See {}/approvals.", self.config.public_url());
                Err(Refusal::rate_limited("pending_approvals", &message, None).into())
            }
        }
    }
}

/// A call that comes with an approval must be the very one that was stored.
fn check_same_call(call: &Authorized, context: &CallContext<'_>) -> Result<(), Refusal> {
    if call.approval.as_ref().is_none_or(|approval| approval.fingerprint == request(call, context).fingerprint()) {
        return Ok(());
    }
    let message = "The tool has changed since approval was asked for. Call it again to ask anew.";
    Err(Refusal::new(Code::Forbidden, message))
}

fn request<'a>(authorized: &'a Authorized, context: &CallContext<'a>) -> Request<'a> {
    let Authorized { tool, call, class, terms: Terms { role, rule, decision, .. }, policy, .. } = authorized;
    let is_review = *decision == Decision::Review;
    let (needs, why) =
        (if is_review { "a second person's review" } else { "the caller's approval" }, tool.reason(policy));
    let reason = match rule {
        Some(rule) => format!("The role {role} needs {needs} for this {class} tool, by its rule for {rule}. {why}"),
        None => format!("The role {role} needs {needs} for {class} tools. {why}"),
    };
    Request {
        caller: context.caller,
        tool: &tool.name,
        class: *class,
        definition: &tool.definition,
        arguments: call.arguments(),
        extras: call.extras(),
        reason,
        review_role: is_review.then_some(role),
        destination: None,
        loss: None,
    }
}
