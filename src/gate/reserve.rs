//! Charges the caller's quotas, and waits for its turn if that is soon.

use std::sync::Arc;
use std::time::Duration;

use super::approve::Approved;
use super::{Access, CallContext, CallError, Refusal};
use crate::config::Rate;
use crate::quota::{Quotas, Reservation};
use crate::util::clock;

/// Brisk typing, for a minute on end.
const COMPLETIONS_PER_MINUTE: u32 = 300;

pub struct QuotaStage {
    pub quotas: Arc<Quotas>,
    pub access: Arc<Access>,
    pub retry_wait: Duration,
}

pub struct Reserved<'a> {
    pub call: Approved,
    pub reservation: Reservation<'a>,
    _proof: (),
}

impl QuotaStage {
    pub async fn reserve_quota<'a>(
        &'a self,
        mut call: Approved,
        context: &mut CallContext<'a>,
    ) -> Result<Reserved<'a>, CallError> {
        let mut quotas = std::mem::take(&mut call.authorized.quotas);
        if context.call.kind.is_completion() {
            quotas.clear();
            let too_often =
                |wait| Refusal::rate_limited("completions", "You ask for completions too often.", Some(wait));
            let rate = Rate::per_minute(COMPLETIONS_PER_MINUTE);
            context.usage.throttle_at(rate, "completions", clock::now()).map_err(too_often)?;
        }
        let reserved = self.quotas.reserve(&context.caller.email, quotas, self.retry_wait, clock::now()).await;
        let reservation = reserved.map_err(Refusal::from)?;
        if !reservation.wait.is_zero() {
            context.retry_after(reservation.wait, "user_quota").await?;
            // So that no approval is spent, and no intent recorded, for a call that will not be sent.
            if !Box::pin(self.access.still_holds(context)).await? {
                return Err(Refusal::access_ended().into());
            }
        }
        if context.channel.cancelled.is_cancelled() {
            return Err(CallError::Cancelled);
        }
        Ok(Reserved { call, reservation, _proof: () })
    }
}
