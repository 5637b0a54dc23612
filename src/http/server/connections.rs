//! Bounds the open connections. One on which nobody has shown a valid token or session is
//! anonymous, and the longest idle of those make way for new ones. So strangers cannot keep anyone
//! out. Nor can one user, whose connections past half of all stay anonymous.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use http::Extensions;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use crate::config::Limits;
use crate::telemetry::{Limit, METRICS};

/// Time for a connection to send a request, however fast others arrive.
const GRACE: Duration = Duration::from_millis(250);
/// The same for a request's body, once slow bodies hold most of the anonymous connections.
const BODY_GRACE: Duration = Duration::from_secs(1);
/// Silent connections may add a quarter to the limit.
const SILENT_PART: u64 = 4;
const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub struct Connections {
    max: usize,
    max_anonymous: usize,
    /// For new connections that have lost their slot before they said anything.
    pub(super) silent: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_number: u64,
    authenticated: usize,
    by_user: HashMap<String, usize>,
    /// In the order in which they make way.
    anonymous: BTreeMap<Rank, Arc<Notify>>,
}

/// What a connection is doing, since when, and its number.
type Rank = (Phase, Instant, u64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Idle,
    /// Postern waits for the rest of a request's body.
    Receiving,
    /// The client waits for Postern, and is never cut off.
    Handling,
}

pub struct ConnectionSlot {
    connections: Arc<Connections>,
    rank: Mutex<Rank>,
    user: OnceLock<String>,
    evicted: Arc<Notify>,
}

impl Connections {
    pub fn new(max: usize, max_anonymous: usize) -> Arc<Connections> {
        let silent = Semaphore::new(max / SILENT_PART as usize);
        Arc::new(Connections { max, max_anonymous: max_anonymous.max(1), silent, state: Mutex::default() })
    }

    /// Raises the limit on open files as far as is needed and allowed, and stays within it.
    pub fn within(limits: &Limits) -> nix::Result<Arc<Connections>> {
        // A call in flight has a connection to its upstream too.
        let wanted = u64::from(limits.connections);
        let others = u64::from(limits.total_calls_in_flight) + wanted / SILENT_PART + 1024;
        let (mut files, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let needed = (wanted + others).min(hard);
        if files < needed && setrlimit(Resource::RLIMIT_NOFILE, needed, hard).is_ok() {
            files = needed;
        }
        let max = wanted.min(files - others.min(files / 2));
        if max < wanted / 2 {
            tracing::warn!(files, connections = max, "the limit on open files lowers `limits.connections`");
        }
        Ok(Connections::new(max as usize, limits.anonymous_connections as usize))
    }

    /// `None` if all slots are taken by people who are signed in.
    pub(super) async fn admit(self: &Arc<Self>) -> Option<Arc<ConnectionSlot>> {
        loop {
            if let Ok(admitted) = self.try_admit() {
                return admitted;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// `Err` while no anonymous connection can make way yet.
    fn try_admit(self: &Arc<Self>) -> Result<Option<Arc<ConnectionSlot>>, ()> {
        let mut state = self.state.lock();
        if state.anonymous.len() >= self.max_anonymous || state.anonymous.len() + state.authenticated >= self.max {
            if state.anonymous.is_empty() {
                METRICS.overloaded(Limit::Connections);
                return Ok(None);
            }
            let rank = state.next_to_evict().ok_or(())?;
            state.anonymous.remove(&rank).inspect(|evicted| evicted.notify_one());
            METRICS.overloaded(Limit::AnonymousConnections);
        }
        state.last_number += 1;
        let (rank, evicted) = ((Phase::Idle, Instant::now(), state.last_number), Arc::new(Notify::new()));
        state.anonymous.insert(rank, evicted.clone());
        METRICS.connections.inc();
        Ok(Some(Arc::new(ConnectionSlot {
            connections: self.clone(),
            rank: rank.into(),
            user: OnceLock::new(),
            evicted,
        })))
    }
}

impl State {
    fn next_to_evict(&self) -> Option<Rank> {
        let in_phase = |wanted: Phase| self.anonymous.keys().copied().filter(move |(phase, ..)| *phase == wanted);
        let oldest = |phase, grace| in_phase(phase).next().filter(|(_, since, _)| since.elapsed() >= grace);
        let are_bodies_slow = || in_phase(Phase::Receiving).count() > self.anonymous.len() / 2;
        oldest(Phase::Idle, GRACE).or_else(|| oldest(Phase::Receiving, BODY_GRACE).filter(|_| are_bodies_slow()))
    }
}

/// Says that the request's sender is signed in.
pub fn mark_authenticated(request: &Extensions, user: &str) {
    if let Some(slot) = request.get::<Arc<ConnectionSlot>>().filter(|slot| slot.user.get().is_none()) {
        let mut state = slot.connections.state.lock();
        let held = state.by_user.get(user).copied().unwrap_or(0);
        if held < slot.connections.max.div_ceil(2) && state.anonymous.remove(&slot.rank.lock()).is_some() {
            state.authenticated += 1;
            state.by_user.insert(slot.user.get_or_init(|| user.into()).clone(), held + 1);
        }
    }
}

impl ConnectionSlot {
    pub fn is_anonymous(&self) -> bool {
        self.user.get().is_none()
    }

    /// Moves on to a phase, if it is in one of those in `from`.
    pub fn advance(&self, from: &[Phase], to: Phase) {
        if self.is_anonymous() {
            let (mut state, mut rank) = (self.connections.state.lock(), self.rank.lock());
            if from.contains(&rank.0) {
                state.anonymous.remove(&rank);
                *rank = (to, Instant::now(), rank.2);
                state.anonymous.insert(*rank, self.evicted.clone());
            }
        }
    }

    pub async fn evicted(&self) {
        loop {
            self.evicted.notified().await;
            // A busy server may not have read yet a request that came in time. Reading it takes the slot back.
            tokio::time::sleep(POLL_INTERVAL).await;
            if self.is_anonymous() && !self.connections.state.lock().anonymous.contains_key(&self.rank.lock()) {
                return;
            }
        }
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        let mut state = self.connections.state.lock();
        state.anonymous.remove(self.rank.get_mut());
        if let Some((user, held)) = self.user.take().and_then(|user| state.by_user.remove_entry(&user)) {
            state.authenticated -= 1;
            state.by_user.extend((held > 1).then(|| (user, held - 1)));
        }
        METRICS.connections.dec();
    }
}
