//! One statement with `$N` parameters, run on either database.

use std::borrow::Cow;

use futures_util::future::BoxFuture;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Arguments, Database, Encode, FromRow, Postgres, SqlSafeStr, SqlStr, Sqlite, Type};

use super::{Db, Durability, Error, Result, Tx, in_time};
use crate::util::clock::Time;

pub fn sql<'a>(text: impl SqlSafeStr) -> Query<'a> {
    Query { text: text.into_sql_str(), params: Vec::with_capacity(16), is_cached: true }
}

#[must_use]
pub struct Query<'a> {
    pub(super) text: SqlStr,
    pub(super) params: Vec<Param<'a>>,
    is_cached: bool,
}

pub enum Param<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
}

pub trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

enum Rows {
    Sqlite(Vec<SqliteRow>),
    Postgres(Vec<PgRow>),
}

/// Where rows are read from: the pool, or an open transaction.
pub enum Source<'a> {
    Db(&'a Db),
    Tx(&'a mut Tx),
}

impl Source<'_> {
    /// For one of several queries.
    pub fn again(&mut self) -> Source<'_> {
        match self {
            Source::Db(db) => Source::Db(db),
            Source::Tx(tx) => Source::Tx(tx),
        }
    }
}

impl<'a> Query<'a> {
    pub fn bind(mut self, param: impl Into<Param<'a>>) -> Query<'a> {
        self.params.push(param.into());
        self
    }

    pub fn bind_all(mut self, params: impl IntoIterator<Item = Param<'a>>) -> Query<'a> {
        self.params.extend(params);
        self
    }

    /// For a read whose text never comes again. It would push others out of the connection's cache.
    pub fn uncached(self) -> Query<'a> {
        Query { is_cached: false, ..self }
    }

    pub async fn all<'s, T: Row>(self, source: impl Into<Source<'s>>) -> Result<Vec<T>> {
        match self.fetch(source.into().again()).await? {
            Rows::Sqlite(rows) => rows.iter().map(T::from_row).collect(),
            Rows::Postgres(rows) => rows.iter().map(T::from_row).collect(),
        }
    }

    /// Boxed, so that the drivers' code is compiled once and not for each type of row.
    fn fetch<'f>(self, source: Source<'f>) -> BoxFuture<'f, Result<Rows>>
    where
        'a: 'f,
    {
        macro_rules! fetch {
            ($database:ident, $executor:expr) => {{
                let query = sqlx::query_with(self.text, arguments::<$database>(&self.params)?);
                query.persistent(self.is_cached).fetch_all($executor).await.map(Rows::$database)
            }};
        }
        Box::pin(in_time(async move {
            match source {
                Source::Db(Db::Sqlite { readers, .. }) => fetch!(Sqlite, readers),
                Source::Db(Db::Postgres(pool)) => fetch!(Postgres, pool),
                Source::Tx(Tx::Sqlite(guard)) => fetch!(Sqlite, guard.connection()?),
                Source::Tx(Tx::Postgres(tx)) => fetch!(Postgres, &mut **tx),
            }
        }))
    }

    pub async fn optional<'s, T: Row>(self, source: impl Into<Source<'s>>) -> Result<Option<T>> {
        Ok(self.all(source).await?.pop())
    }

    pub async fn one<'s, T: Row>(self, source: impl Into<Source<'s>>) -> Result<T> {
        self.optional(source).await?.ok_or(Error::RowNotFound)
    }

    /// Returns the number of rows changed.
    pub fn run<'f>(self, tx: &'f mut Tx) -> BoxFuture<'f, Result<u64>>
    where
        'a: 'f,
    {
        Box::pin(in_time(async move {
            Ok(match tx {
                Tx::Sqlite(guard) => {
                    let query = sqlx::query_with(self.text, arguments::<Sqlite>(&self.params)?);
                    query.execute(guard.connection()?).await?.rows_affected()
                }
                Tx::Postgres(tx) => {
                    let query = sqlx::query_with(self.text, arguments::<Postgres>(&self.params)?);
                    query.execute(&mut **tx).await?.rows_affected()
                }
            })
        }))
    }

    /// Runs and commits this statement alone, in one trip. Returns the number of rows changed.
    pub async fn commit(self, db: &Db, durability: Durability) -> Result<u64> {
        Box::pin(in_time(async {
            match db {
                Db::Sqlite { writer, .. } => writer.lock(durability).await?.run(self.text, &self.params).await,
                Db::Postgres(pool) => {
                    let query = sqlx::query_with(self.text, arguments::<Postgres>(&self.params)?);
                    Ok(query.execute(pool).await?.rows_affected())
                }
            }
        }))
        .await
    }
}

pub(super) fn arguments<D: Database>(params: &[Param<'_>]) -> Result<D::Arguments>
where
    for<'q> Option<i64>: Encode<'q, D> + Type<D>,
    for<'q> Option<&'q str>: Encode<'q, D> + Type<D>,
{
    let mut arguments = D::Arguments::default();
    arguments.reserve(params.len(), 0);
    for param in params {
        match param {
            Param::Integer(number) => arguments.add(*number),
            Param::Text(text) => arguments.add(text.map(without_nul).as_deref()),
        }
        .map_err(Error::Encode)?;
    }
    Ok(arguments)
}

/// Text as it is stored. PostgreSQL refuses NUL, and a caller must not be able to fail a statement.
pub fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}

macro_rules! params {
    ($($type:ty => |$value:ident| $param:expr,)*) => {$(
        impl<'a> From<$type> for Param<'a> {
            fn from($value: $type) -> Param<'a> {
                $param
            }
        }
    )*};
}

params! {
    i64 => |number| Param::Integer(Some(number)),
    Option<i64> => |number| Param::Integer(number),
    Time => |time| Param::Integer(Some(time.0)),
    Option<Time> => |time| Param::Integer(time.map(|time| time.0)),
    &'a str => |text| Param::Text(Some(text)),
    &'a String => |text| Param::Text(Some(text)),
    Option<&'a str> => |text| Param::Text(text),
    &'a Option<String> => |text| Param::Text(text.as_deref()),
}

impl<'a> From<&'a Db> for Source<'a> {
    fn from(db: &'a Db) -> Source<'a> {
        Source::Db(db)
    }
}

impl<'a> From<&'a mut Tx> for Source<'a> {
    fn from(tx: &'a mut Tx) -> Source<'a> {
        Source::Tx(tx)
    }
}
