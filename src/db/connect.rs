//! Opens the configured database.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::ExposeSecret;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, Executor, Row};

use super::writer::Writer;
use super::{Db, Result, in_time, wal, when_unlocked};
use crate::config::Config;

/// A replica that freezes or is cut off must not keep its locks from the others.
const LIMIT_IDLE_TRANSACTIONS: &str = "SET idle_in_transaction_session_timeout = '10s'";
/// A connection that has answered this recently is used without asking it again.
const TRUSTED_IDLE: Duration = Duration::from_millis(100);
/// A batch has a statement for each of its sizes.
const CACHED_STATEMENTS: usize = 300;

impl Db {
    /// Where the database is, unless it is PostgreSQL.
    pub fn file(config: &Config) -> Option<PathBuf> {
        config.database_url.is_none().then(|| config.data_dir.join("postern.db"))
    }

    /// Whether opening would create an SQLite database.
    pub fn is_missing(config: &Config) -> bool {
        Db::file(config).is_some_and(|file| !file.exists())
    }

    /// Changes nothing, and refuses a format that is newer. [`Db::migrate`] comes next.
    pub async fn open(config: &Config) -> Result<Db> {
        match &config.database_url {
            Some(url) => postgres(url.expose_secret()).await?.unless_newer().await,
            None => Db::open_file(&Db::file(config).unwrap_or_default()).await,
        }
    }

    pub async fn open_file(path: &Path) -> Result<Db> {
        // SQLite gives its side files the mode of this one.
        if OpenOptions::new().create(true).append(true).mode(0o600).open(path)?.metadata()?.len() > 0 {
            roll_back_journal(path).await?;
            Db::read_file(path).await?.close().await;
        }
        // The writer does its own waiting, in `when_unlocked`.
        let writing = sqlite_options(path).journal_mode(SqliteJournalMode::Wal).busy_timeout(Duration::ZERO);
        // Free space must not keep what an old key opens.
        let writing = writing.pragma("secure_delete", "ON");
        let writing = writing.pragma("temp_store", "MEMORY").statement_cache_capacity(CACHED_STATEMENTS);
        let writing = writing.pragma("wal_autocheckpoint", wal::MAX_PAGES);
        let connect = async {
            loop {
                match writing.connect().await {
                    Ok(connection) => return Ok(Writer::new(connection)),
                    Err(error) => when_unlocked(error).await?,
                }
            }
        };
        let writer = in_time(connect).await?;
        let readers = sqlite_pool(4).connect_lazy_with(sqlite_options(path).pragma("query_only", "ON"));
        Ok(Db::Sqlite { readers, writer })
    }

    /// For a file that must stay as it is.
    pub async fn read_file(path: &Path) -> Result<Db> {
        let readers = sqlite_pool(1).connect_with(sqlite_options(path).read_only(true)).await?;
        Db::Sqlite { readers, writer: Writer::default() }.unless_newer().await
    }
}

/// A process that is killed while a database turns to WAL leaves a journal, which only a writer can roll back.
async fn roll_back_journal(path: &Path) -> Result<()> {
    let mut journal = path.as_os_str().to_owned();
    journal.push("-journal");
    if !Path::new(&journal).exists() {
        return Ok(());
    }
    let mut connection = sqlite_options(path).connect().await?;
    connection.execute("SELECT COUNT(*) FROM sqlite_master").await?;
    connection.close().await
}

async fn postgres(url: &str) -> Result<Db> {
    let options =
        url.parse::<PgConnectOptions>()?.disable_statement_logging().statement_cache_capacity(CACHED_STATEMENTS);
    // Postern stores no floats, and PgBouncer refuses the parameter.
    let options = options.extra_float_digits(None);
    // Lone connections fail at once with the cause, where a pool would retry and time out. Two that share one
    // session of the server, as behind a pooler in transaction mode, prepare a statement under the same name.
    let mut connections = [in_time(options.connect()).await?, in_time(options.connect()).await?];
    for connection in &mut connections {
        in_time(sqlx::query("SELECT 1").execute(connection)).await?;
    }
    for connection in connections {
        connection.close().await?;
    }
    let pool = PgPoolOptions::new()
        .max_connections(10)
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(LIMIT_IDLE_TRANSACTIONS).await.map(drop) })
        })
        .test_before_acquire(false)
        .before_acquire(|connection, known| {
            Box::pin(
                async move { if known.idle_for < TRUSTED_IDLE { Ok(true) } else { takes_writes(connection).await } },
            )
        })
        .after_release(|connection, _| {
            Box::pin(async move {
                // The pool's own check has no time limit, so a connection gone silent would keep its place for ever.
                let is_usable = takes_writes(connection).await?;
                // Or it keeps room for its largest row. Do it after a query: sqlx panics on a buffer shrunk to nothing.
                connection.shrink_buffers();
                Ok(is_usable)
            })
        });
    Ok(Db::Postgres(pool.connect_lazy_with(options)))
}

/// After a failover, the old primary may live on as a standby. A new connection finds the new one.
async fn takes_writes(connection: &mut PgConnection) -> Result<bool> {
    let row = in_time(connection.fetch_one("SHOW transaction_read_only")).await?;
    Ok(row.try_get::<&str, _>(0)? == "off")
}

pub(super) fn sqlite_options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .synchronous(SqliteSynchronous::Full)
        // On macOS, a plain sync leaves the data in the drive's cache.
        .pragma("fullfsync", "ON")
        .busy_timeout(Duration::from_secs(3))
        .disable_statement_logging()
}

fn sqlite_pool(size: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new().max_connections(size).test_before_acquire(false)
}
