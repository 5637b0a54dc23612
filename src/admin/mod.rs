//! Each administrative change, once, for every door. A change and its record commit together.

mod access;
mod boards;
mod explain;
mod keys;
mod onboarding;
mod password;
mod people;
mod replay;
mod rules;
mod tokens;
mod tools;
mod upstreams;
mod warnings;

use std::sync::Arc;

use serde_json::Value;

use crate::audit::{Audit, Record};
use crate::cluster::Cluster;
use crate::config::Config;
use crate::crypto::Keys;
use crate::db::{self, Db, Tx};
use crate::identity::{Identity, User, users};
use crate::policy::Policies;
use crate::upstream::Upstreams;
use crate::util::clock::Time;

pub use explain::Explanation;
pub use people::Change;
pub use rules::Trial;
pub use tokens::{Listed as ListedGrant, Reach};
pub use tools::{Seen, Selection, ToolFilter, ToolPage, ToolView};
pub use upstreams::{DefinedIn, UpstreamAuth, UpstreamDraft, UpstreamSettings, UpstreamView};

pub struct Admin {
    pub config: Arc<Config>,
    pub db: Db,
    pub cluster: Cluster,
    pub keys: Keys,
    pub audit: Audit,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub upstreams: Arc<Upstreams>,
}

/// Who makes a change, through which door, and when. The door has checked that they may.
#[derive(Clone)]
pub struct By {
    /// `None` on the command line.
    pub email: Option<String>,
    pub door: String,
    pub now: Time,
}

impl By {
    pub fn command_line(now: Time) -> By {
        By { email: None, door: "command line".into(), now }
    }

    /// `detail` has what was changed, with its `before` and `after`.
    fn event(&self, name: &str, detail: Value) -> Record {
        Record::event(self.now, name, self.email.as_deref(), detail).through(&self.door)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Tells the person why, and nothing was changed.
    #[error("{0}")]
    Refused(String),
    /// What was named does not exist.
    #[error("{0}")]
    Missing(String),
    #[error("the database failed: {0}")]
    Db(db::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<db::Error> for Error {
    fn from(error: db::Error) -> Error {
        Error::Db(error)
    }
}

fn refused(message: impl Into<String>) -> Error {
    Error::Refused(message.into())
}

/// For a change that was made from a view which is out of date.
fn conflict(what: &str) -> Error {
    refused(format!("someone has changed {what} since you opened it; look again before you change it"))
}

impl Admin {
    pub async fn user(&self, email: &str) -> Result<User> {
        users::find(&self.db, email).await?.ok_or_else(|| Error::Missing(format!("there is no user {email:?}")))
    }

    /// A page or the API shows at once what was just changed through another replica.
    pub async fn catch_up(&self) -> db::Result<()> {
        self.cluster.catch_up(async { tokio::try_join!(self.policies.sync(), self.upstreams.sync()).map(drop) }).await
    }

    /// Commits a change with its record. It is in force in this process at once, and elsewhere within a second.
    async fn commit(&self, tx: Tx, event: Record) -> Result<()> {
        self.audit.commit_with(tx, event).await?;
        // The change stands even if these fail, and the timer tries them again.
        let _ = tokio::join!(self.identity.sync(), self.policies.sync(), self.upstreams.sync());
        Ok(())
    }
}
