//! Whose query runs when, and the workers that are kept for the next one.

use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use moka::sync::Cache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::wire::{Failure, MAX_SECONDS, Query, Request, Response};
use super::worker::{Changed, Worker, broken};
use crate::builtin::board::{Boards, Snapshot};

const MAX_RUNNING: usize = 4;
const MAX_OF_ONE_USER: usize = 2;
const MAX_IDLE: usize = 4;
/// In bytes. What a copy grows by is taken from its queries' memory, so it is then made anew.
const MAX_GROWTH: usize = 8 << 20;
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

        let mut named = Vec::from_iter(named);
        named.sort_by_key(|board| &board.name);
        let holds = Vec::from_iter(named.iter().map(|board| (board.name.clone(), board.version.clone())));
        let mut worker =
            timeout(LONGEST_COPYING, self.worker(boards, &named)).await.map_err(|late| broken(late.into()))??;
        let answer = timeout(Duration::from_secs(MAX_SECONDS), worker.ask(&Request::Query(query))).await;
        let answer = answer.map_err(|_| Failure::Time)?.map_err(broken)?;
        // The allocator may not give back what such a query took.
        if !matches!(answer, Err(Failure::Memory)) {
            self.keep(Idle { worker, holds, since: Instant::now() });
        }
        answer
    }

    /// One that holds these versions: an idle one that is brought up to date, or else a new one.
    async fn worker(&self, boards: &Boards, named: &[&Arc<Snapshot>]) -> Result<Worker, Failure> {
        if let Some((mut worker, changed)) = self.take(named)
            && (changed.is_empty() || matches!(worker.update(boards, &changed).await, Ok(Ok(_))))
            && worker.grown < MAX_GROWTH
        {
            return Ok(worker);
        }
        Worker::start(boards, named).await
    }

    fn take<'a>(&self, named: &[&'a Arc<Snapshot>]) -> Option<(Worker, Changed<'a>)> {
        let behind = |idle: &Idle| {
            let pairs = named.iter().zip(&idle.holds).filter(|(board, (name, _))| board.name == *name);
            let changed = pairs.map(|(board, (_, version))| Some((*board, board.changed_since(version)?)));
            changed.collect::<Option<Changed>>().filter(|all| all.len() == named.len() && all.len() == idle.holds.len())
        };
        let is_outdated = |(name, version): &(String, String)| {
            named.iter().any(|board| board.name == *name && !board.is_stored() && board.version != *version)
        };
        let mut idle = self.idle.lock();
        idle.retain_mut(|idle| idle.worker.is_alive() && !idle.holds.iter().any(is_outdated));
        let (place, mut changed) =
            idle.iter().enumerate().rev().find_map(|(place, idle)| Some((place, behind(idle)?)))?;
        changed.retain(|(_, numbers)| !numbers.is_empty());
        Some((idle.remove(place).worker, changed))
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
