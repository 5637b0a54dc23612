//! How each upstream is doing, and asking for a fresh look.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::remote::{Accounts, WHEN_UP};
use super::{Health, Upstreams};

/// How long a call waits for an upstream's first listing, and for one that needs a child or a token first.
const FIRST_LISTING: Duration = Duration::from_secs(2);
const SLOW_FIRST_LISTING: Duration = Duration::from_secs(30);

impl Upstreams {
    /// As one user finds it.
    pub fn health(&self, name: &str, user_id: &str) -> Health {
        match self.remotes.get(name) {
            Some(accounts) => accounts.of(user_id).map_or(Health::NeedsConnecting, |account| account.health()),
            None => Health::Up,
        }
    }

    pub fn needs_connecting(&self, name: &str, user_id: &str) -> bool {
        self.credentials(name).is_some() && self.catalog().connection(name, user_id).is_none()
    }

    /// Waits a while for an upstream that has not answered yet, or has just been connected.
    pub async fn settle(&self, name: &str, user_id: &str) {
        if let Some(accounts) = self.remotes.get(name)
            && let Some(account) = accounts.of(user_id)
        {
            let is_slow = accounts.remote.program().is_some() || accounts.shared.is_none();
            let patience = if is_slow { SLOW_FIRST_LISTING } else { FIRST_LISTING };
            let _ = timeout(patience.min(accounts.remote.settings.timeout), account.settled()).await;
        }
    }

    /// A caller has named something that is not in the listing, which may be out of date.
    pub fn doubt(&self, name: &str, user_id: &str) {
        self.account(name, user_id).inspect(|account| account.doubt(Duration::from_secs(1)));
    }

    /// A user is active, so the listings of their own accounts are worth keeping current.
    pub fn refresh_for(&self, user_id: &str) {
        let personal = self.remotes.values().filter(|accounts| accounts.shared.is_none());
        personal.filter_map(|accounts| accounts.of(user_id)).for_each(|account| account.doubt(WHEN_UP));
    }

    /// For commands: one look at each upstream that is `wanted`, with no user's credentials.
    pub async fn probe(&self, wanted: impl Fn(&str) -> bool, patience: Duration) -> Vec<(&str, Health)> {
        let probes = self.names().filter(|name| wanted(name)).map(|name| async move {
            let Some(accounts) = self.remotes.get(name) else { return (name, Health::Up) };
            // A child has to start first.
            let patience = if accounts.remote.program().is_some() { patience * 4 } else { patience };
            (
                name,
                timeout(patience, self.probe_one(accounts))
                    .await
                    .unwrap_or_else(|_| down("it did not answer in time".into())),
            )
        });
        join_all(probes).await
    }

    async fn probe_one(&self, accounts: &Accounts) -> Health {
        let (remote, shared) = (&accounts.remote, &accounts.shared);
        match (shared, remote.dialer.http()) {
            (Some(account), _) => {
                account.look().await;
                account.health()
            }
            (None, Some(server)) if let Err(failure) = server.challenge().await => down(failure.to_string()),
            (None, _) if self.catalog().connected_users(&remote.name) == 0 => Health::NeedsConnecting,
            (None, _) => Health::Up,
        }
    }
}

fn down(cause: String) -> Health {
    Health::Down { cause, hangs: false }
}
