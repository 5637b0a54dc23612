//! One URL's tokens, in a file that only their owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use aws_lc_rs::digest::{SHA256, digest};
use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::util::output;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// Some servers issue one even to a public client.
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
}

pub struct TokenFile {
    folder: PathBuf,
    path: PathBuf,
}

/// The right to write, which one process has at a time.
pub struct Locked<'a> {
    path: &'a Path,
    _lock: File,
}

impl Saved {
    /// rmcp hands the token out only through a manager, which may go to the network for it.
    pub fn access_token(&self) -> Option<String> {
        Some(serde_json::to_value(&self.credentials.token_response).ok()?["access_token"].as_str()?.to_owned())
    }
}

impl TokenFile {
    pub fn for_endpoint(url: &Url) -> Result<TokenFile> {
        let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let config = config.or_else(|| Some(std::env::home_dir()?.join(".config")));
        let folder = config.context("there is nowhere to keep tokens: set HOME or POSTERN_TOKEN")?.join("postern");
        let hash = hex::encode(digest(&SHA256, url.as_str().as_bytes()));
        let host = url.host_str().unwrap_or_default();
        Ok(TokenFile { path: folder.join(format!("{host:.100}-{hash:.32}.json")), folder })
    }

    /// A damaged file counts as none, and the next sign-in replaces it.
    pub fn load(&self) -> Option<Saved> {
        serde_json::from_slice(&fs::read(&self.path).ok()?).ok()
    }

    pub async fn lock(&self) -> Result<Locked<'_>> {
        let lock = self.wait_for_lock().await;
        let lock = lock.with_context(|| format!("cannot keep tokens in {}", self.folder.display()))?;
        Ok(Locked { path: &self.path, _lock: lock })
    }

    async fn wait_for_lock(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        fs::set_permissions(&self.folder, Permissions::from_mode(0o700))?;
        // The tokens' own file is replaced at each save, so it cannot carry the lock.
        let lock = private().open(self.path.with_extension("lock"))?;
        let mut first = true;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if std::mem::take(&mut first) => {
                    output::note("Waiting for another bridge that is signing in.");
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }
}

impl Locked<'_> {
    /// Readers take no lock, so they must see the old file or the new, whole.
    pub fn save(&self, saved: &Saved) -> Result<()> {
        let draft = self.path.with_extension("new");
        let replace = || {
            let mut file = private().open(&draft)?;
            file.write_all(&serde_json::to_vec(saved)?)?;
            file.sync_all()?;
            fs::rename(&draft, self.path)
        };
        replace().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn private() -> OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    options
}
