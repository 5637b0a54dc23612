//! Deciding an approval.

use std::time::Duration;

use serde_json::json;

use super::{Approval, Approvals};
use crate::audit::Record;
use crate::db::{self, sql};
use crate::identity::User;
use crate::util::clock::Time;

const TIME_TO_RUN_CONFIRMED: Duration = Duration::from_secs(15 * 60);
const TIME_TO_RUN_REVIEWED: Duration = Duration::from_secs(3600);
const DENIAL_LASTS: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Copy, PartialEq)]
pub enum DecidedIn {
    Browser,
    Editor,
}

impl DecidedIn {
    pub fn as_str(self) -> &'static str {
        match self {
            DecidedIn::Browser => "browser",
            DecidedIn::Editor => "editor",
        }
    }
}

pub struct Verdict<'a> {
    pub by: &'a User,
    pub approve: bool,
    pub place: DecidedIn,
    pub comment: Option<&'a str>,
    /// The digest of what they were shown would be lost.
    pub loss: Option<&'a str>,
}

impl Approvals {
    /// False if it came too late. An approval must be the first word, and a denial stops the call
    /// until it is sent. The caller has checked that `verdict.by` may decide.
    pub async fn decide(&self, approval: &Approval, verdict: Verdict<'_>, now: Time) -> db::Result<bool> {
        let (state, lasts) = match (verdict.approve, &approval.review_role) {
            (false, _) => ("denied", DENIAL_LASTS),
            (true, None) => ("approved", TIME_TO_RUN_CONFIRMED),
            (true, Some(_)) => ("approved", TIME_TO_RUN_REVIEWED),
        };
        let mut tx = self.db.begin().await?;
        // Who may decide is checked once more, as far as the row alone can tell.
        let decide = sql("UPDATE approvals
             SET state = $3, decided_by = $4, decided_in = $5, comment = $6, expires_at = $7, loss = $9
             WHERE id = $1 AND (user_id = $2) = (review_role IS NULL) AND expires_at > $8
                 AND (state = 'pending' OR (state = 'approved' AND $3 = 'denied'))")
        .bind(&approval.id)
        .bind(&verdict.by.id)
        .bind(state)
        .bind(&verdict.by.email)
        .bind(verdict.place.as_str())
        .bind(verdict.comment)
        .bind(now + lasts)
        .bind(now)
        .bind(verdict.loss);
        let is_in_time = approval.state.is_open() && decide.run(&mut tx).await? == 1;
        if !is_in_time {
            // It still holds if the upstream turns the call away unrun.
            let late = "UPDATE approvals SET denied_late_by = $2, comment = $3, expires_at = $4
                        WHERE id = $1 AND state = 'spent' AND denied_late_by IS NULL";
            let late = sql(late).bind(&approval.id).bind(&verdict.by.email).bind(verdict.comment).bind(now + lasts);
            if verdict.approve || late.run(&mut tx).await? == 0 {
                return Ok(false);
            }
        }
        let mut detail = json!({
            "approval_id": approval.id, "tool": approval.tool, "asked_by": approval.email, "in": verdict.place.as_str(),
        });
        if let Some(comment) = verdict.comment {
            detail["reason"] = comment.into();
        }
        let state = if is_in_time { state } else { "denied_late" };
        let event = Record::event(now, &format!("approval.{state}"), Some(&verdict.by.email), detail);
        self.audit.commit_with(tx, event.through(&approval.client)).await?;
        self.decided.notify_waiters();
        Ok(is_in_time)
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
