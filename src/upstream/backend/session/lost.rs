//! Tells whether a server has lost a session, as it does when it restarts. Servers say so with any status or error,
//! and a request may be sent again on the strength of it. So their words prove nothing, and a harmless request decides.

use super::{Fault, PROBE_TIMEOUT, Rejection, Session, Transport};
use crate::mcp::Reply;
use crate::upstream::Failure;
use crate::upstream::backend::SharedReply;

impl Session {
    /// Whether a request was turned away for that reason.
    pub async fn is_lost(&self, rejection: &Rejection) -> bool {
        let is_alike = |answer: &Result<SharedReply, Fault>| matches!(answer, Err(Fault::Rejected(again)) if again.is_like(rejection));
        if rejection.may_mean_lost(self.version) {
            return is_alike(&self.probe().await);
        }
        rejection.missing_scope.is_none() && self.fails_where_a_new_one_works(is_alike).await
    }

    /// After a failure that says nothing of whether the request ran.
    pub async fn is_broken(&self) -> bool {
        let has_failed = |answer: &Result<SharedReply, Fault>| {
            matches!(answer, Ok(Reply::Error(_)) | Err(Fault::Failed(Failure::MayHaveRun(_))))
        };
        self.fails_where_a_new_one_works(has_failed).await
    }

    pub fn has_listed(&self) -> bool {
        self.instructions.lock().is_none()
    }

    pub fn has_id(&self) -> bool {
        matches!(&self.transport, Transport::Http(http) if http.has_id())
    }

    /// An expired token or a passing outage fails both, and must not cost anyone what their session holds.
    async fn fails_where_a_new_one_works(&self, has_failed: impl Fn(&Result<SharedReply, Fault>) -> bool) -> bool {
        let Some(fresh) = self.http().filter(|_| self.has_id()).map(|http| http.fresh()) else { return false };
        has_failed(&self.probe().await) && self.greet(fresh).await.is_some() && has_failed(&self.probe().await)
    }

    async fn probe(&self) -> Result<SharedReply, Fault> {
        let harmless = match self.version.is_modern() {
            true => "server/discover",
            false if self.offers("tools") => "tools/list",
            false => "ping",
        };
        self.ask(harmless, &[], PROBE_TIMEOUT).await
    }
}
