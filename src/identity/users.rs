//! People, and the services that are kept like them.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use sqlx::AssertSqlSafe;
use utoipa::ToSchema;

pub use super::email::check_email;
use super::email::look_alike;
use super::members::Origin;
use super::password::PasswordHash;
use crate::cluster::Area;
use crate::crypto;
use crate::db::{self, Db, Source, Tx, sql};
use crate::policy::Member;
use crate::util::clock::Time;

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct User {
    pub id: String,
    pub email: String,
}

#[derive(Serialize, ToSchema)]
pub struct Person {
    pub id: String,
    pub email: String,
    /// Given directly. Groups may give more.
    pub roles: Vec<String>,
    /// Those that an admin put them in.
    pub groups: Vec<String>,
    /// Those that the identity provider last named.
    pub provider_groups: Vec<String>,
    pub state: State,
    pub created: Time,
    /// When their access ends.
    pub until: Option<Time>,
    /// By name, when they lose a role or leave a group.
    pub roles_until: BTreeMap<String, Time>,
    pub groups_until: BTreeMap<String, Time>,
    /// Then `email` is its name.
    #[serde(skip)]
    pub is_service: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = PersonState)]
pub enum State {
    Active,
    Invited,
    /// Must sign in at the identity provider again.
    Lapsed,
    Disabled,
    /// Disabled, because their time is up.
    Ended,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            State::Active => "active",
            State::Invited => "invited",
            State::Lapsed => "lapsed",
            State::Disabled => "disabled",
            State::Ended => "ended",
        }
    }
}

impl Person {
    pub fn member(&self) -> Member {
        let groups = [&self.groups[..], &self.provider_groups].concat();
        Member { email: self.email.clone(), is_service: self.is_service, roles: self.roles.clone(), groups }
    }

    /// With only what has no end.
    pub fn lasting(&self) -> Member {
        let mut member = self.member();
        member.roles.retain(|role| self.until.is_none() && !self.roles_until.contains_key(role));
        let lasts = |group: &String| !self.groups_until.contains_key(group) || self.provider_groups.contains(group);
        member.groups.retain(|group| self.until.is_none() && lasts(group));
        member
    }

    /// As in `editor, admin until 2027-03-31`.
    pub fn held_roles(&self) -> String {
        Vec::from_iter(self.roles.iter().map(|role| with_end(role, self.roles_until.get(role)))).join(", ")
    }

    pub fn held_groups(&self) -> String {
        let local = self.groups.iter().map(|group| with_end(group, self.groups_until.get(group)));
        Vec::from_iter(local.chain(self.provider_groups.clone())).join(", ")
    }

    pub fn state_and_end(&self) -> String {
        with_end(self.state.as_str(), self.until.as_ref().filter(|_| !self.is_disabled()))
    }

    pub fn user(&self) -> User {
        User { id: self.id.clone(), email: self.email.clone() }
    }

    pub fn is_disabled(&self) -> bool {
        matches!(self.state, State::Disabled | State::Ended)
    }
}

fn with_end(name: &str, end: Option<&Time>) -> String {
    end.map_or_else(|| name.into(), |end| format!("{name} until {}", end.short()))
}

/// Addresses are kept and compared in this form. Unicode's folding would make the Kelvin sign a `k`,
/// and so one person's address another's.
pub fn normalize(email: &str) -> String {
    email.trim_ascii().to_ascii_lowercase()
}

pub fn is_email(email: &str) -> bool {
    check_email(email).is_ok()
}

/// `None` if the address is taken, in this spelling or one that looks the same.
pub async fn insert(tx: &mut Tx, email: &str, now: Time) -> db::Result<Option<User>> {
    // The plain spelling is never kept out by a look-alike that came first.
    if !email.is_ascii() {
        let taken: Vec<(String,)> = sql("SELECT email FROM users").all(&mut *tx).await?;
        if taken.iter().any(|(taken,)| look_alike(taken, email)) {
            return Ok(None);
        }
    }
    sql("INSERT INTO users (id, email, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id, email")
        .bind(&crypto::new_id())
        .bind(email)
        .bind(now)
        .optional(tx)
        .await
}

pub async fn find<'a>(source: impl Into<Source<'a>>, email: &str) -> db::Result<Option<User>> {
    sql("SELECT id, email FROM users WHERE email = $1").bind(&normalize(email)).optional(source).await
}

pub async fn is_disabled(tx: &mut Tx, user: &User) -> db::Result<bool> {
    let (since,): (Option<i64>,) = sql("SELECT disabled_at FROM users WHERE id = $1").bind(&user.id).one(tx).await?;
    Ok(since.is_some())
}

pub(super) async fn has_password<'a>(source: impl Into<Source<'a>>, user: &User) -> db::Result<bool> {
    let stored = sql("SELECT id FROM users WHERE id = $1 AND password_hash IS NOT NULL").bind(&user.id);
    Ok(stored.optional::<(String,)>(source).await?.is_some())
}

/// Also ends the sessions and voids the links that the old password, or its absence, stood for.
pub async fn set_password(tx: &mut Tx, user: &User, password: Option<&PasswordHash>) -> db::Result<()> {
    sql("UPDATE users SET password_hash = $2 WHERE id = $1")
        .bind(&user.id)
        .bind(password.map(PasswordHash::as_str))
        .run(tx)
        .await?;
    sql("DELETE FROM links WHERE user_id = $1").bind(&user.id).run(tx).await?;
    super::sessions::end_all(tx, user).await
}

impl<'a> From<&'a User> for crate::guard::Person<'a> {
    fn from(user: &'a User) -> Self {
        Self { id: &user.id, email: &user.email }
    }
}

pub async fn set_disabled(tx: &mut Tx, user: &User, since: Option<Time>) -> db::Result<()> {
    Area::Identity.bump(tx).await?;
    sql("UPDATE users SET disabled_at = $2 WHERE id = $1").bind(&user.id).bind(since).run(tx).await?;
    if since.is_some() {
        super::sessions::end_all(tx, user).await?;
    }
    Ok(())
}

pub async fn created(db: &Db, user: &User) -> db::Result<Time> {
    Ok(sql("SELECT created_at FROM users WHERE id = $1").bind(&user.id).one::<(Time,)>(db).await?.0)
}

/// Deletes the account and all that stands for it. Its accounts at upstreams must have gone first.
pub async fn delete(tx: &mut Tx, user: &User) -> db::Result<()> {
    Area::Identity.bump(tx).await?;
    for table in [
        "approvals",
        "allowances",
        "approval_watchers",
        "guard_keys",
        "guard_remembered",
        "passkeys",
        "grants",
        "oauth_codes",
        "sessions",
        "links",
        "provider_accounts",
        "user_roles",
        "user_groups",
    ] {
        sql(AssertSqlSafe(format!("DELETE FROM {table} WHERE user_id = $1"))).bind(&user.id).run(tx).await?;
    }
    sql("DELETE FROM users WHERE id = $1").bind(&user.id).run(tx).await.map(drop)
}

/// Without the services.
pub async fn list<'a>(source: impl Into<Source<'a>>) -> db::Result<Vec<Person>> {
    Ok(all(source).await?.into_iter().filter(|person| !person.is_service).collect())
}

#[derive(sqlx::FromRow)]
struct Row {
    id: String,
    email: String,
    created_at: Time,
    disabled_at: Option<Time>,
    ends_at: Option<Time>,
    is_service: bool,
    is_invited: bool,
    has_lapsed: bool,
}

pub async fn all<'a>(source: impl Into<Source<'a>>) -> db::Result<Vec<Person>> {
    let mut source = source.into();
    let users = "SELECT id, email, created_at, disabled_at, ends_at, secret_hash IS NOT NULL AS is_service,
                     password_hash IS NULL AND subject IS NULL AND secret_hash IS NULL AS is_invited,
                     subject IS NOT NULL AND confirmed_at IS NULL AS has_lapsed
                 FROM users LEFT JOIN provider_accounts ON user_id = id ORDER BY email";
    let users: Vec<Row> = sql(users).all(source.again()).await?;
    let held = "SELECT user_id, 'role', role, ends_at FROM user_roles
                UNION SELECT user_id, source, name, ends_at FROM user_groups ORDER BY 3";
    let mut names: HashMap<(String, String), (Vec<String>, BTreeMap<_, _>)> = HashMap::new();
    for (user_id, kind, name, end) in sql(held).all::<(_, _, String, Option<Time>)>(source).await? {
        let (held, ends) = names.entry((user_id, kind)).or_default();
        ends.extend(end.map(|end| (name.clone(), end)));
        held.push(name);
    }
    let people = users.into_iter().map(|row| {
        let mut take = |kind: &str| names.remove(&(row.id.clone(), kind.to_owned())).unwrap_or_default();
        let ((roles, roles_until), (groups, groups_until)) = (take("role"), take(Origin::Local.as_str()));
        Person {
            provider_groups: take(Origin::Provider.as_str()).0,
            state: match row.disabled_at {
                Some(_) if row.disabled_at == row.ends_at => State::Ended,
                Some(_) => State::Disabled,
                None if row.is_invited => State::Invited,
                None if row.has_lapsed => State::Lapsed,
                None => State::Active,
            },
            id: row.id,
            email: row.email,
            created: row.created_at,
            until: row.ends_at,
            is_service: row.is_service,
            roles,
            groups,
            roles_until,
            groups_until,
        }
    });
    Ok(people.collect())
}
