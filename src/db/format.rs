//! The stored format, whose number is that of the last migration applied.

use sqlx::migrate::Migrator;
use sqlx::{ConnectOptions, Connection};

use super::connect::sqlite_options;
use super::{Db, Error, Result, in_time, sql};

pub(super) static SQLITE: Migrator = sqlx::migrate!("migrations/sqlite");
static POSTGRES: Migrator = sqlx::migrate!("migrations/postgres");

impl Db {
    /// Zero for a database that Postern has not set up.
    pub async fn format(&self) -> Result<i64> {
        let exists = match self {
            Db::Sqlite { .. } => "SELECT COUNT(*) > 0 FROM sqlite_master WHERE name = '_sqlx_migrations'",
            Db::Postgres(_) => "SELECT to_regclass('_sqlx_migrations') IS NOT NULL",
        };
        if !sql(exists).one::<(bool,)>(self).await?.0 {
            return Ok(0);
        }
        Ok(sql("SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations").one::<(i64,)>(self).await?.0)
    }

    pub(super) async fn unless_newer(self) -> Result<Db> {
        let (stored, own) = (self.format().await?, SQLITE.iter().map(|step| step.version).max().unwrap_or(0));
        if stored <= own {
            return Ok(self);
        }
        self.close().await;
        Err(Error::InvalidArgument(format!(
            "it has format {stored}, from a newer version of Postern, and this version reads up to format {own}. \
             Nothing was changed. Run the newer version, or restore a backup from before the upgrade"
        )))
    }

    /// Replicas that start together take turns, and the later ones find nothing left to do.
    pub async fn migrate(&self) -> Result<()> {
        // On a connection of its own, which has none of the pool's time limits.
        match self {
            Db::Sqlite { readers, .. } => {
                let options = sqlite_options(readers.connect_options().get_filename()).pragma("secure_delete", "ON");
                let mut connection = options.connect().await?;
                SQLITE.run(&mut connection).await?;
                connection.close().await
            }
            Db::Postgres(pool) => {
                let mut connection = in_time(pool.connect_options().connect()).await?;
                POSTGRES.run(&mut connection).await?;
                connection.close().await
            }
        }
    }
}
