//! Replaces keys while they are in use. The caller's transaction must hold the identity revision.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::aead::AeadKey;
use super::keys::{self, ACCESS_TOKENS, AUDIT, Keys, NOTES, STORAGE, Stored};
use super::master::{self, Master};
use super::ring::KEY_BYTES;
use crate::db::{self, Tx, sql};
use crate::util::clock::Time;

/// By when every replica has a new key, and so can check or open what another makes with it.
pub const SPREAD: Duration = Duration::from_secs(3);

/// What becomes of the tokens that an old key has signed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    UntilTheyExpire,
    None,
}

/// Which keys get a new version besides the audit's, which always does.
#[derive(Clone, Copy)]
pub struct Rotation {
    /// The keys of access tokens and of signed notes.
    pub signing: Option<Overlap>,
    /// From when a new storage key seals.
    pub storage: Option<Time>,
}

impl Keys {
    /// Gives the new keys' version. Old audit and storage keys are kept, for what was made with them.
    pub async fn rotate(&self, tx: &mut Tx, rotation: Rotation, now: Time) -> Result<i64> {
        let (stored, master) = (Keys::stored(&mut *tx).await?, Master::load(&self.config, false)?);
        let newest = stored.iter().max_by_key(|key| key.version).context("the database has lost its keys")?;
        // Not the current master key, which during its own rotation some replicas do not have yet.
        let (version, (_, sealer)) = (newest.version + 1, newest.open(&master)?);
        if let Some(overlap) = rotation.signing {
            self.rotate_signing(tx, sealer, version, overlap, now).await?;
        }
        if let Some(active_at) = rotation.storage {
            keys::create(tx, sealer, STORAGE, version, active_at).await?;
        }
        keys::create(tx, sealer, AUDIT, version, now).await?;
        Ok(version)
    }

    async fn rotate_signing(
        &self,
        tx: &mut Tx,
        sealer: &AeadKey,
        version: i64,
        overlap: Overlap,
        now: Time,
    ) -> Result<()> {
        let active_at = if overlap == Overlap::None { now } else { now + SPREAD };
        let lifetimes = &self.config.lifetimes;
        let longest_note = lifetimes.grant_idle.0.max(lifetimes.browser_session.0);
        for (purpose, lifetime) in [(ACCESS_TOKENS, lifetimes.access_token.0), (NOTES, longest_note)] {
            let retire = match overlap {
                Overlap::None => sql("DELETE FROM keys WHERE purpose = $1").bind(purpose),
                Overlap::UntilTheyExpire => {
                    sql("UPDATE keys SET expires_at = $2 WHERE purpose = $1 AND expires_at IS NULL")
                        .bind(purpose)
                        .bind(active_at + SPREAD + lifetime)
                }
            };
            retire.run(tx).await?;
            keys::create(tx, sealer, purpose, version, active_at).await?;
        }
        Ok(())
    }

    /// Ends at this record each audit key that has a successor and no end yet.
    pub async fn retire_audit_keys(&self, tx: &mut Tx, seq: i64, hash: &str) -> Result<()> {
        let (mut stored, master) = (Keys::stored(&mut *tx).await?, Master::load(&self.config, false)?);
        stored.retain(|key| key.purpose == AUDIT);
        stored.pop();
        for key in stored {
            let (mut plain, sealer) = key.open(&master)?;
            if !plain.iter().skip(KEY_BYTES).any(|byte| *byte == b':') {
                plain.truncate(KEY_BYTES);
                plain.extend(format!("{seq}:{hash}").bytes());
                store(tx, &key, sealer, &plain).await?;
            }
        }
        Ok(())
    }

    /// Where the master key is a file, makes a new one. [`Keys::reseal`] comes next.
    ///
    /// False if a rotation that was killed must be finished first.
    pub fn replace_master(&self) -> Result<bool> {
        let config = &self.config;
        if config.master_key.is_some() {
            ensure!(
                config.previous_master_key.is_some(),
                "put the new key in POSTERN_MASTER_KEY and the old one in POSTERN_PREVIOUS_MASTER_KEY, then run this again"
            );
            return Ok(true);
        }
        ensure!(
            config.database_url.is_none(),
            "other replicas would not have a new master.key; give them all the new key in POSTERN_MASTER_KEY and the \
             old one in POSTERN_PREVIOUS_MASTER_KEY, then run this again"
        );
        master::replace_file(config)
    }

    /// Seals every working key under the current master key. True if one was under an earlier one.
    pub async fn reseal(&self, tx: &mut Tx) -> Result<bool> {
        let (master, mut was_earlier) = (Master::load(&self.config, false)?, false);
        for key in Keys::stored(&mut *tx).await? {
            let (plain, opener) = key.open(&master)?;
            if !std::ptr::eq(opener, &master.current) {
                store(tx, &key, &master.current, &plain).await?;
                was_earlier = true;
            }
        }
        Ok(was_earlier)
    }
}

async fn store(tx: &mut Tx, key: &Stored, sealer: &AeadKey, plain: &[u8]) -> db::Result<()> {
    let update = sql("UPDATE keys SET sealed = $3 WHERE purpose = $1 AND version = $2");
    update.bind(&key.purpose).bind(key.version).bind(&sealer.seal(&key.place(), plain)).run(tx).await.map(drop)
}

pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    sql("DELETE FROM keys WHERE expires_at < $1").bind(before).run(tx).await.map(drop)
}
