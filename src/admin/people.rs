//! Adding people, and changing what they may do.

use secrecy::SecretString;
use serde_json::json;

use super::{Admin, Result, refused};
use crate::audit::Record;
use crate::clock::Time;
use crate::db::{Area, Tx};
use crate::identity::password::PasswordHash;
use crate::identity::{User, grants, links, users};
use crate::policy;

impl Admin {
    /// Without a password, returns an invitation link.
    pub async fn add_user(
        &self,
        email: &str,
        roles: &[String],
        password: Option<SecretString>,
        now: Time,
    ) -> Result<Option<String>> {
        let password = hashed(password).await?;
        let mut tx = self.db.begin().await?;
        let user = create(&mut tx, email, roles, now).await?;
        let link = self.set_password_or_invite(&mut tx, &user, password, now).await?;
        self.audit
            .commit_with(tx, Record::event(now, "user.added", None, json!({ "user": user.email, "roles": roles })))
            .await?;
        Ok(link)
    }

    /// Replaces the password, and ends all that the old one could have begun: sessions and editors' grants.
    pub async fn reset_user(&self, email: &str, password: Option<SecretString>, now: Time) -> Result<Option<String>> {
        let (user, password) = (self.user(email).await?, hashed(password).await?);
        let mut tx = self.db.begin().await?;
        let revoked = grants::revoke_editors(&mut tx, &user, now).await?;
        let link = self.set_password_or_invite(&mut tx, &user, password, now).await?;
        self.audit
            .commit_with(
                tx,
                Record::event(now, "user.reset", None, json!({ "user": user.email, "grants_revoked": revoked })),
            )
            .await?;
        Ok(link)
    }

    pub async fn set_roles(&self, email: &str, roles: &[String], now: Time) -> Result<()> {
        let user = self.user(email).await?;
        let (mut tx, had_admin) = self.begin_access_change().await?;
        let before = users::roles(&mut tx, &user.id).await?;
        assign(&mut tx, &user, roles).await?;
        let event =
            Record::event(now, "user.roles", None, json!({ "user": user.email, "before": before, "after": roles }));
        self.commit_access_change(tx, had_admin, event).await
    }

    pub async fn set_disabled(&self, email: &str, disabled: bool, now: Time) -> Result<()> {
        let user = self.user(email).await?;
        let (mut tx, had_admin) = self.begin_access_change().await?;
        users::set_disabled(&mut tx, &user, disabled.then_some(now)).await?;
        let name = if disabled { "user.disabled" } else { "user.enabled" };
        self.commit_access_change(tx, had_admin, Record::event(now, name, None, json!({ "user": user.email }))).await
    }

    /// Also says whether there is an admin, which cannot change under the transaction.
    pub(super) async fn begin_access_change(&self) -> Result<(Tx, bool)> {
        let mut tx = self.db.begin().await?;
        Area::Identity.bump(&mut tx).await?;
        let has_admin = users::has_admin(&mut tx).await?;
        Ok((tx, has_admin))
    }

    async fn commit_access_change(&self, mut tx: Tx, had_admin: bool, event: Record) -> Result<()> {
        if had_admin && !users::has_admin(&mut tx).await? {
            return Err(refused("that would leave no admin; add another first"));
        }
        self.audit.commit_with(tx, event).await?;
        Ok(())
    }

    async fn set_password_or_invite(
        &self,
        tx: &mut Tx,
        user: &User,
        password: Option<PasswordHash>,
        now: Time,
    ) -> Result<Option<String>> {
        users::set_password(tx, user, password.as_ref()).await?;
        if password.is_some() {
            return Ok(None);
        }
        let token = links::create(tx, Some(user), now + self.config.lifetimes.invitation.0).await?;
        Ok(Some(format!("{}/invite/{}", self.config.public_url(), token.expose())))
    }
}

pub(super) async fn create(tx: &mut Tx, email: &str, roles: &[String], now: Time) -> Result<User> {
    let email = users::normalize(email);
    if !users::is_email(&email) {
        return Err(refused(format!("{email:?} is not an email address")));
    }
    let user =
        users::insert(tx, &email, now).await?.ok_or_else(|| refused(format!("{email} already has an account")))?;
    assign(tx, &user, roles).await?;
    Ok(user)
}

async fn assign(tx: &mut Tx, user: &User, roles: &[String]) -> Result<()> {
    let known = policy::stored(&mut *tx).await?.all_roles();
    if let Some(role) = roles.iter().find(|role| !known.contains_key(*role)) {
        return Err(refused(format!(
            "there is no role {role:?}; the roles are {}",
            Vec::from_iter(known.into_keys()).join(", ")
        )));
    }
    Ok(users::set_roles(tx, user, roles).await?)
}

async fn hashed(password: Option<SecretString>) -> Result<Option<PasswordHash>> {
    match password {
        Some(password) => PasswordHash::new(password).await.map(Some).map_err(refused),
        None => Ok(None),
    }
}
