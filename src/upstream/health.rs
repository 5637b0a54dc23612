//! How each upstream is doing, and asking for a refresh.

use std::time::Duration;

use futures_util::future::join_all;
use http::StatusCode;
use serde::Serialize;
use tokio::time::timeout;

use super::credentials::Credentials;
use super::remote::{Accounts, WHEN_UP};
use super::{Health, Upstreams};

/// How long a call waits for an upstream's first listing, and for one that needs a child or a token first.
const FIRST_LISTING: Duration = Duration::from_secs(2);
const SLOW_FIRST_LISTING: Duration = Duration::from_secs(30);
const TEST: Duration = Duration::from_secs(20);

pub const OFFERS_OAUTH: &str = "It offers OAuth. Have each person connect their own account, or give it a valid token as \
                            the header `Authorization: Bearer TOKEN`.";
const WANTS_TOKEN: &str = "It wants credentials. Give it a valid token as a header, usually `Authorization: Bearer \
                           TOKEN`, or use OAuth if people sign in to it.";
const WRONG_PATH: &str = "The right URL is the one that an editor would be given, and often ends in `/mcp` or `/sse`.";

/// What a server said when it was asked just now.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Tested {
    pub health: Health,
    /// How many it listed, if it did.
    pub tools: Option<usize>,
    /// What to try, if its HTTP status tells.
    pub hint: Option<&'static str>,
}

impl Upstreams {
    /// As one user finds it.
    pub fn health(&self, name: &str, user_id: &str) -> Health {
        match self.remotes.load().get(name) {
            Some(accounts) => accounts.of(user_id).map_or(Health::NeedsConnecting, |account| account.health()),
            None => Health::Up,
        }
    }

    /// As last seen, for no user in particular.
    pub fn overall_health(&self, name: &str) -> Health {
        match self.accounts(name).map(|accounts| accounts.lister.clone()) {
            Some(Some(account)) => account.health(),
            Some(None) if self.catalog().connected_users(name) == 0 => Health::NeedsConnecting,
            _ => Health::Up,
        }
    }

    pub fn needs_connecting(&self, name: &str, user_id: &str) -> bool {
        self.credentials(name).is_some() && self.catalog().connection(name, user_id).is_none()
    }

    /// The scope without which the upstream lists nothing to this user.
    pub fn missing_scope(&self, name: &str, user_id: &str) -> Option<String> {
        self.accounts(name)?.in_use_by(user_id)?.missing_scope.lock().clone()
    }

    /// Waits a while for an upstream that has not answered yet, or has just been connected.
    pub async fn settle(&self, name: &str, user_id: &str) {
        if let Some(accounts) = self.accounts(name)
            && let Some(account) = accounts.of(user_id)
        {
            let remote = &accounts.remote;
            let is_slow = remote.program().is_some() || remote.kind.api().is_some() || accounts.shared.is_none();
            let max_wait = if is_slow { SLOW_FIRST_LISTING } else { FIRST_LISTING };
            let account = accounts.lister.clone().filter(|_| remote.kind.api().is_some()).unwrap_or(account);
            let _ = timeout(max_wait.min(remote.entry.settings.timeout), account.settled()).await;
        }
    }

    /// A caller has named something that is not in the listing, which may be out of date.
    pub fn mark_stale(&self, name: &str, user_id: &str) {
        let Some(accounts) = self.accounts(name) else { return };
        let account = if accounts.remote.kind.api().is_some() { accounts.lister.clone() } else { accounts.of(user_id) };
        account.inspect(|account| account.mark_stale(Duration::from_secs(1)));
    }

    /// A user is active, so the listings of their own accounts are worth keeping current.
    pub fn refresh_for(&self, user_id: &str) {
        let remotes = self.remotes.load();
        let personal = remotes.values().filter(|accounts| accounts.lister.is_none());
        // A child is not kept running just to list.
        let personal = personal.filter(|accounts| accounts.remote.program().is_none());
        personal.filter_map(|accounts| accounts.of(user_id)).for_each(|account| account.mark_stale(WHEN_UP));
    }

    /// For commands: one refresh of each upstream that is `wanted`, with no user's credentials.
    pub async fn probe(&self, wanted: impl Fn(&str) -> bool, max_wait: Duration) -> Vec<(String, Health)> {
        let probes = self.names().filter(|name| wanted(name)).map(|name| async move {
            let Some(accounts) = self.accounts(&name) else { return (name, Health::Up) };
            // A child has to start first, and a document may be large.
            let is_slow = accounts.remote.program().is_some() || accounts.remote.kind.api().is_some();
            let max_wait = if is_slow { max_wait * 4 } else { max_wait };
            (name, timeout(max_wait, self.probe_one(&accounts)).await.unwrap_or_else(|_| late()))
        });
        join_all(probes).await
    }

    async fn probe_one(&self, accounts: &Accounts) -> Health {
        let remote = &accounts.remote;
        remote.kind.api().inspect(|api| api.doubt());
        match (&accounts.lister, remote.kind.http()) {
            (Some(account), _) => {
                account.refresh().await;
                account.health()
            }
            (None, Some(server)) if let Err(failure) = server.challenge().await => down(failure.to_string()),
            (None, _) => self.overall_health(&remote.entry.name),
        }
    }

    /// For an admin: asks the server now, through their own account if it takes one and they have one.
    pub async fn test(&self, name: &str, user_id: &str) -> Tested {
        let mut tested = Tested { health: Health::Up, tools: None, hint: None };
        if let Some(accounts) = self.accounts(name) {
            let remote = &accounts.remote;
            let api = remote.kind.api().inspect(|api| api.doubt());
            let ask = async {
                match (accounts.lister.clone().or_else(|| accounts.of(user_id)), &remote.credentials) {
                    (_, Some(Credentials::OAuth(oauth)))
                        if api.is_some()
                            && let Err(cause) = oauth.check().await =>
                    {
                        down(cause)
                    }
                    (Some(account), _) => {
                        account.refresh().await;
                        account.health()
                    }
                    (None, Some(Credentials::OAuth(oauth))) if let Err(cause) = oauth.check().await => down(cause),
                    (None, Some(Credentials::Key(_)))
                        if let Some(server) = remote.kind.http()
                            && let Err(failure) = server.challenge().await =>
                    {
                        down(failure.to_string())
                    }
                    (None, _) => Health::NeedsConnecting,
                }
            };
            tested.health = timeout(TEST, ask).await.unwrap_or_else(|_| late());
            if let (Health::Down { hangs: false, .. }, None, Some(server)) =
                (&tested.health, &remote.credentials, remote.kind.http().filter(|_| api.is_none()))
                && let Ok(Ok((status, challenge))) = timeout(FIRST_LISTING, server.challenge()).await
            {
                tested.hint = match status {
                    StatusCode::UNAUTHORIZED if challenge.contains("resource_metadata") => Some(OFFERS_OAUTH),
                    StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Some(WANTS_TOKEN),
                    StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => Some(WRONG_PATH),
                    _ => None,
                };
            }
        }
        tested.tools = (tested.health == Health::Up).then(|| self.catalog().view(user_id, Some(name)).tools().count());
        tested
    }
}

fn down(cause: String) -> Health {
    Health::Down { cause, hangs: false }
}

fn late() -> Health {
    Health::Down { cause: "it did not answer in time".into(), hangs: true }
}
