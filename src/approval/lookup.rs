//! Reading approvals.

use sqlx::AssertSqlSafe;

use super::Approvals;
use crate::clock::Time;
use crate::db::{self, Query, Source, sql};
use crate::policy::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    Approved,
    Denied,
    Spent,
    Expired,
}

#[derive(Debug, sqlx::FromRow)]
pub struct Approval {
    pub id: String,
    pub fingerprint: String,
    pub user_id: String,
    pub grant_id: String,
    pub client: String,
    pub tool: String,
    #[sqlx(try_from = "String")]
    pub class: Class,
    pub reason: String,
    #[sqlx(try_from = "String")]
    pub state: State,
    pub decided_by: Option<String>,
    pub created_at: Time,
    pub expires_at: Time,
}

/// The large parts of an approval, as JSON text.
pub struct StoredCall {
    pub definition: String,
    pub arguments: String,
    pub extras: String,
}

impl TryFrom<String> for State {
    type Error = String;

    fn try_from(name: String) -> Result<State, String> {
        match name.as_str() {
            "pending" => Ok(State::Pending),
            "approved" => Ok(State::Approved),
            "denied" => Ok(State::Denied),
            "spent" => Ok(State::Spent),
            "expired" => Ok(State::Expired),
            _ => Err(format!("unknown approval state {name:?}")),
        }
    }
}

/// `now` is `$1`. An approval that is out of time, or whose grant was revoked, reads as expired.
fn select<'a>(condition: &'static str, now: Time) -> Query<'a> {
    let text = format!(
        "SELECT a.id, fingerprint, a.user_id, grant_id, client, tool, class, reason, decided_by, a.created_at, a.expires_at,
             CASE WHEN state IN ('pending', 'approved') AND (a.expires_at <= $1 OR revoked_at IS NOT NULL)
                 THEN 'expired' ELSE state END AS state
         FROM approvals a JOIN grants ON grants.id = grant_id WHERE {condition} ORDER BY a.created_at"
    );
    sql(AssertSqlSafe(text)).bind(now)
}

pub(super) async fn standing<'a>(
    source: impl Into<Source<'a>>,
    fingerprint: &str,
    now: Time,
) -> db::Result<Option<Approval>> {
    let condition = "fingerprint = $2 AND state IN ('pending', 'approved', 'denied') AND a.expires_at > $1";
    select(condition, now).bind(fingerprint).optional(source).await
}

pub(super) async fn pending<'a>(source: impl Into<Source<'a>>, user_id: &str, now: Time) -> db::Result<Vec<Approval>> {
    let condition = "a.user_id = $2 AND state = 'pending' AND a.expires_at > $1 AND revoked_at IS NULL";
    select(condition, now).bind(user_id).all(source).await
}

impl Approvals {
    pub async fn get(&self, id: &str, now: Time) -> db::Result<Option<Approval>> {
        select("a.id = $2", now).bind(id).optional(&self.db).await
    }

    pub async fn pending(&self, user_id: &str, now: Time) -> db::Result<Vec<Approval>> {
        pending(&self.db, user_id, now).await
    }

    pub async fn stored_call(&self, approval: &Approval) -> db::Result<StoredCall> {
        let row = sql("SELECT definition, sealed_arguments FROM approvals WHERE id = $1").bind(&approval.id);
        let (definition, sealed): (String, String) = row.one(&self.db).await?;
        let opened = self
            .cipher
            .open(&approval.id, &sealed)
            .ok_or_else(|| db::corrupt("an approval's arguments were altered"))?;
        let (extras, arguments) = str::from_utf8(&opened).map_err(db::corrupt)?.split_once('\0').unwrap_or_default();
        Ok(StoredCall { definition, arguments: arguments.into(), extras: extras.into() })
    }
}

impl Approval {
    pub fn url(&self, base: &str) -> String {
        format!("{base}/approvals/{}", self.id)
    }
}
