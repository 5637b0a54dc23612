//! Which cards a board's last changes were to, so that a reader need only read those again.

use super::Head;
use crate::crypto;
use crate::db::{self, Source, Tx, sql};
use crate::util::clock::Time;

pub const MAX_KEPT: usize = 1000;

#[derive(Clone, sqlx::FromRow)]
pub struct Change {
    pub old_version: String,
    pub new_version: String,
    pub number: i64,
}

/// Gives a locked board its next version. Without a card's `number`, readers will read all of it again.
pub(super) async fn record(tx: &mut Tx, head: &Head, number: Option<i64>, now: Time) -> db::Result<()> {
    let (version, revision) = (crypto::new_id(), head.revision + 1);
    let touch = sql("UPDATE boards SET version = $2, revision = $3, changed_at = $4, last_number = $5 WHERE id = $1");
    let last_number = head.last_number.max(number.unwrap_or(0));
    touch.bind(head.id).bind(&version).bind(revision).bind(now).bind(last_number).run(tx).await?;
    if let Some(number) = number {
        let add = sql(
            "INSERT INTO board_changes (board_id, revision, old_version, new_version, number) VALUES ($1, $2, $3, $4, $5)",
        );
        add.bind(head.id).bind(revision).bind(&head.version).bind(&version).bind(number).run(tx).await?;
    }
    let prune = sql("DELETE FROM board_changes WHERE board_id = $1 AND revision <= $2");
    prune.bind(head.id).bind(revision - MAX_KEPT as i64).run(tx).await.map(drop)
}

/// Those that lead from an earlier revision and version to `head`. `None` unless they are all known.
pub async fn since<'a>(
    source: impl Into<Source<'a>>,
    (revision, version): (i64, &str),
    head: &Head,
) -> db::Result<Option<Vec<Change>>> {
    let select = sql("SELECT old_version, new_version, number FROM board_changes
                      WHERE board_id = $1 AND revision > $2 AND revision <= $3 ORDER BY revision");
    let changes: Vec<Change> = select.bind(head.id).bind(revision).bind(head.revision).all(source).await?;
    let reached = changes
        .iter()
        .try_fold(version, |at, change| (change.old_version == at).then_some(change.new_version.as_str()));
    Ok((reached == Some(&head.version)).then_some(changes))
}
