//! One user's tokens at one upstream. They are refreshed once however many calls and replicas race,
//! because a replayed refresh token can end the grant, and are stored before they are used.

use std::sync::Arc;
use std::time::{Duration, Instant};

use oauth2::RefreshToken;
use tokio::sync::Mutex;

use super::Credentials;
use super::client::{TokenFault, Tokens};
use crate::clock::{self, Time};
use crate::db::{self, Area, Survives, sql};
use crate::secret::Token;
use crate::upstream::Failure;

/// Time to ask the authorization server and to store its answer.
const LEASE: Duration = Duration::from_secs(25);
const TIME_TO_SAVE: Duration = Duration::from_secs(1);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

pub struct Connection {
    pub id: String,
    user_id: String,
    credentials: Arc<Credentials>,
    held: Arc<Mutex<Held>>,
}

#[derive(Default)]
struct Held {
    tokens: Option<Tokens>,
    /// The database failed after a refresh. These are the only good tokens, so they are kept.
    is_unsaved: bool,
    /// They were found stored, and may be old, where a refresh gives new ones.
    were_found: bool,
    last_failure: Option<(Instant, Failure)>,
}

impl Connection {
    pub fn new(credentials: Arc<Credentials>, user_id: &str, id: &str) -> Connection {
        Connection { id: id.to_owned(), user_id: user_id.to_owned(), credentials, held: Arc::default() }
    }

    /// An access token, other than the one that the upstream has just `refused`.
    pub async fn token(self: &Arc<Self>, refused: Option<&Token>) -> Result<Token, Failure> {
        let arrived = Instant::now();
        let mut held = self.held.clone().lock_owned().await;
        if let Some(tokens) =
            held.tokens.as_ref().filter(|tokens| !held.is_unsaved && tokens.are_good(refused, clock::now()))
        {
            return Ok(tokens.access.as_str().into());
        }
        if let Some((_, failure)) = held.last_failure.as_ref().filter(|(at, _)| *at > arrived) {
            return Err(failure.clone());
        }
        // On a task of its own: a refresh that was dropped halfway would lose the new tokens.
        let (connection, refused) = (self.clone(), refused.cloned());
        let renewal = self.credentials.tasks.spawn(async move {
            let was_unsaved = held.is_unsaved;
            let renewed = connection.renew(&mut held, refused.as_ref()).await;
            if held.is_unsaved && !was_unsaved {
                tokio::spawn(connection.keep_saving());
            }
            held.last_failure = renewed.clone().err().map(|failure| (Instant::now(), failure));
            renewed
        });
        renewal.await.unwrap_or_else(|_| Err(Failure::NotRun("its token could not be renewed".into())))
    }

    /// Whether a refresh is still worth trying after the upstream has refused the last token given out.
    pub async fn is_unrefreshed(&self) -> bool {
        self.held.lock().await.were_found
    }

    /// The upstream has refused a token that was just renewed.
    pub async fn give_up(&self, refused: Option<&Token>) -> Failure {
        let mut held = self.held.lock().await;
        let (stored, sealed) = match self.load().await {
            Ok(stored) => stored.unzip(),
            Err(error) => return unavailable(error),
        };
        let is_other = |tokens: &Tokens| refused.is_some_and(|refused| refused.expose() != tokens.access);
        if held.tokens.iter().chain(&stored).any(is_other) {
            return Failure::NotRun("it refused a token that has since been replaced".into());
        }
        self.end(&mut held, sealed.as_deref().unwrap_or_default()).await
    }

    async fn renew(&self, held: &mut Held, refused: Option<&Token>) -> Result<Token, Failure> {
        self.save(held).await?;
        let arrived = clock::now();
        let (tokens, sealed) = loop {
            let (tokens, sealed) = self.load().await.map_err(unavailable)?.ok_or(Failure::NeedsConnecting)?;
            if tokens.are_good(refused, clock::now()) {
                held.were_found = true;
                return Ok(held.tokens.insert(tokens).access.as_str().into());
            }
            if self.claim(&sealed, arrived, clock::now()).await.map_err(unavailable)? {
                break (tokens, sealed);
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        };
        let fresh = match self.refresh(tokens).await {
            Ok(fresh) => fresh,
            Err(TokenFault::Dead) => return Err(self.end(held, &sealed).await),
            Err(TokenFault::Passing(cause)) => {
                let release = sql("UPDATE connections SET refreshing_until = 0 WHERE id = $1 AND sealed = $2");
                let _ =
                    release.bind(&self.id).bind(&sealed).commit(&self.credentials.db, Survives::KilledProcess).await;
                return Err(Failure::NotRun(cause));
            }
        };
        let access = fresh.access.as_str().into();
        (held.tokens, held.is_unsaved, held.were_found) = (Some(fresh), true, false);
        self.save(held).await.map(|()| access)
    }

    /// Takes the right to refresh, unless someone has it or has just used it.
    async fn claim(&self, sealed: &str, arrived: Time, now: Time) -> db::Result<bool> {
        // A lease may have run out while the database was away. Its holder then needs a moment to save.
        let lapsed = if now.since(arrived) < TIME_TO_SAVE { Time(0) } else { now };
        let claim = sql(
            "UPDATE connections SET refreshing_until = $4 WHERE id = $1 AND sealed = $2 AND refreshing_until <= $3",
        );
        let claim = claim.bind(&self.id).bind(sealed).bind(lapsed).bind(now + LEASE);
        Ok(claim.commit(&self.credentials.db, Survives::KilledProcess).await? == 1)
    }

    /// Without waiting for the next call, which may go to a replica that has only the spent refresh token.
    async fn keep_saving(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LOOK_AGAIN * 4).await;
            if !matches!(self.save(&mut *self.held.lock().await).await, Err(Failure::Database { .. })) {
                return;
            }
        }
    }

    async fn refresh(&self, Tokens { party, refresh, .. }: Tokens) -> Result<Tokens, TokenFault> {
        let (oauth, token) = (self.credentials.oauth(&party), RefreshToken::new(refresh.ok_or(TokenFault::Dead)?));
        let request = oauth.exchange_refresh_token(&token).add_extra_param("resource", &party.resource);
        let reply = request.request_async(&self.credentials.http).await;
        let mut fresh = self.credentials.tokens(party, reply, clock::now())?;
        // A server that does not rotate sends none back.
        fresh.refresh.get_or_insert(token.into_secret());
        Ok(fresh)
    }

    /// Also gives them as they are stored.
    async fn load(&self) -> db::Result<Option<(Tokens, String)>> {
        let row = sql("SELECT sealed FROM connections WHERE id = $1 AND sealed IS NOT NULL").bind(&self.id);
        let Some((sealed,)) = row.optional::<(String,)>(&self.credentials.db).await? else { return Ok(None) };
        Ok(Some((self.credentials.unseal(&self.credentials.place(&self.user_id, &self.id), &sealed)?, sealed)))
    }

    /// Fails if the user has disconnected, or connected anew, in the meantime.
    async fn save(&self, held: &mut Held) -> Result<(), Failure> {
        let Some(tokens) = held.tokens.as_ref().filter(|_| held.is_unsaved) else { return Ok(()) };
        let sealed = self.credentials.seal(&self.credentials.place(&self.user_id, &self.id), tokens);
        let save = sql("UPDATE connections SET sealed = $2, refreshing_until = 0 WHERE id = $1 AND sealed IS NOT NULL");
        let saved = save.bind(&self.id).bind(&sealed).commit(&self.credentials.db, Survives::PowerLoss).await;
        if saved.map_err(unavailable)? == 0 {
            *held = Held::default();
            return Err(Failure::NeedsConnecting);
        }
        held.is_unsaved = false;
        Ok(())
    }

    /// Ends the tokens stored as `sealed`. The user's listing stays, so that their next call is told to connect again.
    async fn end(&self, held: &mut Held, sealed: &str) -> Failure {
        let Credentials { db, audit, catalogs, .. } = &*self.credentials;
        let ended = async {
            let mut tx = db.begin().await?;
            Area::Catalog.bump(&mut tx).await?;
            let end = "UPDATE connections SET sealed = NULL WHERE id = $1 AND sealed = $2
                       RETURNING (SELECT email FROM users WHERE users.id = user_id)";
            let Some((email,)) = sql(end).bind(&self.id).bind(sealed).optional::<(String,)>(&mut tx).await? else {
                drop(tx);
                let replaced = Failure::NotRun("its token was replaced while it was being renewed".into());
                return Ok(if self.load().await?.is_some() { replaced } else { Failure::NeedsConnecting });
            };
            self.credentials.forget_client(&mut tx).await?;
            audit.commit_with(tx, self.credentials.event(clock::now(), "upstream.grant_ended", &email)).await?;
            catalogs.sync().await.map(|()| Failure::NeedsConnecting)
        };
        *held = Held::default();
        ended.await.unwrap_or_else(unavailable)
    }
}

impl Tokens {
    /// Without a refresh token, an access token is tried until the upstream refuses it.
    fn are_good(&self, refused: Option<&Token>, now: Time) -> bool {
        let is_due = self.refresh.is_some() && self.renew_at.is_some_and(|due| due <= now.0);
        !is_due && refused.is_none_or(|refused| refused.expose() != self.access)
    }
}

fn unavailable(error: db::Error) -> Failure {
    tracing::error!(%error, "the database failed over an upstream's tokens");
    Failure::Database { was_sent: false }
}
