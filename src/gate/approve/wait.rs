//! Waits for a person's decision.

use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Approver;
use crate::approval::{Approval, State};
use crate::db;
use crate::gate::access::POLL_INTERVAL;
use crate::gate::authorize::Authorized;
use crate::gate::{CallContext, CallError, Watch};
use crate::mcp::Object;
use crate::util::clock;

impl Approver {
    /// One request waits so long in all, since editors give up after a minute.
    pub(super) fn deadline(&self) -> Instant {
        Instant::now() + self.config.limits.approval_wait.0
    }

    /// The approval as it stands once it is decided, an allowance covers it, or waiting is no more use.
    pub(super) async fn wait(
        &self,
        approval: Approval,
        call: &Authorized,
        context: &CallContext<'_>,
        deadline: Instant,
        give_up: impl Future<Output = ()>,
    ) -> Result<Approval, CallError> {
        let waiting = async {
            tokio::select! {
                biased;
                () = give_up => {}
                // A database that fails here fails the read below too.
                _ = self.decision(&approval.id, call, context) => {}
                () = sleep_until(deadline) => {}
            }
        };
        context.while_wanted(&self.stopping, waiting).await?;
        self.reread(approval).await
    }

    /// For someone who has the Approvals page before them. A link would cost them two more steps in the editor:
    /// one to open it, and one to say that they are done.
    pub(super) async fn wait_for_page(
        &self,
        approval: Approval,
        call: &Authorized,
        context: &CallContext<'_>,
        deadline: Instant,
    ) -> Result<Approval, CallError> {
        let message = format!("Waiting for your approval at {}", approval.url(&self.config.public_url()));
        context
            .channel
            .progress(Object::parse(&json!({ "progress": 0, "message": message }).to_string()).unwrap_or_default());
        let has_left = async {
            while matches!(self.approvals.is_watching(&context.caller.user_id, clock::now()).await, Ok(true)) {
                sleep(POLL_INTERVAL).await;
            }
        };
        self.wait(approval, call, context, deadline, has_left).await
    }

    /// Returns when the approval is no longer pending, is gone, or is not needed.
    async fn decision(&self, id: &str, call: &Authorized, context: &CallContext<'_>) -> db::Result<()> {
        let mut watch = Watch::default();
        loop {
            let nudged = self.approvals.any_decision();
            let Some(mut approval) = self.approvals.get(id, clock::now()).await? else { return Ok(()) };
            if approval.state == State::Pending && self.access.has_changed(&mut watch) {
                approval = self.coverage.settled(approval).await?;
            }
            if approval.state != State::Pending || self.allowance_for(call, context).await?.is_some() {
                return Ok(());
            }
            let _ = timeout(POLL_INTERVAL, nudged).await;
        }
    }

    pub(super) async fn reread(&self, approval: Approval) -> Result<Approval, CallError> {
        let stored = self.approvals.get(&approval.id, clock::now()).await?;
        Ok(stored.unwrap_or(Approval { state: State::Expired, ..approval }))
    }
}
