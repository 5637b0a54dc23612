//! Ends the approvals and allowances that a change outdates, in that change's own transaction.

use super::allowance;
use crate::db::{self, Tx, sql};
use crate::identity::User;
use crate::util::clock::Time;

/// For a tool whose definition has changed: for everyone, or for the one user who sees the change.
pub async fn void(tx: &mut Tx, tool: &str, user_id: Option<&str>) -> db::Result<()> {
    let void = "UPDATE approvals SET state = 'expired'
                WHERE tool = $1 AND user_id = COALESCE($2, user_id) AND state IN ('pending', 'approved')";
    sql(void).bind(tool).bind(user_id).run(tx).await?;
    allowance::void_for_tool(tx, tool, user_id).await
}

/// For an upstream that is removed or changed, or one user's new account there.
pub async fn void_upstream(tx: &mut Tx, upstream: &str, user_id: Option<&str>) -> db::Result<()> {
    let void = "UPDATE approvals SET state = 'expired'
                WHERE substr(tool, 1, length($1)) = $1 AND user_id = COALESCE($2, user_id)
                    AND state IN ('pending', 'approved')";
    sql(void).bind(&format!("{upstream}_")).bind(user_id).run(tx).await?;
    let end = sql("UPDATE allowances SET has_ended = 1 WHERE upstream = $1 AND user_id = COALESCE($2, user_id)");
    end.bind(upstream).bind(user_id).run(tx).await.map(drop)
}

/// For a person who is disabled, so that enabling them brings none back.
pub async fn void_all_of(tx: &mut Tx, user_id: &str) -> db::Result<()> {
    let void = "UPDATE approvals SET state = 'expired' WHERE user_id = $1 AND state IN ('pending', 'approved')";
    sql(void).bind(user_id).run(tx).await?;
    sql("UPDATE allowances SET has_ended = 1 WHERE user_id = $1").bind(user_id).run(tx).await.map(drop)
}

/// For a person whose password or passkey may have been someone else's.
pub async fn void_given_by(tx: &mut Tx, user: &User) -> db::Result<()> {
    let void = sql("UPDATE approvals SET state = 'expired' WHERE decided_by = $1 AND state = 'approved'");
    void.bind(&user.email).run(tx).await?;
    sql("UPDATE allowances SET has_ended = 1 WHERE user_id = $1").bind(&user.id).run(tx).await.map(drop)
}

/// For a restored backup: any of them may have been used or ended since it was taken. Counts the approvals.
pub async fn void_all(tx: &mut Tx) -> db::Result<u64> {
    sql("UPDATE allowances SET has_ended = 1").run(tx).await?;
    sql("UPDATE approvals SET state = 'expired' WHERE state IN ('pending', 'approved')").run(tx).await
}

pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    for statement in [
        "DELETE FROM approvals WHERE expires_at < $1",
        "DELETE FROM allowances WHERE expires_at < $1",
        "DELETE FROM approval_watchers WHERE expires_at < $1",
    ] {
        sql(statement).bind(before).run(tx).await?;
    }
    Ok(())
}
