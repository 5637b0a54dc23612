//! One test's database, reached behind the gateway's back.

use std::path::PathBuf;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection};
use url::Url;

pub enum Database {
    Sqlite(PathBuf),
    Postgres { server: String, name: String },
}

impl Database {
    pub async fn create(folder: &std::path::Path) -> Database {
        let Ok(server) = std::env::var("TEST_DATABASE_URL") else {
            return Database::Sqlite(folder.join("postern-data/postern.db"));
        };
        let name = format!("postern{}", folder.file_name().unwrap().to_str().unwrap().replace('.', "_"));
        run_on_postgres(&server, format!("CREATE DATABASE \"{name}\"")).await;
        Database::Postgres { server, name }
    }

    /// For `database_url`.
    pub fn url(&self) -> Option<String> {
        let Database::Postgres { server, name } = self else { return None };
        let mut url = Url::parse(server).unwrap();
        url.set_path(name);
        Some(url.into())
    }

    pub async fn run(&self, sql: &str) {
        match self {
            Database::Sqlite(path) => {
                let mut connection = SqliteConnectOptions::new().filename(path).connect().await.unwrap();
                connection.execute(AssertSqlSafe(sql)).await.unwrap();
                connection.close().await.unwrap();
            }
            Database::Postgres { .. } => run_on_postgres(&self.url().unwrap(), sql.to_owned()).await,
        }
    }

    /// Keeps writers to the audit waiting for as long as the result is held.
    pub async fn stall_audit(&self) -> Box<dyn std::any::Any> {
        match self {
            Database::Sqlite(path) => {
                let mut connection = SqliteConnectOptions::new().filename(path).connect().await.unwrap();
                connection.execute("BEGIN IMMEDIATE").await.unwrap();
                Box::new(connection)
            }
            Database::Postgres { .. } => {
                let mut connection = PgConnection::connect(&self.url().unwrap()).await.unwrap();
                connection.execute("BEGIN; LOCK TABLE audit IN EXCLUSIVE MODE").await.unwrap();
                Box::new(connection)
            }
        }
    }

    /// All that someone who stole the database could read.
    pub async fn dump(&self) -> String {
        let mut dump = String::new();
        if let Database::Sqlite(path) = self {
            for file in std::fs::read_dir(path.parent().unwrap()).unwrap() {
                dump += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default());
            }
            return dump;
        }
        for table in self.texts("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'").await {
            dump.extend(self.texts(&format!("SELECT whole::text FROM {table} AS whole")).await);
        }
        dump
    }

    /// The first column of each row, which must be text.
    pub async fn texts(&self, sql: &str) -> Vec<String> {
        match self {
            Database::Sqlite(path) => {
                let mut connection = SqliteConnectOptions::new().filename(path).connect().await.unwrap();
                sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap()
            }
            Database::Postgres { .. } => {
                let mut connection = PgConnection::connect(&self.url().unwrap()).await.unwrap();
                sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap()
            }
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Database::Postgres { server, name } = self {
            let drop = run_on_postgres(server, format!("DROP DATABASE \"{name}\" WITH (FORCE)"));
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let _ = std::thread::scope(|scope| scope.spawn(|| runtime().block_on(drop)).join());
        }
    }
}

async fn run_on_postgres(url: &str, sql: String) {
    PgConnection::connect(url).await.unwrap().execute(AssertSqlSafe(sql)).await.unwrap();
}
