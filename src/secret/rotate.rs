//! Replaces keys while they are in use. The caller's transaction must hold the identity revision.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::keys::{self, ACCESS_TOKENS, AUDIT, Keys, NOTES};
use super::master::{self, Master};
use crate::clock::Time;
use crate::db::{self, Tx, sql};

/// By when every replica has a new key, and so can check what another signs with it.
const SPREAD: Duration = Duration::from_secs(3);

/// What becomes of the tokens that an old key has signed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    UntilTheyExpire,
    None,
}

impl Keys {
    /// Gives the new version. Old audit keys are kept for ever, to verify what they signed.
    pub async fn rotate_signing(&self, tx: &mut Tx, overlap: Overlap, now: Time) -> Result<i64> {
        let (stored, master) = (Keys::stored(&mut *tx).await?, Master::load(&self.config, false)?);
        let newest = stored.iter().max_by_key(|key| key.version).context("the database has lost its keys")?;
        // Not the current master key, which during its own rotation some replicas do not have yet.
        let (version, (_, sealer)) = (newest.version + 1, newest.open(&master)?);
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
        keys::create(tx, sealer, AUDIT, version, now + SPREAD).await?;
        Ok(version)
    }

    /// Where the master key is a file, makes a new one and gives the old one's path. [`Keys::reseal`] comes next.
    pub fn replace_master(&self, now: Time) -> Result<Option<PathBuf>> {
        let config = &self.config;
        if config.master_key.is_some() {
            ensure!(
                config.previous_master_key.is_some(),
                "put the new key in POSTERN_MASTER_KEY and the old one in POSTERN_PREVIOUS_MASTER_KEY, then run this again"
            );
            return Ok(None);
        }
        ensure!(
            config.database_url.is_none(),
            "other replicas would not have a new master.key; give them all the new key in POSTERN_MASTER_KEY and the \
             old one in POSTERN_PREVIOUS_MASTER_KEY, then run this again"
        );
        master::replace_file(config, now).map(Some)
    }

    /// Seals every working key under the current master key.
    pub async fn reseal(&self, tx: &mut Tx) -> Result<()> {
        let master = Master::load(&self.config, false)?;
        for key in Keys::stored(&mut *tx).await? {
            let sealed = master.current.seal(&key.place(), &key.open(&master)?.0);
            let update = sql("UPDATE keys SET sealed = $3 WHERE purpose = $1 AND version = $2");
            update.bind(&key.purpose).bind(key.version).bind(&sealed).run(tx).await?;
        }
        Ok(())
    }
}

pub async fn sweep(tx: &mut Tx, before: Time) -> db::Result<()> {
    sql("DELETE FROM keys WHERE expires_at < $1").bind(before).run(tx).await.map(drop)
}
