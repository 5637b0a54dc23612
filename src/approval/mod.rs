//! Calls that wait for a person. One approval runs one exact call, once.

mod decide;
mod lookup;

use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;

pub use decide::{DecidedIn, Verdict};
pub use lookup::{Approval, State, StoredCall};

use crate::audit::{Audit, Record};
use crate::crypto::{self, Cipher};
use crate::db::{self, Db, Durability, Tx, sql};
use crate::identity::Caller;
use crate::mcp::json;
use crate::policy::{Class, SpentApproval};
use crate::util::clock::Time;

const TIME_TO_CONFIRM: Duration = Duration::from_secs(15 * 60);
const TIME_TO_REVIEW: Duration = Duration::from_secs(24 * 3600);
/// Asking costs no quota, so the room that one user's unused approvals take is bounded.
const MAX_BYTES: i64 = 128 << 20;

pub struct Approvals {
    db: Db,
    audit: Audit,
    cipher: Cipher,
    decided: Notify,
}

/// A call that needs approval.
pub struct Request<'a> {
    pub caller: &'a Caller,
    pub tool: &'a str,
    pub class: Class,
    pub definition: &'a str,
    pub arguments: &'a str,
    /// The call's other params. Clients vary them, so they are stored and shown but not compared.
    pub extras: String,
    pub reason: String,
    /// The role whose reviewers decide, if the caller may not.
    pub review_role: Option<&'a str>,
    pub destination: Option<String>,
    pub loss: Option<String>,
}

pub enum Found {
    Existing(Approval),
    New(Approval),
    TooMany,
}

/// Proof that an approval was used up.
pub struct Spent(());

impl SpentApproval for Spent {}

impl Request<'_> {
    /// Equal for two requests only when they are the same call by the same grant.
    pub fn fingerprint(&self) -> String {
        let (definition, arguments) = json::without_stalling(self.arguments, || {
            (json::fingerprint(self.definition), json::fingerprint(self.arguments))
        });
        crypto::sha256_hex([&self.caller.grant_id, self.tool, &definition, &arguments].join("\n"))
    }
}

impl Approvals {
    pub fn new(db: Db, audit: Audit, cipher: Cipher) -> Approvals {
        Approvals { db, audit, cipher, decided: Notify::new() }
    }

    /// The approval that stands for this call, or a new one.
    pub async fn find_or_create(&self, request: &Request<'_>, limit: u32, now: Time) -> db::Result<Found> {
        let (caller, fingerprint) = (request.caller, request.fingerprint());
        if let Some(existing) = lookup::existing(&self.db, &fingerprint, now).await? {
            return Ok(Found::Existing(existing));
        }
        let id = crypto::new_id();
        let sealed = self.cipher.seal(&id, [&request.extras, "\0", request.arguments].concat().as_bytes());

        let mut tx = self.db.begin().await?;
        tx.lock("approvals").await?;
        if let Some(existing) = lookup::existing(&mut tx, &fingerprint, now).await? {
            return Ok(Found::Existing(existing));
        }
        let unused = "SELECT CAST(COALESCE(SUM(octet_length(sealed_arguments)), 0) AS BIGINT)
                      FROM approvals WHERE user_id = $1 AND state <> 'spent'";
        let (bytes,): (i64,) = sql(unused).bind(&caller.user_id).one(&mut tx).await?;
        if bytes > MAX_BYTES || lookup::pending(&mut tx, &caller.user_id, now).await?.len() >= limit as usize {
            return Ok(Found::TooMany);
        }
        let lapse =
            sql("UPDATE approvals SET state = 'expired' WHERE fingerprint = $1 AND state IN ('pending', 'approved')");
        lapse.bind(&fingerprint).run(&mut tx).await?;
        sql("INSERT INTO approvals (id, fingerprint, user_id, grant_id, client, tool, class, definition,
                 sealed_arguments, reason, state, created_at, expires_at, review_role, destination, loss)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 'pending', $11, $12, $13, $14, $15)")
        .bind(&id)
        .bind(&fingerprint)
        .bind(&caller.user_id)
        .bind(&caller.grant_id)
        .bind(&caller.client)
        .bind(request.tool)
        .bind(request.class.as_str())
        .bind(request.definition)
        .bind(&sealed)
        .bind(&request.reason)
        .bind(now)
        .bind(now + if request.review_role.is_some() { TIME_TO_REVIEW } else { TIME_TO_CONFIRM })
        .bind(request.review_role)
        .bind(&request.destination)
        .bind(&request.loss)
        .run(&mut tx)
        .await?;
        let created = lookup::existing(&mut tx, &fingerprint, now).await?.ok_or(db::Error::RowNotFound)?;
        let event = Record::event(
            now,
            "approval.requested",
            Some(&caller.email),
            json!({ "approval_id": id, "tool": request.tool, "needs": if request.review_role.is_some() { "review" } else { "confirm" } }),
        );
        self.audit.commit_with(tx, event.through(&caller.client)).await?;
        Ok(Found::New(created))
    }

    /// Uses the approval up in the same commit as the call's intent, whose number it returns.
    /// Of any number of callers, one succeeds.
    pub async fn spend(&self, id: &str, intent: Record, now: Time) -> db::Result<Option<(Spent, i64)>> {
        let mut tx = self.db.begin().await?;
        let spend =
            sql("UPDATE approvals SET state = 'spent' WHERE id = $1 AND state = 'approved' AND expires_at > $2");
        if spend.bind(id).bind(now).run(&mut tx).await? == 0 {
            return Ok(None);
        }
        Ok(Some((Spent(()), self.audit.commit_with(tx, intent).await?)))
    }

    /// For a call that was turned away unrun, and can be tried again. A newer request for it stands
    /// instead, and so does a denial that came in the meantime.
    pub async fn restore(&self, id: &str) -> db::Result<()> {
        let restore = sql("UPDATE approvals
             SET state = CASE WHEN denied_late_by IS NULL THEN 'approved' ELSE 'denied' END,
                 decided_by = COALESCE(denied_late_by, decided_by), denied_late_by = NULL
             WHERE id = $1 AND state = 'spent' AND NOT EXISTS (SELECT 1 FROM approvals newer
                 WHERE newer.fingerprint = approvals.fingerprint AND newer.created_at > approvals.created_at)")
        .bind(id);
        restore
            .commit(&self.db, Durability::ProcessCrash)
            .await
            .map(drop)
            .or_else(|error| if db::is_conflict(&error) { Ok(()) } else { Err(error) })
    }
}

/// For a tool whose definition has changed: for everyone, or for the one user who sees the change.
pub async fn void(tx: &mut Tx, tool: &str, user_id: Option<&str>) -> db::Result<()> {
    let void = "UPDATE approvals SET state = 'expired'
                WHERE tool = $1 AND user_id = COALESCE($2, user_id) AND state IN ('pending', 'approved')";
    sql(void).bind(tool).bind(user_id).run(tx).await?;
    Ok(())
}

/// For an upstream that is removed or changed, or one user's new account there.
pub async fn void_upstream(tx: &mut Tx, upstream: &str, user_id: Option<&str>) -> db::Result<()> {
    let void = "UPDATE approvals SET state = 'expired'
                WHERE substr(tool, 1, length($1)) = $1 AND user_id = COALESCE($2, user_id)
                    AND state IN ('pending', 'approved')";
    sql(void).bind(&format!("{upstream}_")).bind(user_id).run(tx).await?;
    Ok(())
}

/// For a person who is disabled, so that enabling them brings none back.
pub async fn void_all_of(tx: &mut Tx, user_id: &str) -> db::Result<()> {
    let void = "UPDATE approvals SET state = 'expired' WHERE user_id = $1 AND state IN ('pending', 'approved')";
    sql(void).bind(user_id).run(tx).await?;
    Ok(())
}

pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    sql("DELETE FROM approvals WHERE expires_at < $1").bind(before).run(tx).await?;
    Ok(())
}

/// For a restored backup: any of them may have been used since it was taken.
pub async fn void_all(tx: &mut Tx) -> db::Result<u64> {
    sql("UPDATE approvals SET state = 'expired' WHERE state IN ('pending', 'approved')").run(tx).await
}
