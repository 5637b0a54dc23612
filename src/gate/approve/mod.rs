//! The approval stage: finds the call's approval or asks for one, and lets the call on once a person has given it,
//! or under an allowance.
//!
//! Outside `prompt`, nothing that a client says approves a call. Accepting a link only means that it was opened.

mod elicit;
mod notify;
mod prompt;
mod refusals;
mod unsent;
mod wait;

use std::future::pending;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use notify::Notifier;

use super::authorize::{Authorized, Authorizer};
use super::connect::Connector;
use super::inspect::{Inspected, Inspector};
use super::resolve::Resolver;
use super::{Access, CallContext, CallError, Code, Coverage, Refusal};
use crate::approval::{Allowance, Approval, Approvals, Found, Request, State};
use crate::config::Config;
use crate::crypto::Signer;
use crate::db;
use crate::identity::Caller;
use crate::mcp::RpcError;
use crate::policy::{Arguments, Clearance, Decision, Policies, Terms};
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
    pub inspector: Inspector,
    pub connector: Connector,
    pub notifier: Notifier,
    pub signer: Signer,
    pub stopping: CancellationToken,
}

/// It needs no approval, `authorized` has one that a person has given, or an allowance covers it.
pub struct Approved {
    pub authorized: Authorized,
    /// Any approval in `authorized` is then still pending, and is used up with the call.
    pub allowance: Option<Box<Allowance>>,
    _proof: (),
}

impl Approved {
    fn new(authorized: Authorized, allowance: Option<Allowance>) -> Approved {
        Approved { authorized, allowance: allowance.map(Box::new), _proof: () }
    }
}

impl Approver {
    pub async fn await_approval(
        &self,
        Inspected { call, .. }: Inspected,
        context: &mut CallContext<'_>,
    ) -> Result<Approved, CallError> {
        let call = match call.approval.is_some() || matches!(call.clearance, Clearance::OnceApproved(_)) {
            true => Box::pin(self.approve(call, context)).await?,
            false => Approved::new(call, None),
        };
        // The only state that gets this far is an approval's. An upstream's never comes from a client.
        if call.authorized.call.request_state.is_some() {
            return Err(CallError::Invalid(RpcError::invalid_state()));
        }
        Ok(call)
    }

    async fn approve(&self, call: Authorized, context: &mut CallContext<'_>) -> Result<Approved, CallError> {
        check_same_call(&call, context)?;
        let approval = match (&call.approval, &call.call.request_state) {
            (Some(named), _) => self.wait(named.clone(), &call, context, self.deadline(), pending()).await?,
            (None, Some(state)) => self.resume(state, &call, context).await?,
            // What the person has said of this very call comes before any allowance.
            (None, None) => match (self.allowance_for(&call, context).await?, self.standing(&call, context).await?) {
                (Some(allowance), None) => return Ok(Approved::new(call, Some(allowance))),
                (Some(_), Some(approval)) => approval,
                (None, standing) => self.ask(standing, &call, context).await?,
            },
        };
        context.record.note("approval_id", approval.id.as_str());
        self.take_up(approval, &call, context).await
    }

    /// The call's approval, once it is decided or waiting is no more use.
    async fn ask(
        &self,
        standing: Option<Approval>,
        call: &Authorized,
        context: &mut CallContext<'_>,
    ) -> Result<Approval, CallError> {
        let approval = match standing {
            Some(approval) => approval,
            None => self.find_or_ask(call, context).await?,
        };
        // The caller can do nothing on a review's page, so their client is not asked to open it.
        if approval.state != State::Pending || approval.review_role.is_some() {
            return Ok(approval);
        }
        self.elicit(approval, call, context).await
    }

    /// A person can take a while, so all is checked again afterwards, on the call as it was stored.
    async fn take_up(
        &self,
        approval: Approval,
        call: &Authorized,
        context: &mut CallContext<'_>,
    ) -> Result<Approved, CallError> {
        let allowance = match approval.state {
            State::Approved => None,
            State::Pending if let Some(allowance) = self.allowance_for(call, context).await? => Some(allowance),
            _ => return Err(self.not_approved(&approval, context.caller).await?.into()),
        };
        context.restore(self.approvals.stored_call(&approval).await?);
        if allowance.is_none() && self.coverage.loss(&approval).await?.map(|loss| loss.digest) != approval.loss {
            return Err(self.ask_again(&approval, context).await?.into());
        }
        context.watch = self.access.watch();
        let caller = self.access.recheck(context.caller).await?.ok_or_else(Refusal::access_ended)?;
        let call = self.reauthorize(&caller, Some(approval.clone()), context).await?;
        if allowance
            .as_ref()
            .is_some_and(|it| !self.coverage.covers(it, &caller, &call.tool, call.call.arguments(), &call.terms))
        {
            return Err(self.not_approved(&self.coverage.settled(approval).await?, &caller).await?.into());
        }
        self.check_fit(approval, &call.terms).await?;
        Ok(Approved::new(call, allowance))
    }

    async fn allowance_for(&self, call: &Authorized, context: &CallContext<'_>) -> db::Result<Option<Allowance>> {
        self.coverage.allowance_for(context.caller, &call.tool, call.call.arguments(), &call.terms).await
    }

    /// The open or denied approval of the same call.
    async fn standing(&self, call: &Authorized, context: &CallContext<'_>) -> db::Result<Option<Approval>> {
        let Some(found) = self.approvals.find(&request(call, context), clock::now()).await? else { return Ok(None) };
        // Its page would not say why the guard asks.
        if found.state == State::Pending && !found.is_guarded && call.stopped.is_some() {
            self.approvals.lapse(&found, "a guard now asks about the call", clock::now()).await?;
            return Ok(None);
        }
        Ok(Some(self.coverage.settled(found).await?).filter(|approval| approval.state != State::Expired))
    }

    async fn reauthorize(
        &self,
        caller: &Caller,
        approval: Option<Approval>,
        context: &mut CallContext<'_>,
    ) -> Result<Authorized, CallError> {
        let call = self.authorizer.authorize_as(caller, self.resolver.find(approval, context)?, context)?;
        check_same_call(&call, context)?;
        Ok(self.inspector.inspect_arguments(call, caller, context).await?.call)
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

    async fn find_or_ask(&self, call: &Authorized, context: &CallContext<'_>) -> Result<Approval, CallError> {
        let arguments = context.call.arguments();
        let reach =
            || call.policy.partitions(&context.caller.member, &*call.tool, &Arguments::of(arguments), Decision::Review);
        if let Some(mistake) = self.resolver.upstreams.ambiguity(&call.tool, arguments, reach).await? {
            return Err(CallError::BadArguments(mistake));
        }
        let loss = self.coverage.preview(&context.caller.user_id, &call.tool.name, arguments).await?;
        let request = Request {
            destination: self.coverage.destination(&call.tool.upstream, &context.caller.user_id),
            loss: loss.map(|loss| loss.digest),
            ..request(call, context)
        };
        match self.approvals.find_or_create(&request, self.config.limits.pending_approvals, clock::now()).await? {
            Found::New(review) if review.review_role.is_some() => {
                self.notifier.announce(&review, self.coverage.has_decider(&review).await?);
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
    let Authorized { tool, call, class, terms: Terms { role, rule, decision, .. }, policy, stopped, .. } = authorized;
    let is_review = *decision == Decision::Review;
    let (needs, why) =
        (if is_review { "a second person's review" } else { "the caller's approval" }, tool.reason(policy));
    let reason = match rule {
        _ if let Some(stopped) = stopped => {
            format!("The role {} has a guard for a call that {}.", stopped.role, stopped.what())
        }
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
        findings: stopped.as_ref().map(|stopped| &stopped.findings),
    }
}
