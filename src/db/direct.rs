//! A whole SQLite transaction in one trip to another thread, where sqlx would take one for each step.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::types::{FromSql, ToSqlOutput, ValueRef};
use rusqlite::{Connection, OpenFlags, OptionalExtension, ToSql, params_from_iter};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Durability, Error, Param, Query, Result, TIMEOUT, in_time, late, without_nul};

/// Whoever writes holds this, so writers queue fairly here instead of polling SQLite's lock.
#[derive(Clone)]
pub struct WriteLock(Arc<Mutex<Direct>>);

pub type WriteGuard = OwnedMutexGuard<Direct>;

/// Its methods block.
pub struct Direct {
    connection: Connection,
    durability: Option<Durability>,
}

impl WriteLock {
    pub(super) fn open(path: &Path, flags: OpenFlags) -> Result<WriteLock> {
        let mut connection =
            Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX).map_err(failed)?;
        // SQLite's own waiting looks ever more rarely, and misses the short gaps that a busy writer leaves.
        let wait = |tries: i32| {
            std::thread::sleep(Duration::from_millis(1));
            tries < 4000
        };
        connection.busy_handler(Some(wait)).map_err(failed)?;
        Ok(WriteLock(Arc::new(Mutex::new(Direct { connection, durability: None }))))
    }

    pub(super) async fn take(&self) -> WriteGuard {
        self.0.clone().lock_owned().await
    }

    /// Later writes fail, for want of tables.
    pub(super) async fn close(&self) {
        if let Ok(empty) = Connection::open_in_memory() {
            self.take().await.connection = empty;
        }
    }

    /// Commits what `work` does. Once the wait for it has ended, only a commit that is under way goes on.
    pub async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Direct) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let deadline = Instant::now() + TIMEOUT;
        let work = move |direct: &Direct| {
            work(direct).and_then(|value| if Instant::now() < deadline { Ok(value) } else { Err(late()) })
        };
        in_time(async {
            let mut direct = self.take().await;
            let write = tokio::task::spawn_blocking(move || direct.write(durability, work));
            write.await.unwrap_or(Err(Error::WorkerCrashed))
        })
        .await
    }
}

impl Direct {
    pub fn run(&self, query: &Query<'_>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(query.text.as_str()).map_err(failed)?;
        statement.execute(params_from_iter(&query.params)).map(drop).map_err(failed)
    }

    pub fn first_row<A: FromSql, B: FromSql, C: FromSql>(&self, text: &str) -> Result<Option<(A, B, C)>> {
        let mut statement = self.connection.prepare_cached(text).map_err(failed)?;
        statement.query_row([], |row| row.try_into()).optional().map_err(failed)
    }

    fn write<T>(&mut self, durability: Durability, work: impl FnOnce(&Direct) -> Result<T>) -> Result<T> {
        if self.durability.take() != Some(durability) {
            self.connection.execute_batch(durability.pragma()).map_err(failed)?;
        }
        self.durability = Some(durability);
        let done = self.run(&super::sql("BEGIN IMMEDIATE")).and_then(|()| work(self));
        let committed = done.and_then(|value| self.run(&super::sql("COMMIT")).map(|()| value));
        if !self.connection.is_autocommit() {
            let _ = self.connection.execute_batch("ROLLBACK");
        }
        committed
    }
}

impl ToSql for Param<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(match self {
            Param::Integer(None) | Param::Text(None) => ToSqlOutput::Borrowed(ValueRef::Null),
            Param::Integer(Some(number)) => (*number).into(),
            Param::Text(Some(text)) if text.contains('\0') => without_nul(text).into_owned().into(),
            Param::Text(Some(text)) => (*text).into(),
        })
    }
}

fn failed(error: rusqlite::Error) -> Error {
    std::io::Error::other(error).into()
}
