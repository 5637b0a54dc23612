//! Deciding an approval.

use std::time::Duration;

use serde_json::json;

use super::{Approval, Approvals, State};
use crate::audit::Record;
use crate::clock::Time;
use crate::db::{self, sql};
use crate::identity::User;
use crate::policy::{Member, Policy};

const TIME_TO_RUN_CONFIRMED: Duration = Duration::from_secs(15 * 60);
const TIME_TO_RUN_REVIEWED: Duration = Duration::from_secs(3600);
const DENIAL_LASTS: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Browser,
    Editor,
}

impl Place {
    pub fn as_str(self) -> &'static str {
        match self {
            Place::Browser => "browser",
            Place::Editor => "editor",
        }
    }
}

pub struct Verdict<'a> {
    pub by: &'a User,
    pub approve: bool,
    pub place: Place,
    pub comment: Option<&'a str>,
}

impl Approval {
    /// A confirmation is the caller's alone to give, and a review is never theirs.
    pub fn may_be_decided_by(&self, user: &User, member: &Member, policy: &Policy) -> bool {
        match &self.review_role {
            None => user.id == self.user_id,
            Some(role) => user.id != self.user_id && policy.may_review(member, role),
        }
    }
}

impl Approvals {
    /// False if it was no longer pending. `verdict.by` must have passed [`Approval::may_be_decided_by`].
    pub async fn decide(&self, approval: &Approval, verdict: Verdict<'_>, now: Time) -> db::Result<bool> {
        let (state, lasts) = match (verdict.approve, &approval.review_role) {
            (false, _) => ("denied", DENIAL_LASTS),
            (true, None) => ("approved", TIME_TO_RUN_CONFIRMED),
            (true, Some(_)) => ("approved", TIME_TO_RUN_REVIEWED),
        };
        let mut tx = self.db.begin().await?;
        // Who may decide is checked once more, as far as the row alone can tell.
        let decide =
            sql("UPDATE approvals SET state = $3, decided_by = $4, decided_in = $5, comment = $6, expires_at = $7
             WHERE id = $1 AND (user_id = $2) = (review_role IS NULL) AND state = 'pending' AND expires_at > $8")
            .bind(&approval.id)
            .bind(&verdict.by.id)
            .bind(state)
            .bind(&verdict.by.email)
            .bind(verdict.place.as_str())
            .bind(verdict.comment)
            .bind(now + lasts)
            .bind(now);
        if approval.state != State::Pending || decide.run(&mut tx).await? == 0 {
            return Ok(false);
        }
        let mut detail = json!({
            "approval_id": approval.id, "tool": approval.tool, "asked_by": approval.email, "in": verdict.place.as_str(),
        });
        if let Some(comment) = verdict.comment {
            detail["reason"] = comment.into();
        }
        let event = Record::event(now, &format!("approval.{state}"), Some(&verdict.by.email), detail);
        self.audit.commit_with(tx, event.through(&approval.client)).await?;
        self.decided.notify_waiters();
        Ok(true)
    }

    /// Ends an open approval that no longer fits its call.
    pub async fn lapse(&self, approval: &Approval, why: &str, now: Time) -> db::Result<()> {
        let mut tx = self.db.begin().await?;
        let lapse = sql("UPDATE approvals SET state = 'expired' WHERE id = $1 AND state IN ('pending', 'approved')");
        if lapse.bind(&approval.id).run(&mut tx).await? == 1 {
            let detail = json!({ "approval_id": approval.id, "tool": approval.tool, "reason": why });
            let event = Record::event(now, "approval.voided", Some(&approval.email), detail);
            self.audit.commit_with(tx, event.through(&approval.client)).await?;
        }
        Ok(())
    }

    /// Returns at the next decision made in this process. One made elsewhere gives no sign.
    pub fn any_decision(&self) -> impl Future<Output = ()> {
        self.decided.notified()
    }
}
