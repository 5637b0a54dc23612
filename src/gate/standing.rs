//! Access can change while a call waits or runs. This is how the call finds out.

use std::sync::Arc;
use std::time::Duration;

use super::Gate;
use crate::approval::{Approval, Place, State};
use crate::identity::{Caller, members};
use crate::policy::{Answer, Arguments, Decision, Policy};
use crate::upstream::Tool;
use crate::{clock, db};

/// With the quarter of a second that a change takes to arrive, well within a second.
pub const LOOK_AGAIN: Duration = Duration::from_millis(400);

/// Tells whether anyone's access or the policy has changed, without asking the database.
#[derive(Default)]
pub struct Watch(Option<(Arc<dyn Send + Sync>, Arc<Policy>)>);

impl Watch {
    /// True the first time.
    pub fn has_changed(&mut self, gate: &Gate) -> bool {
        let now = (gate.identity.edition(), gate.policies.get());
        let is_same = self.0.as_ref().is_some_and(|then| Arc::ptr_eq(&then.0, &now.0) && Arc::ptr_eq(&then.1, &now.1));
        self.0 = Some(now);
        !is_same
    }
}

impl Gate {
    /// What the same call would be answered now.
    pub(super) async fn decision_now(&self, caller: &Caller, tool: &Tool, arguments: &str) -> db::Result<Decision> {
        let Some(caller) = self.identity.recheck(caller, clock::now()).await? else { return Ok(Decision::Deny) };
        let policy = self.policies.get();
        Ok(policy
            .decide(&caller.member, tool, &Arguments::of(arguments))
            .map_or(Decision::Deny, |answer| answer.decision))
    }

    /// Returns if the caller loses the tool while their call runs.
    pub(super) async fn access_ends(&self, caller: &Caller, tool: &Tool, arguments: &str) {
        let mut watch = Watch::default();
        loop {
            tokio::time::sleep(LOOK_AGAIN).await;
            if watch.has_changed(self) {
                match Box::pin(self.decision_now(caller, tool, arguments)).await {
                    Ok(Decision::Deny) => return,
                    Ok(_) => {}
                    // No result leaves while the database is down, so the call may as well run on.
                    Err(_) => watch = Watch::default(),
                }
            }
        }
    }

    /// The approval as it stands under today's roles. One that they no longer ask for is voided.
    pub async fn settled(&self, approval: Approval) -> db::Result<Approval> {
        if !approval.state.is_open() || self.still_fits(&approval).await? {
            return Ok(approval);
        }
        self.approvals.lapse(&approval, "roles or the policy have changed", clock::now()).await?;
        Ok(Approval { state: State::Expired, ..approval })
    }

    /// Voids what a change has made unfit, so that undoing the change brings nothing back.
    pub async fn settle_all(&self, watch: &mut Watch) -> db::Result<()> {
        if watch.has_changed(self) {
            let settling = async { self.still_open(self.approvals.all_open(clock::now()).await?).await };
            settling.await.inspect_err(|_| *watch = Watch::default())?;
        }
        Ok(())
    }

    pub async fn still_open(&self, approvals: Vec<Approval>) -> db::Result<Vec<Approval>> {
        let mut open = Vec::new();
        for approval in approvals {
            open.extend(Some(self.settled(approval).await?).filter(|approval| approval.state.is_open()));
        }
        Ok(open)
    }

    async fn still_fits(&self, approval: &Approval) -> db::Result<bool> {
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        // A tool that is out of sight for now is refused when the call is made.
        let Some(tool) = catalog.view(&approval.user_id, None).tool(&approval.tool) else { return Ok(true) };
        let member = members::of(&self.db, &approval.user_id).await?;
        let answer = match policy.at_best(&member, &**tool) {
            Some(answer) if answer.is_conditional => {
                let stored = self.approvals.stored_call(approval).await?;
                policy.decide(&member, &**tool, &Arguments::of(&stored.arguments))
            }
            answer => answer,
        };
        match answer {
            Some(answer) => self.fits(approval, &answer, &policy).await,
            None => Ok(false),
        }
    }

    /// Whether an open approval is of the kind that `answer` asks for, or stronger.
    pub(super) async fn fits(&self, approval: &Approval, answer: &Answer<'_>, policy: &Policy) -> db::Result<bool> {
        let review_role = approval.review_role.as_deref();
        Ok(match (answer.decision, &approval.decided_by) {
            (Decision::Deny, _) => false,
            (Decision::Allow, _) => true,
            (Decision::Confirm, None) => review_role.is_none(),
            (Decision::Confirm, Some(_)) => {
                answer.trusts_editor_prompt || approval.decided_in.as_deref() != Some(Place::Editor.as_str())
            }
            (Decision::Review, None) => review_role == Some(answer.role),
            // A reviewer who has since been disabled or demoted no longer vouches for it.
            (Decision::Review, Some(email)) => {
                let reviewer = members::of_active(&self.db, email).await?;
                let vouches = |(user, member): (crate::identity::User, _)| {
                    user.id != approval.user_id && policy.may_review(&member, answer.role)
                };
                review_role.is_some() && reviewer.is_some_and(vouches)
            }
        })
    }
}
