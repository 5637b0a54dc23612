//! Calls that wait for a person. One approval runs one exact call, once.

mod lookup;

use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;

pub use lookup::{Approval, State};

use crate::audit::{Audit, Record};
use crate::clock::Time;
use crate::db::{self, Db, Survives, Tx, sql};
use crate::identity::{Caller, User};
use crate::mcp::json;
use crate::policy::Class;
use crate::secret::{self, Cipher};

const TIME_TO_DECIDE: Duration = Duration::from_secs(15 * 60);
const TIME_TO_RUN: Duration = Duration::from_secs(15 * 60);
const DENIAL_LASTS: Duration = Duration::from_secs(5 * 60);
/// Asking costs no quota, so the room that one user's unused approvals take is bounded.
const MOST_BYTES: i64 = 128 << 20;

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
}

/// Proof that an approval was used up.
pub struct Spent(());

impl Request<'_> {
    /// Equal for two requests only when they are the same call by the same grant.
    pub fn fingerprint(&self) -> String {
        let (definition, arguments) = json::without_stalling(self.arguments, || {
            (json::fingerprint(self.definition), json::fingerprint(self.arguments))
        });
        secret::sha256_hex([&self.caller.grant_id, self.tool, &definition, &arguments].join("\n"))
    }
}

impl Approvals {
    pub fn new(db: Db, audit: Audit, cipher: Cipher) -> Approvals {
        Approvals { db, audit, cipher, decided: Notify::new() }
    }

    /// The approval that stands for this call, or a new one. `None` if the user has too many.
    pub async fn find_or_create(&self, request: &Request<'_>, limit: u32, now: Time) -> db::Result<Option<Approval>> {
        let (caller, fingerprint) = (request.caller, request.fingerprint());
        if let Some(standing) = lookup::standing(&self.db, &fingerprint, now).await? {
            return Ok(Some(standing));
        }
        let id = secret::new_id();
        let sealed = self.cipher.seal(&id, [&request.extras, "\0", request.arguments].concat().as_bytes());

        let mut tx = self.db.begin().await?;
        tx.lock("approvals").await?;
        if let Some(standing) = lookup::standing(&mut tx, &fingerprint, now).await? {
            return Ok(Some(standing));
        }
        let unused = "SELECT CAST(COALESCE(SUM(octet_length(sealed_arguments)), 0) AS BIGINT)
                      FROM approvals WHERE user_id = $1 AND state <> 'spent'";
        let (bytes,): (i64,) = sql(unused).bind(&caller.user_id).one(&mut tx).await?;
        if bytes > MOST_BYTES || lookup::pending(&mut tx, &caller.user_id, now).await?.len() >= limit as usize {
            return Ok(None);
        }
        let lapse = sql(
            "UPDATE approvals SET state = 'expired' WHERE fingerprint = $1 AND state IN ('pending', 'approved', 'denied')",
        );
        lapse.bind(&fingerprint).run(&mut tx).await?;
        sql("INSERT INTO approvals (id, fingerprint, user_id, grant_id, client, tool, class, definition,
                 sealed_arguments, reason, state, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 'pending', $11, $12)")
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
        .bind(now + TIME_TO_DECIDE)
        .run(&mut tx)
        .await?;
        let created = lookup::standing(&mut tx, &fingerprint, now).await?;
        let event = Record::event(
            now,
            "approval.requested",
            Some(&caller.email),
            json!({ "approval_id": id, "tool": request.tool }),
        );
        self.audit.commit_with(tx, event.through(&caller.client)).await?;
        Ok(created)
    }

    /// Records the caller's own decision. Does nothing to an approval that is not theirs or not pending.
    pub async fn decide(&self, id: &str, user: &User, approve: bool, now: Time) -> db::Result<()> {
        let (state, lasts) = if approve { ("approved", TIME_TO_RUN) } else { ("denied", DENIAL_LASTS) };
        let mut tx = self.db.begin().await?;
        let decided: Option<(String, String)> = sql("UPDATE approvals SET state = $3, decided_by = $4, expires_at = $5
             WHERE id = $1 AND user_id = $2 AND state = 'pending' AND expires_at > $6 RETURNING tool, client")
        .bind(id)
        .bind(&user.id)
        .bind(state)
        .bind(&user.email)
        .bind(now + lasts)
        .bind(now)
        .optional(&mut tx)
        .await?;
        if let Some((tool, client)) = decided {
            let event = Record::event(
                now,
                &format!("approval.{state}"),
                Some(&user.email),
                json!({ "approval_id": id, "tool": tool }),
            );
            self.audit.commit_with(tx, event.through(&client)).await?;
            self.decided.notify_waiters();
        }
        Ok(())
    }

    /// Returns when the approval is no longer pending, or is gone.
    pub async fn decision(&self, id: &str, now: impl Fn() -> Time) -> db::Result<()> {
        loop {
            let nudged = self.decided.notified();
            if self.get(id, now()).await?.is_none_or(|approval| approval.state != State::Pending) {
                return Ok(());
            }
            // A decision made in another process gives no nudge.
            let _ = tokio::time::timeout(Duration::from_millis(500), nudged).await;
        }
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

    /// For a call that was turned away unrun, and can be tried again. A newer request for it stands instead.
    pub async fn restore(&self, id: &str) -> db::Result<()> {
        let restore = sql("UPDATE approvals SET state = 'approved' WHERE id = $1 AND state = 'spent'").bind(id);
        restore
            .commit(&self.db, Survives::KilledProcess)
            .await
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

/// For an upstream that is removed or changed.
pub async fn void_upstream(tx: &mut Tx, upstream: &str) -> db::Result<()> {
    let void = "UPDATE approvals SET state = 'expired'
                WHERE substr(tool, 1, length($1)) = $1 AND state IN ('pending', 'approved')";
    sql(void).bind(&format!("{upstream}_")).run(tx).await?;
    Ok(())
}

pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    sql("DELETE FROM approvals WHERE expires_at < $1").bind(before).run(tx).await?;
    Ok(())
}
