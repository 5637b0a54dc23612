//! Where the token comes from, and how one renewal serves every request and bridge that needs it.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use http::HeaderValue;
use tokio::sync::Mutex;
use url::Url;

use super::oauth;
use super::token_file::TokenFile;
use crate::util::output;

const VARIABLE: &str = "POSTERN_TOKEN";

pub enum Credentials {
    Given(HeaderValue),
    Saved(Arc<Account>),
}

pub struct Account {
    url: Url,
    file: TokenFile,
    /// Held during a renewal. It keeps the latest failure, for those who were waiting.
    turn: Mutex<Option<(Instant, String)>>,
}

/// A 401: what was sent, and the `WWW-Authenticate` that came back.
pub struct Refused {
    pub bearer: Option<HeaderValue>,
    pub challenge: Option<String>,
}

#[derive(Clone, Copy)]
enum Renewal {
    Refresh,
    SignIn,
}

impl Credentials {
    pub fn for_endpoint(url: &Url) -> Result<Credentials> {
        Ok(match std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().trim() {
            "" => {
                let account = Account { url: url.clone(), file: TokenFile::for_endpoint(url)?, turn: Mutex::default() };
                Credentials::Saved(Arc::new(account))
            }
            token => Credentials::Given(bearer(token).with_context(|| format!("{VARIABLE} is not a token"))?),
        })
    }

    /// The file is read each time, since another bridge may have renewed it.
    pub fn current(&self) -> Option<HeaderValue> {
        match self {
            Credentials::Given(bearer) => Some(bearer.clone()),
            Credentials::Saved(account) => account.current(),
        }
    }

    /// The account to renew after a 401.
    pub fn account(&self) -> Result<&Arc<Account>> {
        match self {
            Credentials::Given(_) => {
                bail!("the server refused {VARIABLE} (HTTP 401); set a live token, or unset it to sign in")
            }
            Credentials::Saved(account) => Ok(account),
        }
    }
}

impl Account {
    /// `None` when only signing in will do.
    pub async fn refresh(self: &Arc<Self>, refused: Refused) -> Result<Option<HeaderValue>> {
        self.in_turn(Renewal::Refresh, refused).await
    }

    pub async fn sign_in(self: &Arc<Self>, refused: Refused) -> Result<Option<HeaderValue>> {
        self.in_turn(Renewal::SignIn, refused).await
    }

    fn current(&self) -> Option<HeaderValue> {
        bearer(&self.file.load()?.access_token()?)
    }

    async fn in_turn(self: &Arc<Self>, renewal: Renewal, refused: Refused) -> Result<Option<HeaderValue>> {
        let (account, asked) = (self.clone(), Instant::now());
        // A task of its own: a cancelled request must not lose a rotated token or strand the browser.
        let task = tokio::spawn(async move {
            let mut failure = account.turn.lock().await;
            if let Some((_, cause)) = failure.as_ref().filter(|(failed, _)| *failed > asked) {
                return Err(anyhow!("{cause}"));
            }
            let renewed = account.renew(renewal, refused).await.context("cannot sign in");
            renewed.inspect_err(|error| *failure = Some((Instant::now(), output::one_line(error))))
        });
        task.await?
    }

    async fn renew(&self, renewal: Renewal, refused: Refused) -> Result<Option<HeaderValue>> {
        let locked = self.file.lock().await?;
        if let Some(newer) = self.current().filter(|current| Some(current) != refused.bearer.as_ref()) {
            return Ok(Some(newer));
        }
        let challenge = refused.challenge.as_deref();
        let renewed = match (renewal, self.file.load()) {
            (Renewal::Refresh, Some(saved)) => oauth::refresh(&self.url, challenge, saved).await?,
            (Renewal::Refresh, None) => None,
            (Renewal::SignIn, _) => Some(oauth::sign_in(&self.url, challenge).await?),
        };
        let Some(saved) = renewed else { return Ok(None) };
        locked.save(&saved)?;
        Ok(saved.access_token().as_deref().and_then(bearer))
    }
}

fn bearer(token: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {token}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}
