//! Postern's database, reached behind its back.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, SqliteConnection};

use super::postern::Postern;

/// Records in a block of the audit's index.
pub const BLOCK: i64 = 2048;
pub const MONTH: i64 = 29 * 86_400_000;

pub enum Database {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

impl Database {
    pub async fn open(postern: &Postern) -> Result<Database> {
        Ok(match &postern.database_url {
            Some(url) => Database::Postgres(PgConnection::connect(url).await?),
            None => {
                let options = SqliteConnectOptions::new().filename(postern.folder().join("postern-data/postern.db"));
                Database::Sqlite(options.connect().await?)
            }
        })
    }

    pub async fn run(&mut self, sql: String) -> Result<()> {
        match self {
            Database::Sqlite(connection) => _ = connection.execute(AssertSqlSafe(sql)).await?,
            Database::Postgres(connection) => _ = connection.execute(AssertSqlSafe(sql)).await?,
        }
        Ok(())
    }

    pub async fn number(&mut self, sql: &str) -> Result<i64> {
        Ok(match self {
            Database::Sqlite(connection) => sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(connection).await?,
            Database::Postgres(connection) => sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(connection).await?,
        })
    }

    pub async fn wait_until_indexed(&mut self) -> Result<()> {
        let (started, behind) =
            (Instant::now(), format!("SELECT (SELECT MAX(seq) FROM audit) / {BLOCK} - blocks FROM audit_progress"));
        while self.number(&behind).await? > 0 {
            ensure!(started.elapsed() < Duration::from_secs(1200), "the index was not built");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    }

    /// Fills the audit with a made-up month, up to record `last`, which is of the time `now`. The hashes are not real.
    ///
    /// There are 200 people and 300 tools, the first of each far busier than the last. Of ten records,
    /// two are a write's intent and outcome. `person0` never calls `server0_tool0`.
    pub async fn seed(&mut self, last: i64, now: i64) -> Result<()> {
        let first = self.number("SELECT MAX(seq) + 1 FROM audit").await?;
        self.run(format!(
            "INSERT INTO audit (seq, key_version, time, kind, name, email, client, class, arguments, outcome,
                 duration_ms, approved_by, detail, intent, hash)
             WITH RECURSIVE numbers (n) AS (SELECT CAST({first} AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {last}),
             calls AS (SELECT n, CASE WHEN n % 10 = 9 THEN n - 1 ELSE n END AS id FROM numbers),
             dice AS (SELECT n, id, (id * id + 7919 * id) % 999983 % 1000 AS a, (id * id + 104729 * id) % 899981 % 1000 AS b,
                 (id * id + 15485863 * id) % 799999 % 1000 AS c FROM calls),
             drawn AS (SELECT n, id, c, a * a * a / 5000000 AS person, b * b * b * 3 / 10000000 AS tool,
                 n % 100 = 5 AS is_event, n % 10 >= 8 AS is_write FROM dice)
             SELECT n, 1, {now} - ({last} - id) * {MONTH} / {last} - CASE WHEN c = 0 THEN 120000 ELSE c END,
                 CASE WHEN is_event THEN 'event' WHEN n % 10 = 8 THEN 'intent' ELSE 'call' END,
                 CASE WHEN is_event THEN 'sign_in' WHEN n = 200 THEN 'rare_tool' WHEN person = 0 AND tool = 0 THEN 'server1_tool1'
                     ELSE 'server' || (tool % 12) || '_tool' || tool END,
                 CASE WHEN n = 100 THEN 'rare' WHEN n % 5000 = 1 THEN 'seldom' ELSE 'person' || person END || '@example.com',
                 'Editor',
                 CASE WHEN is_event THEN NULL WHEN NOT is_write THEN 'read' WHEN c < 50 THEN 'destructive' ELSE 'write' END,
                 CASE WHEN NOT is_event THEN '{{\"repo\":\"example/shop\",\"id\":\"item-' || id
                     || '\",\"query\":\"open orders from last week that have not shipped\",\"limit\":25}}' END,
                 CASE WHEN is_event THEN NULL WHEN n % 10 = 8 THEN 'outcome_unknown' WHEN is_write OR c < 930 THEN 'ok'
                     WHEN c < 960 THEN 'tool_error' WHEN c < 985 THEN 'rate_limited' ELSE 'forbidden' END,
                 CASE WHEN NOT is_event AND n % 10 <> 8 THEN 2 + c / 10 + 20000 / (1000 - c) END,
                 CASE WHEN is_write AND c < 50 THEN 'reviewer' || (c % 3) || '@example.com' END,
                 '{{\"role\":\"editor\"}}', CASE WHEN n % 10 = 9 THEN n - 1 END, '{hash}'
             FROM drawn",
            hash = "0".repeat(64)
        ))
        .await
    }
}
