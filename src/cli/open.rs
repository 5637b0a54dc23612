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
        let needs_folder = config.database_url.is_none() || config.master_key.is_none();
        let lock = needs_folder.then(|| lock_folder(&config)).transpose();
        let lock = lock.with_context(|| format!("cannot use data_dir {}", config.data_dir.display()))?;
        let db = Db::open(&config).await.context("cannot open the database")?;
        let keys = Keys::load(&config, &db).await?;
        drop(lock);

        let audit = Audit::start(db.clone(), &keys)?;
        let identity = Arc::new(Identity::load(&config, db.clone(), audit.clone(), &keys).await?);
        let policies = Arc::new(Policies::load(db.clone()).await?);
        let upstreams = Arc::new(Upstreams::load(&config, db.clone(), audit.clone(), &keys.cipher).await?);
        let admin = Arc::new(Admin {
            config: config.clone(),
            db: db.clone(),
            audit: audit.clone(),
            identity: identity.clone(),
            policies: policies.clone(),
            upstreams: upstreams.clone(),
        });
        Ok(Parts { config, db, keys, audit, identity, policies, upstreams, admin })
    }
}

/// Processes that start together take turns to migrate and to make the master key.
fn lock_folder(config: &Config) -> std::io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(&config.data_dir)?;
    let folder = File::open(&config.data_dir)?;
    folder.lock()?;
    Ok(folder)
}
