//! Whole copies of the database. A copy is always one SQLite file, whichever kind it was taken from.

use std::path::Path;

use futures_util::TryStreamExt;
use sqlx::sqlite::{SqliteConnection, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgPool, Row};

use super::connect::sqlite_options;
use super::{Db, Error, Result, format};

const BATCH_VALUES: usize = 10_000;
const BATCH_BYTES: usize = 4 << 20;

struct Table {
    name: String,
    /// Each name, and whether it holds integers. All others hold text.
    columns: Vec<(String, bool)>,
}

enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
}

/// Copies a table between connections of different kinds, a batch at a time.
macro_rules! copy_rows {
    ($table:expr, $from:expr, $to:expr, $placeholder:expr) => {{
        let mut rows = sqlx::query($table.select()).fetch(&mut *$from);
        let (mut values, mut bytes, mut has_more) = (Vec::new(), 0, true);
        while has_more {
            let row = rows.try_next().await?;
            has_more = row.is_some();
            for (index, (_, is_integer)) in $table.columns.iter().enumerate() {
                let Some(row) = &row else { break };
                values.push(match is_integer {
                    true => Value::Integer(row.try_get(index)?),
                    false => Value::Text(row.try_get::<Option<String>, _>(index)?.inspect(|text| bytes += text.len())),
                });
            }
            if values.len() >= BATCH_VALUES || bytes >= BATCH_BYTES || !has_more && !values.is_empty() {
                let insert = sqlx::query($table.insert(values.len(), $placeholder)).persistent(false);
                let insert = values.drain(..).fold(insert, |insert, value| match value {
                    Value::Integer(number) => insert.bind(number),
                    Value::Text(text) => insert.bind(text),
                });
                insert.execute(&mut *$to).await?;
                bytes = 0;
            }
        }
    }};
}

impl Db {
    /// Writes the database as it is at one moment into the empty file `path`. Writers go on meanwhile.
    pub async fn copy_to(&self, path: &Path) -> Result<()> {
        match self {
            Db::Sqlite { readers, .. } => {
                let name = path.to_str().ok_or_else(|| Error::InvalidArgument("the path is not UTF-8".into()))?;
                let mut source =
                    sqlite_options(readers.connect_options().get_filename()).read_only(true).connect().await?;
                sqlx::query("VACUUM INTO $1").bind(name).execute(&mut source).await?;
                source.close().await
            }
            Db::Postgres(pool) => snapshot(pool, path).await,
        }
    }

    /// Replaces all that PostgreSQL holds with the file's rows, in one transaction. Both have this version's format.
    pub async fn fill_from(&self, path: &Path) -> Result<()> {
        let Db::Postgres(pool) = self else {
            return Err(Error::InvalidArgument("an SQLite database is replaced as a file".into()));
        };
        let mut source = sqlite_options(path).read_only(true).connect().await?;
        let mut target = pool.connect_options().connect().await?;
        let (tables, mut tx) = (tables(&mut source).await?, target.begin().await?);
        let names = Vec::from_iter(tables.iter().map(|table| table.name.as_str())).join(", ");
        tx.execute(AssertSqlSafe(format!("LOCK TABLE {names}"))).await?;
        if tx.fetch_optional("SELECT 1 FROM keys").await?.is_some() {
            return Err(Error::InvalidArgument("a gateway has started on this database meanwhile".into()));
        }
        tx.execute(AssertSqlSafe(format!("TRUNCATE {names}"))).await?;
        for table in &tables {
            copy_rows!(table, &mut source, tx, |number| format!("${number}"));
        }
        tx.execute(AssertSqlSafe(format!("ANALYZE {names}"))).await?;
        tx.commit().await?;
        source.close().await?;
        target.close().await
    }
}

async fn snapshot(pool: &PgPool, path: &Path) -> Result<()> {
    let mut connection = pool.connect_options().connect().await?;
    let mut source = connection.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let format: i64 = sqlx::query_scalar("SELECT MAX(version) FROM _sqlx_migrations").fetch_one(&mut *source).await?;

    // The caller syncs the file once it is whole.
    let mut target = sqlite_options(path).synchronous(SqliteSynchronous::Off).connect().await?;
    format::SQLITE.run_to(format, &mut target).await?;
    let tables = tables(&mut target).await?;
    for table in tables.iter().rev() {
        target.execute(AssertSqlSafe(format!("DELETE FROM {}", table.name))).await?;
    }
    for table in &tables {
        copy_rows!(table, source, &mut target, |_| "?".to_owned());
    }
    source.rollback().await?;
    connection.close().await?;
    target.close().await
}

/// In the order of their making, so that each comes after those that it refers to.
async fn tables(file: &mut SqliteConnection) -> Result<Vec<Table>> {
    let select = "SELECT tables.name, columns.name, columns.type <> 'TEXT'
                  FROM sqlite_master tables, pragma_table_info(tables.name) columns
                  WHERE tables.type = 'table' AND tables.name <> '_sqlx_migrations' AND tables.name NOT GLOB 'sqlite_*'
                  ORDER BY tables.rowid, columns.cid";
    let mut tables: Vec<Table> = Vec::new();
    for (table, column, is_integer) in sqlx::query_as::<_, (String, String, bool)>(select).fetch_all(file).await? {
        let (name, column) = (quoted(&table), (quoted(&column), is_integer));
        match tables.last_mut().filter(|last| last.name == name) {
            Some(last) => last.columns.push(column),
            None => tables.push(Table { name, columns: vec![column] }),
        }
    }
    Ok(tables)
}

/// The names come from a file, which may be anyone's work.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Table {
    fn column_names(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|(name, _)| name.as_str())).join(", ")
    }

    fn select(&self) -> AssertSqlSafe<String> {
        AssertSqlSafe(format!("SELECT {} FROM {}", self.column_names(), self.name))
    }

    fn insert(&self, values: usize, placeholder: fn(usize) -> String) -> AssertSqlSafe<String> {
        let placeholders = Vec::from_iter((1..=values).map(placeholder));
        let rows = Vec::from_iter(placeholders.chunks(self.columns.len()).map(|row| format!("({})", row.join(","))));
        AssertSqlSafe(format!("INSERT INTO {} ({}) VALUES {}", self.name, self.column_names(), rows.join(",")))
    }
}
