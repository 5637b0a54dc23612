//! Who has which roles and groups.

use std::sync::Arc;

use super::User;
use crate::cluster::Area;
use crate::crypto::sha256_hex;
use crate::db::{self, Db, Source, Tx, sql};
use crate::policy::{self, Member};

/// Who put a person in a group.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Local,
    Provider,
}

impl Origin {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Origin::Local => "local",
            Origin::Provider => "provider",
        }
    }
}

/// One statement, so that a change is seen whole or not at all.
pub async fn of<'a>(source: impl Into<Source<'a>>, user_id: &str) -> db::Result<Member> {
    let all = "SELECT role, 'role' FROM user_roles WHERE user_id = $1
               UNION SELECT name, 'group' FROM user_groups WHERE user_id = $1
               UNION SELECT email, CASE WHEN secret_hash IS NULL THEN 'person' ELSE 'service' END FROM users WHERE id = $1
               ORDER BY 1";
    let mut member = Member::default();
    for (name, kind) in sql(all).bind(user_id).all::<(String, String)>(source).await? {
        match &*kind {
            "role" => member.roles.push(name),
            "group" => member.groups.push(name),
            _ => (member.email, member.is_service) = (name, kind == "service"),
        }
    }
    Ok(member)
}

pub async fn groups(tx: &mut Tx, user: &User, origin: Origin) -> db::Result<Vec<String>> {
    let rows = sql("SELECT name FROM user_groups WHERE user_id = $1 AND source = $2 ORDER BY name");
    Ok(rows.bind(&user.id).bind(origin.as_str()).all(tx).await?.into_iter().map(|(name,)| name).collect())
}

/// A role that they keep also keeps its end.
pub async fn set_roles(tx: &mut Tx, user: &User, roles: &[String]) -> db::Result<()> {
    Area::Identity.bump(tx).await?;
    for gone in of(&mut *tx, &user.id).await?.roles.iter().filter(|role| !roles.contains(role)) {
        sql("DELETE FROM user_roles WHERE user_id = $1 AND role = $2").bind(&user.id).bind(gone).run(tx).await?;
    }
    for role in roles {
        let insert = sql("INSERT INTO user_roles (user_id, role) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        insert.bind(&user.id).bind(role).run(tx).await?;
    }
    Ok(())
}

/// Replaces the groups of one origin. One that they stay in keeps its end.
pub async fn set_groups(tx: &mut Tx, user: &User, origin: Origin, groups: &[String]) -> db::Result<()> {
    Area::Identity.bump(tx).await?;
    for gone in self::groups(tx, user, origin).await?.iter().filter(|group| !groups.contains(group)) {
        let delete = sql("DELETE FROM user_groups WHERE user_id = $1 AND source = $2 AND name = $3");
        delete.bind(&user.id).bind(origin.as_str()).bind(gone).run(tx).await?;
    }
    for group in groups {
        let insert = sql("INSERT INTO user_groups (user_id, name, source) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        insert.bind(&user.id).bind(group).bind(origin.as_str()).run(tx).await?;
    }
    Ok(())
}

/// Changes with all that an admin sets on a person, so that a change made from an older view can be refused.
pub async fn digest<'a>(source: impl Into<Source<'a>>, user_id: &str) -> db::Result<String> {
    let all = "SELECT 'role', role, ends_at FROM user_roles WHERE user_id = $1
               UNION SELECT 'group', name, ends_at FROM user_groups WHERE user_id = $1 AND source = 'local'
               UNION SELECT 'disabled', COALESCE(CAST(disabled_at AS TEXT), ''), ends_at FROM users WHERE id = $1
               ORDER BY 1, 2";
    let rows: Vec<(String, String, Option<i64>)> = sql(all).bind(user_id).all(source).await?;
    Ok(sha256_hex(serde_json::json!([user_id, rows]).to_string()))
}

/// Takes a role from all who were given it directly.
pub async fn remove_role(tx: &mut Tx, role: &str) -> db::Result<()> {
    Area::Identity.bump(tx).await?;
    sql("DELETE FROM user_roles WHERE role = $1").bind(role).run(tx).await.map(drop)
}

/// Takes out all whom an admin put in a group. The identity provider's word on its own groups stands.
pub async fn remove_group(tx: &mut Tx, group: &str) -> db::Result<()> {
    Area::Identity.bump(tx).await?;
    sql("DELETE FROM user_groups WHERE name = $1 AND source = 'local'").bind(group).run(tx).await.map(drop)
}

/// The people who are not disabled and have the role `admin`, themselves or through a group.
pub async fn admins<'a>(source: impl Into<Source<'a>>) -> db::Result<Vec<super::users::Person>> {
    let mut source = source.into();
    let groups = policy::stored(source.again()).await?.groups;
    let mut people = super::users::list(source).await?;
    people.retain(|person| !person.is_disabled() && person.member().is_admin(&groups));
    Ok(people)
}

/// A lapsed admin counts here, or a lapse would open the first admin's link again.
pub async fn has_admin<'a>(source: impl Into<Source<'a>>) -> db::Result<bool> {
    Ok(!admins(source).await?.is_empty())
}

/// A person's roles and groups, unless they are disabled, lapsed or unknown.
pub async fn of_active(db: &Db, email: &str) -> db::Result<Option<(User, Member)>> {
    let user = sql("SELECT id, email FROM users WHERE email = $1 AND disabled_at IS NULL").bind(email);
    let Some(user) = user.optional::<User>(db).await? else { return Ok(None) };
    if super::provider::has_lapsed(db, &user.id).await? {
        return Ok(None);
    }
    let member = of(db, &user.id).await?;
    Ok(Some((user, member)))
}

impl super::Identity {
    /// Stays the same allocation until someone's access changes.
    pub fn edition(&self) -> Arc<dyn Send + Sync> {
        self.callers.get()
    }
}
