//! Each administrative change, once, for every door. A change and its record commit together.

mod boards;
mod catch_up;
mod commit;
mod ends;
mod explain;
mod keys;
mod onboarding;
mod password;
mod people;
mod policy;
mod recipes;
mod replay;
mod services;
mod tokens;
mod tools;
mod upstreams;
mod warnings;
mod wiring;

use std::sync::Arc;

use serde_json::Value;

pub use catch_up::catch_up;
pub use ends::{SOON, Until};
pub use explain::Explanation;
pub use people::{Change, Grantee};
pub use policy::{PolicyAdmin, Trial};
pub use recipes::Recipe;
pub use services::{Service, ServiceCredentials};
pub use tokens::{Listed as ListedGrant, Reach};
pub use tools::{Seen, Selection, ToolAdmin, ToolFilter, ToolPage, ToolView};
pub use upstreams::{BAD_ADDRESS, DefinedIn, UpstreamAuth, UpstreamDraft, UpstreamSettings, UpstreamView};
pub use wiring::Dependencies;

use crate::audit::Record;
use crate::db;
use crate::upstream::credentials::ConnectError;
use crate::util::clock::Time;

/// A part for each subject. Each holds only what it needs, and lends none of it out.
pub struct Admin {
    pub people: people::People,
    pub services: services::Services,
    pub ends: ends::Ends,
    pub passwords: password::Passwords,
    pub onboarding: onboarding::Onboarding,
    pub tokens: tokens::Tokens,
    pub keys: keys::KeyAdmin,
    pub boards: boards::BoardAdmin,
    pub policy: Arc<PolicyAdmin>,
    pub explainer: explain::Explainer,
    pub tools: tools::ToolAdmin,
    pub tool_views: tools::ToolViews,
    pub upstreams: upstreams::UpstreamAdmin,
    pub upstream_views: upstreams::UpstreamViews,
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

impl From<ConnectError> for Error {
    fn from(error: ConnectError) -> Error {
        match error {
            ConnectError::Db(error) => Error::Db(error),
            other => refused(other.to_string()),
        }
    }
}

fn refused(message: impl Into<String>) -> Error {
    Error::Refused(message.into())
}

/// For a change that was made from a view which is out of date.
fn conflict(what: &str) -> Error {
    refused(format!("someone has changed {what} since you opened it; look again before you change it"))
}
