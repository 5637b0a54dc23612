//! What each grant has seen and sent, and the addresses that each person has approved.
//!
//! A row is found by a hash under its person's own key, so the database shows no address, nor who shares one.

mod remembered;
mod seen;

use std::time::Duration;

use moka::sync::Cache;

pub use remembered::Remembered;

use super::Address;
use crate::audit::Audit;
use crate::crypto::{Cipher, KeyedHash};
use crate::db::{self, Db, Durability, Tx, sql};
use crate::util::clock::Time;

const CACHED_FOR: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub id: &'a str,
    pub user_id: &'a str,
}

#[derive(Clone, Copy)]
pub struct Person<'a> {
    pub id: &'a str,
    pub email: &'a str,
}

pub struct Memory {
    db: Db,
    audit: Audit,
    cipher: Cipher,
    /// By person.
    keys: Cache<String, KeyedHash>,
    /// The ids of rows that this process has just stored, so that a result which brings no news costs no write.
    stored: Cache<String, ()>,
}

impl Memory {
    pub fn new(db: Db, audit: Audit, cipher: Cipher) -> Memory {
        let (keys, stored) =
            (Cache::new(100_000), Cache::builder().max_capacity(50_000).time_to_live(CACHED_FOR).build());
        Memory { db, audit, cipher, keys, stored }
    }

    async fn key_of(&self, user_id: &str) -> db::Result<KeyedHash> {
        if let Some(key) = self.keys.get(user_id) {
            return Ok(key);
        }
        let (place, read) =
            (format!("guard key {user_id}"), || sql("SELECT sealed FROM guard_keys WHERE user_id = $1").bind(user_id));
        if read().optional::<(String,)>(&self.db).await?.is_none() {
            let new = self.cipher.seal(&place, &KeyedHash::new_secret());
            let insert = sql("INSERT INTO guard_keys (user_id, sealed) VALUES ($1, $2) ON CONFLICT DO NOTHING");
            insert.bind(user_id).bind(&new).commit(&self.db, Durability::ProcessCrash).await?;
        }
        let (sealed,): (String,) = read().one(&self.db).await?;
        let key =
            KeyedHash::new(&self.cipher.open(&place, &sealed).ok_or_else(|| db::corrupt("a guard's key was altered"))?);
        self.keys.insert(user_id.into(), key.clone());
        Ok(key)
    }

    /// One person's changes take turns, so that two cannot deadlock or pass a limit together.
    async fn lock(tx: &mut Tx, user_id: &str) -> db::Result<()> {
        sql("UPDATE guard_keys SET sealed = sealed WHERE user_id = $1").bind(user_id).run(tx).await.map(drop)
    }
}

fn row_id(key: &KeyedHash, scope: &[&str], Address { kind, name }: &Address) -> String {
    key.of(scope.iter().copied().chain([kind.in_words(), name]))
}

/// For a restored backup, which lacks what was sent and forgotten since.
pub async fn forget_all(tx: &mut Tx) -> db::Result<()> {
    for statement in ["DELETE FROM guard_seen", "DELETE FROM guard_remembered"] {
        sql(statement).run(tx).await?;
    }
    Ok(())
}

/// For a person whose password or passkey may have been someone else's.
pub async fn forget_all_of(tx: &mut Tx, user_id: &str) -> db::Result<()> {
    sql("DELETE FROM guard_remembered WHERE $1 IN (user_id, approver_id)").bind(user_id).run(tx).await.map(drop)
}

pub async fn sweep(tx: &mut Tx, now: Time) -> db::Result<()> {
    for statement in
        ["DELETE FROM guard_seen WHERE expires_at < $1", "DELETE FROM guard_remembered WHERE expires_at < $1"]
    {
        sql(statement).bind(now).run(tx).await?;
    }
    Ok(())
}
