//! What an approval covers, and whether that still holds: the roles that asked for it, its reviewer,
//! the server and account that it goes to, and what would be lost.

mod allowances;
mod deciders;

use std::sync::Arc;

pub use allowances::{AllowanceRequest, Offer};

use crate::approval::{Approval, Approvals, DecidedIn, State};
use crate::builtin::Loss;
use crate::crypto::Signer;
use crate::db::{self, Db};
use crate::identity::members;
use crate::policy::{Arguments, Decision, Policies, Terms};
use crate::upstream::Upstreams;
use crate::util::clock;

const DESTINATION: &str = "approval destination";

pub struct Coverage {
    db: Db,
    approvals: Arc<Approvals>,
    policies: Arc<Policies>,
    upstreams: Arc<Upstreams>,
    signer: Signer,
}

impl Coverage {
    pub fn new(
        db: Db,
        approvals: Arc<Approvals>,
        policies: Arc<Policies>,
        upstreams: Arc<Upstreams>,
        signer: Signer,
    ) -> Coverage {
        Coverage { db, approvals, policies, upstreams, signer }
    }

    /// The approval as it stands today. One that no longer fits is voided.
    pub async fn settled(&self, approval: Approval) -> db::Result<Approval> {
        if !approval.state.is_open() {
            return Ok(approval);
        }
        if !self.goes_where_approved(&approval) {
            // It may have been asked for through a replica that is ahead of this one.
            self.upstreams.sync().await?;
        }
        let why = if !self.goes_where_approved(&approval) {
            "the server or the account has changed"
        } else if !self.still_fits(&approval).await? {
            "roles or the policy have changed"
        } else {
            return Ok(approval);
        };
        self.approvals.lapse(&approval, why, clock::now()).await?;
        Ok(Approval { state: State::Expired, ..approval })
    }

    /// Voids what a change has made unfit, so that undoing the change brings nothing back.
    pub async fn settle_all(&self) -> db::Result<()> {
        self.still_open(self.approvals.all_open(clock::now()).await?).await?;
        self.still_in_force(self.approvals.all_allowances(clock::now()).await?).await.map(drop)
    }

    pub async fn still_open(&self, approvals: Vec<Approval>) -> db::Result<Vec<Approval>> {
        let mut open = Vec::new();
        for approval in approvals {
            open.extend(Some(self.settled(approval).await?).filter(|approval| approval.state.is_open()));
        }
        Ok(open)
    }

    /// A tag of where this user's calls to an upstream go now. A built-in server has none.
    pub(super) fn destination(&self, upstream: &str, user_id: &str) -> Option<String> {
        Some(self.signer.tag(DESTINATION, &self.destination_text(upstream, user_id)?))
    }

    pub(super) fn goes_where_approved(&self, approval: &Approval) -> bool {
        self.is_destination(approval.destination.as_deref(), approval.upstream(), &approval.user_id)
    }

    fn is_destination(&self, tag: Option<&str>, upstream: &str, user_id: &str) -> bool {
        let now = self.destination_text(upstream, user_id);
        tag.is_none_or(|tag| now.is_some_and(|now| self.signer.is_tag(tag, DESTINATION, &now)))
    }

    fn destination_text(&self, upstream: &str, user_id: &str) -> Option<String> {
        let catalog = self.upstreams.catalog();
        let account = catalog.connection(upstream, user_id).unwrap_or_default();
        Some(format!("{account} {}", catalog.entry(upstream)?.destination()))
    }

    /// What a call would destroy now, where its server can tell.
    pub(super) async fn preview(&self, user_id: &str, tool: &str, arguments: &str) -> db::Result<Option<Loss>> {
        self.upstreams.preview(user_id, tool, arguments).await
    }

    /// The same for a stored call.
    pub async fn loss(&self, approval: &Approval) -> db::Result<Option<Loss>> {
        if !self.upstreams.builtin_names().any(|name| name == approval.upstream()) {
            return Ok(None);
        }
        self.preview(&approval.user_id, &approval.tool, &self.approvals.stored_call(approval).await?.arguments).await
    }

    async fn still_fits(&self, approval: &Approval) -> db::Result<bool> {
        let (policy, catalog) = (self.policies.get(), self.upstreams.catalog());
        // A tool that is out of sight for now is refused when the call is made.
        let Some(tool) = catalog.view(&approval.user_id, None).tool(&approval.tool) else { return Ok(true) };
        let member = members::of(&self.db, &approval.user_id).await?;
        let stored = self.approvals.stored_call(approval).await?;
        let Some(ruling) = policy.decide(&member, &**tool, &Arguments::of(&stored.arguments)) else { return Ok(false) };
        let mut terms = ruling.terms();
        if let Some(findings) = self.approvals.findings(approval).await? {
            policy.tighten(&mut terms, &member, &findings);
        }
        self.fits(approval, &terms).await
    }

    /// Whether an open approval is of the kind that `terms` ask for, or stronger.
    pub(super) async fn fits(&self, approval: &Approval, terms: &Terms) -> db::Result<bool> {
        let review_role = approval.review_role.as_deref();
        Ok(match (terms.decision, &approval.decided_by) {
            (Decision::Deny, _) => false,
            (Decision::Allow, _) => true,
            (_, Some(_)) if terms.needs_passkey && !approval.with_passkey => false,
            (Decision::Confirm, None) => review_role.is_none(),
            (Decision::Confirm, Some(_)) => {
                terms.trusts_editor_prompt || approval.decided_in.as_deref() != Some(DecidedIn::Editor.as_str())
            }
            (Decision::Review, None) => review_role == Some(&terms.role),
            // A reviewer who has since been disabled or demoted no longer vouches for it.
            (Decision::Review, Some(email)) => match members::of_active(&self.db, email).await? {
                Some((user, member)) if review_role.is_some() => {
                    (approval.with_passkey || !self.policies.get().needs_passkey(&member))
                        && self.may_review(approval, &terms.role, &user, &member).await?
                }
                _ => false,
            },
        })
    }
}
