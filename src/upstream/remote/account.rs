//! One way into an upstream: the team's, one user's own account, or their own child or session.
//! It wraps a backend in the server's health, its `max_calls` and the user's credentials.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Health, REPLACED, Remote};
use crate::crypto::Token;
use crate::mcp::{Object, Reply};
use crate::upstream::Failure;
use crate::upstream::backend::http::Rejection;
use crate::upstream::backend::session::Signals;
use crate::upstream::backend::{Backend, Dispatch, Fault, SharedReply};
use crate::upstream::credentials::{Connection, Credentials, StoredKey};

const NEWER_PACKAGES: Duration = Duration::from_secs(3600);

pub struct Account {
    pub(super) remote: Arc<Remote>,
    pub(super) signals: Arc<Signals>,
    pub(super) backend: Box<dyn Backend>,
    pub(super) health: watch::Sender<Health>,
    pub(super) last_refresh: Mutex<Option<Instant>>,
    pub(super) last_listing: Mutex<Object>,
    /// The scope for want of which its last listing failed.
    pub missing_scope: Mutex<Option<String>>,
    pub(super) closed: CancellationToken,
    own: Option<Own>,
    /// The key or token that was last sent, which a reply may quote.
    last_secret: Mutex<Option<Token>>,
    /// The status with which the server turned the user's last call away, if it was 401 or 403.
    last_refusal: Mutex<Option<StatusCode>>,
    /// For one user's own child or session: the account that lists the tools for all.
    pub(super) lister: Option<Arc<Account>>,
}

/// How the user's own account is connected.
enum Own {
    Tokens(Arc<Connection>),
    Key(Box<StoredKey>),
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
            backend: remote.kind.backend(&signals, &closed),
            own: remote.credentials.clone().zip(owner).map(|(credentials, (user, id))| match credentials {
                Credentials::OAuth(oauth) => Own::Tokens(Arc::new(Connection::new(oauth, user, id))),
                Credentials::Key(store) => Own::Key(Box::new(StoredKey::new(store, user, id))),
            }),
            last_secret: Mutex::default(),
            last_refusal: Mutex::default(),
            health: watch::Sender::new(Health::Connecting),
            last_refresh: Mutex::default(),
            last_listing: Mutex::default(),
            missing_scope: Mutex::default(),
            lister,
            remote,
            signals,
            closed,
        }
    }

    pub(super) fn connection_id(&self) -> Option<&str> {
        self.own.as_ref().map(|own| match own {
            Own::Tokens(connection) => connection.id.as_str(),
            Own::Key(key) => key.id.as_str(),
        })
    }

    pub(super) fn last_secret(&self) -> Option<Token> {
        self.last_secret.lock().clone()
    }

    pub fn last_refusal(&self) -> Option<StatusCode> {
        *self.last_refusal.lock()
    }

    pub async fn call(&self, dispatch: Dispatch<'_>) -> Result<SharedReply, Fault> {
        let informed = self.best_informed();
        let was_up = match &*informed.health.borrow() {
            // A server that fails quickly is simply tried, and so is back the moment it answers.
            Health::Down { cause, hangs: true } => {
                informed.mark_stale(Duration::from_secs(1));
                return Err(Failure::NotRun(cause.clone()).into());
            }
            health => *health == Health::Up,
        };
        let Remote { calls, retired, cut_off, entry, .. } = &*self.remote;
        let in_flight = calls.try_acquire();
        if retired.is_cancelled() {
            return Err(Failure::NotRun(REPLACED.into()).into());
        }
        let _in_flight =
            in_flight.map_err(|_| Failure::Busy("it has as many calls running as its `max_calls` allows"))?;
        if let Some(lister) = self.lister.as_ref().filter(|_| self.remote.program().is_some() && self.has_no_session())
        {
            // Its child downloads the packages for everyone, and now and then looks for newer ones.
            let _ = Box::pin(timeout(entry.settings.timeout, lister.settled())).await;
            lister.mark_stale(NEWER_PACKAGES);
        }
        let reply = tokio::select! {
            biased;
            () = cut_off.cancelled() => Err(match dispatch.has_left.load(Ordering::Relaxed) {
                true => Failure::MayHaveRun(REPLACED.into()).into(),
                false => Failure::NotRun(REPLACED.into()).into(),
            }),
            reply = self.with_token(|token, time_left| self.send(dispatch, token, time_left)) => reply,
        };
        let reply = match reply {
            // The modern era sends ordinary errors about a request with these statuses.
            Err(Fault::Rejected(Rejection {
                status: StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND,
                error: Some(error),
                ..
            })) => Ok(Reply::Error(error.into())),
            Err(Fault::NeedsOwnSession) => return Err(Fault::NeedsOwnSession),
            reply => reply.map_err(Failure::from),
        };
        // A failure may be one tool's fault, so it only prompts a refresh.
        if matches!(reply, Err(Failure::NotRun(_) | Failure::MayHaveRun(_))) == was_up {
            self.signals.stale.notify_one();
            self.lister.iter().for_each(|lister| lister.signals.stale.notify_one());
        }
        Ok(reply?)
    }

    async fn send(
        &self,
        dispatch: Dispatch<'_>,
        token: Option<Token>,
        time_left: Duration,
    ) -> Result<SharedReply, Fault> {
        if self.remote.entry.settings.record_results {
            let secrets = self.remote.entry.secrets().into_iter().map(Token::from).chain(token.clone());
            dispatch.recording.lock().get_or_insert_default().extend(secrets);
        }
        let reply = self.backend.call(dispatch, token.as_ref(), time_left).await;
        if token.is_some() {
            *self.last_refusal.lock() = match &reply {
                Err(Fault::Rejected(Rejection { status, missing_scope: None, .. })) => {
                    Some(*status).filter(|status| [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(status))
                }
                _ => None,
            };
        }
        reply
    }

    pub(super) fn has_no_session(&self) -> bool {
        self.backend.open_sessions() == 0
    }

    /// Whose health holds for this account. A user with no child or session running knows only the lister's.
    pub(super) fn best_informed(&self) -> &Account {
        let knows_nothing = || self.has_no_session() || *self.health.borrow() == Health::Connecting;
        self.lister.as_deref().filter(|_| knows_nothing()).unwrap_or(self)
    }

    /// Gives `work` the user's token or key, and what is left of the upstream's `timeout`. It is done again
    /// only when the server turned it away unrun, for a token that it no longer takes.
    pub(super) async fn with_token<T, F>(&self, work: impl Fn(Option<Token>, Duration) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (mut time_left, mut may_refresh, mut refused) = (self.remote.entry.settings.timeout, true, None);
        let as_user = |token: Token, time_left| {
            *self.last_secret.lock() = Some(token.clone());
            work(Some(token.clone()), time_left).map_err(move |fault| about_account(fault, &token))
        };
        let connection = match &self.own {
            None => return work(None, time_left).await,
            Some(Own::Tokens(connection)) => connection,
            // The key is kept, in case it works again.
            Some(Own::Key(key)) => {
                return match Box::pin(as_user(Box::pin(key.get()).await?.clone(), time_left)).await {
                    Err(Fault::Rejected(Rejection { status: StatusCode::UNAUTHORIZED, .. })) => {
                        Err(Failure::NeedsConnecting.into())
                    }
                    outcome => outcome,
                };
            }
        };
        loop {
            let began = Instant::now();
            let renewed = Box::pin(timeout(time_left, connection.token(refused.as_ref()))).await;
            let token = renewed.map_err(|_| Failure::NotRun("its token was not renewed in time".into()))??;
            time_left = time_left.saturating_sub(began.elapsed());
            match as_user(token.clone(), time_left).await {
                Err(Fault::Rejected(Rejection { missing_scope: Some(scope), .. })) => {
                    return Err(Failure::NeedsScope(scope).into());
                }
                Err(Fault::Rejected(Rejection { status: StatusCode::UNAUTHORIZED, .. })) => {}
                outcome => return outcome,
            }
            // The second token may be another replica's, and as old as the first.
            if refused.replace(token).is_some() && !(std::mem::take(&mut may_refresh) && connection.is_unrefreshed()) {
                return Err(connection.give_up().into());
            }
        }
    }
}

fn about_account(fault: Fault, secret: &Token) -> Fault {
    match fault {
        Fault::Failed(failure) => failure.hiding(secret).into(),
        Fault::Rejected(rejection) => Fault::Rejected(rejection.of_own_account()),
        other => other,
    }
}
