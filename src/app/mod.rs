//! Opens the data folder and the database, and wires the layers together on them.

pub mod draft;
mod gateway;
mod jobs;
mod reload;
mod serve;

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

pub use reload::{Answer as ReloadAnswer, request_reload};
pub use serve::serve;

use crate::admin::{self, Admin, By};
use crate::audit::Audit;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::crypto::Keys;
use crate::db::Db;
use crate::identity::Identity;
use crate::policy::Policies;
use crate::telemetry::NOTICES;
use crate::upstream::Upstreams;
use crate::util::clock;

pub struct App {
    pub config: Arc<Config>,
    pub db: Db,
    pub cluster: Cluster,
    pub keys: Keys,
    pub audit: Audit,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub upstreams: Arc<Upstreams>,
    pub admin: Arc<Admin>,
}

impl App {
    /// Makes a database where there is none, and says so.
    pub async fn open(config: Config) -> Result<App> {
        let config = Arc::new(config);
        let _lock = lock_folder(&config)?;
        let db = Db::open(&config).await.context("cannot open the database")?;
        let is_new = !Keys::exist(&db).await?;
        let app = App::on(config, db).await?;
        if is_new {
            tracing::warn!(target: NOTICES, "made a new database {}", location(&app.config));
        }
        Ok(app)
    }

    /// Makes nothing: in the wrong folder, an empty database would give wrong answers.
    pub async fn open_existing(config: Config) -> Result<App> {
        let _lock = if config.data_dir.is_dir() { lock_folder(&config)? } else { None };
        let db = existing_database(&config).await?;
        App::on(Arc::new(config), db).await
    }

    pub async fn on(config: Arc<Config>, db: Db) -> Result<App> {
        Keys::check_master(&config, &db).await?;
        db.migrate().await.context("cannot bring the database up to date")?;
        let keys = Keys::load(&config, &db).await?;

        let audit = Audit::start(db.clone(), &keys);
        let identity = Arc::new(Identity::load(&config, db.clone(), audit.clone(), &keys).await?);
        let policies = Arc::new(Policies::load(db.clone()).await?);
        let upstreams = Arc::new(Upstreams::load(&config, db.clone(), audit.clone(), &keys.cipher).await?);
        let cluster = Cluster::new(db.clone(), keys.cipher.clone());
        let dependencies = admin::Dependencies {
            config: &config,
            db: &db,
            keys: &keys,
            audit: &audit,
            identity: &identity,
            policies: &policies,
            upstreams: &upstreams,
        };
        let admin = Arc::new(dependencies.admin());
        admin.keys.end_replaced_audit_keys(&By::command_line(clock::now())).await?;
        admin.ends.sync(clock::now()).await?;
        Ok(App { config, db, cluster, keys, audit, identity, policies, upstreams, admin })
    }

    pub async fn close(&self) {
        self.upstreams.stop().await;
        self.db.close().await;
    }
}

pub async fn existing_database(config: &Config) -> Result<Db> {
    if !Db::is_missing(config) {
        let db = Db::open(config).await.context("cannot open the database")?;
        if Keys::exist(&db).await? {
            return Ok(db);
        }
        db.close().await;
    }
    bail!(
        "there is no database {}; use the server's folder and settings, or begin with `postern serve`",
        location(config)
    )
}

pub fn location(config: &Config) -> String {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into()).display().to_string();
    match Db::file(config) {
        Some(_) => format!("in {}", absolute(&config.data_dir)),
        None => format!("of Postern's at database_url, as it is set in {}", absolute(Path::new("."))),
    }
}

/// Processes that start together take turns to migrate and to make the master key.
pub fn lock_folder(config: &Config) -> Result<Option<File>> {
    let lock = || {
        DirBuilder::new().recursive(true).mode(0o700).create(&config.data_dir)?;
        let folder = File::open(&config.data_dir)?;
        folder.lock()?;
        draft::remove_abandoned(&config.data_dir);
        io::Result::Ok(folder)
    };
    let is_needed = config.database_url.is_none() || config.master_key.is_none();
    is_needed.then(lock).transpose().with_context(|| format!("cannot use data_dir {}", config.data_dir.display()))
}
