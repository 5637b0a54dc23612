//! SQLite or PostgreSQL behind one set of queries. Only this folder knows which is in use.

mod batch;
mod connect;
mod copy;
mod format;
mod query;
mod wal;
mod writer;

use std::fmt::Write;
use std::time::Duration;

use sqlx::error::DatabaseError;
use sqlx::{AssertSqlSafe, Executor, PgPool, Postgres, SqlitePool, Transaction};

pub use batch::{Append, BatchConnection, IS_IN_TIME, SideWrite};
pub use query::{Param, Query, Source, sql, without_nul};

pub type Error = sqlx::Error;
pub type Result<T> = std::result::Result<T, Error>;

/// How long the database may take over one statement before it counts as unavailable.
const TIMEOUT: Duration = Duration::from_secs(5);
const SQLITE_BUSY: u32 = 5;

#[derive(Clone)]
pub enum Db {
    Sqlite { readers: SqlitePool, writer: writer::Writer },
    Postgres(PgPool),
}

/// A write transaction. Dropping it rolls back.
///
/// On SQLite it holds the only writer: never wait for another write while one is open.
pub enum Tx {
    Sqlite(writer::WriteGuard),
    Postgres(Transaction<'static, Postgres>),
}

/// What a write must outlive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    ProcessCrash,
    PowerLoss,
}

impl Db {
    /// Whether other replicas may be serving from it.
    pub fn is_shared(&self) -> bool {
        matches!(self, Db::Postgres(_))
    }

    /// Succeeds only if the database takes writes, which a full disk or a standby does not.
    pub async fn probe(&self) -> Result<()> {
        let write = sql("UPDATE revisions SET revision = revision + 1 WHERE area = 'probe'");
        write.commit(self, Durability::ProcessCrash).await.map(drop)
    }

    /// Its commit survives power loss.
    pub async fn begin(&self) -> Result<Tx> {
        self.begin_with(Durability::PowerLoss).await
    }

    pub async fn begin_with(&self, durability: Durability) -> Result<Tx> {
        Box::pin(in_time(async {
            match self {
                Db::Sqlite { writer, .. } => {
                    let mut guard = writer.lock(durability).await?;
                    guard.begin().await.map(|()| Tx::Sqlite(guard))
                }
                Db::Postgres(pool) if durability == Durability::PowerLoss => Ok(Tx::Postgres(pool.begin().await?)),
                Db::Postgres(pool) => {
                    Ok(Tx::Postgres(pool.begin_with("BEGIN; SET LOCAL synchronous_commit = off").await?))
                }
            }
        }))
        .await
    }

    /// `(?,?),(?,?)` or its like, for an insert of many rows.
    pub fn placeholders(&self, rows: usize, columns: usize) -> String {
        // SQLite looks a numbered parameter up by name, in time that grows with their number.
        let mut text = String::with_capacity(rows * columns * 4);
        for index in 0..rows * columns {
            text += match index {
                0 => "(",
                _ if index % columns == 0 => "),(",
                _ => ",",
            };
            match self {
                Db::Sqlite { .. } => text.push('?'),
                Db::Postgres(_) => _ = write!(text, "${}", index + 1),
            }
        }
        text + ")"
    }

    /// In statements of a few fixed sizes, which do not crowd the call path's out of the connection's cache.
    pub async fn insert_rows<const N: usize>(
        &self,
        tx: &mut Tx,
        table: &str,
        on_conflict: &str,
        rows: Vec<[Param<'_>; N]>,
    ) -> Result<()> {
        let mut rows = rows.into_iter();
        while let Some(size) = [256, 64, 16, 4, 1].into_iter().find(|size| *size <= rows.len()) {
            let text = format!("INSERT INTO {table} VALUES {} {on_conflict}", self.placeholders(size, N));
            let query = sql(AssertSqlSafe(text)).bind_all(rows.by_ref().take(size).flatten());
            query.run(tx).await?;
        }
        Ok(())
    }

    /// SQL: all rows of `columns` as one JSON text, an array of arrays. sqlx takes longer over rows one by one.
    pub fn as_json(&self, columns: &str) -> String {
        match self {
            Db::Sqlite { .. } => format!("json_group_array(json_array({columns}))"),
            Db::Postgres(_) => format!("COALESCE(CAST(json_agg(json_build_array({columns})) AS TEXT), '[]')"),
        }
    }

    /// Closes the connections, which lets SQLite fold its log back into the database file.
    pub async fn close(&self) {
        let close = async {
            match self {
                Db::Sqlite { readers, writer } => {
                    readers.close().await;
                    writer.close().await;
                }
                Db::Postgres(pool) => pool.close().await,
            }
        };
        let _ = tokio::time::timeout(TIMEOUT, close).await;
    }
}

impl Tx {
    pub async fn commit(self) -> Result<()> {
        match self {
            Tx::Sqlite(guard) => Box::pin(in_time(guard.commit())).await,
            Tx::Postgres(tx) => Box::pin(in_time(tx.commit())).await,
        }
    }

    /// Keeps other writers out of `table` until this transaction ends.
    pub async fn lock(&mut self, table: &'static str) -> Result<()> {
        if let Tx::Postgres(tx) = self {
            in_time(tx.execute(sqlx::AssertSqlSafe(format!("LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE")))).await?;
        }
        Ok(())
    }

    /// Keeps out others who take this lock on `table`, until the transaction ends. Unlike a table lock, it does
    /// not wait for a vacuum. Lock `audit` last, to avoid deadlocks.
    pub async fn advisory_lock(&mut self, table: &'static str) -> Result<()> {
        if let Tx::Postgres(tx) = self {
            let lock = format!("SELECT pg_advisory_xact_lock({})", advisory_key(table));
            in_time(tx.execute(sqlx::AssertSqlSafe(lock))).await?;
        }
        Ok(())
    }
}

fn advisory_key(table: &'static str) -> String {
    format!("CAST(CAST(CAST('{table}' AS regclass) AS oid) AS BIGINT)")
}

/// Returns when it is time to repeat a write that found SQLite locked by another process. Passes any other
/// error on. SQLite's own waiting polls ever more rarely, and misses the short gaps that a busy writer leaves.
async fn when_unlocked(error: Error) -> Result<()> {
    let sqlite = error.as_database_error().and_then(|error| error.try_downcast_ref::<sqlx::sqlite::SqliteError>());
    if sqlite.and_then(|error| error.code()?.parse::<u32>().ok()).is_none_or(|code| code & 0xff != SQLITE_BUSY) {
        return Err(error);
    }
    tokio::time::sleep(Duration::from_millis(1)).await;
    Ok(())
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.unwrap_or_else(|_| Err(late())).map_err(name_pooler)
}

/// A prepared statement that exists already, or no longer, shows that the server's session is not ours alone.
fn name_pooler(error: Error) -> Error {
    match error.as_database_error().and_then(DatabaseError::code).as_deref() {
        Some("42P05" | "26000") => Error::InvalidArgument(format!(
            "a pooler such as PgBouncer seems to be in transaction mode, and Postern needs `pool_mode = session` ({error})"
        )),
        _ => error,
    }
}

fn late() -> Error {
    std::io::Error::new(std::io::ErrorKind::TimedOut, "no answer in time").into()
}

pub fn is_conflict(error: &Error) -> bool {
    error.as_database_error().is_some_and(|error| error.is_unique_violation())
}

/// For a stored value that this version cannot read.
pub fn corrupt(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Decode(cause.into())
}
