//! What the one-time links do: create the first admin, and accept an invitation.

use std::sync::Arc;

use secrecy::SecretString;
use serde_json::json;

use super::commit::{Admins, Committer};
use super::{Result, people, refused};
use crate::audit::{Audit, Record};
use crate::config::Config;
use crate::crypto::Token;
use crate::db::{Db, Tx};
use crate::identity::password::PasswordHash;
use crate::identity::{Identity, User, links, members, users};
use crate::policy::ADMIN;
use crate::util::clock::Time;

const USED: &str = "this link has been used";

pub struct Onboarding {
    pub(super) committer: Arc<Committer>,
    pub(super) config: Arc<Config>,
    pub(super) db: Db,
    pub(super) audit: Audit,
    pub(super) identity: Arc<Identity>,
}

impl Onboarding {
    /// `None` once there is an admin.
    pub async fn setup_link(&self, now: Time) -> Result<Option<String>> {
        if members::has_admin(&self.db).await? {
            return Ok(None);
        }
        let mut tx = self.db.begin().await?;
        let token = links::create(&mut tx, None, false, now + self.config.lifetimes.invitation.0).await?;
        tx.commit().await?;
        Ok(Some(format!("{}/setup/{}", self.config.public_url(), token.expose())))
    }

    /// `link` has been found open. Returns a browser session.
    pub async fn create_first_admin(
        &self,
        link: &Token,
        email: &str,
        password: SecretString,
        now: Time,
    ) -> Result<Token> {
        let password = people::hash(&self.config, password).await?;
        let (tx, user) = self.begin_first_admin(email, now).await?;
        self.welcome(tx, link, &user, &password, "user.first_admin", now).await
    }

    /// The same without a password, for an admin who will sign in through the identity provider.
    pub async fn name_first_admin(&self, link: &Token, email: &str, now: Time) -> Result<()> {
        let (mut tx, user) = self.begin_first_admin(email, now).await?;
        if self.config.oidc.as_ref().is_some_and(|oidc| !oidc.allows(&user.email)) {
            return Err(refused(format!("the domain of {} is not in `oidc.allowed_domains`", user.email)));
        }
        if !links::spend(&mut tx, link).await? {
            return Err(refused(USED));
        }
        self.committer
            .commit(tx, Record::event(now, "user.first_admin", Some(&user.email), json!({ "user": user.email })))
            .await
    }

    async fn begin_first_admin(&self, email: &str, now: Time) -> Result<(Tx, User)> {
        let (mut tx, admins) = self.committer.begin_access_change().await?;
        if admins != Admins::None {
            return Err(refused(USED));
        }
        let user = people::create(&mut tx, email, &[ADMIN.to_owned()], now).await?;
        Ok((tx, user))
    }

    /// `link` has been found to invite `user`. Returns a browser session.
    pub async fn accept_invitation(
        &self,
        link: &Token,
        user: &User,
        password: SecretString,
        now: Time,
    ) -> Result<Token> {
        let password = people::hash(&self.config, password).await?;
        // Takes the lock that a reset takes first, so that the two cannot deadlock.
        let (tx, _) = self.committer.begin_access_change().await?;
        self.welcome(tx, link, user, &password, "user.password_set", now).await
    }

    async fn welcome(
        &self,
        mut tx: Tx,
        link: &Token,
        user: &User,
        password: &PasswordHash,
        event: &str,
        now: Time,
    ) -> Result<Token> {
        if !links::spend(&mut tx, link).await? {
            return Err(refused(USED));
        }
        users::set_password(&mut tx, user, Some(password)).await?;
        let session = self.identity.start_session(&mut tx, &user.id, now).await?;
        self.audit.commit_with(tx, Record::event(now, event, Some(&user.email), json!({ "user": user.email }))).await?;
        Ok(session)
    }
}
