//! People and their roles.

use serde::Serialize;

use super::password::PasswordHash;
use crate::clock::Time;
use crate::db::{self, Area, Source, Tx, sql};
use crate::policy::ADMIN;
use crate::secret;

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct User {
    pub id: String,
    pub email: String,
}

#[derive(Serialize)]
pub struct Listed {
    pub email: String,
    pub roles: Vec<String>,
    /// `active`, `invited` or `disabled`.
    pub state: &'static str,
    pub created: Time,
}

/// Addresses are kept and compared in this form.
pub fn normalize(email: &str) -> String {
    email.trim().to_lowercase()
}

pub fn is_email(email: &str) -> bool {
    let has_parts =
        email.split_once('@').is_some_and(|(name, host)| !name.is_empty() && !host.is_empty() && !host.contains('@'));
    has_parts && email.len() <= 254 && !email.contains(|c: char| c.is_whitespace() || c.is_control())
}

/// `None` if the address is taken.
pub async fn insert(tx: &mut Tx, email: &str, now: Time) -> db::Result<Option<User>> {
    sql("INSERT INTO users (id, email, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id, email")
        .bind(&secret::new_id())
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

pub async fn roles<'a>(source: impl Into<Source<'a>>, user_id: &str) -> db::Result<Vec<String>> {
    let rows = sql("SELECT role FROM user_roles WHERE user_id = $1 ORDER BY role").bind(user_id).all(source).await?;
    Ok(rows.into_iter().map(|(role,)| role).collect())
}

pub async fn set_roles(tx: &mut Tx, user: &User, roles: &[String]) -> db::Result<()> {
    Area::Identity.bump(tx).await?;
    sql("DELETE FROM user_roles WHERE user_id = $1").bind(&user.id).run(tx).await?;
    for role in roles {
        sql("INSERT INTO user_roles (user_id, role) VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(&user.id)
            .bind(role)
            .run(tx)
            .await?;
    }
    Ok(())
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

pub async fn has_admin<'a>(source: impl Into<Source<'a>>) -> db::Result<bool> {
    let admin =
        sql("SELECT id FROM users JOIN user_roles ON user_id = id WHERE role = $1 AND disabled_at IS NULL LIMIT 1");
    Ok(admin.bind(ADMIN).optional::<(String,)>(source).await?.is_some())
}

pub async fn list<'a>(source: impl Into<Source<'a>>) -> db::Result<Vec<Listed>> {
    let rows: Vec<(String, Option<String>, bool, bool, Time)> =
        sql("SELECT email, role, disabled_at IS NOT NULL, password_hash IS NULL, created_at
         FROM users LEFT JOIN user_roles ON user_id = id ORDER BY email, role")
        .all(source)
        .await?;
    let mut users: Vec<Listed> = Vec::new();
    for (email, role, disabled, invited, created) in rows {
        let state = if disabled {
            "disabled"
        } else if invited {
            "invited"
        } else {
            "active"
        };
        match users.last_mut() {
            Some(last) if last.email == email => last.roles.extend(role),
            _ => users.push(Listed { email, roles: Vec::from_iter(role), state, created }),
        }
    }
    Ok(users)
}
