//! The working keys: one for each purpose, made at first start and stored sealed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};

use super::master::Master;
use super::ring::{Key, Ring, Versions};
use super::{Cipher, Signer};
use crate::clock::Time;
use crate::config::Config;
use crate::db::{self, Db, Source, Tx, sql};

pub(super) const AUDIT: &str = "audit";
pub(super) const ACCESS_TOKENS: &str = "access-tokens";
pub(super) const NOTES: &str = "notes";
const STORAGE: &str = "storage";

#[derive(Clone)]
pub struct Keys {
    pub signer: Signer,
    pub cipher: Cipher,
    ring: Arc<ArcSwap<Ring>>,
    is_behind: Arc<AtomicBool>,
    pub(super) config: Arc<Config>,
}

#[derive(sqlx::FromRow, serde::Serialize)]
pub struct Stored {
    pub purpose: String,
    pub version: i64,
    pub active_at: Time,
    pub expires_at: Option<Time>,
    #[serde(skip)]
    pub(super) sealed: String,
}

impl Keys {
    /// Comes before any migration, so that a replica with the wrong master key changes nothing.
    pub async fn check_master(config: &Config, db: &Db) -> Result<()> {
        if db.format().await? > 0
            && let Some((version, sealed)) = sql("SELECT version, sealed FROM keys WHERE purpose = $1")
                .bind(STORAGE)
                .optional::<(i64, String)>(db)
                .await?
        {
            Master::load(config, false)?.open(&place(STORAGE, version), &sealed)?;
        }
        Ok(())
    }

    pub async fn load(config: &Arc<Config>, db: &Db) -> Result<Keys> {
        let mut stored = Keys::stored(db).await?;
        let master = Master::load(config, stored.is_empty())?;
        if stored.is_empty() {
            // Of two processes that start together, the first one's keys stand.
            let mut tx = db.begin().await?;
            for purpose in [AUDIT, ACCESS_TOKENS, NOTES, STORAGE] {
                create(&mut tx, &master.current, purpose, 1, Time(0)).await?;
            }
            tx.commit().await?;
            stored = Keys::stored(db).await?;
        }
        let storage =
            stored.iter().rfind(|key| key.purpose == STORAGE).context("the database has lost its storage key")?;
        let cipher = Cipher::new(&storage.open(&master)?.0).context("the storage key is damaged")?;
        let ring = Arc::new(ArcSwap::from_pointee(open_ring(config, &stored, None)?));
        Ok(Keys { signer: Signer::new(ring.clone()), cipher, ring, is_behind: Arc::default(), config: config.clone() })
    }

    /// Takes up a rotation. A key that cannot be opened fails nothing else: revocations arrive by the same path.
    pub async fn reload(&self, db: &Db) -> db::Result<()> {
        let (stored, known) = (Keys::stored(db).await?, self.ring());
        let opened = open_ring(&self.config, &stored, Some(&known));
        if let (false, Err(error)) = (self.is_behind.swap(opened.is_err(), Ordering::Relaxed), &opened) {
            tracing::error!(%error, "cannot open a new key; restart with the new master key");
        }
        self.ring.store(Arc::new(opened.unwrap_or_else(|_| ending_as_stored(&known, &stored))));
        Ok(())
    }

    pub fn ring(&self) -> Arc<Ring> {
        self.ring.load_full()
    }

    /// Whether other replicas sign with a key that this one could not open.
    pub fn is_behind(&self) -> bool {
        self.is_behind.load(Ordering::Relaxed)
    }

    /// Whether a gateway has ever run on this database, of whichever format.
    pub async fn exist(db: &Db) -> db::Result<bool> {
        Ok(sql("SELECT COUNT(*) > 0 FROM keys").one::<(bool,)>(db).await?.0)
    }

    pub async fn stored<'a>(source: impl Into<Source<'a>>) -> db::Result<Vec<Stored>> {
        sql("SELECT purpose, version, active_at, expires_at, sealed FROM keys ORDER BY purpose, version")
            .all(source)
            .await
    }
}

impl Stored {
    pub(super) fn place(&self) -> String {
        place(&self.purpose, self.version)
    }

    pub(super) fn open<'a>(&self, master: &'a Master) -> Result<(Vec<u8>, &'a Cipher)> {
        master.open(&self.place(), &self.sealed)
    }
}

/// A key that is `known` is not opened again, so a running server outlives a change of the master key.
fn open_ring(config: &Config, stored: &[Stored], known: Option<&Ring>) -> Result<Ring> {
    let versions = |purpose: &str, known: Option<&Versions>| {
        let keys = stored.iter().filter(|stored| stored.purpose == purpose).map(|stored| {
            let mut key = match known.and_then(|known| known.get(stored.version)) {
                Some(key) => key.clone(),
                None => Key::new(stored.version, stored.open(&Master::load(config, false)?)?.0),
            };
            (key.active_at, key.expires_at) = (stored.active_at, stored.expires_at);
            Ok(key)
        });
        Versions::new(keys.collect::<Result<_>>()?).with_context(|| format!("the database has lost its {purpose} key"))
    };
    Ok(Ring {
        audit: versions(AUDIT, known.map(|ring| &ring.audit))?,
        access_tokens: versions(ACCESS_TOKENS, known.map(|ring| &ring.access_tokens))?,
        notes: versions(NOTES, known.map(|ring| &ring.notes))?,
    })
}

/// A key that has been retired stops counting, even where its successor cannot be opened.
fn ending_as_stored(known: &Ring, stored: &[Stored]) -> Ring {
    let end = |purpose: &str, version: i64| {
        let found = stored.iter().find(|key| key.purpose == purpose && key.version == version);
        found.map_or(Some(Time(0)), |key| key.expires_at)
    };
    Ring {
        audit: known.audit.clone(),
        access_tokens: known.access_tokens.ending(|version| end(ACCESS_TOKENS, version)),
        notes: known.notes.ending(|version| end(NOTES, version)),
    }
}

pub(super) async fn create(tx: &mut Tx, master: &Cipher, purpose: &str, version: i64, active_at: Time) -> Result<()> {
    let key = match purpose {
        ACCESS_TOKENS => EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?.to_pkcs8v1()?.as_ref().to_vec(),
        _ => super::random::<32>().to_vec(),
    };
    sql("INSERT INTO keys (purpose, version, sealed, active_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
        .bind(purpose)
        .bind(version)
        .bind(&master.seal(&place(purpose, version), &key))
        .bind(active_at)
        .run(tx)
        .await?;
    Ok(())
}

fn place(purpose: &str, version: i64) -> String {
    format!("key {purpose} {version}")
}
