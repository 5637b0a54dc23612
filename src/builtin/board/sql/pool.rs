//! Whose query runs when, and the workers that are kept for the next one.

use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use moka::sync::Cache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::wire::{Failure, MAX_SECONDS, Query, Request, Response};
use super::worker::{Worker, broken};
use crate::builtin::board::{Boards, Snapshot};

const MAX_RUNNING: usize = 4;
const MAX_OF_ONE_USER: usize = 2;
const MAX_IDLE: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_COPYING: Duration = Duration::from_secs(60);
const LONGEST_IDLE: Duration = Duration::from_secs(300);

pub struct Pool {
    running: Semaphore,
    by_user: Cache<String, Arc<Semaphore>>,
    /// The one that has waited longest comes first.
    idle: Arc<Mutex<Vec<Idle>>>,
    sweeping: Once,
}

struct Idle {
    worker: Worker,
    /// Each board's name and version, in order.
    holds: Vec<(String, String)>,
    since: Instant,
}

impl Default for Pool {
    fn default() -> Pool {
        let by_user = Cache::builder().time_to_idle(LONGEST_IDLE).build();
        Pool { running: Semaphore::new(MAX_RUNNING), by_user, idle: Arc::default(), sweeping: Once::new() }
    }
}

impl Pool {
    /// A query that is late, or whose future is dropped, takes its worker with it.
    pub(super) async fn run(&self, boards: &Boards, user: &str, named: &[Arc<Snapshot>], query: Query) -> Response {
        let own = self.by_user.get_with_by_ref(user, || Arc::new(Semaphore::new(MAX_OF_ONE_USER)));
        // The user's turn comes first, so that their backlog is not in the queue that everyone shares.
        let turns = async { (own.acquire().await, self.running.acquire().await) };
        let _turns = timeout(LONGEST_WAIT, turns).await.map_err(|_| Failure::Busy)?;

        let mut holds = Vec::from_iter(named.iter().map(|board| (board.name.clone(), board.version.clone())));
        holds.sort();
        let mut worker = match self.take(&holds) {
            Some(worker) => worker,
            None => {
                timeout(LONGEST_COPYING, Worker::start(boards, named)).await.map_err(|late| broken(late.into()))??
            }
        };
        let answer = timeout(Duration::from_secs(MAX_SECONDS), worker.ask(&Request::Query(query))).await;
        let answer = answer.map_err(|_| Failure::Time)?.map_err(broken)?;
        // The allocator may not give back what such a query took.
        if !matches!(answer, Err(Failure::Memory)) {
            self.keep(Idle { worker, holds, since: Instant::now() });
        }
        answer
    }

    fn take(&self, wanted: &[(String, String)]) -> Option<Worker> {
        let is_outdated = |(name, version): &(_, _)| wanted.iter().any(|now| now.0 == *name && now.1 != *version);
        let mut idle = self.idle.lock();
        idle.retain_mut(|idle| idle.worker.is_alive() && !idle.holds.iter().any(is_outdated));
        let place = idle.iter().rposition(|idle| idle.holds == wanted)?;
        Some(idle.remove(place).worker)
    }

    fn keep(&self, worker: Idle) {
        self.sweeping.call_once(|| drop(tokio::spawn(sweep(Arc::downgrade(&self.idle)))));
        let mut idle = self.idle.lock();
        if idle.len() == MAX_IDLE {
            idle.remove(0);
        }
        idle.push(worker);
    }
}

async fn sweep(idle: Weak<Mutex<Vec<Idle>>>) {
    loop {
        sleep(LONGEST_IDLE / 10).await;
        let Some(idle) = idle.upgrade() else { return };
        idle.lock().retain(|idle| idle.since.elapsed() < LONGEST_IDLE);
    }
}
