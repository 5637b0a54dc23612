//! Calls that wait for a person. One approval runs one exact call, once, unless the person allows more.

mod allowance;
mod decide;
mod lookup;
mod void;
mod watch;

use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;

pub use allowance::{Allowance, Candidate, Scope};
pub use decide::{DecidedIn, Shown, Verdict};
pub use lookup::{Approval, State, StoredCall};
pub use void::{sweep, void, void_all, void_all_of, void_given_by, void_upstream};
pub use watch::WATCH_POLL;

use crate::audit::{Audit, Record};
use crate::crypto::{self, Cipher};
use crate::db::{self, Db, Durability, sql};
use crate::guard::Findings;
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
    recent: watch::Recent,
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
    /// Set if a guard has stopped the call.
    pub findings: Option<&'a Findings>,
}

pub enum Found {
    Existing(Approval),
    New(Approval),
    TooMany,
}

/// Proof that an approval was used up, or an allowance counted.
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

fn findings_place(id: &str) -> String {
    format!("findings {id}")
}

impl Approvals {
    pub fn new(db: Db, audit: Audit, cipher: Cipher) -> Approvals {
        Approvals { db, audit, cipher, decided: Notify::new(), recent: watch::Recent::default() }
    }

    /// The approval that stands for this call.
    pub async fn find(&self, request: &Request<'_>, now: Time) -> db::Result<Option<Approval>> {
        lookup::existing(&self.db, &request.fingerprint(), now).await
    }

    /// The same, or a new one.
    pub async fn find_or_create(&self, request: &Request<'_>, limit: u32, now: Time) -> db::Result<Found> {
        let (caller, fingerprint) = (request.caller, request.fingerprint());
        if let Some(existing) = lookup::existing(&self.db, &fingerprint, now).await? {
            return Ok(Found::Existing(existing));
        }
        let id = crypto::new_id();
        let sealed = self.cipher.seal(&id, [&request.extras, "\0", request.arguments].concat().as_bytes());
        let findings =
            request.findings.map(|it| self.cipher.seal(&findings_place(&id), json!(it).to_string().as_bytes()));

        let mut tx = self.db.begin().await?;
        tx.lock("approvals").await?;
        if let Some(existing) = lookup::existing(&mut tx, &fingerprint, now).await? {
            return Ok(Found::Existing(existing));
        }
        let unused = "SELECT CAST(COALESCE(SUM(octet_length(sealed_arguments) + COALESCE(octet_length(sealed_findings), 0)), 0) AS BIGINT)
                      FROM approvals WHERE user_id = $1 AND state <> 'spent'";
        let (bytes,): (i64,) = sql(unused).bind(&caller.user_id).one(&mut tx).await?;
        if bytes > MAX_BYTES || lookup::pending(&mut tx, &caller.user_id, now).await?.len() >= limit as usize {
            return Ok(Found::TooMany);
        }
        let lapse =
            sql("UPDATE approvals SET state = 'expired' WHERE fingerprint = $1 AND state IN ('pending', 'approved')");
        lapse.bind(&fingerprint).run(&mut tx).await?;
        sql("INSERT INTO approvals (id, fingerprint, user_id, grant_id, client, tool, class, definition,
                 sealed_arguments, reason, state, created_at, expires_at, review_role, destination, loss, sealed_findings)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 'pending', $11, $12, $13, $14, $15, $16)")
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
        .bind(&findings)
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
             SET state = CASE WHEN denied_late_by IS NOT NULL THEN 'denied'
                     WHEN allowance_id IS NOT NULL THEN 'pending' ELSE 'approved' END,
                 decided_by = COALESCE(denied_late_by, CASE WHEN allowance_id IS NULL THEN decided_by END),
                 denied_late_by = NULL, allowance_id = NULL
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
