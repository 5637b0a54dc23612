//! People.

use std::collections::HashMap;

use serde::Serialize;
use utoipa::ToSchema;

pub use super::email::check_email;
use super::email::look_alike;
use super::members::Origin;
use super::password::PasswordHash;
use crate::cluster::Area;
use crate::crypto;
use crate::db::{self, Source, Tx, sql};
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
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            State::Active => "active",
            State::Invited => "invited",
            State::Lapsed => "lapsed",
            State::Disabled => "disabled",
        }
    }
}

impl Person {
    pub fn member(&self) -> Member {
        Member { roles: self.roles.clone(), groups: [&self.groups[..], &self.provider_groups].concat() }
    }

    pub fn user(&self) -> User {
        User { id: self.id.clone(), email: self.email.clone() }
    }

    pub fn is_disabled(&self) -> bool {
        self.state == State::Disabled
    }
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

pub async fn set_disabled(tx: &mut Tx, user: &User, since: Option<Time>) -> db::Result<()> {
    Area::Identity.bump(tx).await?;
    sql("UPDATE users SET disabled_at = $2 WHERE id = $1").bind(&user.id).bind(since).run(tx).await?;
    if since.is_some() {
        super::sessions::end_all(tx, user).await?;
    }
    Ok(())
}

pub async fn list<'a>(source: impl Into<Source<'a>>) -> db::Result<Vec<Person>> {
    let mut source = source.into();
    let users = "SELECT id, email, disabled_at IS NOT NULL, password_hash IS NULL AND subject IS NULL,
                     subject IS NOT NULL AND confirmed_at IS NULL, created_at
                 FROM users LEFT JOIN provider_accounts ON user_id = id ORDER BY email";
    let users: Vec<(String, String, bool, bool, bool, Time)> = sql(users).all(source.again()).await?;
    let held =
        "SELECT user_id, 'role', role FROM user_roles UNION SELECT user_id, source, name FROM user_groups ORDER BY 3";
    let mut names: HashMap<(String, String), Vec<String>> = HashMap::new();
    for (user_id, kind, name) in sql(held).all(source).await? {
        names.entry((user_id, kind)).or_default().push(name);
    }
    let people = users.into_iter().map(|(id, email, disabled, invited, lapsed, created)| {
        let mut take = |kind: &str| names.remove(&(id.clone(), kind.to_owned())).unwrap_or_default();
        Person {
            roles: take("role"),
            groups: take(Origin::Local.as_str()),
            provider_groups: take(Origin::Provider.as_str()),
            state: match (disabled, invited, lapsed) {
                (true, ..) => State::Disabled,
                (_, true, _) => State::Invited,
                (.., true) => State::Lapsed,
                _ => State::Active,
            },
            id,
            email,
            created,
        }
    });
    Ok(people.collect())
}
