//! The backend for an MCP server. It holds an account's open sessions: one over HTTP or to a child, or a few children that the team shares.
//!
//! A second shared child is started only so that a question from the server is not ambiguous.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Dialer, RequestSlot, Session, Signals};
use crate::crypto::Token;
use crate::mcp::{Capabilities, Object, Reply};
use crate::upstream::Failure;
use crate::upstream::backend::{Backend, Dispatch, Fault, SharedReply};

const PAGE_TIMEOUT: Duration = Duration::from_secs(20);
/// A child that ends sooner than this after its start counts as having failed.
const STEADY_AFTER: Duration = Duration::from_secs(20);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// A backoff this short is waited out, and a longer one refuses the call.
const WAITED_BACKOFF: Duration = Duration::from_secs(1);

pub struct Pool {
    dialer: Arc<Dialer>,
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

impl Backend for Pool {
    fn list<'a>(&'a self, previous: &'a Object, token: Option<&'a Token>) -> BoxFuture<'a, Result<Object, Fault>> {
        let (max_wait, is_child) = (PAGE_TIMEOUT.min(self.dialer.timeout), self.dialer.http().is_none());
        let list = move |slot: RequestSlot| async move {
            let (session, started) = (&slot.session, Instant::now());
            let listing = session.listing(previous, max_wait, self.dialer.reply_limit).await;
            if listing.is_err() && session.demux.was_stopped() {
                return Err(Failure::Busy("its child made way for another").into());
            }
            if listing.is_err() && is_child && started.elapsed() >= max_wait {
                // A child that does one thing at a time is only busy. One that has hung is replaced.
                if session.demux.is_working() {
                    return Err(Failure::Busy("its child is busy").into());
                }
                session.closed.cancel();
            }
            let has_failed = matches!(listing, Err(Fault::Failed(Failure::NotRun(_) | Failure::MayHaveRun(_))));
            // A session that has never listed was not lost, and keeps its own cause.
            if has_failed && session.has_listed() && started.elapsed() < max_wait && session.is_broken().await {
                session.closed.cancel();
                return Err(Fault::SessionLost);
            }
            listing
        };
        Box::pin(async move {
            let had_several = self.open_sessions() > 1;
            match self.on_a_session(None, token, list).await {
                // One bad child of several does not make the upstream down for those on the others.
                Err(_) if had_several && self.open_sessions() > 0 => self.on_a_session(None, token, list).await,
                listing => listing,
            }
        })
    }

    fn call<'a>(
        &'a self,
        dispatch: Dispatch<'a>,
        token: Option<&'a Token>,
        time_left: Duration,
    ) -> BoxFuture<'a, Result<SharedReply, Fault>> {
        let can_be_asked = dispatch.channel.capabilities.has(Capabilities::QUESTIONS);
        let relay = move |slot: RequestSlot| async move {
            if self.signals.owner.is_none() && !self.dialer.is_shared && slot.session.keeps_state() {
                return Err(Fault::NeedsOwnSession);
            }
            let has_id = slot.session.has_id();
            let reply = slot.relay(dispatch, self.dialer.timeout, time_left).await;
            if has_id && reply.as_ref().is_ok_and(may_mean_lost) {
                self.signals.stale.notify_one();
            }
            reply
        };
        Box::pin(self.on_a_session(Some((&dispatch.caller.grant_id, can_be_asked)), token, relay))
    }

    fn open_sessions(&self) -> usize {
        self.sessions.lock().iter().filter(|session| !session.closed.is_cancelled()).count()
    }

    /// One is kept while it holds subscriptions.
    fn close_idle_sessions(&self, idle: Duration) {
        let kept = usize::from(!self.signals.wanted.borrow().is_empty());
        let sessions = self.sessions.lock();
        let open = sessions.iter().filter(|session| !session.closed.is_cancelled());
        open.skip(kept).for_each(|session| _ = session.stop_if_idle(idle));
    }
}

impl Pool {
    pub fn new(dialer: Arc<Dialer>, signals: Arc<Signals>, closed: CancellationToken) -> Pool {
        Pool { dialer, signals, closed, sessions: Mutex::default(), attempts: Default::default() }
    }

    /// Does `work` a second time only when the server turned it away unrun, for a session that it no longer
    /// knows. `caller` is a grant, and whether its client can be asked for input.
    async fn on_a_session<T, F>(
        &self,
        caller: Option<(&str, bool)>,
        token: Option<&Token>,
        work: impl Fn(RequestSlot) -> F,
    ) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        for _ in 0..2 {
            let slot = self.slot(caller, token).await?;
            let session = slot.session.clone();
            match work(slot).await {
                Err(Fault::Rejected(rejection)) if Box::pin(session.is_lost(&rejection)).await => {
                    session.closed.cancel()
                }
                Err(Fault::SessionLost) => {}
                outcome => return outcome,
            }
        }
        Err(Fault::SessionLost)
    }

    /// Without a caller, the slot is for Postern's own requests.
    async fn slot(&self, caller: Option<(&str, bool)>, token: Option<&Token>) -> Result<RequestSlot, Fault> {
        let slot = match self.choose(caller, false) {
            Some(slot) => slot,
            None => {
                let growing = Box::pin(self.grow(caller, token));
                let late = || Err(Failure::NotRun("it did not answer in time".into()).into());
                let grown = match caller {
                    Some(_) => timeout(self.dialer.timeout, growing).await.unwrap_or_else(|_| late()),
                    None => growing.await,
                };
                grown.or_else(|fault| self.choose(caller, true).ok_or(fault))?
            }
        };
        slot.session.present(token);
        Ok(slot)
    }

    /// `None` asks for one more session, unless `must_share`.
    fn choose(&self, caller: Option<(&str, bool)>, must_share: bool) -> Option<RequestSlot> {
        let mut sessions = self.sessions.lock();
        sessions.retain(|session| !session.closed.is_cancelled());
        for outdated in sessions.extract_if(.., |session| self.dialer.is_outdated(session)) {
            if !outdated.stop_if_idle(Duration::ZERO) {
                tokio::spawn(stop_once_idle(outdated));
            }
        }
        let size = self.dialer.max_sessions();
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
        if self.dialer.http().is_none() {
            attempts.back_off().await?;
        }
        let opened = self.dialer.open(&self.signals, token, &self.closed, caller.is_some()).await;
        attempts.last = match &opened {
            Ok(session) => Some((Instant::now(), Ok(session.clone()))),
            Err(Fault::Failed(Failure::Busy(_))) => None,
            Err(Fault::Failed(failure)) => Some((Instant::now(), Err(failure.clone()))),
            Err(Fault::Rejected(_) | Fault::NeedsOwnSession | Fault::SessionLost) => None,
        };
        let session = opened?;
        let slot = RequestSlot::take(&session, caller).ok_or_else(|| Failure::NotRun("it was stopped".into()))?;
        self.dialer.register(&session);
        self.sessions.lock().push(session);
        if caller.is_some() {
            // The server may have come back with other tools.
            self.signals.stale.notify_one();
        }
        Ok(slot)
    }
}

/// Some servers say with an error, or a tool's error, that they have lost the session. A refresh finds out.
fn may_mean_lost(reply: &SharedReply) -> bool {
    let names_session = |text: &str| text.len() < 1000 && text.to_lowercase().contains("session");
    match reply {
        Reply::Error(error) => !error.contains("-32602") || names_session(error),
        Reply::Result(result) => result.len() < 1000 && result.contains("\"isError\"") && names_session(result),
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
