//! The calls that wait for a person, and those that they wait for.

use askama::Template;
use axum::extract::State as Shared;
use axum::response::Response;

use super::state::InboxPages;
use crate::approval::{Approval, State};
use crate::http::html::text::ago;
use crate::http::html::{Problem, Visible, Visitor, render};
use crate::util::clock::{self, Time};

#[derive(Template)]
#[template(path = "inbox.html")]
struct InboxPage<'a> {
    visitor: &'a Visitor,
    now: Time,
    pending: Vec<Approval>,
    with_reviewers: Vec<Approval>,
    decided: Vec<Approval>,
}

pub async fn show(Shared(pages): Shared<InboxPages>, visitor: Visitor) -> Result<Response, Problem> {
    let (user, now) = (visitor.signed_in()?, clock::now());
    let mut with_reviewers = pages.approvals.pending(&user.id, now).await?;
    with_reviewers.retain(|approval| approval.review_role.is_some());
    // Until it runs, a review that a colleague has approved can still be denied.
    let (mut decided, mut deniable) = (pages.approvals.decided(user, now).await?, Vec::new());
    for open in pages.approvals.all_open(now).await? {
        let is_new = open.state == State::Approved && decided.iter().all(|shown| shown.id != open.id);
        if is_new && pages.coverage.may_decide(&open, user, &visitor.member).await? {
            deniable.push(open);
        }
    }
    decided.splice(..0, deniable);
    Ok(render(&InboxPage {
        visitor: &visitor,
        now,
        pending: pages.to_decide(&visitor, now).await?,
        with_reviewers: pages.coverage.still_open(with_reviewers).await?,
        decided,
    }))
}

impl InboxPages {
    /// The visitor's own confirmations, and then the reviews that are theirs to give.
    pub(super) async fn to_decide(&self, visitor: &Visitor, now: Time) -> Result<Vec<Approval>, Problem> {
        let user = visitor.signed_in()?;
        let mut waiting = self.approvals.pending(&user.id, now).await?;
        waiting.retain(|approval| approval.review_role.is_none());
        for review in self.approvals.pending_reviews(now).await? {
            waiting.extend(self.coverage.may_decide(&review, user, &visitor.member).await?.then_some(review));
        }
        Ok(self.coverage.still_open(waiting).await?)
    }
}
