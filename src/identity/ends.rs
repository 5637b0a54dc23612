//! Access that ends: a person's whole access, or a role or a group that they hold.

use serde::Serialize;
use sqlx::AssertSqlSafe;
use utoipa::ToSchema;

use super::{User, links, users};
use crate::cluster::Area;
use crate::db::{self, Db, Source, Tx, sql};
use crate::util::clock::Time;

const ALL: &str = "
    SELECT id AS user_id, 'access' AS kind, CAST(NULL AS TEXT) AS name, ends_at FROM users WHERE disabled_at IS NULL
    UNION ALL SELECT user_id, 'role', role, ends_at FROM user_roles
    UNION ALL SELECT user_id, 'group', name, ends_at FROM user_groups";

#[derive(Clone, Copy)]
pub enum Held<'a> {
    Access,
    Role(&'a str),
    Group(&'a str),
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct Ending {
    #[serde(skip)]
    pub user_id: String,
    #[sqlx(rename = "email")]
    pub user: String,
    /// `access`, `role`, `group` or `token`.
    pub kind: String,
    /// Of the role, group or token.
    pub name: Option<String>,
    #[sqlx(rename = "ends_at")]
    pub until: Time,
}

/// False if they do not hold it.
pub async fn set(tx: &mut Tx, user: &User, held: Held<'_>, end: Option<Time>) -> db::Result<bool> {
    Area::Identity.bump(tx).await?;
    let update = match held {
        Held::Access => sql("UPDATE users SET ends_at = $1 WHERE id = $2").bind(end),
        Held::Role(role) => {
            sql("UPDATE user_roles SET ends_at = $1 WHERE role = $2 AND user_id = $3").bind(end).bind(role)
        }
        Held::Group(group) => {
            let update = "UPDATE user_groups SET ends_at = $1 WHERE name = $2 AND user_id = $3 AND source = 'local'";
            sql(update).bind(end).bind(group)
        }
    };
    Ok(update.bind(&user.id).run(tx).await? == 1)
}

/// What has not been ended yet and is due by `time`, soonest first.
pub async fn due_by<'a>(source: impl Into<Source<'a>>, time: Time) -> db::Result<Vec<Ending>> {
    let due = format!(
        "SELECT user_id, email, kind, name, held.ends_at FROM ({ALL}) held JOIN users ON id = user_id
         WHERE held.ends_at <= $1 ORDER BY held.ends_at, email, kind, name"
    );
    sql(AssertSqlSafe(due)).bind(time).all(source).await
}

pub(super) async fn next(db: &Db) -> db::Result<Option<Time>> {
    Ok(sql(AssertSqlSafe(format!("SELECT MIN(ends_at) FROM ({ALL}) held"))).one::<(Option<Time>,)>(db).await?.0)
}

/// Ends what [`due_by`] gives for the same time.
pub async fn end_due(tx: &mut Tx, now: Time) -> db::Result<()> {
    links::void_setup_if_done(tx).await?;
    let due = sql("SELECT id, email, ends_at FROM users WHERE ends_at <= $1 AND disabled_at IS NULL").bind(now);
    for (id, email, end) in due.all::<(String, String, Time)>(&mut *tx).await? {
        users::set_disabled(tx, &User { id, email }, Some(end)).await?;
    }
    for take in ["DELETE FROM user_roles WHERE ends_at <= $1", "DELETE FROM user_groups WHERE ends_at <= $1"] {
        sql(take).bind(now).run(tx).await?;
    }
    Ok(())
}
