//! A person's change of their own password.

use std::sync::Arc;

use secrecy::SecretString;
use serde_json::json;

use super::commit::Committer;
use super::{By, Result, refused};
use crate::config::Config;
use crate::crypto::Token;
use crate::db::Db;
use crate::identity::{Identity, SignInError, User, own_password, users};

pub struct Passwords {
    pub(super) committer: Arc<Committer>,
    pub(super) config: Arc<Config>,
    pub(super) db: Db,
    pub(super) identity: Arc<Identity>,
}

impl Passwords {
    /// Signs out all their browsers, and returns a new session for this one.
    pub async fn change_password(
        &self,
        by: &By,
        user: &User,
        current: SecretString,
        new: SecretString,
    ) -> Result<Token> {
        let wrong = || refused("your current password is not right");
        let matched = self.identity.confirm_password(user, current).await.map_err(|error| match error {
            SignInError::Throttled(wait) => {
                refused(format!("too many wrong passwords; wait {} seconds", wait.as_secs() + 1))
            }
            SignInError::Db(error) => error.into(),
            SignInError::Busy => refused("too many people are signing in; try again in a moment"),
            SignInError::Wrong => wrong(),
        })?;
        let new = super::people::hash(&self.config, new).await?;
        let mut tx = self.db.begin().await?;
        if !own_password::is_still(&mut tx, user, &matched).await? {
            return Err(wrong());
        }
        users::set_password(&mut tx, user, Some(&new)).await?;
        let session = self.identity.start_session(&mut tx, &user.id, by.now).await?;
        self.committer.commit(tx, by.event("user.password_changed", json!({ "user": user.email }))).await?;
        Ok(session)
    }
}
