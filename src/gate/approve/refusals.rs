//! What a caller is told about an approval that does not let their call run.

use super::Approver;
use crate::approval::{Approval, State};
use crate::gate::{Code, Refusal};
use crate::mcp::json;
use crate::upstream::RUN_APPROVED;

impl Approver {
    pub fn not_approved(&self, approval: &Approval) -> Refusal {
        match approval.state {
            State::Pending | State::Approved => self.confirmation_required(approval),
            State::Denied => declined(approval),
            State::Spent => already_used(),
            State::Expired => no_longer_stands(),
        }
    }

    fn confirmation_required(&self, approval: &Approval) -> Refusal {
        let url = approval.url(&self.config.public_url());
        let message = match &approval.review_role {
            None => format!(
                "This call has not run: a person must approve it. Show them {url} and then call {RUN_APPROVED} with \
                 the approval_id given here, which waits for their decision."
            ),
            Some(role) => format!(
                "This call has not run: someone else, with the role {}, must review it, which can take hours. Tell the \
                 person, who can pass on {url} to a reviewer. Later call {RUN_APPROVED} with the approval_id given here.",
                self.policies.get().reviewers(role).join(" or "),
            ),
        };
        Refusal::new(Code::ConfirmationRequired, message)
            .with("approval_id", approval.id.as_str())
            .with("approval_url", url)
    }
}

pub fn declined(approval: &Approval) -> Refusal {
    let reviewer = approval.decided_by.as_ref().filter(|_| approval.review_role.is_some());
    let who = reviewer.map_or("The person".into(), |email| format!("The reviewer, {email},"));
    let why = approval.comment.as_ref().map(|comment| format!(" Their reason: {}", json::quote(comment)));
    let message = format!("{who} declined this call. Do not repeat it unless they ask.{}", why.unwrap_or_default());
    approval
        .comment
        .iter()
        .fold(Refusal::new(Code::Declined, message), |refusal, why| refusal.with("reason", why.as_str()))
}

pub fn no_longer_stands() -> Refusal {
    Refusal::new(
        Code::Forbidden,
        "This approval has expired, or the server, the account or access has changed. Call the tool again to ask anew.",
    )
}

pub fn already_used() -> Refusal {
    Refusal::new(Code::Forbidden, "This approval was used by another request, and the call is not run twice.")
}
