//! Memory for large requests. One user can take half of it, so others' large calls go on.

use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A request is held about this many times over, between being read and being sent on.
const COPIES: u64 = 4;
const PATIENCE: Duration = Duration::from_secs(2);

/// Counted in KiB.
pub struct Room {
    all: Arc<Semaphore>,
    share: u32,
}

/// Given back when dropped.
pub struct Space([OwnedSemaphorePermit; 2]);

impl Room {
    pub fn new(size: ByteSize) -> Room {
        let share = (size.as_u64() / 2048).clamp(1, 1 << 27) as u32;
        Room { all: Arc::new(Semaphore::new(2 * share as usize)), share }
    }

    pub fn new_share(&self) -> Arc<Semaphore> {
        Arc::new(Semaphore::new(self.share as usize))
    }

    pub async fn take(&self, share: &Arc<Semaphore>, bytes: u64) -> Option<Space> {
        // The largest request always fits, alone.
        let weight = weight(bytes).min(self.share.into()) as u32;
        let both = async {
            let own = share.clone().acquire_many_owned(weight).await.ok()?;
            Some(Space([own, self.all.clone().acquire_many_owned(weight).await.ok()?]))
        };
        tokio::time::timeout(PATIENCE, both).await.ok()?
    }
}

impl Space {
    pub fn shrink_to(&mut self, bytes: u64) {
        for held in &mut self.0 {
            drop(held.split((held.num_permits() as u64).saturating_sub(weight(bytes)) as usize));
        }
    }
}

fn weight(bytes: u64) -> u64 {
    bytes.saturating_mul(COPIES).div_ceil(1024)
}
