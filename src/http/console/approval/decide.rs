//! The buttons that approve, deny and withdraw calls: one at a time, or several together.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use axum::extract::{Path, State as Shared};
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::{CHANGED, TOO_LATE};
use super::{INBOX, LONGEST_REASON, MAX_TOGETHER, Pressed};
use crate::approval::{Approval, DecidedIn, Scope, Shown, State, Verdict};
use crate::config::Period;
use crate::crypto;
use crate::gate::AllowanceRequest;
use crate::guard::Person;
use crate::http::console::ceremony::{Ceremony, WithPasskey};
use crate::http::console::state::ApprovalPages;
use crate::http::html::page::Fields;
use crate::http::html::text::{count, exactly, sentence};
use crate::http::html::{Choice, Problem, Visitor};
use crate::identity::passkeys;
use crate::util::clock;

#[derive(Deserialize)]
pub struct One {
    /// A button for an allowance sends only `allow_for`.
    decision: Option<Choice>,
    #[serde(default)]
    reason: String,
    /// The digest of what the page said would be lost.
    loss: Option<String>,
    #[serde(default)]
    allow_for: String,
    #[serde(default)]
    allow_upstream: bool,
    /// The arguments that must keep their values.
    #[serde(default)]
    allow_same: Vec<String>,
    /// The digest of the tools that the page offered.
    offer: Option<String>,
    /// Names of addresses that the guard asked about.
    #[serde(default)]
    remember: Vec<String>,
    /// Set on the Approvals page.
    back: Option<String>,
}

#[derive(Deserialize)]
pub struct Several {
    decision: Choice,
    /// Each is `ID LOSS`.
    #[serde(default)]
    call: Vec<String>,
    #[serde(default)]
    reason: String,
}

pub async fn one(
    Shared(pages): Shared<ApprovalPages>,
    visitor: Visitor,
    Path(id): Path<String>,
    WithPasskey(form, ceremony): WithPasskey<One>,
) -> Result<Response, Problem> {
    let (approval, may_decide) = pages.approval_for(&visitor, &id).await?;
    let (page, tool) = (approval.url(""), approval.tool.clone());
    let lead_on = |query: &str| {
        Redirect::to(&format!("{page}{}{query}", if query.is_empty() { "" } else { "?" })).into_response()
    };
    let done =
        |notice: String| if form.back.is_some() { pages.notices.done(&visitor, INBOX, &notice) } else { lead_on("") };
    if !may_decide {
        return Err(someone_else());
    }
    let decision = form.decision.or((!form.allow_for.is_empty()).then_some(Choice::Approve));
    let approve = decision.ok_or_else(|| not_decided("the form has no decision"))? == Choice::Approve;
    let was_approved = approval.state == State::Approved;
    // A second press of the same button changes nothing, and is no news.
    let was_so = matches!(approval.state, State::Approved | State::Spent);
    let mut call = Shown {
        loss: form.loss.clone().or_else(|| approval.loss.clone()),
        approval,
        allowance: None,
        remembered: Vec::new(),
    };
    if approve && call.approval.state == State::Pending {
        if pages.has_changed(&call).await? {
            return Ok(lead_on(CHANGED));
        }
        let findings = pages.approvals.findings(&call.approval).await?.unwrap_or_default();
        let asked_about = findings.shown().iter().map(|found| &found.address);
        call.remembered = asked_about.filter(|address| form.remember.contains(&address.name)).cloned().collect();
        if !form.allow_for.is_empty() {
            let Some(allowance) = pages.chosen_allowance(&visitor, &call.approval, &form).await? else {
                return Ok(lead_on(CHANGED));
            };
            call.allowance = Some(allowance);
        }
    }
    let notice = match &call.allowance {
        Some((_, length)) => format!("Approved {tool}, and allowed more for {}.", exactly(*length)),
        None if !approve && was_approved => format!("Took back the approval of {tool}."),
        None => format!("{} {tool}.", if approve { "Approved" } else { "Denied" }),
    };
    Ok(match pages.decide(&visitor, &[call], approve, &form.reason, &ceremony).await? {
        Break(reply) => reply,
        Continue(0) if approve && !was_so => lead_on(TOO_LATE),
        Continue(0) => lead_on(""),
        Continue(_) => done(notice),
    })
}

pub async fn several(
    Shared(pages): Shared<ApprovalPages>,
    visitor: Visitor,
    WithPasskey(form, ceremony): WithPasskey<Several>,
) -> Result<Response, Problem> {
    let ticked = BTreeMap::from_iter(form.call.iter().map(|call| call.split_once(' ').unwrap_or((call, ""))));
    if ticked.is_empty() || ticked.len() > MAX_TOGETHER {
        return Err(not_decided(&format!("go back, and tick from 1 to {MAX_TOGETHER} calls")));
    }
    let (approve, mut calls) = (form.decision == Choice::Approve, Vec::new());
    for (id, loss) in &ticked {
        let (approval, may_decide) = pages.approval_for(&visitor, id).await?;
        let call = Shown {
            approval,
            loss: Some(loss.to_string()).filter(|loss| !loss.is_empty()),
            allowance: None,
            remembered: Vec::new(),
        };
        if !may_decide {
            return Err(someone_else());
        } else if approve && call.approval.state == State::Pending && pages.has_changed(&call).await? {
            let why = format!(
                "what {} would lose has changed; reload the Approvals page, and read it again",
                call.approval.tool
            );
            return Err(not_decided(&why));
        }
        calls.push(call);
    }
    Ok(match pages.decide(&visitor, &calls, approve, &form.reason, &ceremony).await? {
        Break(reply) => reply,
        Continue(decided) => {
            let mut notice = format!("{} {}.", if approve { "Approved" } else { "Denied" }, count(decided, "call"));
            if decided < calls.len() {
                notice += &format!(
                    " It was too late for {}: decided, sent or ended meanwhile.",
                    count(calls.len() - decided, "call")
                );
            }
            pages.notices.done(&visitor, INBOX, &notice)
        }
    })
}

pub async fn withdraw(
    Shared(pages): Shared<ApprovalPages>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(Pressed { back }): Fields<Pressed>,
) -> Result<Response, Problem> {
    let (approval, _) = pages.approval_for(&visitor, &id).await?;
    if approval.user_id != visitor.signed_in()?.id {
        return Err(Problem::page(
            StatusCode::FORBIDDEN,
            "Nothing was changed",
            "Only its caller can withdraw a call.",
        ));
    }
    Ok(match pages.approvals.withdraw(&approval, clock::now()).await? && back.is_some() {
        true => pages.notices.done(&visitor, INBOX, &format!("Withdrew {}.", approval.tool)),
        false => Redirect::to(&approval.url("")).into_response(),
    })
}

impl ApprovalPages {
    async fn has_changed(&self, call: &Shown) -> Result<bool, Problem> {
        Ok(self.coverage.loss(&call.approval).await?.map(|now| now.digest) != call.loss)
    }

    /// `None` if the upstream's tools are no longer those that the page offered.
    async fn chosen_allowance(
        &self,
        visitor: &Visitor,
        approval: &Approval,
        form: &One,
    ) -> Result<Option<(Scope, Duration)>, Problem> {
        let Period(length) = form.allow_for.parse().map_err(|why: String| not_decided(&why))?;
        let offer = self.coverage.offer(approval, &self.approvals.stored_call(approval).await?, &visitor.member);
        let offer = offer
            .ok_or_else(|| not_decided("no allowance can be given for this call; go back, and approve it alone"))?;
        if form.allow_upstream && form.offer.as_ref().is_some_and(|shown| *shown != offer.digest()) {
            return Ok(None);
        }
        let request = AllowanceRequest { length, whole_upstream: form.allow_upstream, bound: &form.allow_same };
        Ok(Some((offer.scope(&request).map_err(|why| not_decided(&why))?, length)))
    }

    /// Counts the calls that were decided in time, unless the browser has only asked what its passkey must sign.
    async fn decide(
        &self,
        visitor: &Visitor,
        calls: &[Shown],
        approve: bool,
        reason: &str,
        ceremony: &Ceremony,
    ) -> Result<ControlFlow<Response, usize>, Problem> {
        // A browser counts a line break as one character, and sends two.
        let (user, reason) = (visitor.signed_in()?, reason.trim().replace("\r\n", "\n"));
        if reason.chars().count() > LONGEST_REASON {
            return Err(not_decided(&format!(
                "a reason has at most {LONGEST_REASON} characters. Go back and shorten it"
            )));
        }
        let mut needs_passkey = ceremony.has_begun();
        for call in calls.iter().filter(|_| approve) {
            needs_passkey = needs_passkey || self.coverage.needs_passkey(&call.approval, &visitor.member).await?;
        }
        let subject = |ticket: &str| {
            let calls = Value::from_iter(calls.iter().map(|call| described(call, ticket)));
            json!({ "action": if approve { "approve" } else { "deny" }, "user": user.email, "calls": calls })
        };
        let passkey = match needs_passkey {
            true if ceremony.is_asking() => {
                return Ok(Break(ceremony.ask(&self.identity, visitor, Some(user), subject).await));
            }
            true => Some(ceremony.assertion(&self.identity, visitor, subject).await?),
            false => None,
        };
        let comment = Some(&*reason).filter(|reason| !reason.is_empty());
        let verdict = Verdict { by: user, approve, place: DecidedIn::Browser, comment, passkey: passkey.as_ref() };
        let in_time = self.approvals.decide(calls, &verdict, clock::now()).await?.ok_or_else(passkeys::already_used)?;
        for Shown { approval, remembered, .. } in calls.iter().filter(|call| call.approval.is_guarded) {
            if !approve {
                self.memory.forget_given_with(&approval.id).await?;
            } else if in_time > 0 && !remembered.is_empty() {
                let caller = Person { id: &approval.user_id, email: &approval.email };
                self.memory.remember(caller, user.into(), &approval.id, remembered, clock::now()).await?;
            }
        }
        Ok(Continue(in_time))
    }
}

/// A call as a passkey signs it. The audit keeps this and not the ticket, so `call` gives away no masked secret.
fn described(Shown { approval, loss, allowance, remembered }: &Shown, ticket: &str) -> Value {
    let call = crypto::sha256_hex(json!([ticket, approval.fingerprint, loss]).to_string());
    let allowance = allowance.as_ref().map(|(scope, length)| {
        let same = Vec::from_iter(scope.values.iter().map(|(name, _)| name));
        json!({ "seconds": length.as_secs(), "tools": scope.tools, "same_arguments": same })
    });
    let remembered = (!remembered.is_empty()).then(|| crypto::sha256_hex(json!([ticket, remembered]).to_string()));
    json!({ "approval_id": approval.id, "tool": approval.tool, "call": call, "allowance": allowance, "remembered": remembered })
}

fn not_decided(why: &str) -> Problem {
    Problem::page(StatusCode::BAD_REQUEST, "Nothing was decided", sentence(why))
}

fn someone_else() -> Problem {
    let message = "A review is decided by one of the role’s reviewers, and never by the person who made the call.";
    Problem::page(StatusCode::FORBIDDEN, "Someone else must decide", message)
}
