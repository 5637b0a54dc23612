//! One way into an upstream: the team's, or one user's own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::pool::Pool;
use super::{Health, REPLACED, Remote};
use crate::mcp::{Capabilities, Object, Reply};
use crate::upstream::Failure;
use crate::upstream::credentials::Connection;
use crate::upstream::link::{Dispatch, Fault, Rejection, Seat, Signals};

pub struct Account {
    pub(super) remote: Arc<Remote>,
    pub(super) signals: Arc<Signals>,
    pub(super) pool: Pool,
    pub(super) health: watch::Sender<Health>,
    pub(super) last_look: Mutex<Option<Instant>>,
    pub(super) last_listing: Mutex<Object>,
    pub(super) closed: CancellationToken,
    connection: Option<Arc<Connection>>,
}

impl Account {
    pub(super) fn new(remote: Arc<Remote>, signals: Arc<Signals>, connection_id: Option<&str>) -> Account {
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
            last_look: Mutex::default(),
            last_listing: Mutex::default(),
            remote,
            signals,
            closed,
        }
    }

    pub(super) fn connection_id(&self) -> Option<&str> {
        self.connection.as_ref().map(|connection| connection.id.as_str())
    }

    pub async fn call(&self, dispatch: Dispatch<'_>) -> Result<Reply, Failure> {
        let was_up = match &*self.health.borrow() {
            // A server that fails quickly is simply tried, and so is back the moment it answers.
            Health::Down { cause, hangs: true } => {
                self.doubt(Duration::from_secs(1));
                return Err(Failure::NotRun(cause.clone()));
            }
            health => *health == Health::Up,
        };
        let Remote { calls, retired, cut_off, entry, .. } = &*self.remote;
        let in_flight = calls.try_acquire();
        if retired.is_cancelled() {
            return Err(Failure::NotRun(REPLACED.into()));
        }
        let _in_flight = in_flight.map_err(|_| Failure::Busy)?;
        let can_be_asked = dispatch.channel.capabilities.has(Capabilities::SHARED);
        let relay = |seat: Seat| async move {
            if cut_off.is_cancelled() {
                return Err(Failure::NotRun(REPLACED.into()).into());
            }
            tokio::select! {
                biased;
                reply = seat.relay(dispatch, entry.settings.timeout) => reply,
                () = cut_off.cancelled() => Err(Failure::MayHaveRun(REPLACED.into()).into()),
            }
        };
        let reply = match self.on_a_link(Some((&dispatch.caller.grant_id, can_be_asked)), relay).await {
            // The modern era sends ordinary errors about a request with these statuses.
            Err(Fault::Rejected(Rejection {
                status: StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND,
                error: Some(error),
                ..
            })) => Ok(Reply::Error(error)),
            reply => reply.map_err(Failure::from),
        };
        // A failure may be one tool's fault, so it only prompts a fresh look at the server.
        if matches!(reply, Err(Failure::NotRun(_) | Failure::MayHaveRun(_))) == was_up {
            self.signals.stale.notify_one();
        }
        reply
    }

    /// Does `work` a second time only when the server turned it away unrun: for a session that it
    /// no longer knows, or a token that it no longer takes. `caller` is a grant, and whether its
    /// client can be asked for input.
    pub(super) async fn on_a_link<T, F>(
        &self,
        caller: Option<(&str, bool)>,
        work: impl Fn(Seat) -> F,
    ) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (mut may_reopen, mut may_refresh, mut refused_token) = (true, true, None);
        loop {
            let token = match &self.connection {
                Some(connection) => Some(Box::pin(connection.token(refused_token.as_ref())).await?),
                None => None,
            };
            let (link, outcome) = match self.pool.seat(caller, token.as_ref()).await {
                Ok(seat) => (Some(seat.link.clone()), work(seat).await),
                Err(fault) => (None, Err(fault)),
            };
            let Err(Fault::Rejected(rejection)) = &outcome else {
                return outcome;
            };
            if let (StatusCode::UNAUTHORIZED, Some(connection)) = (rejection.status, &self.connection) {
                // The second token may be another replica's, and as old as the first.
                if std::mem::replace(&mut refused_token, token).is_some()
                    && !(std::mem::take(&mut may_refresh) && Box::pin(connection.is_unrefreshed()).await)
                {
                    // One tool may answer 401 for reasons of its own. The look that follows decides.
                    if caller.is_some() {
                        return Err(Failure::NotRun("it refused the user's token".into()).into());
                    }
                    return Err(Box::pin(connection.give_up(refused_token.as_ref())).await.into());
                }
            } else if let Some(link) = link.filter(|link| link.is_lost(rejection)) {
                link.closed.cancel();
                if !std::mem::take(&mut may_reopen) {
                    return Err(Failure::NotRun("it does not keep the session that it opened".into()).into());
                }
            } else {
                return outcome;
            }
        }
    }
}
