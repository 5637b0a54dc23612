//! SQLite or PostgreSQL behind one set of queries. Only this folder knows which is in use.

mod batch_delay;
mod connect;
mod copy;
mod direct;
mod format;
mod query;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::error::DatabaseError;
use sqlx::{Executor, PgPool, Postgres, Sqlite, SqlitePool, Transaction};

pub use batch_delay::BatchDelay;
pub use direct::Direct;
pub use query::{Param, Query, Source, sql, without_nul};

pub type Error = sqlx::Error;
pub type Result<T> = std::result::Result<T, Error>;

/// How long the database may take over one statement before it counts as unavailable.
const TIMEOUT: Duration = Duration::from_secs(5);
const SQLITE_BUSY: u32 = 5;

#[derive(Clone)]
pub enum Db {
    Sqlite {
        readers: SqlitePool,
        /// One connection. Take `write_lock` first.
        writer: SqlitePool,
        write_lock: direct::WriteLock,
        /// Whether the writer was left syncing every commit. Touched only while holding it.
        syncing: Arc<AtomicBool>,
    },
    Postgres(PgPool),
}

/// A write transaction. Dropping it rolls back.
///
/// On SQLite it holds the only writer: never wait for another write while one is open.
pub enum Tx {
    Sqlite(Transaction<'static, Sqlite>, direct::WriteGuard),
    Postgres(Transaction<'static, Postgres>),
}

/// What a write must outlive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    ProcessCrash,
    PowerLoss,
}

impl Durability {
    fn pragma(self) -> &'static str {
        if self == Durability::PowerLoss { "PRAGMA synchronous = FULL" } else { "PRAGMA synchronous = NORMAL" }
    }
}

impl Db {
    /// Whether other replicas may be serving from it.
    pub fn is_shared(&self) -> bool {
        matches!(self, Db::Postgres(_))
    }

    /// The quick way to write, which only SQLite has.
    pub fn direct(&self) -> Option<&direct::WriteLock> {
        match self {
            Db::Sqlite { write_lock, .. } => Some(write_lock),
            Db::Postgres(_) => None,
        }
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
        when_unlocked(|| async {
            match self {
                Db::Sqlite { writer, write_lock, syncing, .. } => {
                    let guard = write_lock.take().await;
                    let connection = sqlite_writer(writer, syncing, durability).await?;
                    let begin = sqlx::SqlSafeStr::into_sql_str("BEGIN IMMEDIATE");
                    Ok(Tx::Sqlite(Transaction::begin(connection, Some(begin)).await?, guard))
                }
                Db::Postgres(pool) if durability == Durability::PowerLoss => Ok(Tx::Postgres(pool.begin().await?)),
                Db::Postgres(pool) => {
                    Ok(Tx::Postgres(pool.begin_with("BEGIN; SET LOCAL synchronous_commit = off").await?))
                }
            }
        })
        .await
    }

    /// `(?,?),(?,?)` or its like, for an insert of many rows.
    pub fn placeholders(&self, rows: usize, columns: usize) -> String {
        // SQLite looks a numbered parameter up by name, in time that grows with their number.
        let row = |row: usize| match self {
            Db::Sqlite { .. } => "?,".repeat(columns),
            Db::Postgres(_) => (1..=columns).map(|column| format!("${},", row * columns + column)).collect(),
        };
        (0..rows).map(|index| format!("({})", row(index).trim_end_matches(','))).collect::<Vec<_>>().join(",")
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
                Db::Sqlite { readers, writer, write_lock, .. } => {
                    write_lock.close().await;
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
            Tx::Sqlite(tx, _guard) => in_time(tx.commit()).await,
            Tx::Postgres(tx) => in_time(tx.commit()).await,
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
            let lock =
                format!("SELECT pg_advisory_xact_lock(CAST(CAST(CAST('{table}' AS regclass) AS oid) AS BIGINT))");
            in_time(tx.execute(sqlx::AssertSqlSafe(lock))).await?;
        }
        Ok(())
    }
}

async fn sqlite_writer(
    writer: &SqlitePool,
    syncing: &AtomicBool,
    durability: Durability,
) -> Result<sqlx::pool::PoolConnection<Sqlite>> {
    let mut connection = writer.acquire().await?;
    // Syncing is switched on every time: a wrong flag may cost speed, but never durability.
    if durability == Durability::PowerLoss {
        syncing.store(true, Ordering::Relaxed);
        connection.execute(durability.pragma()).await?;
    } else if syncing.swap(false, Ordering::Relaxed) {
        connection.execute(durability.pragma()).await?;
    }
    Ok(connection)
}

/// Repeats a write that found SQLite locked by another process, and so did nothing. SQLite's own
/// waiting looks ever more rarely, and misses the short gaps that a busy writer leaves.
async fn when_unlocked<T, F: Future<Output = Result<T>>>(write: impl Fn() -> F) -> Result<T> {
    let is_locked = |error: &Error| {
        let error = error.as_database_error().and_then(|error| error.try_downcast_ref::<sqlx::sqlite::SqliteError>());
        error.and_then(|error| error.code()?.parse::<u32>().ok()).is_some_and(|code| code & 0xff == SQLITE_BUSY)
    };
    in_time(async {
        loop {
            match write().await {
                Err(error) if is_locked(&error) => tokio::time::sleep(Duration::from_millis(1)).await,
                outcome => return outcome,
            }
        }
    })
    .await
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.unwrap_or_else(|_| Err(late()))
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
