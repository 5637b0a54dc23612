//! The master key, which seals all other keys and is never in the database.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::aead::AeadKey;
use crate::config::Config;
use crate::util::clock::Time;

const FILE: &str = "master.key";
/// The old key, while a rotation is under way or after one was killed.
const PREVIOUS: &str = "master.key.previous";
/// Only a restore reads these. Otherwise whoever has one could put keys of their own in the database.
const RETIRED: &str = "master.key.retired-";

pub struct Master {
    pub current: AeadKey,
    /// These open an old backup, and a database whose rotation is not finished.
    earlier: Vec<AeadKey>,
}

impl Master {
    /// `may_create` is false once the database holds keys: a new master key could not open them.
    pub fn load(config: &Config, may_create: bool) -> Result<Master> {
        let previous = config.previous_master_key.iter().map(|key| derive(key.expose_secret()));
        let mut earlier = previous.collect::<Result<Vec<_>>>().context("POSTERN_PREVIOUS_MASTER_KEY")?;
        if let Some(key) = &config.master_key {
            return Ok(Master { current: derive(key.expose_secret()).context("POSTERN_MASTER_KEY")?, earlier });
        }
        let (path, previous) = (config.data_dir.join(FILE), config.data_dir.join(PREVIOUS));
        if !path.exists() {
            ensure!(
                may_create,
                "the database has a master key, but {} is missing and POSTERN_MASTER_KEY is not set",
                std::path::absolute(&path)?.display()
            );
            write(&path, &generate())?;
        }
        earlier.extend(read(&previous).ok());
        Ok(Master { current: read(&path)?, earlier })
    }

    /// The value, and the master key that opened it.
    pub fn open(&self, place: &str, sealed: &str) -> Result<(Vec<u8>, &AeadKey)> {
        let mut all = std::iter::once(&self.current).chain(&self.earlier);
        all.find_map(|master| Some((master.open(place, sealed)?, master))).context(
            "the master key is not the one that this database was set up with; every replica, and a restored \
             backup, needs that same key, in POSTERN_MASTER_KEY or in master.key",
        )
    }
}

/// Puts a new key in the file. False, with no change, while the database may still need the key before this one.
pub fn replace_file(config: &Config) -> Result<bool> {
    let (path, previous) = (config.data_dir.join(FILE), config.data_dir.join(PREVIOUS));
    let old = fs::read_to_string(&path)?;
    if previous.exists() && fs::read_to_string(&previous)?.trim() != old.trim() {
        return Ok(false);
    }
    write(&previous, old.trim())?;
    write(&path, &generate()).map(|()| true)
}

/// Once the database no longer needs the old key file, retires it and gives its path.
pub fn finish_master_rotation(config: &Config, now: Time) -> Result<Option<PathBuf>> {
    if config.master_key.is_some() {
        return Ok(None);
    }
    let retired = config.data_dir.join(format!("{RETIRED}{}", now.0));
    fs::rename(config.data_dir.join(PREVIOUS), &retired)?;
    File::open(&config.data_dir)?.sync_all()?;
    Ok(Some(retired))
}

pub fn find_retired(config: &Config, place: &str, sealed: &str) -> Option<SecretString> {
    let files = fs::read_dir(&config.data_dir).ok()?.flatten();
    let retired = files.filter(|file| file.file_name().to_string_lossy().starts_with(RETIRED));
    let mut keys = retired.filter_map(|file| fs::read_to_string(file.path()).ok());
    keys.find(|key| derive(key).is_ok_and(|key| key.open(place, sealed).is_some())).map(SecretString::from)
}

fn generate() -> String {
    hex::encode(super::random::<32>())
}

fn read(path: &Path) -> Result<AeadKey> {
    let read = fs::read_to_string(path).map_err(anyhow::Error::from);
    read.and_then(|key| derive(&key)).with_context(|| path.display().to_string())
}

fn derive(text: &str) -> Result<AeadKey> {
    let text = text.trim();
    ensure!(text.len() >= 32, "a master key needs at least 32 random characters; make one with `openssl rand -hex 32`");
    AeadKey::new(&super::sha256(text)).context("unusable key")
}

/// Whole or absent, even after power loss: the database is about to depend on it.
fn write(path: &Path, key: &str) -> Result<()> {
    let write = || {
        let draft = path.with_file_name("master.new");
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        writeln!(file, "{key}")?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(path.with_file_name("."))?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
