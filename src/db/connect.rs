//! Opens the configured database and brings its tables up to date.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use secrecy::ExposeSecret;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};

use super::{Db, Result, in_time};
use crate::config::Config;

const SQLITE_FILE: &str = "postern.db";

impl Db {
    /// Whether opening would create an SQLite database.
    pub fn is_missing(config: &Config) -> bool {
        config.database_url.is_none() && !config.data_dir.join(SQLITE_FILE).exists()
    }

    pub async fn open(config: &Config) -> Result<Db> {
        match &config.database_url {
            Some(url) => postgres(url.expose_secret()).await,
            None => sqlite(&config.data_dir.join(SQLITE_FILE)).await,
        }
    }
}

async fn postgres(url: &str) -> Result<Db> {
    let options = url.parse::<PgConnectOptions>()?.disable_statement_logging();
    // A lone connection fails at once with the cause, where a pool would retry and time out.
    let mut connection = in_time(options.connect()).await?;
    sqlx::migrate!("migrations/postgres").run(&mut connection).await?;
    connection.close().await?;
    Ok(Db::Postgres(PgPoolOptions::new().max_connections(10).connect_lazy_with(options)))
}

async fn sqlite(path: &Path) -> Result<Db> {
    // SQLite gives its side files the mode of this one.
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(Duration::from_secs(3))
        .disable_statement_logging();
    let pool = |size: u32| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
    let writing = options.clone().journal_mode(SqliteJournalMode::Wal);
    let mut connection = writing.connect().await?;
    sqlx::migrate!("migrations/sqlite").run(&mut connection).await?;
    // The writer does its own waiting, in `when_unlocked`.
    let writer =
        pool(1).idle_timeout(None).max_lifetime(None).connect_with(writing.busy_timeout(Duration::ZERO)).await?;
    connection.close().await?;
    let readers = pool(4).connect_lazy_with(options.pragma("query_only", "ON"));
    Ok(Db::Sqlite { readers, writer, syncing: Arc::new(true.into()) })
}
