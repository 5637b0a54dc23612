//! The gate's part in approval: getting the link to the person, waiting, and spending the approval.
//!
//! Outside `prompt`, nothing that a client says approves a call. Accepting a link only means that it was opened.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use serde_json::{Value, json};

use super::check::Checked;
use super::context::is_accepted;
use super::reauthorize::{POLL_INTERVAL, Watch};
use super::{CallContext, CallError, Code, Gate, Refusal};
use crate::approval::{Approval, Found, Request, State};
use crate::identity::Caller;
use crate::limits::{REQUEST_COPIES, SMALL_REQUEST};
use crate::mcp::{Capabilities, Object, Reply, RpcError, json};
use crate::policy::{Authorized, Decision, Permit, Ruling};
use crate::upstream::{RUN_APPROVED, Tool};
use crate::util::clock;
use crate::{audit, crypto, db};

const STATE_PURPOSE: &str = "approval state";
const INPUT_KEY: &str = "approval";

impl Gate {
    /// Turns `postern_run_approved` into the stored call that it names.
    pub(super) async fn recall(&self, caller: &Caller, context: &mut CallContext<'_>) -> Result<Approval, CallError> {
        let arguments = Object::parse(context.call.arguments()).unwrap_or_default();
        let id = arguments
            .text("approval_id")
            .ok_or_else(|| CallError::Invalid(RpcError::invalid_params("`approval_id` must be a string")))?;
        let is_here = |approval: &Approval| context.endpoint.is_none_or(|upstream| approval.upstream() == upstream);
        let approval = (self.approvals.get(&id, clock::now()).await?)
            .filter(|approval| approval.grant_id == caller.grant_id && is_here(approval))
            .ok_or_else(|| Refusal::new(Code::Forbidden, "This connection has no approval with that id."))?;
        context.record.tool.clone_from(&approval.tool);
        context.record.class = Some(approval.class.as_str());
        context.record.note("via", RUN_APPROVED);
        context.record.note("approval_id", approval.id.as_str());
        if !approval.state.is_open() {
            return Err(self.not_approved(&approval).into());
        }
        if let Some(size) = usize::try_from(approval.size).ok().filter(|size| *size > SMALL_REQUEST) {
            let memory = self.upstreams.memory.reserve(&caller.user_id, size * REQUEST_COPIES).await;
            context.memory = Some(Arc::new(memory.ok_or_else(Refusal::overloaded)?));
        }
        self.restore(&approval, context).await?;
        context.record.arguments = audit::redact(context.call.arguments(), false);
        Ok(approval)
    }

    pub(super) fn check_same_call(
        &self,
        approval: &Approval,
        checked: &Checked<'_>,
        caller: &Caller,
        context: &CallContext<'_>,
    ) -> Result<(), Refusal> {
        if approval.fingerprint == checked.request(caller, context).fingerprint() {
            return Ok(());
        }
        let message = "The tool has changed since approval was asked for. Call it again to ask anew.";
        Err(Refusal::new(Code::Forbidden, message))
    }

    async fn restore(&self, approval: &Approval, context: &mut CallContext<'_>) -> Result<(), CallError> {
        let stored = self.approvals.stored_call(approval).await?;
        context.call.restore(stored.arguments, &stored.extras);
        Ok(())
    }

    /// The call's approval, once a person has given it.
    pub(super) async fn approval(
        &self,
        caller: &Caller,
        checked: &Checked<'_>,
        named: Option<Approval>,
        context: &mut CallContext<'_>,
    ) -> Result<Approval, CallError> {
        let approval = match (named, &context.call.request_state) {
            (Some(approval), _) => self.wait(approval, context, pending()).await?,
            (None, Some(state)) => {
                let approval = self.resumed(state, &checked.request(caller, context).fingerprint()).await?;
                let answers = context.call.input_responses.as_deref().and_then(Object::parse).unwrap_or_default();
                match answers.get(INPUT_KEY) {
                    Some(answer) if self.form(&approval, checked, context).await?.is_some() => {
                        self.take_answer(approval, answer).await?
                    }
                    Some(answer) if is_accepted(answer) => self.wait(approval, context, pending()).await?,
                    _ => approval,
                }
            }
            (None, None) => match self.find_or_ask(caller, checked, context).await? {
                // The caller can do nothing on a review's page, so their client is not asked to open it.
                approval if approval.state != State::Pending || approval.review_role.is_some() => approval,
                approval => self.elicit(approval, checked, context).await?,
            },
        };
        context.record.note("approval_id", approval.id.as_str());
        if approval.state != State::Approved {
            return Err(self.not_approved(&approval).into());
        }
        self.restore(&approval, context).await?;
        if self.loss(&approval).await?.map(|loss| loss.digest) != approval.loss {
            let Err(stop) = self.ask_again(caller, &approval, checked, context).await;
            return Err(stop);
        }
        Ok(approval)
    }

    /// Voids an approval that `ruling`, or the account that the call would go to, has outdated.
    pub(super) async fn if_it_still_fits(
        &self,
        approval: Approval,
        ruling: &Ruling<'_>,
    ) -> Result<Approval, CallError> {
        let fits = self.fits(&approval, ruling).await?;
        if fits && self.goes_where_approved(&approval) {
            return Ok(approval);
        }
        let approval = Some(self.settled(approval).await?).filter(|approval| fits && approval.state.is_open());
        Ok(approval.ok_or_else(no_longer_stands)?)
    }

    /// For an approved call that would now destroy something else than its approver was shown.
    async fn ask_again(
        &self,
        caller: &Caller,
        approval: &Approval,
        checked: &Checked<'_>,
        context: &mut CallContext<'_>,
    ) -> Result<Infallible, CallError> {
        self.approvals.lapse(approval, "what would be lost has changed", clock::now()).await?;
        let again = self.find_or_ask(caller, checked, context).await?;
        context.record.note("approval_id", again.id.as_str());
        let mut refusal = self.not_approved(&again);
        refusal.message.insert_str(0, "What would be lost has changed since it was approved. ");
        Err(refusal.into())
    }

    /// For an approval that turned out, as the call was sent, not to cover it. It has been restored.
    pub(super) async fn after_outdated(
        &self,
        caller: &Caller,
        approval: &Approval,
        context: &mut CallContext<'_>,
    ) -> Result<Infallible, CallError> {
        let stored = self.approvals.get(&approval.id, clock::now()).await?.ok_or_else(no_longer_stands)?;
        let approval = self.settled(stored).await?;
        context.record.approved_by = None;
        if approval.state != State::Approved {
            return Err(self.not_approved(&approval).into());
        }
        let policy = self.policies.get();
        let checked = self.check(&policy, caller, Some(&approval), context)?;
        self.ask_again(caller, &approval, &checked, context).await
    }

    /// A database that cannot tell counts as a denial.
    pub(super) async fn was_denied_since(&self, approval: &Approval) -> bool {
        !matches!(self.approvals.get(&approval.id, clock::now()).await, Ok(Some(Approval { denied_late_by: None, .. })))
    }

    async fn find_or_ask(
        &self,
        caller: &Caller,
        checked: &Checked<'_>,
        context: &CallContext<'_>,
    ) -> Result<Approval, CallError> {
        let loss = self.upstreams.preview(&checked.tool.name, context.call.arguments()).await?;
        let request = Request {
            destination: self.destination(&checked.tool.upstream, &caller.user_id),
            loss: loss.map(|loss| loss.digest),
            ..checked.request(caller, context)
        };
        let limit = self.config.limits.pending_approvals;
        let mut found = self.approvals.find_or_create(&request, limit, clock::now()).await?;
        if let Found::Existing(existing) = found {
            found = match self.settled(existing).await? {
                voided if voided.state == State::Expired => {
                    self.approvals.find_or_create(&request, limit, clock::now()).await?
                }
                existing => Found::Existing(existing),
            };
        }
        match found {
            Found::New(review) if review.review_role.is_some() => {
                self.announce(&review);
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

    fn not_approved(&self, approval: &Approval) -> Refusal {
        match approval.state {
            State::Pending | State::Approved => self.confirmation_required(approval),
            State::Denied => declined(approval),
            State::Spent => already_used(),
            State::Expired => no_longer_stands(),
        }
    }

    pub(super) async fn spend(
        &self,
        approval: &Approval,
        authorized: Authorized<Tool>,
        context: &mut CallContext<'_>,
    ) -> Result<Permit<Tool>, CallError> {
        let mut record = context.record.clone();
        record.arguments = audit::redact(context.call.arguments(), true);
        record.approved_by.clone_from(&approval.decided_by);
        record.note("approved_in", approval.decided_in.as_deref());
        if let Some(comment) = &approval.comment {
            record.note("approval_reason", comment.as_str());
        }
        let Some((spent, intent)) = self.approvals.spend(&approval.id, record.to_intent(), clock::now()).await? else {
            let denial = self.approvals.get(&approval.id, clock::now()).await?.filter(|now| now.state == State::Denied);
            return Err(denial.as_ref().map_or_else(already_used, declined).into());
        };
        record.intent = Some(intent);
        context.record = record;
        Ok(match authorized {
            Authorized::Now(permit) => permit,
            Authorized::OnceApproved(held) => held.release(spent),
        })
    }

    /// Offers a form or the link through the client, if it can show one.
    async fn elicit(
        &self,
        approval: Approval,
        checked: &Checked<'_>,
        context: &mut CallContext<'_>,
    ) -> Result<Approval, CallError> {
        let form = self.form(&approval, checked, context).await?;
        let is_form = form.is_some();
        if !is_form && !context.channel.capabilities.has(Capabilities::URL) {
            return Ok(approval);
        }
        let message = format!("{} needs your approval before it runs.", approval.tool);
        let link = json!({ "mode": "url", "message": message, "url": approval.url(&self.config.public_url()) });
        let mut params = form.unwrap_or(link);
        // The state is signed and the approval stored, so this round survives a restart.
        if context.channel.modern {
            context.record.note("approval_id", approval.id.as_str());
            let result = json!({
                "resultType": "input_required",
                "requestState": self.signer.sign(STATE_PURPOSE, &approval.id),
                "inputRequests": { INPUT_KEY: { "method": "elicitation/create", "params": params } },
            });
            return Err(CallError::InputRequired(result.to_string()));
        }
        if is_form {
            let (form, mut reply) = (Object::parse(&params.to_string()).unwrap_or_default(), None);
            let answered = async { reply = context.channel.ask("elicitation/create", form).await };
            let approval = self.wait(approval, context, answered).await?;
            return match reply {
                Some(Reply::Result(answer)) => self.take_answer(approval, &answer).await,
                _ => Ok(approval),
            };
        }
        let id = Value::from(crypto::new_id());
        params["elicitationId"] = id.clone();
        let declined = async {
            if context.offer_link(params).await {
                pending().await
            }
        };
        let approval = self.wait(approval, context, declined).await?;
        if approval.state != State::Pending {
            context.channel.notify("notifications/elicitation/complete", &json!({ "elicitationId": id }).to_string());
        }
        Ok(approval)
    }

    /// The approval in a repeated call's state. It binds the state to a grant, a call and an expiry.
    async fn resumed(&self, state: &str, fingerprint: &str) -> Result<Approval, CallError> {
        let invalid = || CallError::Invalid(RpcError::invalid_state());
        let state = json::unquote(state).ok_or_else(invalid)?;
        let id = self.signer.verify(STATE_PURPOSE, &state).ok_or_else(invalid)?;
        self.approvals
            .get(id, clock::now())
            .await?
            .filter(|approval| approval.fingerprint == fingerprint)
            .ok_or_else(invalid)
    }

    /// The approval as it stands once decided, or once waiting is no more use.
    async fn wait(
        &self,
        approval: Approval,
        context: &CallContext<'_>,
        give_up: impl Future<Output = ()>,
    ) -> Result<Approval, CallError> {
        let waiting = async {
            tokio::select! {
                biased;
                () = give_up => {}
                // A database that fails here fails the read below too.
                _ = self.decision(&approval.id) => {}
                () = tokio::time::sleep(self.config.limits.approval_wait.0) => {}
            }
        };
        self.while_wanted(context, waiting).await?;
        self.reread(approval).await
    }

    /// Returns when the approval is no longer pending, or is gone.
    async fn decision(&self, id: &str) -> db::Result<()> {
        let mut watch = Watch::default();
        loop {
            let nudged = self.approvals.any_decision();
            let Some(mut approval) = self.approvals.get(id, clock::now()).await? else { return Ok(()) };
            if approval.state == State::Pending && watch.has_changed(self) {
                approval = self.settled(approval).await?;
            }
            if approval.state != State::Pending {
                return Ok(());
            }
            let _ = tokio::time::timeout(POLL_INTERVAL, nudged).await;
        }
    }

    pub(super) async fn reread(&self, approval: Approval) -> Result<Approval, CallError> {
        let stored = self.approvals.get(&approval.id, clock::now()).await?;
        Ok(stored.unwrap_or(Approval { state: State::Expired, ..approval }))
    }

    fn confirmation_required(&self, approval: &Approval) -> Refusal {
        let url = approval.url(&self.config.public_url());
        let message = match &approval.review_role {
            None => format!(
                "This call has not run: a person must approve it. Show them {url} and then call {RUN_APPROVED} with \
                 this approval_id, which waits for their decision."
            ),
            Some(role) => format!(
                "This call has not run: someone else, with the role {}, must review it, which can take hours. Tell the \
                 person, who can pass on {url} to a reviewer. Later call {RUN_APPROVED} with this approval_id.",
                self.policies.get().reviewers(role).join(" or "),
            ),
        };
        Refusal::new(Code::ConfirmationRequired, message)
            .with("approval_id", approval.id.as_str())
            .with("approval_url", url)
    }
}

impl Checked<'_> {
    pub(super) fn request<'a>(&'a self, caller: &'a Caller, context: &'a CallContext<'_>) -> Request<'a> {
        let Ruling { role, rule, decision, .. } = self.ruling;
        let needs = if decision == Decision::Review { "a second person's review" } else { "the caller's approval" };
        let (class, why) = (self.class, self.tool.reason(self.policy));
        let reason = match rule {
            Some((_, rule)) => {
                format!("The role {role} needs {needs} for this {class} tool, by its rule for {rule}. {why}")
            }
            None => format!("The role {role} needs {needs} for {class} tools. {why}"),
        };
        Request {
            caller,
            tool: &self.tool.name,
            class: self.class,
            definition: &self.tool.definition,
            arguments: context.call.arguments(),
            extras: context.call.extras(),
            reason,
            review_role: (decision == Decision::Review).then_some(role),
            destination: None,
            loss: None,
        }
    }
}

fn declined(approval: &Approval) -> Refusal {
    let reviewer = approval.decided_by.as_ref().filter(|_| approval.review_role.is_some());
    let who = reviewer.map_or("The person".into(), |email| format!("The reviewer, {email},"));
    let why = approval.comment.as_ref().map(|comment| format!(" Their reason: {}", json::quote(comment)));
    let message = format!("{who} declined this call. Do not repeat it unless they ask.{}", why.unwrap_or_default());
    approval
        .comment
        .iter()
        .fold(Refusal::new(Code::Declined, message), |refusal, why| refusal.with("reason", why.as_str()))
}

fn no_longer_stands() -> Refusal {
    Refusal::new(
        Code::Forbidden,
        "This approval has expired, or the server, the account or access has changed. Call the tool again to ask anew.",
    )
}

fn already_used() -> Refusal {
    Refusal::new(Code::Forbidden, "This approval was used by another request, and the call is not run twice.")
}
