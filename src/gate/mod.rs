//! The one path from a caller to a tool.
//!
//! Each stage has a file, holds only what it needs, and returns a type that only it can make. The
//! next stage takes nothing else, so none can be skipped.

mod access;
mod admit;
mod approve;
mod authorize;
mod connect;
mod context;
mod coverage;
mod dispatch;
mod ending;
mod freshness;
mod inspect;
mod intent;
mod listing;
mod own_tools;
mod record;
mod refusal;
mod reserve;
mod resolve;
mod telemetry;
mod wiring;

pub use access::{Access, Watch};
pub use context::Request;
pub use coverage::{AllowanceRequest, Coverage, Offer};
pub use ending::Outcome;
pub use freshness::Snapshot;
pub use listing::{ListSize, Listing, Viewer};
pub use record::record_counts;
pub use refusal::{Code, Refusal};
pub use wiring::Dependencies;

use crate::upstream::{Answer, Channel};
use context::CallContext;
use ending::CallError;
use own_tools::Next;

pub struct Gate {
    admission: admit::Admission,
    own_tools: own_tools::OwnTools,
    resolver: resolve::Resolver,
    authorizer: authorize::Authorizer,
    inspector: inspect::Inspector,
    approver: approve::Approver,
    quotas: reserve::QuotaStage,
    intents: intent::Intents,
    dispatcher: dispatch::Dispatcher,
    recorder: record::Recorder,
}

impl Gate {
    /// Cancel a call through its channel. One that is dropped instead is recorded, but may go on upstream.
    pub async fn call(&self, request: Request<'_>, channel: &Channel) -> Outcome {
        let mut guard = self.recorder.begin(request, channel);
        let ending = self.pass(&mut guard.context).await;
        guard.finish(ending).await
    }

    async fn pass<'a>(&'a self, context: &mut CallContext<'a>) -> Result<Answer, CallError> {
        let call = self.admission.admit(context).await?;
        let call = match self.own_tools.run(call, context).await? {
            Next::Answer(answer) => return Ok(answer),
            Next::Call(call) => call,
        };
        let call = self.resolver.resolve(call, context).await?;
        let call = self.authorizer.authorize(call, context)?;
        let call = self.inspector.inspect_arguments(call, context.caller, context).await?;
        let call = self.approver.await_approval(call, context).await?;
        // Before the approval is spent, so that a call which is rate limited keeps it.
        let call = self.quotas.reserve_quota(call, context).await?;
        self.inspector.note_sending(&call.call, context).await?;
        let permit = self.intents.record_intent(call, context).await?;
        let ending = self.dispatcher.dispatch(permit, context).await;
        self.inspector.inspect_result(ending, context).await
    }
}
