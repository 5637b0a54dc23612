//! Each user's own account at an upstream: by OAuth, with Postern as the client, or by an API key. All is stored sealed.

mod client;
mod connect;
mod connection;
mod discovery;
mod key;
mod registration;
mod revoke;
mod store;

use std::sync::Arc;

use tokio_util::task::TaskTracker;
use url::{Url, form_urlencoded};

pub use connect::Callback;
pub use connection::Connection;
pub use key::StoredKey;
pub use revoke::Revocation;
pub use store::Store;

use super::backend::http::HttpServer;
use crate::config::OAuthClient;
use crate::crypto::Signer;
use crate::db::{self, Tx, sql};
use crate::net::Guarded;
use crate::util::clock::Time;

#[derive(Clone)]
pub enum Credentials {
    OAuth(Arc<OAuth>),
    Key(Store),
}

impl Credentials {
    pub fn store(&self) -> &Store {
        match self {
            Credentials::OAuth(oauth) => &oauth.store,
            Credentials::Key(store) => store,
        }
    }

    pub fn oauth(&self) -> Option<&Arc<OAuth>> {
        match self {
            Credentials::OAuth(oauth) => Some(oauth),
            Credentials::Key(_) => None,
        }
    }
}

/// One upstream's OAuth.
pub struct OAuth {
    pub(super) store: Store,
    pub(super) url: Url,
    pub(super) server: HttpServer,
    pub(super) settings: OAuthClient,
    /// For every URL that the upstream's metadata names.
    pub(super) http: Guarded,
    /// `PUBLIC_URL/connect/UPSTREAM`. A callback of its own keeps one server from posing as another.
    pub(super) base: String,
    pub(super) tasks: TaskTracker,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The person's or their browser's doing.
    #[error("{0}")]
    Refused(&'static str),
    #[error("access was not granted: the server answered {0}")]
    NotGranted(String),
    #[error("{0}")]
    Upstream(String),
    #[error("the key was not stored: {0}")]
    KeyFailed(String),
    #[error(transparent)]
    Db(#[from] db::Error),
}

impl OAuth {
    /// Whether the server and its authorization server say all that connecting needs.
    pub(super) async fn check(&self) -> Result<(), String> {
        self.discover().await.map(drop)
    }

    fn redirect_uri(&self) -> String {
        format!("{}/callback", self.base)
    }
}

/// The page that begins a connection, for this user alone. `scope` is what the upstream has asked for besides.
pub fn connect_path(signer: &Signer, upstream: &str, user_id: &str, scope: Option<&str>) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("for", &signer.tag("connect", &signed(upstream, user_id, scope)));
    format!("/connect/{upstream}?{}", query.extend_pairs(scope.map(|scope| ("scope", scope))).finish())
}

pub fn is_connect_tag(signer: &Signer, tag: &str, upstream: &str, user_id: &str, scope: Option<&str>) -> bool {
    signer.is_tag(tag, "connect", &signed(upstream, user_id, scope))
}

fn signed(upstream: &str, user_id: &str, scope: Option<&str>) -> String {
    Vec::from_iter([upstream, user_id].into_iter().chain(scope)).join(" ")
}

/// In their order, and each once.
fn union(mut scopes: Vec<String>, more: impl IntoIterator<Item = String>) -> Vec<String> {
    for scope in more {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    scopes
}

/// Drops every user's account at an upstream, and Postern's own registration.
pub(super) async fn forget_all(tx: &mut Tx, upstream: &str) -> db::Result<()> {
    for forget in [
        "DELETE FROM connections WHERE upstream = $1",
        "DELETE FROM connect_attempts WHERE upstream = $1",
        "DELETE FROM upstream_clients WHERE redirect_uri LIKE '%/connect/' || $1 || '/callback'",
    ] {
        sql(forget).bind(upstream).run(tx).await?;
    }
    Ok(())
}

pub(super) async fn forget_source(tx: &mut Tx, source: &str) -> db::Result<()> {
    sql("DELETE FROM connections WHERE source = $1").bind(source).run(tx).await?;
    Ok(())
}

pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    sql("DELETE FROM connect_attempts WHERE expires_at < $1").bind(before).run(tx).await?;
    Ok(())
}
