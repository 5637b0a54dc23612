//! Adding people, and changing what they may do.

use std::sync::Arc;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::commit::{Admins, Committer};
use super::{By, Error, Result, conflict, refused};
use crate::config::Config;
use crate::db::{Db, Tx};
use crate::identity::members::{self, Origin};
use crate::identity::password::PasswordHash;
use crate::identity::users::{self, Person};
use crate::identity::{User, grants, links, provider};
use crate::util::clock::Time;
use crate::{approval, policy};

/// What is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = PersonChange)]
pub struct Change {
    pub roles: Option<Vec<String>>,
    /// Groups from the identity provider are not touched.
    pub groups: Option<Vec<String>>,
    pub disabled: Option<bool>,
    /// Send back the one that you read, and the change is refused if someone else has made one since.
    pub digest: Option<String>,
}

pub struct People {
    pub(super) committer: Arc<Committer>,
    pub(super) config: Arc<Config>,
    pub(super) db: Db,
}

impl People {
    pub async fn person(&self, email: &str) -> Result<Person> {
        find_person(&self.db, email).await
    }

    pub async fn user(&self, email: &str) -> Result<User> {
        find_user(&self.db, email).await
    }

    /// Without a password, returns an invitation link, unless passwords are switched off.
    pub async fn add_user(
        &self,
        by: &By,
        email: &str,
        roles: &[String],
        groups: &[String],
        password: Option<SecretString>,
    ) -> Result<Option<String>> {
        if roles.is_empty() && groups.is_empty() {
            return Err(refused("give the person a role or a group"));
        }
        let password = self.hashed(password).await?;
        let (mut tx, _) = self.committer.begin_access_change().await?;
        let user = create(&mut tx, email, roles, by.now).await?;
        set_groups(&mut tx, &user, groups).await?;
        let link = self.set_password_or_invite(&mut tx, &user, password, by.now).await?;
        let detail = json!({ "user": user.email, "before": null, "after": access_of(&mut tx, &user).await? });
        self.committer.commit(tx, by.event("user.added", detail)).await?;
        Ok(link)
    }

    /// Replaces the password, and ends all that the old one could have begun: sessions, grants and tokens.
    /// It also undoes the tie to an account at the identity provider.
    pub async fn reset_user(
        &self,
        by: &By,
        email: &str,
        password: Option<SecretString>,
        digest: Option<&str>,
    ) -> Result<Option<String>> {
        let (user, password) = (self.user(email).await?, self.hashed(password).await?);
        let (mut tx, admins) = self.committer.begin_access_change().await?;
        check_unchanged(&mut tx, &user, digest).await?;
        // From a shell, this is how the last admin gets back in.
        let admins = if by.email.is_some() { admins } else { Admins::None };
        let revoked = grants::revoke_all(&mut tx, &user, by.now).await?;
        provider::unlink(&mut tx, &user).await?;
        let link = self.set_password_or_invite(&mut tx, &user, password, by.now).await?;
        let detail = json!({ "user": user.email, "before": { "grants": revoked }, "after": { "grants": 0 } });
        self.committer.commit_access_change(tx, admins, by.event("user.reset", detail)).await?;
        Ok(link)
    }

    pub async fn change_user(&self, by: &By, email: &str, change: Change) -> Result<()> {
        let user = self.user(email).await?;
        let (mut tx, admins) = self.committer.begin_access_change().await?;
        check_unchanged(&mut tx, &user, change.digest.as_deref()).await?;
        let before = access_of(&mut tx, &user).await?;
        if let Some(roles) = &change.roles {
            set_roles(&mut tx, &user, roles).await?;
        }
        if let Some(groups) = &change.groups {
            set_groups(&mut tx, &user, groups).await?;
        }
        if let Some(disabled) = change.disabled {
            users::set_disabled(&mut tx, &user, disabled.then_some(by.now)).await?;
            if disabled {
                approval::void_all_of(&mut tx, &user.id).await?;
            }
        }
        let after = access_of(&mut tx, &user).await?;
        let name = match change.disabled.filter(|_| before["disabled"] != after["disabled"]) {
            _ if before == after => return Ok(()),
            Some(true) => "user.disabled",
            Some(false) => "user.enabled",
            None => "user.roles",
        };
        let event = by.event(name, json!({ "user": user.email, "before": before, "after": after }));
        self.committer.commit_access_change(tx, admins, event).await
    }

    async fn hashed(&self, password: Option<SecretString>) -> Result<Option<PasswordHash>> {
        match password {
            Some(password) => hash(&self.config, password).await.map(Some),
            None => Ok(None),
        }
    }

    async fn set_password_or_invite(
        &self,
        tx: &mut Tx,
        user: &User,
        password: Option<PasswordHash>,
        now: Time,
    ) -> Result<Option<String>> {
        users::set_password(tx, user, password.as_ref()).await?;
        if password.is_some() || !self.config.local_passwords {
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
    set_roles(tx, &user, roles).await?;
    Ok(user)
}

async fn check_unchanged(tx: &mut Tx, user: &User, digest: Option<&str>) -> Result<()> {
    match digest {
        Some(digest) if digest != members::digest(tx, &user.id).await? => Err(conflict(&user.email)),
        _ => Ok(()),
    }
}

async fn access_of(tx: &mut Tx, user: &User) -> Result<Value> {
    Ok(json!({
        "roles": members::of(&mut *tx, &user.id).await?.roles,
        "groups": members::groups(tx, user, Origin::Local).await?,
        "disabled": users::is_disabled(tx, user).await?,
    }))
}

async fn set_roles(tx: &mut Tx, user: &User, roles: &[String]) -> Result<()> {
    all_known("role", roles, Vec::from_iter(policy::stored(&mut *tx).await?.all_roles().into_keys()))?;
    Ok(members::set_roles(tx, user, roles).await?)
}

async fn set_groups(tx: &mut Tx, user: &User, groups: &[String]) -> Result<()> {
    all_known("group", groups, Vec::from_iter(policy::stored(&mut *tx).await?.groups.into_keys()))?;
    Ok(members::set_groups(tx, user, Origin::Local, groups).await?)
}

fn all_known(kind: &str, names: &[String], known: Vec<String>) -> Result<()> {
    match names.iter().find(|name| !known.contains(name)) {
        None => Ok(()),
        Some(name) if known.is_empty() => Err(refused(format!("there is no {kind} {name:?}; the policy has none yet"))),
        Some(name) => Err(refused(format!("there is no {kind} {name:?}; the {kind}s are {}", known.join(", ")))),
    }
}

pub(super) async fn hash(config: &Config, password: SecretString) -> Result<PasswordHash> {
    if !config.local_passwords {
        return Err(refused("passwords are switched off by `local_passwords`; people sign in through the provider"));
    }
    PasswordHash::new(password).await.map_err(refused)
}

pub(super) async fn find_user(db: &Db, email: &str) -> Result<User> {
    users::find(db, email).await?.ok_or_else(|| Error::Missing(format!("there is no user {email:?}")))
}

pub(super) async fn find_person(db: &Db, email: &str) -> Result<Person> {
    let email = users::normalize(email);
    let found = users::list(db).await?.into_iter().find(|person| person.email == email);
    found.ok_or_else(|| Error::Missing(format!("there is no user {email:?}")))
}
