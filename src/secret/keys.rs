//! The working keys: one for each purpose, made at first start and stored sealed.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use aws_lc_rs::hmac;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use secrecy::{ExposeSecret, SecretSlice};

use super::{Cipher, Signer, master};
use crate::config::Config;
use crate::db::{Db, sql};

pub struct Keys {
    /// By version, which each audit record names.
    pub audit: BTreeMap<i64, hmac::Key>,
    /// A P-256 key in PKCS #8.
    pub access_tokens: SecretSlice<u8>,
    pub signer: Signer,
    pub cipher: Cipher,
}

const PURPOSES: [&str; 4] = ["audit", "access-tokens", "notes", "storage"];

impl Keys {
    pub async fn load(config: &Config, db: &Db) -> Result<Keys> {
        let select = || sql("SELECT purpose, version, sealed FROM keys ORDER BY version").all(db);
        let mut stored: Vec<(String, i64, String)> = select().await?;
        let master = master::load(config, stored.is_empty())?;
        if stored.is_empty() {
            create(db, &master).await?;
            stored = select().await?;
        }

        let mut audit = BTreeMap::new();
        let mut newest = BTreeMap::new();
        for (purpose, version, sealed) in stored {
            let key = (master.open(&place(&purpose, version), &sealed))
                .context("the master key is not the one that this database was set up with")?;
            if purpose == "audit" {
                audit.insert(version, hmac::Key::new(hmac::HMAC_SHA256, &key));
            }
            newest.insert(purpose, SecretSlice::from(key));
        }
        let mut take =
            |purpose: &str| newest.remove(purpose).with_context(|| format!("the database has lost its {purpose} key"));
        Ok(Keys {
            audit,
            access_tokens: take("access-tokens")?,
            signer: Signer::new(take("notes")?.expose_secret()),
            cipher: Cipher::new(take("storage")?.expose_secret()).context("the storage key is damaged")?,
        })
    }
}

async fn create(db: &Db, master: &Cipher) -> Result<()> {
    let mut tx = db.begin().await?;
    for purpose in PURPOSES {
        let key = match purpose {
            "access-tokens" => {
                EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?.to_pkcs8v1()?.as_ref().to_vec()
            }
            _ => super::random::<32>().to_vec(),
        };
        // Of two processes that start together, the first one's keys stand.
        sql("INSERT INTO keys (purpose, version, sealed) VALUES ($1, 1, $2) ON CONFLICT DO NOTHING")
            .bind(purpose)
            .bind(&master.seal(&place(purpose, 1), &key))
            .run(&mut tx)
            .await?;
    }
    Ok(tx.commit().await?)
}

fn place(purpose: &str, version: i64) -> String {
    format!("key {purpose} {version}")
}
