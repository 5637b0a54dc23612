//! The page of one call.

use askama::Template;
use axum::extract::{Path, RawQuery, State as Shared};
use axum::response::Response;

use super::LONGEST_REASON;
use super::card::{self, Card, Passkey};
use crate::approval::{Allowance, State};
use crate::http::console::state::ApprovalPages;
use crate::http::html::text::{self, ago, until};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::util::clock::{self, Time};

/// The queries that say why a decision was not taken.
pub const TOO_LATE: &str = "too-late";
pub const CHANGED: &str = "changed";
const AS_JSON: &str = "json";

#[derive(Template)]
#[template(path = "approvals/one.html")]
struct ApprovalPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    card: Card,
    reviewers: String,
    has_decider: bool,
    /// The one that was given with it.
    allowance: Option<Allowance>,
    /// What it shows is not what the approver, or the reader who has just pressed Approve, was shown.
    has_changed: bool,
    was_too_late: bool,
}

pub async fn show(
    Shared(pages): Shared<ApprovalPages>,
    visitor: Visitor,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let (now, query) = (clock::now(), query.unwrap_or_default());
    let (approval, may_decide) = pages.approval_for(&visitor, &id).await?;
    let memory = pages.reserve(&visitor, approval.size).await?;
    let card = pages.card(&visitor, approval, may_decide, query == AS_JSON, now).await?;
    let approval = &card.approval;
    let page = ApprovalPage {
        visitor: &visitor,
        now,
        reviewers: pages.policies.get().reviewers(approval.review_role.as_deref().unwrap_or_default()).join(" or "),
        has_decider: may_decide || approval.state != State::Pending || pages.coverage.has_decider(approval).await?,
        allowance: pages.approvals.allowance_given_with(approval, now).await?,
        has_changed: match approval.state {
            State::Approved => card.lost.as_ref().map(|lost| &lost.digest) != approval.loss.as_ref(),
            State::Pending => query == CHANGED,
            _ => false,
        },
        was_too_late: query == TOO_LATE && approval.state != State::Pending,
        card,
    };
    Ok(card::holding(memory, render(&page)).await)
}
