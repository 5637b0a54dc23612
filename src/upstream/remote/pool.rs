//! An account's open sessions: one over HTTP or to a child, or a few children that the team shares.
//!
//! A second shared child is started only so that a question from the server is not ambiguous.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Remote;
use crate::crypto::Token;
use crate::upstream::Failure;
use crate::upstream::session::{Fault, RequestSlot, Session, Signals};

/// A child that ends sooner than this after its start counts as having failed.
const STEADY_AFTER: Duration = Duration::from_secs(20);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// A backoff this short is waited out, and a longer one refuses the call.
const WAITED_BACKOFF: Duration = Duration::from_secs(1);

pub struct Pool {
    remote: Arc<Remote>,
    signals: Arc<Signals>,
    closed: CancellationToken,
    sessions: Mutex<Vec<Arc<Session>>>,
    /// Held while a session is opened.
    attempts: tokio::sync::Mutex<Attempts>,
}

#[derive(Default)]
struct Attempts {
    /// When the last one ended, and with what.
    last: Option<(Instant, Result<Arc<Session>, Failure>)>,
    failures_in_a_row: u32,
}

impl Pool {
    pub fn new(remote: Arc<Remote>, signals: Arc<Signals>, closed: CancellationToken) -> Pool {
        Pool { remote, signals, closed, sessions: Mutex::default(), attempts: Default::default() }
    }

    /// Without a caller, the slot is for Postern's own requests.
    pub async fn slot(&self, caller: Option<(&str, bool)>, token: Option<&Token>) -> Result<RequestSlot, Fault> {
        let slot = match self.choose(caller, false) {
            Some(slot) => slot,
            None => {
                let growing = Box::pin(self.grow(caller, token));
                let late = || Err(Failure::NotRun("it did not answer in time".into()).into());
                let grown = match caller {
                    Some(_) => timeout(self.remote.entry.settings.timeout, growing).await.unwrap_or_else(|_| late()),
                    None => growing.await,
                };
                grown.or_else(|fault| self.choose(caller, true).ok_or(fault))?
            }
        };
        slot.session.present(token);
        Ok(slot)
    }

    pub fn is_empty(&self) -> bool {
        self.size() == 0
    }

    pub fn size(&self) -> usize {
        self.sessions.lock().iter().filter(|session| !session.closed.is_cancelled()).count()
    }

    /// Closes the sessions that have had no call for `idle`, but for one that holds subscriptions.
    pub fn retire(&self, idle: Duration) {
        let kept = usize::from(!self.signals.wanted.borrow().is_empty());
        let sessions = self.sessions.lock();
        let open = sessions.iter().filter(|session| !session.closed.is_cancelled());
        open.skip(kept).for_each(|session| _ = session.stop_if_idle(idle));
    }

    /// `None` asks for one more session, unless `must_share`.
    fn choose(&self, caller: Option<(&str, bool)>, must_share: bool) -> Option<RequestSlot> {
        let mut sessions = self.sessions.lock();
        sessions.retain(|session| !session.closed.is_cancelled());
        for outdated in sessions.extract_if(.., |session| self.remote.dialer.is_outdated(session)) {
            if !outdated.stop_if_idle(Duration::ZERO) {
                tokio::spawn(stop_once_idle(outdated));
            }
        }
        let shared = self.remote.program().filter(|_| self.remote.entry.settings.shared);
        let size = shared.map_or(1, |program| program.max_processes);
        let Some((grant, can_be_asked)) = caller.filter(|_| size > 1) else {
            // A refresh goes to the child that last left a call unanswered, in case it has hung.
            let rank = |session: &&Arc<Session>| (session.demux.last_abandoned(), Reverse(session.demux.calls()));
            return RequestSlot::take(sessions.iter().rev().max_by_key(rank)?, caller);
        };
        let mut available = sessions.iter().filter(|session| session.demux.can_take(grant, can_be_asked));
        let crowded = || {
            sessions.iter().min_by_key(|session| session.demux.calls()).filter(|_| must_share || sessions.len() >= size)
        };
        let own = available.clone().find(|session| session.demux.was_last_used_by(grant));
        RequestSlot::take(own.or_else(|| available.next()).or_else(crowded)?, caller)
    }

    async fn grow(&self, caller: Option<(&str, bool)>, token: Option<&Token>) -> Result<RequestSlot, Fault> {
        let arrived = Instant::now();
        let mut attempts = self.attempts.lock().await;
        if let Some(slot) = self.choose(caller, false) {
            return Ok(slot);
        }
        // Those who arrive during an attempt share its failure.
        if let Some((_, Err(failure))) = attempts.last.as_ref().filter(|(ended, _)| *ended > arrived) {
            return Err(failure.clone().into());
        }
        if self.remote.program().is_some() {
            attempts.back_off().await?;
        }
        let opened = self.remote.dialer.open(&self.signals, token, &self.closed, caller.is_some()).await;
        attempts.last = match &opened {
            Ok(session) => Some((Instant::now(), Ok(session.clone()))),
            Err(Fault::Failed(Failure::Busy(_))) => None,
            Err(Fault::Failed(failure)) => Some((Instant::now(), Err(failure.clone()))),
            Err(Fault::Rejected(_)) => None,
        };
        let session = opened?;
        let slot = RequestSlot::take(&session, caller).ok_or_else(|| Failure::NotRun("it was stopped".into()))?;
        self.remote.dialer.register(&session);
        self.sessions.lock().push(session);
        if caller.is_some() {
            // The server may have come back with other tools.
            self.signals.stale.notify_one();
        }
        Ok(slot)
    }
}

async fn stop_once_idle(session: Arc<Session>) {
    while !session.closed.is_cancelled() && !session.stop_if_idle(Duration::ZERO) {
        sleep(Duration::from_millis(100)).await;
    }
}

impl Attempts {
    /// The first restart is at once. Each further one in a row waits twice as long as the last.
    async fn back_off(&mut self) -> Result<(), Failure> {
        let has_failed = |session: &Session| session.closed.is_cancelled() && !session.demux.was_stopped();
        let (since, failure) = match &self.last {
            Some((ended, Err(failure))) => (ended.elapsed(), failure.clone()),
            Some((opened, Ok(session))) if has_failed(session) && opened.elapsed() < STEADY_AFTER => (
                opened.elapsed(),
                Failure::NotRun("its process keeps ending, and will be started again shortly".into()),
            ),
            _ => {
                self.failures_in_a_row = 0;
                return Ok(());
            }
        };
        let backoff = Duration::from_millis(125) * ((1 << self.failures_in_a_row.min(10)) - 1);
        let left = backoff.min(LONGEST_BACKOFF).saturating_sub(since);
        if left > WAITED_BACKOFF {
            return Err(failure);
        }
        sleep(left).await;
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        Ok(())
    }
}
