//! For a task that commits one batch after another, each in a single trip to the database.

use std::pin::pin;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, FromRow, Postgres, SqlSafeStr};
use tokio::time::timeout;

use super::query::arguments;
use super::writer::WriteGuard;
use super::{Db, Durability, Error, Param, Query, Result, advisory_key, in_time};

/// Returning a connection to the pool costs two round trips, so it is kept through pauses this short.
const KEPT_IDLE: Duration = Duration::from_millis(100);

/// PostgreSQL: false once a statement has waited for so long that its caller has given up. A
/// statement that commits by itself could otherwise take effect after it was reported as failed.
pub const IS_IN_TIME: &str = "(SELECT clock_timestamp() < now() + INTERVAL '4 seconds')";

/// What SQLite reports for a trigger's `RAISE(ABORT)`.
const SQLITE_CONSTRAINT_TRIGGER: &str = "1811";

/// Rows to insert, provided that a query still gives the text that it gave before.
pub struct Append<'a> {
    pub table: &'static str,
    pub columns: &'static str,
    /// Row after row.
    pub values: Vec<Param<'a>>,
    pub check: &'static str,
    pub expected: &'a str,
    /// PostgreSQL can restart under a living process, so there every commit is synced.
    pub durability: Durability,
}

/// SQLite: a statement that shares a batch's commit.
pub struct SideWrite {
    /// It has one `?`, and must do nothing if that is null.
    pub text: &'static str,
    pub param: String,
}

pub struct BatchConnection {
    db: Db,
    kept: Option<PoolConnection<Postgres>>,
    /// SQLite: the side write that the trigger was made with, once it is made.
    trigger: Option<Option<&'static str>>,
}

impl BatchConnection {
    pub fn new(db: Db) -> BatchConnection {
        BatchConnection { db, kept: None, trigger: None }
    }

    /// Waits for the next batch.
    pub async fn idle_until<T>(&mut self, next: impl Future<Output = T>) -> T {
        let mut next = pin!(next);
        if self.kept.is_some()
            && let Ok(next) = timeout(KEPT_IDLE, &mut next).await
        {
            return next;
        }
        self.kept = None;
        next.await
    }

    /// False, with nothing committed, if the check failed or another writer held [`super::Tx::advisory_lock`].
    /// `side` is asked only on SQLite, while the write lock is held.
    pub async fn append(&mut self, append: Append<'_>, side: impl FnOnce() -> Option<SideWrite>) -> Result<bool> {
        let appended = in_time(async {
            let Db::Sqlite { writer, .. } = &self.db else { return self.append_on_postgres(append).await };
            let guard = writer.lock(append.durability).await?;
            self.append_on_sqlite(guard, append, side()).await
        });
        appended.await.or_else(|error| match error.as_database_error() {
            // PostgreSQL makes the check just before it takes the lock, so another writer can come between.
            Some(cause) if cause.is_unique_violation() => Ok(false),
            Some(cause) if cause.code().as_deref() == Some(SQLITE_CONSTRAINT_TRIGGER) => Ok(false),
            _ => Err(error),
        })
    }

    async fn append_on_postgres(&mut self, append: Append<'_>) -> Result<bool> {
        let Append { table, columns, mut values, check, expected, .. } = append;
        let width = columns.split(',').count();
        let text = format!(
            "INSERT INTO {table} ({columns}) SELECT * FROM (VALUES {}) AS batch
             WHERE {IS_IN_TIME} AND (SELECT pg_try_advisory_xact_lock({})) AND ({check}) = ${}",
            self.db.placeholders(values.len() / width, width),
            advisory_key(table),
            values.len() + 1
        );
        values.push(expected.into());
        let mut connection = self.take().await?;
        let done =
            sqlx::query_with(AssertSqlSafe(text), arguments::<Postgres>(&values)?).execute(&mut *connection).await?;
        self.kept = Some(connection);
        Ok(done.rows_affected() > 0)
    }

    /// Each statement is a trip to the writer's thread, and only a trigger lets one change two tables. So the
    /// rows go into a temporary view, whose first row also carries the expected text and the side write's.
    async fn append_on_sqlite(
        &mut self,
        mut guard: WriteGuard,
        append: Append<'_>,
        side: Option<SideWrite>,
    ) -> Result<bool> {
        let Append { table, columns, values, check, expected, .. } = append;
        let side_text = side.as_ref().map(|side| side.text).or(self.trigger.flatten());
        if self.trigger.take() != Some(side_text) {
            for statement in view_with_trigger(table, columns, check, side_text) {
                guard.run(AssertSqlSafe(statement).into_sql_str(), &[]).await?;
            }
        }
        self.trigger = Some(side_text);
        let width = columns.split(',').count();
        let row = "?,".repeat(width);
        let others = format!(",({row}NULL,NULL)").repeat((values.len() / width).saturating_sub(1));
        let text = format!("INSERT INTO {table}_batch VALUES ({row}?,?){others}");
        let mut values = values;
        values.splice(width..width, [expected.into(), side.as_ref().map(|side| &*side.param).into()]);
        guard.run(AssertSqlSafe(text).into_sql_str(), &values).await.map(|_| true)
    }

    /// PostgreSQL: commits a statement that has `RETURNING`.
    pub async fn commit_returning<T: for<'r> FromRow<'r, PgRow>>(&mut self, query: Query<'_>) -> Result<Vec<T>> {
        in_time(async {
            let mut connection = self.take().await?;
            let query = sqlx::query_with(query.text, arguments::<Postgres>(&query.params)?);
            let rows = query.fetch_all(&mut *connection).await?;
            self.kept = Some(connection);
            rows.iter().map(T::from_row).collect()
        })
        .await
    }

    /// It is kept again only after a success, so that the pool checks one that has failed.
    async fn take(&mut self) -> Result<PoolConnection<Postgres>> {
        match (self.kept.take(), &self.db) {
            (Some(connection), _) => Ok(connection),
            (None, Db::Postgres(pool)) => pool.acquire().await,
            (None, Db::Sqlite { .. }) => Err(Error::InvalidArgument("this statement needs PostgreSQL".into())),
        }
    }
}

fn view_with_trigger(table: &str, columns: &str, check: &str, side: Option<&str>) -> [String; 3] {
    let values = Vec::from_iter(columns.split(',').map(|column| format!("new.{}", column.trim())));
    let side = side.map(|text| text.replace('?', "new.side") + ";").unwrap_or_default();
    [
        format!("DROP VIEW IF EXISTS temp.{table}_batch"),
        format!(
            "CREATE TEMP VIEW {table}_batch ({columns}, expected, side) AS SELECT {}0, 0",
            "0, ".repeat(values.len())
        ),
        format!(
            "CREATE TEMP TRIGGER {table}_batch_insert INSTEAD OF INSERT ON {table}_batch BEGIN
               SELECT RAISE(ABORT, 'changed') WHERE new.expected IS NOT NULL AND new.expected IS NOT ({check});
               INSERT INTO {table} ({columns}) VALUES ({});
               {side}
             END",
            values.join(", ")
        ),
    ]
}
