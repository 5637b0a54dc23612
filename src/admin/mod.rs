//! Each administrative change, once, for every door. A change and its record commit together.

mod onboarding;
mod people;
mod rules;
mod tokens;

use std::sync::Arc;

use crate::audit::Audit;
use crate::config::Config;
use crate::db::{self, Db};
use crate::identity::{Identity, User, users};
use crate::upstream::Upstreams;

pub use rules::Selection;

pub struct Admin {
    pub config: Arc<Config>,
    pub db: Db,
    pub audit: Audit,
    pub identity: Arc<Identity>,
    pub upstreams: Arc<Upstreams>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Tells the person why, and nothing was changed.
    #[error("{0}")]
    Refused(String),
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

impl Admin {
    async fn user(&self, email: &str) -> Result<User> {
        users::find(&self.db, email).await?.ok_or_else(|| refused(format!("there is no user {email:?}")))
    }
}
