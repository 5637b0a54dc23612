//! The table of each user's buckets.

use sqlx::AssertSqlSafe;

use super::bucket::Buckets;
use crate::db::{self, BatchConnection, Db, IS_IN_TIME, Query, Tx, sql};

pub type Row = (String, Buckets);

/// SQLite: stores a JSON object that has each user's buckets under their address.
pub const STORE_OBJECT: &str = "INSERT INTO quotas (email, buckets) SELECT key, value FROM json_each(?) WHERE TRUE
                                ON CONFLICT (email) DO UPDATE SET buckets = excluded.buckets";

pub fn text(buckets: &Buckets) -> String {
    serde_json::to_string(buckets).unwrap_or_default()
}

pub async fn all(db: &Db) -> db::Result<Vec<Row>> {
    parse(sql("SELECT email, buckets FROM quotas").all(db).await?)
}

pub async fn of(db: &Db, email: &str) -> db::Result<Buckets> {
    let stored = parse(sql("SELECT email, buckets FROM quotas WHERE email = $1").bind(email).all(db).await?)?;
    Ok(stored.into_iter().next().unwrap_or_default().1)
}

/// Locks in the order given, which must be the same on every replica.
pub async fn lock(db: &Db, tx: &mut Tx, emails: &[&str]) -> db::Result<Vec<Row>> {
    let insert = upsert(db, emails.len(), "quotas.buckets RETURNING email, buckets");
    parse(emails.iter().fold(insert, |insert, email| insert.bind(*email).bind("[]")).all(tx).await?)
}

pub async fn store(db: &Db, tx: &mut Tx, rows: &[Row]) -> db::Result<()> {
    for rows in rows.chunks(256) {
        let texts = Vec::from_iter(rows.iter().map(|(_, buckets)| text(buckets)));
        let insert = upsert(db, rows.len(), "excluded.buckets");
        rows.iter()
            .zip(&texts)
            .fold(insert, |insert, ((email, _), text)| insert.bind(email).bind(text))
            .run(tx)
            .await?;
    }
    Ok(())
}

/// PostgreSQL: changes each user's buckets from the first of a pair to the second, in one statement. Gives
/// the users for whom that worked: nobody had changed their row, or was changing it.
pub async fn compare_and_swap(
    (db, connection): (&Db, &mut BatchConnection),
    changes: &[(&str, [&Buckets; 2])],
) -> db::Result<Vec<String>> {
    // It need not be synced: the call's audit record is, and takes all earlier commits to disk with it.
    let update = format!(
        "UPDATE quotas SET buckets = free.after
         FROM (SELECT email, after FROM quotas JOIN (VALUES {}) AS batch (email, before, after) USING (email)
               WHERE buckets = before FOR UPDATE OF quotas SKIP LOCKED) AS free
         WHERE quotas.email = free.email AND {IS_IN_TIME}
           AND (SELECT set_config('synchronous_commit', 'off', TRUE)) = 'off'
         RETURNING quotas.email",
        db.placeholders(changes.len(), 3)
    );
    let texts = Vec::from_iter(changes.iter().map(|(email, pair)| (*email, pair.map(text))));
    let params = texts.iter().flat_map(|(email, [before, after])| [(*email).into(), before.into(), after.into()]);
    let swapped = connection.commit_returning(sql(AssertSqlSafe(update)).bind_all(params)).await?;
    Ok(swapped.into_iter().map(|(email,)| email).collect())
}

fn upsert<'a>(db: &Db, rows: usize, rest: &str) -> Query<'a> {
    let values = db.placeholders(rows, 2);
    sql(AssertSqlSafe(format!(
        "INSERT INTO quotas (email, buckets) VALUES {values} ON CONFLICT (email) DO UPDATE SET buckets = {rest}"
    )))
}

fn parse(stored: Vec<(String, String)>) -> db::Result<Vec<Row>> {
    stored.into_iter().map(|(email, text)| Ok((email, serde_json::from_str(&text).map_err(db::corrupt)?))).collect()
}
