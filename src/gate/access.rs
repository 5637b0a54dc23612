//! Access can change while a call waits or runs. So it is checked again before every send, while
//! the call runs, and before its result leaves.

use std::sync::Arc;
use std::time::Duration;

use super::freshness::Freshness;
use super::intent::Permit;
use super::{CallContext, Coverage, Refusal};
use crate::db;
use crate::identity::{Caller, Identity};
use crate::mcp::Endpoint;
use crate::policy::{Arguments, Decision, Policies, Policy};
use crate::upstream::{Catalog, Failure, Upstreams};
use crate::util::clock;

/// With the quarter of a second that a change takes to arrive, well within a second.
pub const POLL_INTERVAL: Duration = Duration::from_millis(400);

/// Tells whether anyone's access, the policy or a tool has changed, without asking the database.
/// The default has seen nothing, so all has changed for it.
#[derive(Clone, Default)]
pub struct Watch(Option<Snapshots>);

type Snapshots = (Arc<dyn Send + Sync>, Arc<Policy>, Arc<Catalog>);

pub struct Access {
    identity: Arc<Identity>,
    policies: Arc<Policies>,
    pub(super) upstreams: Arc<Upstreams>,
    coverage: Arc<Coverage>,
    pub freshness: Freshness,
}

impl Access {
    /// The snapshots have just been loaded.
    pub fn new(
        identity: Arc<Identity>,
        policies: Arc<Policies>,
        upstreams: Arc<Upstreams>,
        coverage: Arc<Coverage>,
    ) -> Access {
        Access { identity, policies, upstreams, coverage, freshness: Freshness::new() }
    }

    pub fn watch(&self) -> Watch {
        Watch(Some((self.identity.edition(), self.policies.get(), self.upstreams.catalog())))
    }

    /// Since `watch` was started or last passed here.
    pub fn has_changed(&self, watch: &mut Watch) -> bool {
        let has_changed = !self.is_current(watch);
        if has_changed {
            *watch = self.watch();
        }
        has_changed
    }

    fn is_current(&self, watch: &Watch) -> bool {
        watch.0.as_ref().is_some_and(|(identity, policy, catalog)| {
            Arc::ptr_eq(identity, &self.identity.edition())
                && Arc::ptr_eq(policy, &self.policies.get())
                && Arc::ptr_eq(catalog, &self.upstreams.catalog())
        })
    }

    /// The caller with their roles of now, or `None` if their token has ended.
    pub(super) async fn recheck(&self, caller: &Caller) -> db::Result<Option<Caller>> {
        self.identity.recheck(caller, clock::now()).await
    }

    /// Whether the call would still be let through, with the approval or allowance that it has.
    pub(super) async fn may_send(
        &self,
        permit: &Permit<'_>,
        endpoint: &Endpoint,
        watch: &Watch,
    ) -> Result<(), Failure> {
        let (caller, tool, approval) = (&permit.caller, permit.tool.tool(), permit.approval.as_ref());
        if self.freshness.stale().is_some() {
            return Err(Failure::Database { was_sent: false });
        }
        // An allowance ends without a change to any snapshot.
        if let Some(allowance) = &permit.allowance
            && Box::pin(self.coverage.has_ended(allowance)).await.map_err(unsent)?
        {
            return Err(Failure::ApprovalOutdated);
        }
        if self.is_current(watch) {
            return Ok(());
        }
        let catalog = self.upstreams.catalog();
        let listed = catalog.view(&caller.user_id, None).tool(&tool.name).map_or(tool, Arc::as_ref);
        if approval.is_some_and(|approval| listed.digest != tool.digest || !self.coverage.goes_where_approved(approval))
        {
            return Err(Failure::ApprovalOutdated);
        }
        let is_allowed = async {
            let Some(caller) = self.recheck(caller).await? else { return Ok(false) };
            let policy = self.policies.get();
            let ruling = policy.decide(&caller.member, listed, &Arguments::of(permit.call.checked_arguments()));
            let is_served = !listed.is_withheld && policy.serves(endpoint, &listed.name);
            match (ruling.filter(|_| is_served && policy.class_of(listed) <= caller.scope), approval) {
                (None, _) => Ok(false),
                (Some(ruling), _) if let Some(allowance) = &permit.allowance => Ok(ruling.decision == Decision::Allow
                    || self.coverage.covers(allowance, &caller, listed, permit.call.arguments(), &ruling.terms())),
                (Some(ruling), None) => Ok(ruling.decision == Decision::Allow),
                (Some(ruling), Some(approval)) => self.coverage.fits(approval, &ruling.terms()).await,
            }
        };
        Box::pin(is_allowed).await.map_err(unsent)?.then_some(()).ok_or(Failure::AccessEnded { was_sent: false })
    }

    /// `Err` is what the caller is told in place of the result.
    pub(super) async fn may_release(&self, context: &mut CallContext<'_>) -> Result<(), Refusal> {
        let has_access = match self.freshness.stale() {
            Some(_) => None,
            None if !self.has_changed(&mut context.watch) => Some(true),
            None => Box::pin(self.still_holds(context)).await.ok(),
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
    pub(super) async fn still_holds(&self, context: &CallContext<'_>) -> db::Result<bool> {
        let Some(caller) = self.recheck(context.caller).await? else { return Ok(false) };
        let Some(tool) = &context.tool else { return Ok(true) };
        let policy = self.policies.get();
        let ruling = policy.decide(&caller.member, &**tool, &Arguments::of(context.call.checked_arguments()));
        Ok(policy.serves(context.endpoint, &tool.name)
            && ruling.is_some_and(|ruling| ruling.decision != Decision::Deny))
    }

    /// Returns if the caller loses the tool while their call runs.
    pub(super) async fn ends(&self, context: &CallContext<'_>) {
        let mut watch = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if self.has_changed(watch.get_or_insert_with(|| context.watch.clone())) {
                match Box::pin(self.still_holds(context)).await {
                    Ok(false) => return,
                    Ok(true) => {}
                    // No result leaves while the database is down, so the call may as well run on.
                    Err(_) => watch = Some(Watch::default()),
                }
            }
        }
    }
}

fn unsent(error: db::Error) -> Failure {
    tracing::error!(%error, "the database failed during a call");
    Failure::Database { was_sent: false }
}
