//! One user's tokens at one upstream. They are refreshed once however many calls race, because a
//! replayed refresh token can end the grant, and are stored before they are used.

use std::sync::Arc;
use std::time::Instant;

use oauth2::RefreshToken;
use tokio::sync::Mutex;

use super::Credentials;
use super::client::{TokenFault, Tokens};
use crate::clock::{self, Time};
use crate::db::{self, Area, sql};
use crate::secret::Token;
use crate::upstream::Failure;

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
            let renewed = connection.renew(&mut held, refused.as_ref()).await;
            held.last_failure = renewed.clone().err().map(|failure| (Instant::now(), failure));
            renewed
        });
        renewal.await.unwrap_or_else(|_| Err(Failure::NotRun("its token could not be renewed".into())))
    }

    /// The upstream has refused a token that was just renewed.
    pub async fn give_up(&self, refused: Option<&Token>) -> Failure {
        let mut held = self.held.lock().await;
        if held.tokens.as_ref().is_some_and(|tokens| refused.is_some_and(|refused| refused.expose() != tokens.access)) {
            return Failure::NotRun("it refused a token that has since been replaced".into());
        }
        self.end(&mut held).await
    }

    async fn renew(&self, held: &mut Held, refused: Option<&Token>) -> Result<Token, Failure> {
        let mut tokens = match held.tokens.clone() {
            Some(tokens) => tokens,
            None => {
                held.tokens.insert(self.load().await.map_err(unavailable)?.ok_or(Failure::NeedsConnecting)?).clone()
            }
        };
        if !tokens.are_good(refused, clock::now()) {
            tokens = match self.refresh(tokens).await {
                Ok(fresh) => fresh,
                Err(TokenFault::Passing(cause)) => return Err(Failure::NotRun(cause)),
                Err(TokenFault::Dead) => return Err(self.end(held).await),
            };
            (held.tokens, held.is_unsaved) = (Some(tokens.clone()), true);
        }
        if held.is_unsaved {
            let is_connected = self.save(&tokens).await.map_err(unavailable)?;
            is_connected.then_some(()).ok_or(Failure::NeedsConnecting)?;
            held.is_unsaved = false;
        }
        Ok(tokens.access.as_str().into())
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

    async fn load(&self) -> db::Result<Option<Tokens>> {
        let row = sql("SELECT sealed FROM connections WHERE id = $1 AND sealed IS NOT NULL").bind(&self.id);
        let sealed: Option<(String,)> = row.optional(&self.credentials.db).await?;
        sealed
            .map(|(sealed,)| self.credentials.unseal(&self.credentials.place(&self.user_id, &self.id), &sealed))
            .transpose()
    }

    /// False if the user has disconnected, or connected anew, in the meantime.
    async fn save(&self, tokens: &Tokens) -> db::Result<bool> {
        let sealed = self.credentials.seal(&self.credentials.place(&self.user_id, &self.id), tokens);
        let mut tx = self.credentials.db.begin().await?;
        let saved =
            sql("UPDATE connections SET sealed = $2 WHERE id = $1").bind(&self.id).bind(&sealed).run(&mut tx).await?;
        tx.commit().await.map(|()| saved == 1)
    }

    /// The user's listing stays, so that their next call is told to connect again.
    async fn end(&self, held: &mut Held) -> Failure {
        let Credentials { db, audit, catalogs, .. } = &*self.credentials;
        let ended = async {
            let mut tx = db.begin().await?;
            Area::Catalog.bump(&mut tx).await?;
            let end = "UPDATE connections SET sealed = NULL WHERE id = $1 AND sealed IS NOT NULL
                       RETURNING (SELECT email FROM users WHERE users.id = user_id)";
            let Some((email,)) = sql(end).bind(&self.id).optional::<(String,)>(&mut tx).await? else {
                return Ok(());
            };
            self.credentials.forget_client(&mut tx).await?;
            audit.commit_with(tx, self.credentials.event(clock::now(), "upstream.grant_ended", &email)).await?;
            catalogs.sync().await
        };
        *held = Held::default();
        ended.await.map_or_else(unavailable, |()| Failure::NeedsConnecting)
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
