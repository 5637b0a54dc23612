//! Who may decide a call, and with what.

use super::Coverage;
use crate::approval::{Approval, StoredCall};
use crate::db;
use crate::identity::users::{self, Person, State};
use crate::identity::{User, members};
use crate::policy::{Arguments, Member};
use crate::upstream::Tool;
use crate::util::clock;

impl Coverage {
    /// A confirmation is the caller's alone to give. A review is never theirs, and goes only to
    /// someone whose own roles reach what the call is about.
    pub async fn may_decide(&self, approval: &Approval, user: &User, member: &Member) -> db::Result<bool> {
        match &approval.review_role {
            None => Ok(user.id == approval.user_id),
            Some(role) => self.may_review(approval, role, user, member).await,
        }
    }

    pub(super) async fn may_review(
        &self,
        approval: &Approval,
        role: &str,
        user: &User,
        member: &Member,
    ) -> db::Result<bool> {
        if user.id == approval.user_id || !self.policies.get().may_review(member, role) {
            return Ok(false);
        }
        Ok(self.reaches(member, approval, &self.approvals.stored_call(approval).await?))
    }

    fn reaches(&self, reviewer: &Member, approval: &Approval, stored: &StoredCall) -> bool {
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        let reaches = |tool: &Tool| policy.reviewer_reaches(reviewer, tool, &Arguments::of(&stored.arguments));
        match catalog.view(&approval.user_id, None).tool(&approval.tool) {
            Some(listed) => reaches(listed),
            None => Tool::new(approval.upstream(), &stored.definition).is_ok_and(|as_stored| reaches(&as_stored)),
        }
    }

    /// By the caller's roles, or by those of whoever approves.
    pub async fn needs_passkey(&self, approval: &Approval, approver: &Member) -> db::Result<bool> {
        let policy = self.policies.get();
        Ok(policy.needs_passkey(approver) || policy.needs_passkey(&members::of(&self.db, &approval.user_id).await?))
    }

    /// Whether anyone could sign in and decide it.
    pub async fn has_decider(&self, approval: &Approval) -> db::Result<bool> {
        Ok(approval.review_role.is_none() || self.has_reviewer_among(&users::list(&self.db).await?, approval).await?)
    }

    /// The waiting reviews that nobody can decide.
    pub async fn without_reviewer(&self) -> db::Result<Vec<Approval>> {
        let (waiting, mut stuck) = (self.approvals.pending_reviews(clock::now()).await?, Vec::new());
        let people = if waiting.is_empty() { Vec::new() } else { users::list(&self.db).await? };
        for review in waiting {
            if !self.has_reviewer_among(&people, &review).await? {
                stuck.push(review);
            }
        }
        self.still_open(stuck).await
    }

    async fn has_reviewer_among(&self, people: &[Person], review: &Approval) -> db::Result<bool> {
        let (policy, role) = (self.policies.get(), review.review_role.as_deref().unwrap_or_default());
        let others =
            people.iter().filter(|it| it.id != review.user_id && matches!(it.state, State::Active | State::Lapsed));
        let holders = Vec::from_iter(others.map(Person::member).filter(|member| policy.may_review(member, role)));
        if holders.is_empty() {
            return Ok(false);
        }
        let stored = self.approvals.stored_call(review).await?;
        Ok(holders.iter().any(|member| self.reaches(member, review, &stored)))
    }
}
