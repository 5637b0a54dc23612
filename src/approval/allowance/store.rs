//! Storing allowances, using them and ending them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use super::{Allowance, Scope};
use crate::approval::{Approval, Approvals, Spent};
use crate::audit::{self, Record};
use crate::crypto::{self, Cipher};
use crate::db::{self, Durability, Query, Tx, sql};
use crate::mcp::Object;
use crate::util::clock::Time;

#[derive(sqlx::FromRow)]
struct Row {
    id: String,
    user_id: String,
    email: String,
    grant_id: String,
    client: String,
    upstream: String,
    tools: String,
    sealed_values: String,
    destination: Option<String>,
    with_passkey: bool,
    calls: i64,
    created_at: Time,
    expires_at: Time,
}

/// Those that are in force at `now`, which is `$1`.
fn live<'a>(condition: &str, now: Time) -> Query<'a> {
    let text = format!(
        "SELECT a.id, a.user_id, email, grant_id, grants.name AS client, a.upstream, tools, sealed_values, destination,
             with_passkey <> 0 AS with_passkey, calls, a.created_at, a.expires_at
         FROM allowances a JOIN grants ON grants.id = grant_id JOIN users ON users.id = a.user_id
         WHERE has_ended = 0 AND a.expires_at > $1 AND grants.expires_at > $1 AND revoked_at IS NULL
             AND disabled_at IS NULL AND {condition} ORDER BY a.created_at"
    );
    sql(AssertSqlSafe(text)).bind(now)
}

impl Approvals {
    pub async fn allowance(&self, id: &str, now: Time) -> db::Result<Option<Allowance>> {
        Ok(self.read(live("a.id = $2", now).bind(id)).await?.pop())
    }

    pub async fn allowances_of_grant(&self, grant_id: &str, now: Time) -> db::Result<Vec<Allowance>> {
        self.read(live("grant_id = $2", now).bind(grant_id)).await
    }

    pub async fn allowances_of_user(&self, user_id: &str, now: Time) -> db::Result<Vec<Allowance>> {
        self.read(live("a.user_id = $2", now).bind(user_id)).await
    }

    pub async fn allowance_given_with(&self, approval: &Approval, now: Time) -> db::Result<Option<Allowance>> {
        Ok(self
            .read(live("grant_id = $2 AND approval_id = $3", now).bind(&approval.grant_id).bind(&approval.id))
            .await?
            .pop())
    }

    pub async fn all_allowances(&self, now: Time) -> db::Result<Vec<Allowance>> {
        self.read(live("TRUE", now)).await
    }

    async fn read(&self, query: Query<'_>) -> db::Result<Vec<Allowance>> {
        query.all::<Row>(&self.db).await?.into_iter().map(|row| row.open(&self.cipher)).collect()
    }

    /// Counts a call in the same commit as its intent, whose number it returns. So an end is in force on every
    /// replica at once. `waiting` is the call's own pending approval, which is used up with it.
    pub async fn spend_allowance(
        &self,
        allowance: &Allowance,
        waiting: Option<&Approval>,
        intent: Record,
        now: Time,
    ) -> db::Result<Option<(Spent, i64)>> {
        let mut tx = self.db.begin().await?;
        if let Some(waiting) = waiting {
            let spend = sql("UPDATE approvals SET state = 'spent', allowance_id = $2, decided_by = $3
                             WHERE id = $1 AND state = 'pending' AND expires_at > $4");
            if spend.bind(&waiting.id).bind(&allowance.id).bind(&allowance.email).bind(now).run(&mut tx).await? == 0 {
                return Ok(None);
            }
        }
        let count = sql("UPDATE allowances SET calls = calls + 1 WHERE id = $1 AND has_ended = 0 AND expires_at > $2");
        if count.bind(&allowance.id).bind(now).run(&mut tx).await? == 0 {
            return Ok(None);
        }
        Ok(Some((Spent(()), self.audit.commit_with(tx, intent).await?)))
    }

    /// For a call that was turned away unrun.
    pub async fn uncount(&self, allowance: &Allowance) -> db::Result<()> {
        let uncount = sql("UPDATE allowances SET calls = calls - 1 WHERE id = $1").bind(&allowance.id);
        uncount.commit(&self.db, Durability::ProcessCrash).await.map(drop)
    }

    /// `by` is absent where Postern ends it.
    pub async fn end_allowance(&self, allowance: &Allowance, by: Option<&str>, why: &str, now: Time) -> db::Result<()> {
        let mut tx = self.db.begin().await?;
        let end = sql("UPDATE allowances SET has_ended = 1 WHERE id = $1 AND has_ended = 0 RETURNING calls");
        if let Some((calls,)) = end.bind(&allowance.id).optional(&mut tx).await? {
            let event = ended(&allowance.id, &allowance.email, calls, by, why, now);
            self.audit.commit_with(tx, event.through(&allowance.client)).await?;
        }
        Ok(())
    }
}

impl Row {
    fn open(self, cipher: &Cipher) -> db::Result<Allowance> {
        let Row {
            id,
            user_id,
            email,
            grant_id,
            client,
            upstream,
            destination,
            with_passkey,
            calls,
            created_at,
            expires_at,
            ..
        } = self;
        let values =
            cipher.open(&id, &self.sealed_values).and_then(|plain| Object::parse(str::from_utf8(&plain).ok()?));
        let values = values.ok_or_else(|| db::corrupt("an allowance's values were altered"))?;
        let scope = Scope { upstream, tools: serde_json::from_str(&self.tools).map_err(db::corrupt)?, values };
        Ok(Allowance {
            id,
            user_id,
            email,
            grant_id,
            client,
            scope,
            destination,
            with_passkey,
            calls,
            created_at,
            expires_at,
        })
    }
}

/// Stores the allowance that comes with an approval, and returns its detail for the audit.
pub async fn insert(
    tx: &mut Tx,
    cipher: &Cipher,
    approval: &Approval,
    (scope, length): &(Scope, Duration),
    with_passkey: bool,
    now: Time,
) -> db::Result<Value> {
    let (id, values) = (crypto::new_id(), scope.values.to_json());
    sql("INSERT INTO allowances (id, approval_id, user_id, grant_id, upstream, tools, sealed_values, destination,
             with_passkey, created_at, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)")
    .bind(&id)
    .bind(&approval.id)
    .bind(&approval.user_id)
    .bind(&approval.grant_id)
    .bind(&scope.upstream)
    .bind(&json!(scope.tools).to_string())
    .bind(&cipher.seal(&id, values.as_bytes()))
    .bind(&approval.destination)
    .bind(i64::from(with_passkey))
    .bind(now)
    .bind(now + *length)
    .run(tx)
    .await?;
    Ok(json!({
        "allowance_id": id, "approval_id": approval.id, "grant": approval.grant_id, "until": now + *length,
        "tools": Vec::from_iter(scope.tools.keys()), "only_with": audit::redact(&values, true),
    }))
}

/// An approval that is taken back takes its allowance with it.
pub async fn end_given_by(tx: &mut Tx, approval: &Approval, by: &str, now: Time) -> db::Result<Option<Record>> {
    let end = "UPDATE allowances SET has_ended = 1 WHERE grant_id = $1 AND approval_id = $2 AND has_ended = 0 RETURNING id, calls";
    let ended_now: Option<(String, i64)> = sql(end).bind(&approval.grant_id).bind(&approval.id).optional(tx).await?;
    Ok(ended_now.map(|(id, calls)| ended(&id, &approval.email, calls, Some(by), "its approval was taken back", now)))
}

fn ended(id: &str, giver: &str, calls: i64, by: Option<&str>, why: &str, now: Time) -> Record {
    Record::event(
        now,
        "allowance.ended",
        by,
        json!({ "allowance_id": id, "user": giver, "calls": calls, "reason": why }),
    )
}

/// Ends each one that names the tool: everyone's, or one user's.
pub async fn void_for_tool(tx: &mut Tx, tool: &str, user_id: Option<&str>) -> db::Result<()> {
    let open = sql("SELECT id, tools FROM allowances WHERE has_ended = 0 AND user_id = COALESCE($1, user_id)");
    for (id, tools) in open.bind(user_id).all::<(String, String)>(&mut *tx).await? {
        if serde_json::from_str::<BTreeMap<String, String>>(&tools).map_err(db::corrupt)?.contains_key(tool) {
            sql("UPDATE allowances SET has_ended = 1 WHERE id = $1").bind(&id).run(tx).await?;
        }
    }
    Ok(())
}
