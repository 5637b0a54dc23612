//! One way into an upstream: the team's, one user's own account, or their own child or session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::pool::Pool;
use super::{Health, REPLACED, Remote};
use crate::mcp::{Capabilities, Object, Reply};
use crate::upstream::Failure;
use crate::upstream::credentials::Connection;
use crate::upstream::session::{Dispatch, Fault, Rejection, RequestSlot, Signals};

const NEWER_PACKAGES: Duration = Duration::from_secs(3600);

pub struct Account {
    pub(super) remote: Arc<Remote>,
    pub(super) signals: Arc<Signals>,
    pub(super) pool: Pool,
    pub(super) health: watch::Sender<Health>,
    pub(super) last_refresh: Mutex<Option<Instant>>,
    pub(super) last_listing: Mutex<Object>,
    pub(super) closed: CancellationToken,
    connection: Option<Arc<Connection>>,
    /// For one user's own child or session: the account that lists the tools for all.
    pub(super) lister: Option<Arc<Account>>,
}

impl Account {
    pub(super) fn new(
        remote: Arc<Remote>,
        signals: Arc<Signals>,
        connection_id: Option<&str>,
        lister: Option<Arc<Account>>,
    ) -> Account {
        let owner = signals.owner.as_deref().zip(connection_id);

        let closed = remote.stopping.child_token();
        Account {
            pool: Pool::new(remote.clone(), signals.clone(), closed.clone()),
            connection: remote
                .credentials
                .clone()
                .zip(owner)
                .map(|(credentials, (user, id))| Arc::new(Connection::new(credentials, user, id))),
            health: watch::Sender::new(Health::Connecting),
            last_refresh: Mutex::default(),
            last_listing: Mutex::default(),
            lister,
            remote,
            signals,
            closed,
        }
    }

    pub(super) fn connection_id(&self) -> Option<&str> {
        self.connection.as_ref().map(|connection| connection.id.as_str())
    }

    /// `None`, with nothing sent, if this is the team's account and the server has opened a session for it.
    pub async fn call(&self, dispatch: Dispatch<'_>) -> Result<Option<Reply>, Failure> {
        let informed = self.best_informed();
        let was_up = match &*informed.health.borrow() {
            // A server that fails quickly is simply tried, and so is back the moment it answers.
            Health::Down { cause, hangs: true } => {
                informed.mark_stale(Duration::from_secs(1));
                return Err(Failure::NotRun(cause.clone()));
            }
            health => *health == Health::Up,
        };
        let Remote { calls, retired, cut_off, entry, .. } = &*self.remote;
        let in_flight = calls.try_acquire();
        if retired.is_cancelled() {
            return Err(Failure::NotRun(REPLACED.into()));
        }
        let _in_flight =
            in_flight.map_err(|_| Failure::Busy("it has as many calls running as its `max_calls` allows"))?;
        if let Some(lister) = self.lister.as_ref().filter(|_| self.remote.program().is_some() && self.pool.is_empty()) {
            // Its child downloads the packages for everyone, and now and then looks for newer ones.
            let _ = Box::pin(timeout(entry.settings.timeout, lister.settled())).await;
            lister.mark_stale(NEWER_PACKAGES);
        }
        let can_be_asked = dispatch.channel.capabilities.has(Capabilities::SHARED);
        let relay = |slot: RequestSlot, time_left: Duration| async move {
            if self.signals.owner.is_none() && !entry.settings.shared && slot.session.keeps_state() {
                return Ok(None);
            }
            if cut_off.is_cancelled() {
                return Err(Failure::NotRun(REPLACED.into()).into());
            }
            tokio::select! {
                biased;
                reply = slot.relay(dispatch, entry.settings.timeout, time_left) => reply.map(Some),
                () = cut_off.cancelled() => Err(Failure::MayHaveRun(REPLACED.into()).into()),
            }
        };
        let reply = match self.on_a_session(Some((&dispatch.caller.grant_id, can_be_asked)), relay).await {
            // The modern era sends ordinary errors about a request with these statuses.
            Err(Fault::Rejected(Rejection {
                status: StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND,
                error: Some(error),
                ..
            })) => Ok(Some(Reply::Error(error))),
            reply => reply.map_err(Failure::from),
        };
        // A failure may be one tool's fault, so it only prompts a refresh.
        if matches!(reply, Err(Failure::NotRun(_) | Failure::MayHaveRun(_))) == was_up {
            self.signals.stale.notify_one();
            self.lister.iter().for_each(|lister| lister.signals.stale.notify_one());
        }
        reply
    }

    /// Whose health holds for this account. A user with no child or session running knows only the lister's.
    pub(super) fn best_informed(&self) -> &Account {
        let knows_nothing = || self.pool.is_empty() || *self.health.borrow() == Health::Connecting;
        self.lister.as_deref().filter(|_| knows_nothing()).unwrap_or(self)
    }

    /// Does `work` a second time only when the server turned it away unrun: for a session that it
    /// no longer knows, or a token that it no longer takes. `caller` is a grant, and whether its
    /// client can be asked for input. `work` is given what is left of the upstream's `timeout`.
    pub(super) async fn on_a_session<T, F>(
        &self,
        caller: Option<(&str, bool)>,
        work: impl Fn(RequestSlot, Duration) -> F,
    ) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (mut may_reopen, mut may_refresh, mut refused_token) = (true, true, None);
        let mut time_left = self.remote.entry.settings.timeout;
        loop {
            let (mut token, began) = (None, Instant::now());
            if let Some(connection) = &self.connection {
                let renewed = Box::pin(timeout(time_left, connection.token(refused_token.as_ref()))).await;
                token = Some(renewed.map_err(|_| Failure::NotRun("its token was not renewed in time".into()))??);
                time_left = time_left.saturating_sub(began.elapsed());
            }
            let (session, outcome) = match self.pool.slot(caller, token.as_ref()).await {
                Ok(slot) => (Some(slot.session.clone()), work(slot, time_left).await),
                Err(fault) => (None, Err(fault)),
            };
            let Err(Fault::Rejected(rejection)) = &outcome else {
                return outcome;
            };
            if let (StatusCode::UNAUTHORIZED, Some(connection)) = (rejection.status, &self.connection) {
                // The second token may be another replica's, and as old as the first.
                if std::mem::replace(&mut refused_token, token).is_some()
                    && !(std::mem::take(&mut may_refresh) && connection.is_unrefreshed())
                {
                    return Err(connection.give_up().into());
                }
            } else if let Some(session) = session
                && Box::pin(session.is_lost(rejection)).await
            {
                session.closed.cancel();
                if !std::mem::take(&mut may_reopen) {
                    return Err(Failure::NotRun("it does not keep the session that it opened".into()).into());
                }
            } else {
                return outcome;
            }
        }
    }
}
