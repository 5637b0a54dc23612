//! One user's tokens at one upstream. They are refreshed once however many calls and replicas race,
//! because a replayed refresh token can end the grant, and are stored before they are used.

use std::sync::Arc;
use std::time::{Duration, Instant};

use oauth2::RefreshToken;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::client::{TokenFault, Tokens};
use super::{OAuth, Store};
use crate::cluster::Area;
use crate::cluster::lease::{Lease, Leases};
use crate::crypto::Token;
use crate::db::{self, sql};
use crate::net::TokenEndpoint;
use crate::upstream::Failure;
use crate::util::clock::{self, Time};

/// Long enough to ask the authorization server and to store its answer.
static LEASES: Leases =
    Leases { table: "connections", key: "id", until: "refreshing_until", length: Duration::from_secs(25) };
const TIME_TO_SAVE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a call whose token is still good waits for an early refresh.
const EARLY_WAIT: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

pub struct Connection {
    pub id: String,
    user_id: String,
    credentials: Arc<OAuth>,
    state: Mutex<State>,
    /// Held over a refresh.
    renewal: Arc<tokio::sync::Mutex<Renewal>>,
}

#[derive(Default)]
struct State {
    /// As they are stored.
    tokens: Option<Arc<Tokens>>,
    /// They were found stored, and may be old, where a refresh gives new ones.
    were_found: bool,
    after_failed_refresh: Backoff,
    after_refused_token: Backoff,
}

#[derive(Default)]
struct Renewal {
    /// The database failed after a refresh. These are the only good tokens, so they are kept.
    unsaved: Option<(Tokens, Lease)>,
    last_failure: Option<(Instant, Failure)>,
}

/// When the last wait began, and its length.
#[derive(Default)]
struct Backoff(Option<(Instant, Duration)>);

impl Connection {
    pub fn new(credentials: Arc<OAuth>, user_id: &str, id: &str) -> Connection {
        let (state, renewal) = Default::default();
        Connection { id: id.to_owned(), user_id: user_id.to_owned(), credentials, state, renewal }
    }

    /// An access token, other than the one that the upstream has just `refused`.
    pub async fn token(self: &Arc<Self>, refused: Option<&Token>) -> Result<Token, Failure> {
        let (arrived, now) = (Instant::now(), clock::now());
        let usable = || self.state.lock().tokens.clone().filter(|tokens| tokens.are_usable(refused, clock::now()));
        let Some(tokens) = usable() else {
            if refused.is_some() && self.state.lock().after_refused_token.is_waiting() {
                return Err(self.refusal());
            }
            // A refresh that fails may still have found a stored token that works.
            let renewed = self.renew_once(refused, arrived).await;
            return renewed.or_else(|failure| usable().map(|tokens| tokens.access()).ok_or(failure));
        };
        let is_waiting = self.state.lock().after_failed_refresh.is_waiting();
        if !tokens.are_due(now) || is_waiting {
            return Ok(tokens.access());
        }
        match timeout(EARLY_WAIT, self.renew_once(refused, arrived)).await {
            Ok(ended @ (Ok(_) | Err(Failure::NeedsConnecting))) => ended,
            Ok(Err(_)) => Ok(tokens.access()),
            // The calls that follow need not wait for it too.
            Err(_) => {
                self.state.lock().after_failed_refresh.begin();
                Ok(tokens.access())
            }
        }
    }

    /// Whether a refresh is still worth trying after the upstream has refused the last token given out.
    pub fn is_unrefreshed(&self) -> bool {
        self.state.lock().were_found
    }

    /// The upstream has refused a token that was just renewed. That is its fault, and the grant stands.
    pub fn give_up(&self) -> Failure {
        self.state.lock().after_refused_token.begin();
        self.refusal()
    }

    fn refusal(&self) -> Failure {
        Failure::NotRun("it refused the user's token".into())
    }

    /// Those who arrive during a refresh share its outcome.
    async fn renew_once(self: &Arc<Self>, refused: Option<&Token>, arrived: Instant) -> Result<Token, Failure> {
        let mut renewal = self.renewal.clone().lock_owned().await;
        if let Some(tokens) = self.state.lock().tokens.as_ref().filter(|tokens| tokens.are_good(refused, clock::now()))
        {
            return Ok(tokens.access());
        }
        if let Some((_, failure)) = renewal.last_failure.as_ref().filter(|(at, _)| *at > arrived) {
            return Err(failure.clone());
        }
        // On a task of its own: a refresh that was dropped halfway would lose the new tokens.
        let (connection, refused) = (self.clone(), refused.cloned());
        let renewing = self.credentials.tasks.spawn(async move {
            let was_unsaved = renewal.unsaved.is_some();
            let renewed = connection.renew(&mut renewal, refused.as_ref()).await;
            renewal.last_failure = renewed.clone().err().map(|failure| (Instant::now(), failure));
            if renewed.is_err() {
                connection.state.lock().after_failed_refresh.begin();
            }
            if renewal.unsaved.is_some() && !was_unsaved {
                tokio::spawn(connection.keep_saving());
            }
            renewed
        });
        renewing.await.unwrap_or_else(|_| Err(Failure::NotRun("its token could not be renewed".into())))
    }

    async fn renew(&self, renewal: &mut Renewal, refused: Option<&Token>) -> Result<Token, Failure> {
        self.save(renewal).await.map_err(unavailable)?;
        let (db, arrived) = (&self.credentials.store.db, clock::now());
        let (tokens, lease) = loop {
            let (tokens, fence) = self.load().await?;
            let now = clock::now();
            if tokens.are_good(refused, now) {
                return Ok(tokens.access());
            }
            // There is no token endpoint to ask. The token is kept until it expires, in case it works again.
            if tokens.refresh.is_none() && !tokens.have_expired(now) {
                return Err(Failure::NeedsConnecting);
            }
            // A lease may have run out while the database was away. Its holder then needs a moment to save.
            let lapsed = if now.since(arrived) < TIME_TO_SAVE { Time(0) } else { now };
            if let Some(lease) = LEASES.acquire(db, &self.id, fence, lapsed, now).await.map_err(unavailable)? {
                break (tokens, lease);
            }
            sleep(POLL_INTERVAL).await;
        };
        match self.refresh(Tokens::clone(&tokens)).await {
            Ok(fresh) => {
                renewal.unsaved = Some((fresh, lease));
                if let Some(saved) = self.save(renewal).await.map_err(unavailable)? {
                    return Ok(saved.access());
                }
            }
            Err(TokenFault::Dead(cause)) => {
                tracing::info!(
                    upstream = self.credentials.store.upstream,
                    user = self.user_id,
                    cause,
                    "a grant has ended"
                );
                self.end(&lease).await.map_err(unavailable)?;
            }
            Err(TokenFault::Passing(cause)) => {
                lease.release(db).await;
                return Err(Failure::NotRun(cause));
            }
        }
        // The grant has ended, or another holder's tokens are stored.
        Ok(self.load().await?.0.access())
    }

    /// Without waiting for the next call, which may go to a replica that has only the spent refresh token.
    async fn keep_saving(self: Arc<Self>) {
        loop {
            sleep(POLL_INTERVAL * 4).await;
            if self.save(&mut *self.renewal.lock().await).await.is_ok() {
                return;
            }
        }
    }

    async fn refresh(&self, Tokens { party, refresh, .. }: Tokens) -> Result<Tokens, TokenFault> {
        let token = RefreshToken::new(refresh.ok_or_else(|| TokenFault::Dead("its only token has expired".into()))?);
        let (credentials, oauth) = (&self.credentials, self.credentials.oauth(&party));
        let extras = credentials.resource(&party).into_iter().chain(credentials.repeated_id(&party));
        let request = extras
            .fold(oauth.exchange_refresh_token(&token), |request, (name, value)| request.add_extra_param(name, value));
        let reply = request.request_async(&TokenEndpoint(&credentials.http)).await;
        let mut fresh = self.credentials.tokens(party, reply, clock::now())?;
        // A server that does not rotate sends none back.
        fresh.refresh.get_or_insert(token.into_secret());
        Ok(fresh)
    }

    /// Takes up the stored tokens, and gives them with their fence.
    async fn load(&self) -> Result<(Arc<Tokens>, i64), Failure> {
        let row = sql("SELECT sealed, fence FROM connections WHERE id = $1 AND sealed IS NOT NULL").bind(&self.id);
        let row: Option<(String, i64)> = row.optional(&self.credentials.store.db).await.map_err(unavailable)?;
        let mut state = self.state.lock();
        (state.tokens, state.were_found) = (None, true);
        let (sealed, fence) = row.ok_or(Failure::NeedsConnecting)?;
        let tokens = self.credentials.store.unseal(&self.place(), &sealed).map_err(unavailable)?;
        Ok((state.tokens.insert(Arc::new(tokens)).clone(), fence))
    }

    /// Gives the tokens that it stored: none if newer ones are there, or the user has disconnected.
    async fn save(&self, renewal: &mut Renewal) -> db::Result<Option<Arc<Tokens>>> {
        let Some((tokens, lease)) = &renewal.unsaved else { return Ok(None) };
        let mut tx = self.credentials.store.db.begin().await?;
        let sealed = self.credentials.store.seal(&self.place(), tokens);
        let save = sql("UPDATE connections SET sealed = $2 WHERE id = $1 AND sealed IS NOT NULL");
        let is_saved = lease.claim_write(&mut tx).await? && save.bind(&self.id).bind(&sealed).run(&mut tx).await? == 1;
        tx.commit().await?;
        let saved = renewal.unsaved.take().filter(|_| is_saved).map(|(tokens, _)| Arc::new(tokens));
        let mut state = self.state.lock();
        (state.tokens, state.were_found, state.after_failed_refresh) = (saved.clone(), false, Backoff::default());
        Ok(saved)
    }

    /// The user's listing stays, so that their next call is told to connect again.
    async fn end(&self, lease: &Lease) -> db::Result<()> {
        let Store { db, audit, catalogs, .. } = &self.credentials.store;
        let mut tx = db.begin().await?;
        Area::Catalog.bump(&mut tx).await?;
        if !lease.claim_refusal(&mut tx).await? {
            drop(tx);
            lease.release(db).await;
            return Ok(());
        }
        let end = "UPDATE connections SET sealed = NULL WHERE id = $1
                   RETURNING (SELECT email FROM users WHERE users.id = user_id)";
        let (email,): (String,) = sql(end).bind(&self.id).one(&mut tx).await?;
        self.credentials.forget_client(&mut tx).await?;
        audit.commit_with(tx, self.credentials.store.event(clock::now(), "upstream.grant_ended", &email)).await?;
        catalogs.sync().await
    }

    fn place(&self) -> String {
        self.credentials.store.place(&self.user_id, &self.id)
    }
}

impl Tokens {
    fn access(&self) -> Token {
        self.access.as_str().into()
    }

    /// Without a refresh token, an access token is tried until the upstream refuses it.
    fn are_usable(&self, refused: Option<&Token>, now: Time) -> bool {
        (self.refresh.is_none() || !self.have_expired(now))
            && refused.is_none_or(|refused| refused.expose() != self.access)
    }

    fn are_due(&self, now: Time) -> bool {
        self.refresh.is_some() && self.renew_at.is_some_and(|due| due <= now.0)
    }

    fn are_good(&self, refused: Option<&Token>, now: Time) -> bool {
        self.are_usable(refused, now) && !self.are_due(now)
    }

    fn have_expired(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|end| end <= now.0)
    }
}

impl Backoff {
    fn is_waiting(&self) -> bool {
        self.0.is_some_and(|(began, length)| began.elapsed() < length)
    }

    /// Twice as long as the last wait, if that was recent.
    fn begin(&mut self) {
        if !self.is_waiting() {
            let recent = self.0.filter(|(began, _)| began.elapsed() < LONGEST_BACKOFF * 2);
            let length = recent.map_or(FIRST_BACKOFF, |(_, length)| (length * 2).min(LONGEST_BACKOFF));
            self.0 = Some((Instant::now(), length));
        }
    }
}

pub(super) fn unavailable(error: db::Error) -> Failure {
    tracing::error!(%error, "the database failed over an upstream's tokens");
    Failure::Database { was_sent: false }
}
