//! Opens the data folder and the database, and builds the layers on them.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::admin::Admin;
use crate::audit::Audit;
use crate::config::Config;
use crate::db::Db;
use crate::identity::Identity;
use crate::policy::Policies;
use crate::secret::Keys;
use crate::upstream::Upstreams;

pub struct Parts {
    pub config: Arc<Config>,
    pub db: Db,
    pub keys: Keys,
    pub audit: Audit,
    pub identity: Arc<Identity>,
    pub policies: Arc<Policies>,
    pub upstreams: Arc<Upstreams>,
    pub admin: Arc<Admin>,
}

impl Parts {
    pub async fn open(config: Config) -> Result<Parts> {
        let config = Arc::new(config);
        let _lock = lock_folder(&config)?;
        let db = Db::open(&config).await.context("cannot open the database")?;
        Parts::on(config, db).await
    }

    pub async fn on(config: Arc<Config>, db: Db) -> Result<Parts> {
        Keys::check_master(&config, &db).await?;
        db.migrate().await.context("cannot bring the database up to date")?;
        let keys = Keys::load(&config, &db).await?;

        let audit = Audit::start(db.clone(), &keys);
        let identity = Arc::new(Identity::load(&config, db.clone(), audit.clone(), &keys).await?);
        let policies = Arc::new(Policies::load(db.clone()).await?);
        let upstreams = Arc::new(Upstreams::load(&config, db.clone(), audit.clone(), &keys.cipher).await?);
        let admin = Arc::new(Admin {
            config: config.clone(),
            db: db.clone(),
            keys: keys.clone(),
            audit: audit.clone(),
            identity: identity.clone(),
            policies: policies.clone(),
            upstreams: upstreams.clone(),
        });
        Ok(Parts { config, db, keys, audit, identity, policies, upstreams, admin })
    }

    pub async fn close(&self) {
        self.upstreams.stop().await;
        self.db.close().await;
    }
}

/// Processes that start together take turns to migrate and to make the master key.
pub fn lock_folder(config: &Config) -> Result<Option<File>> {
    let lock = || {
        DirBuilder::new().recursive(true).mode(0o700).create(&config.data_dir)?;
        let folder = File::open(&config.data_dir)?;
        folder.lock().map(|()| folder)
    };
    let is_needed = config.database_url.is_none() || config.master_key.is_none();
    is_needed.then(lock).transpose().with_context(|| format!("cannot use data_dir {}", config.data_dir.display()))
}
