//! The page on which a person approves or denies one call.

mod shown_call;

use std::sync::Arc;

use askama::Template;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, RawQuery, State as Shared};
use axum::response::{Redirect, Response};
use http::StatusCode;
use serde::Deserialize;

use super::state::ApprovalPages;
use crate::approval::{Approval, DecidedIn, State, Verdict};
use crate::builtin::Loss;
use crate::http::html::page::Fields;
use crate::http::html::text::roughly;
use crate::http::html::{Choice, Problem, Visible, Visitor, render};
use crate::limits::SMALL_REQUEST;
use crate::mcp::Object;
use crate::util::clock;
use shown_call::{Compact, ShownCall};

const LONGEST_REASON: usize = 1000;
/// How many times over a call is held while its page is made and sent.
const COPIES: usize = 12;
/// The queries that say why a decision was not taken.
const TOO_LATE: &str = "too-late";
const CHANGED: &str = "changed";

#[derive(Template)]
#[template(path = "approval.html")]
struct ApprovalPage<'a> {
    visitor: &'a Visitor,
    approval: &'a Approval,
    is_own: bool,
    may_decide: bool,
    reviewers: String,
    description: Option<&'a str>,
    call: ShownCall<'a>,
    lost: Option<Loss>,
    /// It is not what the approver, or the reader who has just pressed Approve, was shown.
    has_loss_changed: bool,
    was_too_late: bool,
    earlier_denial: Option<Approval>,
    age: String,
    time_left: String,
}

#[derive(Deserialize)]
pub struct Decided {
    decision: Choice,
    #[serde(default)]
    reason: String,
    /// The digest of what the page said would be lost.
    loss: Option<String>,
}

pub async fn show(
    Shared(pages): Shared<ApprovalPages>,
    visitor: Visitor,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let (user, now) = (visitor.signed_in()?, clock::now());
    let (approval, may_decide) = pages.approval_for(&visitor, &id).await?;
    let size = usize::try_from(approval.size).ok().filter(|size| *size > SMALL_REQUEST).unwrap_or(0);
    let memory = pages.upstreams.memory.reserve(&user.id, size * COPIES).await.ok_or_else(|| {
        Problem::page(StatusCode::SERVICE_UNAVAILABLE, "Postern is busy", "This call is large. Reload in a moment.")
    })?;
    let stored = pages.approvals.stored_call(&approval).await?;
    let definition = Object::parse(&stored.definition).unwrap_or_default();
    // An approval of arguments that were not shown would be worthless.
    let call = ShownCall::of(&stored).ok_or_else(|| {
        Problem::page(
            StatusCode::UNPROCESSABLE_ENTITY,
            "This call cannot be shown",
            "Its arguments are not readable text.",
        )
    })?;
    let lost = if approval.state.is_open() { pages.coverage.loss(&approval).await? } else { None };
    let has_loss_changed = match approval.state {
        State::Approved => lost.as_ref().map(|lost| &lost.digest) != approval.loss.as_ref(),
        State::Pending => query.as_deref() == Some(CHANGED),
        _ => false,
    };
    let earlier_denial = pages.approvals.earlier_denial(&approval, now).await?;
    let (head, body) = render(&ApprovalPage {
        visitor: &visitor,
        approval: &approval,
        is_own: approval.user_id == user.id,
        may_decide,
        reviewers: pages.policies.get().reviewers(approval.review_role.as_deref().unwrap_or_default()).join(" or "),
        description: definition.text("description").as_deref(),
        call,
        lost,
        has_loss_changed,
        was_too_late: query.as_deref() == Some(TOO_LATE) && approval.state != State::Pending,
        earlier_denial,
        age: roughly(now.since(approval.created_at)),
        time_left: roughly(approval.expires_at.since(now)),
    })
    .into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    Ok(Response::from_parts(head, Body::from(Arc::new(memory).attach(body))))
}

pub async fn decide(
    Shared(pages): Shared<ApprovalPages>,
    visitor: Visitor,
    Path(id): Path<String>,
    Fields(form): Fields<Decided>,
) -> Result<Redirect, Problem> {
    let (approval, may_decide) = pages.approval_for(&visitor, &id).await?;
    if !may_decide {
        let message = "A review is decided by one of the role’s reviewers, and never by the person who made the call.";
        return Err(Problem::page(StatusCode::FORBIDDEN, "Someone else must decide", message));
    }
    // A browser counts a line break as one character, and sends two.
    let reason = form.reason.trim().replace("\r\n", "\n");
    if reason.chars().count() > LONGEST_REASON {
        let message = format!("A reason has at most {LONGEST_REASON} characters. Go back and shorten it.");
        return Err(Problem::page(StatusCode::BAD_REQUEST, "Nothing was decided", message));
    }
    let (approve, page) = (form.decision == Choice::Approve, approval.url(""));
    let loss = form.loss.or_else(|| approval.loss.clone());
    if approve
        && approval.state == State::Pending
        && pages.coverage.loss(&approval).await?.map(|now| now.digest) != loss
    {
        return Ok(Redirect::to(&format!("{page}?{CHANGED}")));
    }
    let verdict = Verdict {
        by: visitor.signed_in()?,
        approve,
        place: DecidedIn::Browser,
        comment: Some(&*reason).filter(|reason| !reason.is_empty()),
        loss: loss.as_deref(),
    };
    // A second press of the same button changes nothing, and is no news.
    let was_so = matches!(approval.state, State::Approved | State::Spent);
    let is_in_time = pages.approvals.decide(&approval, verdict, clock::now()).await?;
    Ok(Redirect::to(&if !approve || is_in_time || was_so { page } else { format!("{page}?{TOO_LATE}") }))
}

impl ApprovalPages {
    /// An approval that the visitor may see, and whether it is theirs to decide.
    async fn approval_for(&self, visitor: &Visitor, id: &str) -> Result<(Approval, bool), Problem> {
        let user = visitor.signed_in()?;
        if let Some(approval) = self.approvals.get(id, clock::now()).await?
            && let may_decide = self.coverage.may_decide(&approval, user, &visitor.member).await?
            && (may_decide || approval.user_id == user.id || approval.decided_by.as_ref() == Some(&user.email))
        {
            return Ok((self.coverage.settled(approval).await?, may_decide));
        }
        let message =
            format!("Only its caller and their reviewers can see a call, and you are signed in as {}.", user.email);
        Err(Problem::page(StatusCode::NOT_FOUND, "You have no such approval", message))
    }
}
