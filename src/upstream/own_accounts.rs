//! What can be done with a user's own account at an upstream, whichever way it was connected.

use std::time::Duration;

use http::StatusCode;
use tokio::time::timeout;

use super::backend::Fault;
use super::credentials::{ConnectError, Credentials, Revocation};
use super::{Failure, Health, Upstreams, catalog};
use crate::audit::Record;
use crate::cluster::Area;
use crate::config::KeyPlace;
use crate::crypto::{MASK, Token};
use crate::db::{self, Tx, sql};
use crate::identity::User;
use crate::mcp::Object;

const CHECK: Duration = Duration::from_secs(2);
const FIRST_LISTING: Duration = Duration::from_secs(5);

pub enum AccountState {
    NotConnected,
    Connected,
    /// The server no longer takes its token or key.
    Refused,
    /// It is connected, and calls fail for this cause.
    Failing(String),
}

impl Upstreams {
    pub fn takes_key(&self, name: &str) -> bool {
        matches!(self.credentials(name), Some(Credentials::Key(_)))
    }

    /// A REST service has no request that is sure to be harmless.
    pub fn tests_keys(&self, name: &str) -> bool {
        self.accounts(name).is_some_and(|accounts| accounts.remote.kind.api().is_none())
    }

    /// Stores a key once the server has listed its tools with it.
    pub async fn set_key(&self, name: &str, user: &User, key: &Token, record: Record) -> Result<(), ConnectError> {
        let accounts = self.accounts(name);
        let remote = &accounts.ok_or(ConnectError::Refused("the upstream has been removed"))?.remote;
        let (Some(Credentials::Key(store)), Some(place)) = (&remote.credentials, &remote.entry.settings.key) else {
            return Err(ConnectError::Refused("this upstream takes no key"));
        };
        let key = as_entered(key, place).map_err(ConnectError::Refused)?;
        let closed = remote.stopping.child_token();
        let (backend, closing) = (remote.kind.backend(&remote.signals(Some(&user.id)), &closed), closed.drop_guard());
        match backend.list(&Object::default(), Some(&key)).await {
            Ok(_) => drop(closing),
            Err(Fault::Rejected(rejection))
                if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&rejection.status) =>
            {
                return Err(ConnectError::KeyFailed(format!("{name} refused it, with HTTP {}", rejection.status)));
            }
            Err(fault) => {
                let cause = Failure::from(fault).to_string().replace(key.expose(), MASK);
                return Err(ConnectError::KeyFailed(format!("{name} did not work with it, since {cause}")));
            }
        }
        store.replace(self.db.begin().await?, user, &key.expose(), record).await?;
        self.await_listing(name, &user.id).await;
        Ok(())
    }

    /// After connecting, so that the editor finds the tools when the person turns back to it.
    pub async fn await_listing(&self, name: &str, user_id: &str) {
        let _ = timeout(FIRST_LISTING, self.settle(name, user_id)).await;
    }

    /// An HTTP server is asked now. A child is not started for this.
    pub async fn account_state(&self, name: &str, user_id: &str) -> AccountState {
        if self.needs_connecting(name, user_id) {
            return AccountState::NotConnected;
        }
        let Some(accounts) = self.accounts(name) else { return AccountState::NotConnected };
        let is_child = accounts.remote.program().is_some();
        let Some(account) = (if is_child { accounts.in_use_by(user_id) } else { accounts.of(user_id) }) else {
            return AccountState::Connected;
        };
        if !is_child {
            let asked = account.clone();
            let _ = timeout(CHECK, tokio::spawn(async move { asked.refresh().await })).await;
        }
        match (account.health(), account.last_refusal()) {
            _ if self.needs_connecting(name, user_id) => AccountState::NotConnected,
            (Health::NeedsConnecting, _) | (_, Some(StatusCode::UNAUTHORIZED)) => AccountState::Refused,
            (Health::Down { cause, .. }, _) => AccountState::Failing(cause),
            (_, Some(status)) => AccountState::Failing(format!("it answered your last call with HTTP {status}")),
            _ => AccountState::Connected,
        }
    }

    pub async fn disconnect(&self, name: &str, user: &User, record: Record) -> db::Result<()> {
        let mut tx = self.db.begin().await?;
        self.catalogs.forget(&mut tx, name, &user.id).await?;
        let revocation = self.revocation(&mut tx, name, Some(&user.id)).await?;
        let delete = sql("DELETE FROM connections WHERE upstream = $1 AND user_id = $2").bind(name).bind(&user.id);
        if delete.run(&mut tx).await? == 0 {
            return Ok(());
        }
        self.audit.commit_with(tx, record).await?;
        let synced = self.sync().await;
        if let Some(revocation) = revocation {
            revocation.send().await;
        }
        synced
    }

    /// Drops all of a user's accounts. Gives the upstreams' names, and what to revoke once `tx` is committed.
    pub async fn forget_user(&self, tx: &mut Tx, user: &User) -> db::Result<(Vec<String>, Vec<Revocation>)> {
        Area::Catalog.bump(tx).await?;
        let mut revocations = Vec::new();
        for name in self.names() {
            revocations.extend(self.revocation(tx, &name, Some(&user.id)).await?);
        }
        catalog::forget_listings_of(tx, &user.id).await?;
        let gone = sql("DELETE FROM connections WHERE user_id = $1 RETURNING upstream").bind(&user.id).all(tx).await?;
        Ok((gone.into_iter().map(|(name,)| name).collect(), revocations))
    }

    /// Of one user, or else of all. An API key has no standard way to be revoked.
    pub async fn revocation(&self, tx: &mut Tx, name: &str, user_id: Option<&str>) -> db::Result<Option<Revocation>> {
        let Some(Credentials::OAuth(oauth)) = self.credentials(name) else { return Ok(None) };
        oauth.revocation(tx, user_id).await.map(Some)
    }
}

/// Without the space or the header's prefix that may have been copied with it.
fn as_entered(key: &Token, place: &KeyPlace) -> Result<Token, &'static str> {
    let key = match (key.expose().trim(), place) {
        (key, KeyPlace::Header { prefix, .. }) => key.strip_prefix(prefix.as_str()).unwrap_or(key),
        (key, KeyPlace::Variable(_)) => key,
    };
    let is_key = (1..=4096).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic());
    is_key.then(|| key.into()).ok_or("a key has up to 4,096 characters, all ASCII, and no space")
}
