//! The Approvals page: the calls that wait for a person, each in full, and those that they wait for.

use askama::Template;
use axum::extract::State as Shared;
use axum::response::Response;

use super::card::{self, Card, Passkey};
use super::{LONGEST_REASON, MAX_TOGETHER, Row};
use crate::approval::{Allowance, Approval, State};
use crate::http::console::state::ApprovalPages;
use crate::http::html::text::{self, ago, until};
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::util::clock::{self, Time};

/// In bytes: of one call, and of the calls of one page as they are shown. Others are decided on their own pages.
const LARGEST_CALL: i64 = 64 << 10;
const LARGEST_PAGE: usize = 2 << 20;

#[derive(Template)]
#[template(path = "approvals/inbox.html")]
struct InboxPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    /// Stands for what the page shows. See `live`.
    digest: String,
    cards: Vec<Card>,
    /// Those that wait and have no card.
    pending: Vec<Row>,
    /// Each with whether anyone can decide it.
    with_reviewers: Vec<(Row, bool)>,
    /// Empty for anyone but an admin.
    without_reviewer: Vec<(Approval, String)>,
    allowances: Vec<Allowance>,
    /// Each with whether the visitor can take it back.
    decided: Vec<(Row, bool)>,
}

pub async fn show(Shared(pages): Shared<ApprovalPages>, visitor: Visitor) -> Result<Response, Problem> {
    let (user, now) = (visitor.signed_in()?, clock::now());
    // First, so that it is never newer than the page.
    let digest = pages.digest(&visitor).await?;
    let waiting = pages.to_decide(&visitor, now).await?;
    let sizes = waiting.iter().map(|approval| approval.size).filter(|size| *size <= LARGEST_CALL);
    let memory = pages.reserve(&visitor, sizes.take(MAX_TOGETHER).sum()).await?;
    let (mut cards, mut others, mut bytes) = (Vec::new(), Vec::new(), 0);
    for approval in waiting {
        if approval.size > LARGEST_CALL || cards.len() == MAX_TOGETHER || bytes > LARGEST_PAGE {
            others.push(approval);
            continue;
        }
        let card = pages.card(&visitor, approval, true, false, now).await?;
        bytes += card.call_html.len() + card.lost.as_ref().map_or(0, |lost| lost.text.len());
        cards.push(card);
    }

    let mut own_reviews = pages.approvals.pending(&user.id, now).await?;
    own_reviews.retain(|approval| approval.review_role.is_some());
    let mut stuck = if visitor.is_admin() || !own_reviews.is_empty() {
        pages.coverage.without_reviewer().await?
    } else {
        Vec::new()
    };
    let own_reviews = pages.rows(pages.coverage.still_open(own_reviews).await?).await?.into_iter();
    let has_decider = |row: &Row| stuck.iter().all(|stuck| stuck.id != row.approval.id);
    let with_reviewers =
        own_reviews.map(|row| (has_decider(&row), row)).map(|(has_decider, row)| (row, has_decider)).collect();
    stuck.retain(|_| visitor.is_admin());
    let policy = pages.policies.get();
    let with_roles = |review: Approval| {
        let roles = policy.reviewers(review.review_role.as_deref().unwrap_or_default()).join(" or ");
        (review, roles)
    };
    let page = InboxPage {
        visitor: &visitor,
        now,
        digest,
        cards,
        pending: pages.rows(others).await?,
        with_reviewers,
        without_reviewer: stuck.into_iter().map(with_roles).collect(),
        allowances: pages.allowances(user, now).await?,
        decided: pages.decided(&visitor, now).await?,
    };
    Ok(card::holding(memory, render(&page)).await)
}

impl ApprovalPages {
    /// The visitor's own confirmations, and then the reviews that are theirs to give.
    pub(in crate::http::console) async fn to_decide(
        &self,
        visitor: &Visitor,
        now: Time,
    ) -> Result<Vec<Approval>, Problem> {
        let user = visitor.signed_in()?;
        let mut waiting = self.approvals.pending(&user.id, now).await?;
        waiting.retain(|approval| approval.review_role.is_none());
        for review in self.approvals.pending_reviews(now).await? {
            waiting.extend(self.coverage.may_decide(&review, user, &visitor.member).await?.then_some(review));
        }
        Ok(self.coverage.still_open(waiting).await?)
    }

    /// For an admin, how many reviews nobody can decide.
    pub(in crate::http::console) async fn count_without_reviewer(&self, visitor: &Visitor) -> Result<usize, Problem> {
        Ok(if visitor.is_admin() { self.coverage.without_reviewer().await?.len() } else { 0 })
    }

    /// Until it runs, a review that a colleague has approved can still be taken back.
    async fn decided(&self, visitor: &Visitor, now: Time) -> Result<Vec<(Row, bool)>, Problem> {
        let (user, mut unused) = (visitor.signed_in()?, Vec::new());
        for open in self.approvals.all_open(now).await? {
            if open.state == State::Approved && self.coverage.may_decide(&open, user, &visitor.member).await? {
                unused.push(open);
            }
        }
        let (count, mut others) = (unused.len(), self.approvals.decided(user, now).await?);
        others.retain(|other| unused.iter().all(|unused| unused.id != other.id));
        let rows = self.rows([unused, others].concat()).await?;
        Ok(rows.into_iter().enumerate().map(|(index, row)| (row, index < count)).collect())
    }
}
