//! What a caller is told about an approval that does not let their call run.

use super::Approver;
use crate::approval::{Approval, State};
use crate::db;
use crate::gate::{Code, Refusal};
use crate::identity::Caller;
use crate::mcp::json;
use crate::upstream::RUN_APPROVED;

impl Approver {
    pub async fn not_approved(&self, approval: &Approval, caller: &Caller) -> db::Result<Refusal> {
        Ok(match approval.state {
            State::Pending | State::Approved => {
                self.confirmation_required(approval, self.coverage.has_decider(approval).await?)
            }
            State::Denied => declined(approval),
            State::Withdrawn => {
                Refusal::new(Code::Declined, "The person withdrew this call. Do not repeat it unless they ask.")
            }
            State::Spent => already_used(),
            State::Expired => self.connect_first(approval, caller).unwrap_or_else(no_longer_stands),
        })
    }

    /// For a call whose account has been disconnected: asking anew would get the caller nowhere.
    pub fn connect_first(&self, approval: &Approval, caller: &Caller) -> Option<Refusal> {
        let upstream = approval.upstream();
        let is_needed = self.connector.upstreams.needs_connecting(upstream, &caller.user_id);
        (is_needed && self.policies.get().reaches(&caller.member, upstream)).then(|| {
            let mut refusal = self.connector.required(upstream, caller);
            refusal.message +=
                &format!(" An approval does not pass to a new connection, so then call {} itself.", approval.tool);
            refusal
        })
    }

    fn confirmation_required(&self, approval: &Approval, has_decider: bool) -> Refusal {
        let url = approval.url(&self.config.public_url());
        let reviewers = approval.review_role.as_ref().map(|role| self.policies.get().reviewers(role).join(" or "));
        let message = match reviewers {
            None => format!(
                "This call has not run: a person must approve it. Show them {url} and then call {RUN_APPROVED} with \
                 the approval_id given here, which waits for their decision."
            ),
            Some(reviewers) if has_decider => format!(
                "This call has not run: someone else, with the role {reviewers}, must review it, which can take hours. Tell the \
                 person, who can pass on {url} to a reviewer. Later call {RUN_APPROVED} with the approval_id given here.",
            ),
            Some(reviewers) => format!(
                "This call has not run: it needs a review, and nobody can give one. No other person has the role \
                 {reviewers} with access to what the call is about. Tell the person to ask an admin for a reviewer, or \
                 to withdraw the call at {url}. Once there is a reviewer, call {RUN_APPROVED} with the approval_id given here.",
            ),
        };
        let why = if approval.is_guarded { format!(" {}", approval.reason) } else { String::new() };
        let refusal = Refusal::new(Code::ConfirmationRequired, message + &why)
            .with("approval_id", approval.id.as_str())
            .with("approval_url", url);
        if has_decider { refusal } else { refusal.with("no_reviewer", true) }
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

pub fn no_longer_stands() -> Refusal {
    Refusal::new(
        Code::Forbidden,
        "This approval has expired, or the server, the account or access has changed. Call the tool again to ask anew.",
    )
}

fn already_used() -> Refusal {
    Refusal::new(Code::Forbidden, "This approval was used by another request, and the call is not run twice.")
}
