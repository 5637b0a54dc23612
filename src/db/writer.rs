//! The one connection that writes to SQLite. It has a thread of its own, which blocks on its queue.

use std::sync::Arc;

use sqlx::sqlite::SqliteConnection;
use sqlx::{Connection, Executor, SqlSafeStr, SqlStr, Sqlite};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::query::arguments;
use super::{Durability, Error, Param, Result, when_unlocked};

/// Writers queue fairly on this lock, instead of polling SQLite's.
#[derive(Clone, Default)]
pub struct Writer(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// `None` for a read-only file, and once closed.
    connection: Option<SqliteConnection>,
    /// What `PRAGMA synchronous` is known to be set for.
    durability: Option<Durability>,
    may_be_in_transaction: bool,
}

/// Dropping it rolls back what was not committed.
pub struct WriteGuard(Option<OwnedMutexGuard<State>>);

impl Writer {
    pub fn new(connection: SqliteConnection) -> Writer {
        Writer(Arc::new(Mutex::new(State { connection: Some(connection), ..State::default() })))
    }

    pub async fn lock(&self, durability: Durability) -> Result<WriteGuard> {
        let mut state = self.0.clone().lock_owned().await;
        if state.durability.take() != Some(durability) {
            let pragma = match durability {
                Durability::PowerLoss => "PRAGMA synchronous = FULL",
                Durability::ProcessCrash => "PRAGMA synchronous = NORMAL",
            };
            state.connection.as_mut().ok_or(Error::PoolClosed)?.execute(pragma).await?;
        }
        state.durability = Some(durability);
        Ok(WriteGuard(Some(state)))
    }

    pub async fn close(&self) {
        if let Some(connection) = self.0.lock().await.connection.take() {
            let _ = connection.close().await;
        }
    }
}

impl WriteGuard {
    pub fn connection(&mut self) -> Result<&mut SqliteConnection> {
        self.0.as_mut().and_then(|state| state.connection.as_mut()).ok_or(Error::PoolClosed)
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.set_in_transaction(true);
        self.run("BEGIN IMMEDIATE".into_sql_str(), &[]).await.map(drop)
    }

    pub async fn commit(mut self) -> Result<()> {
        sqlx::query("COMMIT").execute(self.connection()?).await?;
        self.set_in_transaction(false);
        Ok(())
    }

    /// Runs a statement that may need SQLite's own lock, and gives the number of rows that it changed.
    pub async fn run(&mut self, text: SqlStr, params: &[Param<'_>]) -> Result<u64> {
        loop {
            match sqlx::query_with(text.clone(), arguments::<Sqlite>(params)?).execute(self.connection()?).await {
                Ok(done) => return Ok(done.rows_affected()),
                Err(error) => when_unlocked(error).await?,
            }
        }
    }

    fn set_in_transaction(&mut self, may_be: bool) {
        self.0.iter_mut().for_each(|state| state.may_be_in_transaction = may_be);
    }
}

impl Drop for WriteGuard {
    fn drop(&mut self) {
        if let Some(mut state) = self.0.take().filter(|state| state.may_be_in_transaction)
            && let Ok(runtime) = Handle::try_current()
        {
            // The task keeps the lock, so the next writer starts clean.
            runtime.spawn(async move {
                if let Some(connection) = &mut state.connection {
                    let _ = connection.execute("ROLLBACK").await;
                }
                state.may_be_in_transaction = false;
            });
        }
    }
}
