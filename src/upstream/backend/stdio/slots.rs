//! Bounds one upstream's children by `max_processes`. At the limit, the longest idle one makes way.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::upstream::Failure;
use crate::upstream::backend::session::Session;

/// For a slot whose child is starting or stopping.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct ProcessSlots {
    max: usize,
    /// A permit is held until its child has been reaped.
    free: Arc<Semaphore>,
    running: Mutex<Vec<Weak<Session>>>,
}

impl ProcessSlots {
    pub fn new(max: usize) -> ProcessSlots {
        ProcessSlots { max, free: Arc::new(Semaphore::new(max)), running: Mutex::default() }
    }

    /// From here on, the child may be stopped to make way for another.
    pub fn register(&self, session: &Arc<Session>) {
        let mut running = self.running.lock();
        running.retain(|session| session.strong_count() > 0);
        running.push(Arc::downgrade(session));
    }

    /// Only a call may stop another's child. A listing waits for a free slot.
    pub async fn take(&self, is_for_a_call: bool) -> Result<OwnedSemaphorePermit, Failure> {
        let free = || self.free.clone().acquire_owned();
        loop {
            let mut running = Vec::from_iter(self.running.lock().iter().filter_map(Weak::upgrade));
            running.retain(|session| !session.closed.is_cancelled());
            if running.len() < self.max {
                match timeout(POLL_INTERVAL, free()).await {
                    Ok(Ok(permit)) => return Ok(permit),
                    _ => continue,
                }
            }
            // The child that only lists goes first: it holds nothing of anyone's.
            running.sort_by_cached_key(|session| (session.demux.signals.owner.is_none(), session.demux.idle_for()));
            if is_for_a_call && running.iter().rev().any(|session| session.stop_if_idle(Duration::ZERO)) {
                return free().await.map_err(|_| Failure::NotRun("Postern is stopping".into()));
            }
            return Err(Failure::Busy("all of its `max_processes` are answering other people's calls"));
        }
    }
}
