//! The master key, which seals all other keys and is never in the database.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use secrecy::ExposeSecret;

use super::Cipher;
use crate::config::Config;

/// `may_create` is false once the database holds keys: a new master key could not open them.
pub fn load(config: &Config, may_create: bool) -> Result<Cipher> {
    if let Some(key) = &config.master_key {
        return derive(key.expose_secret()).context("POSTERN_MASTER_KEY");
    }
    let path = config.data_dir.join("master.key");
    if !path.exists() {
        ensure!(
            may_create,
            "the database has a master key, but {} is missing and POSTERN_MASTER_KEY is not set",
            path.display()
        );
        create(&path, &config.data_dir).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let read = fs::read_to_string(&path).map_err(anyhow::Error::from);
    read.and_then(|key| derive(&key)).with_context(|| path.display().to_string())
}

fn derive(text: &str) -> Result<Cipher> {
    let text = text.trim();
    ensure!(text.len() >= 32, "a master key needs at least 32 random characters; make one with `openssl rand -hex 32`");
    Cipher::new(&super::sha256(text)).context("unusable key")
}

/// Whole or absent, even after power loss: the database is about to depend on it.
fn create(path: &Path, folder: &Path) -> std::io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    writeln!(file, "{}", hex::encode(super::random::<32>()))?;
    file.sync_all()?;
    fs::rename(&draft, path)?;
    File::open(folder)?.sync_all()
}
