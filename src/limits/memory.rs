//! One budget for all that grows with input: requests, replies, notifications, lists and pages.
//!
//! A person can have half of it, an upstream three quarters, and one person at one upstream three
//! eighths. So there is always some left for someone else, and for that person elsewhere.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::telemetry::{Limit, METRICS};

/// How long a request waits for memory before it is refused.
const REQUEST_WAIT: Duration = Duration::from_secs(2);
/// A request is held about this many times over, between being read and being sent on.
pub const REQUEST_COPIES: usize = 4;
/// Smaller requests skip the budget, so ordinary calls go on whatever large ones do.
pub const SMALL_REQUEST: usize = 16 << 10;
/// So do smaller replies.
pub const SMALL_REPLY: usize = 64 << 10;
/// A reply is held about this many times over, between being read and being sent on.
const REPLY_COPIES: usize = 3;
/// Replies that are half read could fill the budget and wait on each other for ever. So this many,
/// of different people, may go past it.
const OVERDRAFTS: usize = 2;

pub struct MemoryBudget {
    size: usize,
    ledger: Mutex<Ledger>,
    freed: Notify,
}

#[derive(Default)]
struct Ledger {
    used: HashMap<Share, usize>,
    /// The people who have an overdraft.
    overdrawn: Vec<Arc<str>>,
}

/// A person and an upstream, where `None` stands for any.
type Share = (Option<Arc<str>>, Option<Arc<str>>);

/// Memory that is given back when this is dropped.
pub struct MemoryPermit {
    budget: Arc<MemoryBudget>,
    /// Empty for what is nobody's own.
    person: Arc<str>,
    allocation: Mutex<Allocation>,
}

#[derive(Default)]
struct Allocation {
    upstream: Option<Arc<str>>,
    bytes: usize,
    /// Whose overdraft this is, if it is one.
    overdraft: Option<Arc<str>>,
}

impl MemoryBudget {
    pub fn new(size: ByteSize) -> Arc<MemoryBudget> {
        let size = usize::try_from(size.as_u64()).unwrap_or(usize::MAX);
        Arc::new(MemoryBudget { size, ledger: Mutex::default(), freed: Notify::new() })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// It holds nothing yet.
    pub fn permit(self: &Arc<Self>, person: &str, upstream: Option<&str>) -> MemoryPermit {
        let allocation = Allocation { upstream: upstream.map(Into::into), ..Allocation::default() };
        MemoryPermit { budget: self.clone(), person: person.into(), allocation: allocation.into() }
    }

    /// Waits a moment for memory to come free. What is larger than a person's share takes all of it.
    pub async fn reserve(self: &Arc<Self>, person: &str, bytes: usize) -> Option<MemoryPermit> {
        let (permit, bytes) = (self.permit(person, None), bytes.min(self.size / 2));
        timeout(REQUEST_WAIT, self.until(|| permit.try_grow(bytes, false))).await.ok().map(|()| permit).or_else(|| {
            METRICS.overloaded(Limit::RequestMemory);
            None
        })
    }

    async fn until(&self, succeeds: impl Fn() -> bool) {
        loop {
            let freed = pin!(self.freed.notified());
            if succeeds() {
                return;
            }
            freed.await;
        }
    }

    fn limit(&self, share: &Share) -> usize {
        let eighths = match share {
            (None, None) => 8,
            (None, Some(_)) => 6,
            (Some(_), None) => 4,
            (Some(_), Some(_)) => 3,
        };
        self.size / 8 * eighths
    }
}

impl MemoryPermit {
    /// Waits until a reply of this length can be held.
    pub async fn hold_reply(&self, length: usize) {
        if length > SMALL_REPLY {
            self.budget.until(|| self.try_grow(length.saturating_mul(REPLY_COPIES), true)).await;
        }
    }

    /// Another permit of the same person and upstream, if there is memory for it now.
    pub fn try_another(&self, bytes: usize) -> Option<MemoryPermit> {
        let allocation = Allocation { upstream: self.allocation.lock().upstream.clone(), ..Allocation::default() };
        let another =
            MemoryPermit { budget: self.budget.clone(), person: self.person.clone(), allocation: allocation.into() };
        another.try_grow(bytes, false).then_some(another)
    }

    /// For what must not be refused because of others: only its own share can be full, and not for the first.
    pub fn try_take_own_share(&self, bytes: usize) -> bool {
        let (mut allocation, mut ledger) = (self.allocation.lock(), self.budget.ledger.lock());
        let fits = self.fits_own_share(&ledger, allocation.upstream.clone(), bytes);
        if fits {
            self.record(&mut ledger, &mut allocation, bytes);
        }
        fits
    }

    /// Counts it toward an upstream too, once that is known. False if its share stays full for a moment.
    pub async fn assign(&self, upstream: &str) -> bool {
        let fits = || self.try_assign(upstream);
        fits() || Box::pin(timeout(REQUEST_WAIT, self.budget.until(fits))).await.is_ok()
    }

    fn try_assign(&self, upstream: &str) -> bool {
        let mut allocation = self.allocation.lock();
        if allocation.upstream.is_some() {
            return true;
        }
        let (upstream, bytes) = (Some(Arc::from(upstream)), allocation.bytes);
        if bytes == 0 {
            allocation.upstream = upstream;
            return true;
        }
        let mut ledger = self.budget.ledger.lock();
        // The request that fills an upstream's share may pass it, so that one person never fills it alone.
        let fits = self.fits_own_share(&ledger, upstream.clone(), bytes)
            && self.fits_in(&ledger, &(None, upstream.clone()), 1, true);
        if fits {
            self.record(&mut ledger, &mut allocation, 0);
            allocation.upstream = upstream;
            self.record(&mut ledger, &mut allocation, bytes);
        }
        fits
    }

    /// Holds what `other` held, in place of what this one did.
    pub fn take_over(&self, mut other: MemoryPermit) {
        let Allocation { bytes, overdraft, .. } = other.allocation.get_mut();
        let (bytes, overdraft) = (*bytes, overdraft.take());
        self.shrink_to(0);
        if bytes > 0 {
            let mut allocation = self.allocation.lock();
            self.record(&mut self.budget.ledger.lock(), &mut allocation, bytes);
            allocation.overdraft = overdraft;
        }
    }

    pub fn shrink_to(&self, bytes: usize) {
        let mut allocation = self.allocation.lock();
        if bytes < allocation.bytes {
            let mut ledger = self.budget.ledger.lock();
            self.record(&mut ledger, &mut allocation, bytes);
            if let Some(person) = allocation.overdraft.take_if(|_| bytes == 0) {
                ledger.overdrawn.retain(|other| *other != person);
            }
            self.budget.freed.notify_waiters();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.allocation.lock().bytes == 0
    }

    /// As a body, which holds this memory until its last copy has been sent.
    pub fn attach<T: AsRef<[u8]> + Into<Bytes> + Send + 'static>(self: Arc<Self>, body: T) -> Bytes {
        if self.is_empty() {
            return body.into();
        }
        self.shrink_to(body.as_ref().len().max(1));
        Bytes::from_owner(Metered { body, _memory: self })
    }

    fn try_grow(&self, bytes: usize, may_overdraw: bool) -> bool {
        let mut allocation = self.allocation.lock();
        let Some(more) = bytes.checked_sub(allocation.bytes).filter(|more| *more > 0) else { return true };
        let mut ledger = self.budget.ledger.lock();
        if allocation.overdraft.is_none()
            && !self.shares(&allocation).all(|share| self.fits_in(&ledger, &share, more, false))
        {
            if !may_overdraw || ledger.overdrawn.len() >= OVERDRAFTS || ledger.overdrawn.contains(&self.person) {
                return false;
            }
            ledger.overdrawn.push(self.person.clone());
            allocation.overdraft = Some(self.person.clone());
        }
        self.record(&mut ledger, &mut allocation, bytes);
        true
    }

    fn fits_own_share(&self, ledger: &Ledger, upstream: Option<Arc<str>>, bytes: usize) -> bool {
        self.fits_in(ledger, &(Some(self.person.clone()), upstream), bytes, true)
    }

    fn fits_in(&self, ledger: &Ledger, share: &Share, more: usize, first_always_fits: bool) -> bool {
        let used = ledger.used.get(share).copied().unwrap_or(0);
        used.saturating_add(more) <= self.budget.limit(share) || (used == 0 && first_always_fits)
    }

    fn shares(&self, allocation: &Allocation) -> impl Iterator<Item = Share> + use<> {
        let people = [None, Some(self.person.clone())];
        let upstreams = std::iter::once(None).chain(allocation.upstream.clone().map(Some));
        upstreams.flat_map(move |upstream| people.clone().map(|person| (person, upstream.clone())))
    }

    fn record(&self, ledger: &mut Ledger, allocation: &mut Allocation, bytes: usize) {
        for share in self.shares(allocation) {
            let used = ledger.used.remove(&share).unwrap_or(0).saturating_sub(allocation.bytes).saturating_add(bytes);
            ledger.used.extend((used > 0).then_some((share, used)));
        }
        allocation.bytes = bytes;
    }
}

struct Metered<T> {
    body: T,
    _memory: Arc<MemoryPermit>,
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Metered<T> {
    fn as_ref(&self) -> &[u8] {
        self.body.as_ref()
    }
}

impl Drop for MemoryPermit {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    fn holds(permit: &MemoryPermit, length: usize) -> bool {
        permit.hold_reply(length).now_or_never().is_some()
    }

    #[test]
    fn replies_that_fill_a_share_finish_one_at_a_time_and_others_go_on() {
        let budget = MemoryBudget::new(ByteSize::mib(24));
        let anns = [(); 3].map(|()| budget.permit("ann", Some("files")));
        assert!(anns.iter().all(|reply| holds(reply, MIB)));
        assert_eq!(anns.each_ref().map(|reply| holds(reply, 2 * MIB)), [true, false, false]);
        assert!(holds(&budget.permit("bob", Some("files")), MIB));
        anns[0].shrink_to(0);
        assert!(holds(&anns[1], 8 * MIB));
        drop(anns);
        let ledger = budget.ledger.lock();
        assert!(ledger.used.is_empty() && ledger.overdrawn.is_empty());
    }

    #[tokio::test]
    async fn requests_held_at_one_upstream_leave_their_sender_memory_for_another() {
        let budget = MemoryBudget::new(ByteSize::mib(8));
        let mut allocation = Vec::new();
        for _ in 0..4 {
            allocation.push(budget.reserve("ann", MIB).await.unwrap());
        }
        assert_eq!(
            Vec::from_iter(allocation.iter().map(|request| request.try_assign("hung"))),
            [true, true, true, false]
        );
        assert!(allocation[3].try_assign("healthy"));
    }

    #[tokio::test]
    async fn a_request_waits_for_its_share_of_an_upstream() {
        let budget = MemoryBudget::new(ByteSize::mib(8));
        let (first, second) =
            (budget.reserve("ann", 3 * MIB).await.unwrap(), budget.reserve("ann", MIB).await.unwrap());
        assert!(first.assign("busy").await && !second.try_assign("busy"));
        assert!(tokio::join!(biased; second.assign("busy"), async { drop(first) }).0);
    }
}
