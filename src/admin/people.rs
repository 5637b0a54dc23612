//! Adding people, and changing what they may do.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use secrecy::SecretString;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::commit::{Admins, Committer};
use super::ends::{self, Until};
use super::{By, Error, Result, conflict, refused};
use crate::config::Config;
use crate::db::{Db, Source, Tx};
use crate::identity::ends::Held;
use crate::identity::members::{self, Origin};
use crate::identity::password::PasswordHash;
use crate::identity::users::{self, Person, State};
use crate::identity::{User, grants, links, passkeys, provider};
use crate::upstream::Upstreams;
use crate::upstream::credentials::Revocation;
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
    /// When their access ends. A new end, or null, also brings back someone whose access has ended.
    #[serde(default, deserialize_with = "given")]
    pub until: Option<Until>,
    /// By name, when they lose a role. Roles that are not named keep their ends.
    #[serde(default)]
    pub roles_until: BTreeMap<String, Until>,
    #[serde(default)]
    pub groups_until: BTreeMap<String, Until>,
    /// Send back the one that you read, and the change is refused if someone else has made one since.
    pub digest: Option<String>,
}

/// Tells null from a field that is left out.
fn given<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<Until>, D::Error> {
    Until::deserialize(deserializer).map(Some)
}

/// What a new person or service is given.
pub struct Grantee {
    pub roles: Vec<String>,
    pub groups: Vec<String>,
    pub until: Until,
}

impl Grantee {
    /// Returns the detail for the audit.
    pub(super) async fn give(&self, tx: &mut Tx, user: &User, now: Time) -> Result<Value> {
        if self.roles.is_empty() && self.groups.is_empty() {
            return Err(refused(format!(
                "give {} a role or a group",
                if user.email.contains('@') { "the person" } else { "the service" }
            )));
        }
        set_roles(tx, user, &self.roles).await?;
        set_groups(tx, user, &self.groups).await?;
        ends::set(tx, user, Held::Access, self.until, now).await?;
        Ok(json!({ "user": user.email, "before": null, "after": access_of(&find_person(tx, &user.email).await?) }))
    }
}

pub struct People {
    pub(super) committer: Arc<Committer>,
    pub(super) config: Arc<Config>,
    pub(super) db: Db,
    pub(super) upstreams: Arc<Upstreams>,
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
        given: &Grantee,
        password: Option<SecretString>,
    ) -> Result<Option<String>> {
        let password = self.hashed(password).await?;
        let (mut tx, _) = self.committer.begin_access_change().await?;
        let user = create(&mut tx, email, &[], by.now).await?;
        let detail = given.give(&mut tx, &user, by.now).await?;
        let link = self.set_password_or_invite(&mut tx, &user, password, false, by.now).await?;
        self.committer.commit(tx, by.event("user.added", detail)).await?;
        Ok(link)
    }

    /// Replaces the password, and ends all that the old one could have begun: sessions, grants and tokens.
    /// It also removes their passkeys, and undoes the tie to an account at the identity provider.
    pub async fn reset_user(
        &self,
        by: &By,
        email: &str,
        password: Option<SecretString>,
        digest: Option<&str>,
    ) -> Result<Option<String>> {
        let (person, password) = (self.person(email).await?, self.hashed(password).await?);
        if person.is_service {
            return Err(refused(format!(
                "{0} is a service; `postern service rotate {0}` gives it a new secret",
                person.email
            )));
        }
        let (user, is_reset) = (person.user(), person.state != State::Invited);
        let (mut tx, admins) = self.committer.begin_access_change().await?;
        check_unchanged(&mut tx, &user, digest).await?;
        // From a shell, this is how the last admin gets back in.
        let admins = if by.email.is_some() { admins } else { Admins::None };
        let revoked = grants::revoke_all(&mut tx, &user, by.now).await?;
        let passkeys = remove_passkeys(&mut tx, by, &user).await?;
        provider::unlink(&mut tx, &user).await?;
        let link = self.set_password_or_invite(&mut tx, &user, password, is_reset, by.now).await?;
        let detail = json!({ "user": user.email, "before": { "grants": revoked }, "after": { "grants": 0 }, "passkeys": passkeys });
        self.committer.commit_access_change(tx, admins, by.event("user.reset", detail)).await?;
        Ok(link)
    }

    /// For someone who has lost their passkeys. Returns how many there were.
    pub async fn reset_passkeys(&self, by: &By, email: &str) -> Result<u64> {
        let user = self.user(email).await?;
        let (mut tx, _) = self.committer.begin_access_change().await?;
        let count = remove_passkeys(&mut tx, by, &user).await?;
        let detail = json!({ "user": user.email, "before": { "passkeys": count }, "after": { "passkeys": 0 } });
        self.committer.commit(tx, by.event("user.passkeys_reset", detail)).await?;
        Ok(count)
    }

    pub async fn change_user(&self, by: &By, email: &str, change: Change) -> Result<()> {
        let user = self.user(email).await?;
        let (mut tx, admins) = self.committer.begin_access_change().await?;
        check_unchanged(&mut tx, &user, change.digest.as_deref()).await?;
        let was = find_person(&mut tx, email).await?;
        if let Some(roles) = &change.roles {
            set_roles(&mut tx, &user, roles).await?;
        }
        if let Some(groups) = &change.groups {
            set_groups(&mut tx, &user, groups).await?;
        }
        // An end that has passed would disable them again at once.
        let is_past = change.disabled == Some(false) && was.until.is_some_and(|end| end <= by.now);
        let until = change.until.filter(|until| until.0 != was.until).or(is_past.then_some(Until(None)));
        let roles = change.roles_until.iter().map(|(role, until)| (Held::Role(role), *until));
        let groups = change.groups_until.iter().map(|(group, until)| (Held::Group(group), *until));
        for (held, until) in Vec::from_iter(roles.chain(groups).chain(until.map(|until| (Held::Access, until)))) {
            ends::set(&mut tx, &user, held, until, by.now).await?;
        }
        if let Some(disabled) = change.disabled.or((until.is_some() && was.state == State::Ended).then_some(false)) {
            users::set_disabled(&mut tx, &user, disabled.then_some(by.now)).await?;
            if disabled {
                approval::void_all_of(&mut tx, &user.id).await?;
            }
        }
        let now = find_person(&mut tx, email).await?;
        let (before, after) = (access_of(&was), access_of(&now));
        let name = match (was.is_disabled(), now.is_disabled()) {
            _ if (was.state, now.state) == (State::Ended, State::Disabled) => "user.disabled",
            _ if before == after => return Ok(()),
            (false, true) => "user.disabled",
            (true, false) => "user.enabled",
            _ if (&was.roles, &was.groups) == (&now.roles, &now.groups) => "user.until",
            _ => "user.roles",
        };
        let event = by.event(name, json!({ "user": user.email, "before": before, "after": after }));
        self.committer.commit_access_change(tx, admins, event).await
    }

    /// Deletes a person or a service, and revokes their accounts at upstreams. The audit keeps all that they did.
    pub async fn remove_user(&self, by: &By, email: &str, digest: Option<&str>) -> Result<()> {
        let (mut tx, admins) = self.committer.begin_access_change().await?;
        let person = find_person(&mut tx, email).await?;
        let user = person.user();
        check_unchanged(&mut tx, &user, digest).await?;
        let grants = grants::of_user(&mut tx, &user, by.now).await?.len();
        let (accounts, revocations) = self.upstreams.forget_user(&mut tx, &user).await?;
        crate::builtin::notes::delete_private(&mut tx, &user.id).await?;
        users::delete(&mut tx, &user).await?;
        let detail = json!({ "user": user.email, "grants": grants, "accounts": accounts, "before": access_of(&person), "after": null });
        let name = if person.is_service { "service.removed" } else { "user.removed" };
        self.committer.commit_access_change(tx, admins, by.event(name, detail)).await?;
        join_all(revocations.into_iter().map(Revocation::send)).await;
        Ok(())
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
        is_reset: bool,
        now: Time,
    ) -> Result<Option<String>> {
        users::set_password(tx, user, password.as_ref()).await?;
        if password.is_some() || !self.config.local_passwords {
            return Ok(None);
        }
        let token = links::create(tx, Some(user), is_reset, now + self.config.lifetimes.invitation.0).await?;
        Ok(Some(format!("{}/invite/{}", self.config.public_url(), token.expose())))
    }
}

/// With all that they may have been used for: browser sessions, unused approvals and allowances.
async fn remove_passkeys(tx: &mut Tx, by: &By, user: &User) -> Result<u64> {
    let count = passkeys::delete_all(tx, user).await?;
    // Otherwise an admin's session would be enough to replace the admin's passkey.
    if count > 0 && by.email.as_ref() == Some(&user.email) {
        return Err(refused("you cannot reset your own passkeys; ask another admin, or use the command line"));
    }
    approval::void_given_by(tx, user).await?;
    crate::guard::forget_all_of(tx, &user.id).await?;
    Ok(count)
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

pub(super) async fn check_unchanged(tx: &mut Tx, user: &User, digest: Option<&str>) -> Result<()> {
    match digest {
        Some(digest) if digest != members::digest(tx, &user.id).await? => Err(conflict(&user.email)),
        _ => Ok(()),
    }
}

fn access_of(person: &Person) -> Value {
    let mut access = json!({ "roles": person.roles, "groups": person.groups, "disabled": person.is_disabled() });
    let ends = [
        ("until", json!(person.until)),
        ("roles_until", json!(person.roles_until)),
        ("groups_until", json!(person.groups_until)),
    ];
    for (key, end) in ends.into_iter().filter(|(_, end)| !end.is_null() && *end != json!({})) {
        access[key] = end;
    }
    access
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

pub(super) async fn find_person<'a>(source: impl Into<Source<'a>>, email: &str) -> Result<Person> {
    let email = users::normalize(email);
    let found = users::all(source).await?.into_iter().find(|person| person.email == email);
    found.ok_or_else(|| Error::Missing(format!("there is no user {email:?}")))
}
