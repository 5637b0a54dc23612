//! Checkpoints, which copy SQLite's write-ahead log into the database file.

use std::time::Duration;

use super::{Db, Durability, Error, Result, in_time, sql};

/// SQLite's own threshold, at which its writer would do it, and every call would wait for two syncs.
const CHECKPOINT_PAGES: i64 = 1000;
/// The log starts afresh only if nothing was written during a checkpoint. So a busy writer must still do one,
/// but of only the last few of these pages.
pub(super) const MAX_PAGES: &str = "8000";

impl Db {
    /// Does a checkpoint if one is due, beside the writer.
    pub async fn checkpoint(&self) -> Result<()> {
        let Db::Sqlite { readers, .. } = self else { return Ok(()) };
        let (_, written, copied): (i64, i64, i64) = sql("PRAGMA wal_checkpoint(NOOP)").one(self).await?;
        if written - copied >= CHECKPOINT_PAGES {
            sqlx::query("PRAGMA wal_checkpoint(PASSIVE)").execute(readers).await?;
        }
        Ok(())
    }

    /// Moves all of the log into the file itself, which can then be moved alone. It waits for other processes.
    pub async fn fold_log(&self) -> Result<()> {
        let Db::Sqlite { writer, .. } = self else { return Ok(()) };
        for _ in 0..300 {
            let mut guard = in_time(writer.lock(Durability::PowerLoss)).await?;
            let is_busy: bool =
                sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(guard.connection()?).await?;
            if !is_busy {
                return Ok(());
            }
            drop(guard);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Err(Error::InvalidArgument("the database is in use".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_log_is_copied_once_it_is_long_and_not_by_the_writer() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("postern.db");
        let (db, stored_mib) = (Db::open_file(&file).await.unwrap(), || file.metadata().unwrap().len() >> 20);
        let write = async |text: &'static str| sql(text).commit(&db, Durability::ProcessCrash).await.unwrap();
        write("CREATE TABLE filler AS SELECT zeroblob(3 << 20) AS bytes").await;
        db.checkpoint().await.unwrap();
        write("INSERT INTO filler SELECT * FROM filler").await;
        assert_eq!(stored_mib(), 0);
        db.checkpoint().await.unwrap();
        assert_eq!(stored_mib(), 6);
    }
}
