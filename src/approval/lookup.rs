//! Reading approvals.

use sqlx::AssertSqlSafe;

use super::{Approvals, findings_place};
use crate::db::{self, Query, Source, sql};
use crate::guard::Findings;
use crate::identity::User;
use crate::policy::Class;
use crate::util::clock::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    Approved,
    Denied,
    Spent,
    Expired,
    /// By its caller.
    Withdrawn,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Approval {
    pub id: String,
    pub fingerprint: String,
    pub user_id: String,
    pub email: String,
    pub grant_id: String,
    pub client: String,
    pub tool: String,
    #[sqlx(try_from = "String")]
    pub class: Class,
    pub reason: String,
    #[sqlx(try_from = "String")]
    pub state: State,
    /// The role whose reviewers decide. Without one, the caller does.
    pub review_role: Option<String>,
    pub decided_by: Option<String>,
    /// `browser` or `editor`.
    pub decided_in: Option<String>,
    pub with_passkey: bool,
    /// A guard has stopped the call.
    pub is_guarded: bool,
    /// The allowance that ran it while it was waiting.
    pub allowance_id: Option<String>,
    /// What whoever decided has said to the caller.
    pub comment: Option<String>,
    /// A tag of the server and account that the call goes to.
    pub destination: Option<String>,
    /// The digest of what would be lost, as the approver was shown it.
    pub loss: Option<String>,
    /// Who denied it once it was already being sent.
    pub denied_late_by: Option<String>,
    /// Of the stored call, roughly, in bytes.
    pub size: i64,
    pub created_at: Time,
    pub expires_at: Time,
}

/// The large parts of an approval, as JSON text.
pub struct StoredCall {
    pub definition: String,
    pub arguments: String,
    pub extras: String,
}

impl State {
    pub fn is_open(self) -> bool {
        matches!(self, State::Pending | State::Approved)
    }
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
            "withdrawn" => Ok(State::Withdrawn),
            _ => Err(format!("unknown approval state {name:?}")),
        }
    }
}

const LIVE: &str = "a.expires_at > $1 AND grants.expires_at > $1 AND revoked_at IS NULL AND disabled_at IS NULL";

/// `now` is `$1`. An approval that is out of time, or whose grant has ended, reads as expired.
fn select<'a>(condition: &str, now: Time) -> Query<'a> {
    let text = format!(
        "SELECT a.id, fingerprint, a.user_id, email, grant_id, client, tool, class, reason, review_role,
             decided_by, decided_in, comment, destination, loss, denied_late_by, a.created_at, a.expires_at,
             with_passkey <> 0 AS with_passkey, allowance_id, sealed_findings IS NOT NULL AS is_guarded,
             CAST(octet_length(sealed_arguments) AS BIGINT) * 3 / 4 AS size,
             CASE WHEN state IN ('pending', 'approved') AND NOT ({LIVE})
                 THEN 'expired' ELSE state END AS state
         FROM approvals a JOIN grants ON grants.id = grant_id JOIN users ON users.id = a.user_id
         WHERE {condition}"
    );
    sql(AssertSqlSafe(text)).bind(now)
}

pub(super) async fn existing<'a>(
    source: impl Into<Source<'a>>,
    fingerprint: &str,
    now: Time,
) -> db::Result<Option<Approval>> {
    let condition = "fingerprint = $2 AND state IN ('pending', 'approved', 'denied') AND a.expires_at > $1
                     ORDER BY a.created_at DESC LIMIT 1";
    select(condition, now).bind(fingerprint).optional(source).await
}

pub(super) async fn pending<'a>(source: impl Into<Source<'a>>, user_id: &str, now: Time) -> db::Result<Vec<Approval>> {
    select(&format!("a.user_id = $2 AND state = 'pending' AND {LIVE} ORDER BY a.created_at"), now)
        .bind(user_id)
        .all(source)
        .await
}

impl Approvals {
    pub async fn get(&self, id: &str, now: Time) -> db::Result<Option<Approval>> {
        select("a.id = $2", now).bind(id).optional(&self.db).await
    }

    pub async fn pending(&self, user_id: &str, now: Time) -> db::Result<Vec<Approval>> {
        pending(&self.db, user_id, now).await
    }

    /// Everyone's, oldest first.
    pub async fn pending_reviews(&self, now: Time) -> db::Result<Vec<Approval>> {
        let condition = format!("state = 'pending' AND review_role IS NOT NULL AND {LIVE} ORDER BY a.created_at");
        select(&condition, now).all(&self.db).await
    }

    pub async fn count_pending(&self, now: Time) -> db::Result<i64> {
        let count = sql("SELECT COUNT(*) FROM approvals WHERE state = 'pending' AND expires_at > $1").bind(now);
        Ok(count.one::<(i64,)>(&self.db).await?.0)
    }

    pub async fn all_open(&self, now: Time) -> db::Result<Vec<Approval>> {
        select(&format!("state IN ('pending', 'approved') AND {LIVE} ORDER BY a.created_at, a.id"), now)
            .all(&self.db)
            .await
    }

    /// The latest that were decided for this person or by them. The audit keeps them for longer.
    pub async fn decided(&self, user: &User, now: Time) -> db::Result<Vec<Approval>> {
        let condition = "decided_by IS NOT NULL AND (a.user_id = $2 OR $3 IN (decided_by, denied_late_by)) ORDER BY a.created_at DESC LIMIT 20";
        select(condition, now).bind(&user.id).bind(&user.email).all(&self.db).await
    }

    /// The latest denial of the same call, before this request for it.
    pub async fn earlier_denial(&self, approval: &Approval, now: Time) -> db::Result<Option<Approval>> {
        let condition = "fingerprint = $2 AND (state = 'denied' OR denied_late_by IS NOT NULL) AND a.id <> $3
                         AND a.created_at <= $4
                         ORDER BY a.created_at DESC LIMIT 1";
        let denial = select(condition, now).bind(&approval.fingerprint).bind(&approval.id);
        denial.bind(approval.created_at).optional(&self.db).await
    }

    pub async fn findings(&self, approval: &Approval) -> db::Result<Option<Findings>> {
        if !approval.is_guarded {
            return Ok(None);
        }
        let row = sql("SELECT sealed_findings FROM approvals WHERE id = $1").bind(&approval.id);
        let opened = self.cipher.open(&findings_place(&approval.id), &row.one::<(String,)>(&self.db).await?.0);
        serde_json::from_slice(&opened.unwrap_or_default()).map_err(db::corrupt)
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
    pub fn upstream(&self) -> &str {
        self.tool.split('_').next().unwrap_or_default()
    }

    pub fn url(&self, base: &str) -> String {
        format!("{base}/approvals/{}", self.id)
    }
}
