//! Deciding an approval.

use std::time::Duration;

use serde_json::json;

use super::{Approval, Approvals, Scope, allowance};
use crate::audit::Record;
use crate::db::{self, Tx, sql};
use crate::guard::Address;
use crate::identity::User;
use crate::identity::passkeys::Assertion;
use crate::util::clock::Time;

const TIME_TO_RUN_CONFIRMED: Duration = Duration::from_secs(15 * 60);
const TIME_TO_RUN_REVIEWED: Duration = Duration::from_secs(3600);
const DENIAL_LASTS: Duration = Duration::from_secs(5 * 60);
const DENIED_LATE: &str = "denied_late";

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
    /// Made for exactly the calls that are decided.
    pub passkey: Option<&'a Assertion>,
}

/// A call as it was put to the person.
pub struct Shown {
    pub approval: Approval,
    /// The digest of what they were shown would be lost.
    pub loss: Option<String>,
    /// What they allow beyond this call, and for how long.
    pub allowance: Option<(Scope, Duration)>,
    /// The addresses that they vouch for from now on.
    pub remembered: Vec<Address>,
}

impl Approvals {
    /// Counts the calls for which it came in time. An approval must be the first word, and a denial stops a call
    /// until it is sent. `None` if the passkey's assertion has been used. The caller has checked who may decide.
    pub async fn decide(&self, calls: &[Shown], verdict: &Verdict<'_>, now: Time) -> db::Result<Option<usize>> {
        let (mut tx, mut events, mut in_time) = (self.db.begin().await?, Vec::new(), 0);
        if let Some(assertion) = verdict.passkey
            && !assertion.spend(&mut tx, now).await?
        {
            return Ok(None);
        }
        // In one order, so that two reviewers cannot deadlock.
        let mut calls = Vec::from_iter(calls);
        calls.sort_by_key(|call| &call.approval.id);
        for call in calls {
            let Some(state) = store(&mut tx, call, verdict, now).await? else { continue };
            in_time += usize::from(state != DENIED_LATE);
            let records = self.follow_up(&mut tx, call, state, verdict, now).await?;
            events.extend(records.into_iter().map(|record| record.through(&call.approval.client)));
        }
        match events.is_empty() {
            true => tx.commit().await?,
            false => drop(self.audit.commit_all_with(tx, &events).await?),
        }
        self.decided.notify_waiters();
        Ok(Some(in_time))
    }

    /// Gives or ends the call's allowance, and returns the decision's records.
    async fn follow_up(
        &self,
        tx: &mut Tx,
        Shown { approval, allowance, .. }: &Shown,
        state: &str,
        verdict: &Verdict<'_>,
        now: Time,
    ) -> db::Result<Vec<Record>> {
        let mut detail = json!({
            "approval_id": approval.id, "tool": approval.tool, "asked_by": approval.email, "in": verdict.place.as_str(),
        });
        if let Some(comment) = verdict.comment {
            detail["reason"] = comment.into();
        }
        if let Some(assertion) = verdict.passkey {
            detail["passkey"] = assertion.proof.clone();
        }
        let by = verdict.by.email.as_str();
        let mut records = vec![Record::event(now, &format!("approval.{state}"), Some(by), detail)];
        if !verdict.approve {
            records.extend(allowance::end_given_by(tx, approval, by, now).await?);
        } else if let Some(given) = allowance {
            let detail = allowance::insert(tx, &self.cipher, approval, given, verdict.passkey.is_some(), now).await?;
            records.push(Record::event(now, "allowance.given", Some(by), detail));
        }
        Ok(records)
    }

    /// The caller no longer wants the call. False if it was not open.
    pub async fn withdraw(&self, approval: &Approval, now: Time) -> db::Result<bool> {
        let mut tx = self.db.begin().await?;
        let withdraw = "UPDATE approvals SET state = 'withdrawn' WHERE id = $1 AND state IN ('pending', 'approved')";
        if !approval.state.is_open() || sql(withdraw).bind(&approval.id).run(&mut tx).await? == 0 {
            return Ok(false);
        }
        let detail = json!({ "approval_id": approval.id, "tool": approval.tool });
        let event = Record::event(now, "approval.withdrawn", Some(&approval.email), detail);
        let ended = allowance::end_given_by(&mut tx, approval, &approval.email, now).await?;
        let events = Vec::from_iter([event].into_iter().chain(ended).map(|event| event.through(&approval.client)));
        self.audit.commit_all_with(tx, &events).await?;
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

/// Gives the name of what happened to the call, if anything did.
async fn store(tx: &mut Tx, call: &Shown, verdict: &Verdict<'_>, now: Time) -> db::Result<Option<&'static str>> {
    let approval = &call.approval;
    let (state, lasts) = match (verdict.approve, &approval.review_role) {
        (false, _) => ("denied", DENIAL_LASTS),
        (true, None) => ("approved", TIME_TO_RUN_CONFIRMED),
        (true, Some(_)) => ("approved", TIME_TO_RUN_REVIEWED),
    };
    // Who may decide is checked once more, as far as the row alone can tell.
    let decide = sql("UPDATE approvals
         SET state = $3, decided_by = $4, decided_in = $5, comment = $6, expires_at = $7, loss = $9, with_passkey = $10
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
    .bind(&call.loss)
    .bind(i64::from(verdict.passkey.is_some()));
    if approval.state.is_open() && decide.run(tx).await? == 1 {
        return Ok(Some(state));
    }
    // It still holds if the upstream turns the call away unrun.
    let late = "UPDATE approvals SET denied_late_by = $2, comment = $3, expires_at = $4
                WHERE id = $1 AND state = 'spent' AND denied_late_by IS NULL";
    let late = sql(late).bind(&approval.id).bind(&verdict.by.email).bind(verdict.comment).bind(now + lasts);
    Ok((!verdict.approve && late.run(tx).await? == 1).then_some(DENIED_LATE))
}
