//! The first stage: the snapshots must be fresh, and the call gets a slot among those in flight.

use std::sync::Arc;

use super::{Access, CallContext, Listing, Refusal, own_tools};
use crate::approval::Approval;
use crate::limits::{CallSlots, Full};
use crate::mcp::{Call, Kind};
use crate::telemetry::{Limit, METRICS};
use crate::upstream::Upstreams;

#[derive(Clone)]
pub struct Admission {
    pub slots: Arc<CallSlots>,
    pub access: Arc<Access>,
    pub upstreams: Arc<Upstreams>,
    pub listing: Listing,
    pub calls_in_flight: u32,
}

pub struct Admitted {
    /// The approval that `postern_run_approved` has named. The context then holds its stored call.
    pub named: Option<Box<Approval>>,
    _proof: (),
}

impl Admission {
    pub async fn admit<'a>(&'a self, context: &mut CallContext<'a>) -> Result<Admitted, Refusal> {
        if let Some(snapshot) = self.access.freshness.stale() {
            return Err(Refusal::stale(snapshot));
        }
        self.take_slot(self.upstream_of(context).as_deref(), context).await?;
        Ok(Admitted { named: None, _proof: () })
    }

    /// Moves an admitted call's slot to the upstream of the call that it now stands for.
    pub async fn readmit<'a>(
        &'a self,
        _: Admitted,
        named: Option<Approval>,
        context: &mut CallContext<'a>,
    ) -> Result<Admitted, Refusal> {
        context.slot = None;
        let upstream = named.as_ref().map(|named| named.upstream().to_owned()).or_else(|| self.upstream_of(context));
        self.take_slot(upstream.as_deref(), context).await?;
        Ok(Admitted { named: named.map(Box::new), _proof: () })
    }

    /// The upstream that a call is for, if there is one of that name.
    fn upstream_of(&self, context: &CallContext<'_>) -> Option<String> {
        let Call { kind, name, .. } = &*context.call;
        match context.upstream() {
            _ if own_tools::find(context, &self.listing).is_some() => None,
            Some(named) => self.upstreams.has(named).then(|| named.to_owned()),
            None if *kind == Kind::Tool => None,
            None => self.listing.readable(*kind, name, context.caller, context.endpoint).map(|found| found.upstream),
        }
    }

    /// Counts the call toward its caller's and its upstream's shares.
    async fn take_slot<'a>(&'a self, upstream: Option<&str>, context: &mut CallContext<'a>) -> Result<(), Refusal> {
        let mut has_memory = true;
        for permit in [context.memory.as_ref(), Some(&context.channel.memory)] {
            if let Some((permit, upstream)) = permit.zip(upstream) {
                has_memory &= permit.assign(upstream).await;
            }
        }
        let limit = match self.slots.take(&context.caller.user_id, upstream.unwrap_or_default()) {
            // Someone who is over their own limit is told so only after what their role forbids.
            Err(Full::Person) => {
                context.over_limit = Some(self.calls_in_flight);
                return Ok(());
            }
            Err(Full::Server) => Limit::Calls,
            Ok(_) if !has_memory => Limit::RequestMemory,
            Ok(slot) => {
                context.slot = Some(slot);
                return Ok(());
            }
        };
        METRICS.overloaded(limit);
        context.was_shed = true;
        Err(Refusal::overloaded())
    }
}
