//! Access can change while a call waits or runs. So it is checked again before every send, while
//! the call runs, and before its result leaves.

use std::sync::Arc;
use std::time::Duration;

use super::{CallContext, Gate, Refusal};
use crate::approval::Approval;
use crate::db;
use crate::identity::Caller;
use crate::policy::{Arguments, Decision, Policy};
use crate::upstream::{Catalog, Failure, Tool};
use crate::util::clock;

/// With the quarter of a second that a change takes to arrive, well within a second.
pub const POLL_INTERVAL: Duration = Duration::from_millis(400);

/// Tells whether anyone's access, the policy or a tool has changed, without asking the database.
/// The default has seen nothing, so all has changed for it.
#[derive(Clone, Default)]
pub struct Watch(Option<Snapshots>);

type Snapshots = (Arc<dyn Send + Sync>, Arc<Policy>, Arc<Catalog>);

impl Watch {
    pub fn start(gate: &Gate) -> Watch {
        Watch(Some((gate.identity.edition(), gate.policies.get(), gate.upstreams.catalog())))
    }

    pub fn is_current(&self, gate: &Gate) -> bool {
        self.0.as_ref().is_some_and(|(identity, policy, catalog)| {
            Arc::ptr_eq(identity, &gate.identity.edition())
                && Arc::ptr_eq(policy, &gate.policies.get())
                && Arc::ptr_eq(catalog, &gate.upstreams.catalog())
        })
    }

    /// Since this was last asked.
    pub fn has_changed(&mut self, gate: &Gate) -> bool {
        let has_changed = !self.is_current(gate);
        if has_changed {
            *self = Watch::start(gate);
        }
        has_changed
    }
}

impl Gate {
    /// Whether the call would still be let through, with the approval that it has.
    pub(super) async fn may_send(
        &self,
        caller: &Caller,
        tool: &Tool,
        approval: Option<&Approval>,
        context: &CallContext<'_>,
    ) -> Result<(), Failure> {
        if self.freshness.stale().is_some() {
            return Err(Failure::Database { was_sent: false });
        }
        if context.watch.is_current(self) {
            return Ok(());
        }
        let catalog = self.upstreams.catalog();
        let listed = catalog.view(&caller.user_id, None).tool(&tool.name).map_or(tool, Arc::as_ref);
        if approval.is_some_and(|approval| listed.digest != tool.digest || !self.goes_where_approved(approval)) {
            return Err(Failure::ApprovalOutdated);
        }
        let is_allowed = async {
            let Some(caller) = self.identity.recheck(caller, clock::now()).await? else { return Ok(false) };
            let policy = self.policies.get();
            let ruling = policy.decide(&caller.member, listed, &Arguments::of(context.checked_arguments()));
            match (ruling.filter(|_| !listed.is_withheld && policy.class_of(listed) <= caller.scope), approval) {
                (None, _) => Ok(false),
                (Some(ruling), None) => Ok(ruling.decision == Decision::Allow),
                (Some(ruling), Some(approval)) => self.fits(approval, &ruling).await,
            }
        };
        match Box::pin(is_allowed).await {
            Ok(is_allowed) => is_allowed.then_some(()).ok_or(Failure::AccessEnded { was_sent: false }),
            Err(error) => {
                tracing::error!(%error, "the database failed during a call");
                Err(Failure::Database { was_sent: false })
            }
        }
    }

    /// `Err` is what the caller is told in place of the result.
    pub(super) async fn may_release(&self, caller: &Caller, context: &mut CallContext<'_>) -> Result<(), Refusal> {
        let has_access = match self.freshness.stale() {
            Some(_) => None,
            None if !context.watch.has_changed(self) => Some(true),
            None => Box::pin(self.has_access(caller, context)).await.ok(),
        };
        Err(match (has_access, context.has_changed_something()) {
            (Some(true), _) => return Ok(()),
            (Some(false), true) => Refusal::outcome_unknown("this connection's access ended before its result came"),
            (Some(false), false) => Refusal::access_ended(),
            (None, true) => Refusal::outcome_unknown("Postern could not check that its result may be released"),
            (None, false) => Refusal::unavailable(),
        })
    }

    /// Whether the caller still has the tool, or for one of Postern's own, their token.
    pub(super) async fn has_access(&self, caller: &Caller, context: &CallContext<'_>) -> db::Result<bool> {
        let Some(caller) = self.identity.recheck(caller, clock::now()).await? else { return Ok(false) };
        let Some(tool) = &context.tool else { return Ok(true) };
        let policy = self.policies.get();
        let ruling = policy.decide(&caller.member, &**tool, &Arguments::of(context.checked_arguments()));
        Ok(ruling.is_some_and(|ruling| ruling.decision != Decision::Deny))
    }

    /// Returns if the caller loses the tool while their call runs.
    pub(super) async fn access_ends(&self, caller: &Caller, context: &CallContext<'_>) {
        let mut watch = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if watch.get_or_insert_with(|| context.watch.clone()).has_changed(self) {
                match Box::pin(self.has_access(caller, context)).await {
                    Ok(false) => return,
                    Ok(true) => {}
                    // No result leaves while the database is down, so the call may as well run on.
                    Err(_) => watch = Some(Watch::default()),
                }
            }
        }
    }
}
