//! The working keys: one for each purpose, made at first start and stored sealed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use secrecy::SecretString;

use super::aead::AeadKey;
use super::master::{self, Master};
use super::ring::{KEY_BYTES, Key, Ring, Versions};
use super::{Cipher, Signer};
use crate::config::Config;
use crate::db::{self, Db, Source, Tx, sql};
use crate::util::clock::Time;

pub(super) const AUDIT: &str = "audit";
pub(super) const ACCESS_TOKENS: &str = "access-tokens";
pub(super) const NOTES: &str = "notes";
pub(super) const STORAGE: &str = "storage";
/// Follows the bytes of an audit key that a rotation has made, until its own retirement.
const RETIRED_OTHERS: &[u8] = b"+";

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
        if let Some((place, sealed)) = sample(db).await? {
            Master::load(config, false)?.open(&place, &sealed)?;
        }
        Ok(())
    }

    /// The key among the `master.key.retired-*` files that opens this backup.
    pub async fn retired_master(config: &Config, backup: &Db) -> Result<Option<SecretString>> {
        Ok(sample(backup).await?.and_then(|(place, sealed)| master::find_retired(config, &place, &sealed)))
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
        let ring = Arc::new(ArcSwap::from_pointee(open_ring(config, &stored, None)?));
        let (signer, cipher) = (Signer::new(ring.clone()), Cipher::new(ring.clone()));
        Ok(Keys { signer, cipher, ring, is_behind: Arc::default(), config: config.clone() })
    }

    /// Takes up a rotation. A key that cannot be opened fails nothing else: revocations arrive by the same path.
    pub async fn reload(&self, db: &Db) -> db::Result<()> {
        self.reload_from(db).await.map(drop)
    }

    /// Gives the keys as `source` has them, unless one of them cannot be opened.
    pub async fn reload_from<'a>(&self, source: impl Into<Source<'a>>) -> db::Result<Option<Arc<Ring>>> {
        let (stored, known) = (Keys::stored(source).await?, self.ring());
        let opened = open_ring(&self.config, &stored, Some(&known)).map(Arc::new);
        if let (false, Err(error)) = (self.is_behind.swap(opened.is_err(), Ordering::Relaxed), &opened) {
            tracing::error!(%error, "cannot open a new key; restart with the new master key");
        }
        let opened = opened.ok();
        self.ring.store(opened.clone().unwrap_or_else(|| Arc::new(ending_as_stored(&known, &stored))));
        Ok(opened)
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
        Ok(db.format().await? > 0 && sql("SELECT COUNT(*) > 0 FROM keys").one::<(bool,)>(db).await?.0)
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

    pub(super) fn open<'a>(&self, master: &'a Master) -> Result<(Vec<u8>, &'a AeadKey)> {
        master.open(&self.place(), &self.sealed)
    }

    /// A retired audit key is followed by `NUMBER:HASH`. Under one seal, nobody can keep the key and drop that.
    fn to_key(&self, master: &Master) -> Result<Key> {
        let mut secret = self.open(master)?.0;
        let end = if self.purpose == AUDIT { secret.split_off(KEY_BYTES.min(secret.len())) } else { Vec::new() };
        let end = String::from_utf8(end)?;
        let mut key = Key::new(self.version, secret).with_context(|| format!("{} is damaged", self.place()))?;
        if let Some((seq, hash)) = end.split_once(':') {
            key.retired_after = Some((seq.parse()?, hash.to_owned()));
        }
        key.retired_others = !end.is_empty();
        key.sealed.clone_from(&self.sealed);
        Ok(key)
    }
}

/// One sealed key and its place, from a database of whichever format.
async fn sample(db: &Db) -> db::Result<Option<(String, String)>> {
    if !Keys::exist(db).await? {
        return Ok(None);
    }
    let stored = sql("SELECT version, sealed FROM keys WHERE purpose = $1").bind(STORAGE).optional(db).await?;
    Ok(stored.map(|(version, sealed)| (place(STORAGE, version), sealed)))
}

/// A key that is `known` is not opened again, so a reload seldom needs the master key.
fn open_ring(config: &Config, stored: &[Stored], known: Option<&Ring>) -> Result<Ring> {
    let versions = |purpose: &str, known: Option<&Versions>| {
        let keys = stored.iter().filter(|stored| stored.purpose == purpose).map(|stored| {
            let mut key = match known.and_then(|known| known.get(stored.version)) {
                Some(key) if key.sealed == stored.sealed => key.clone(),
                _ => stored.to_key(&Master::load(config, false)?)?,
            };
            (key.active_at, key.expires_at) = (stored.active_at, stored.expires_at);
            Ok(key)
        });
        Versions::new(keys.collect::<Result<_>>()?).with_context(|| format!("the database has lost its {purpose} key"))
    };
    let audit = versions(AUDIT, known.map(|ring| &ring.audit))?;
    // Every rotation makes an audit key.
    let lacks_newest = stored.iter().any(|key| key.version > audit.newest().version);
    Ok(Ring {
        is_rolled_back: lacks_newest || audit.newest().retired_others && audit.has_unretired(),
        audit,
        access_tokens: versions(ACCESS_TOKENS, known.map(|ring| &ring.access_tokens))?,
        notes: versions(NOTES, known.map(|ring| &ring.notes))?,
        storage: versions(STORAGE, known.map(|ring| &ring.storage))?,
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
        storage: known.storage.clone(),
        is_rolled_back: known.is_rolled_back,
        access_tokens: known.access_tokens.ending(|version| end(ACCESS_TOKENS, version)),
        notes: known.notes.ending(|version| end(NOTES, version)),
    }
}

pub(super) async fn create(tx: &mut Tx, master: &AeadKey, purpose: &str, version: i64, active_at: Time) -> Result<()> {
    let key = match purpose {
        ACCESS_TOKENS => EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?.to_pkcs8v1()?.as_ref().to_vec(),
        AUDIT if version > 1 => [&super::random::<KEY_BYTES>()[..], RETIRED_OTHERS].concat(),
        _ => super::random::<KEY_BYTES>().to_vec(),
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
