//! A copy of the database that gets its name only once it is whole and on disk, and is otherwise removed.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Child;

use crate::crypto;
use crate::util::child;

pub const CLEANER: &str = "remove-draft";
const PREFIX: &str = ".postern-partial-";

/// It has a private folder, for SQLite's side files too.
pub struct Draft {
    pub folder: PathBuf,
    pub file: PathBuf,
    /// Tells other processes that the folder is in use.
    _lock: File,
    /// Removes the folder if this process is killed.
    _cleaner: Option<Child>,
}

impl Draft {
    pub fn inside(parent: &Path) -> Result<Draft> {
        remove_abandoned(parent);
        let create = || {
            let folder = std::path::absolute(parent)?.join(format!("{PREFIX}{}", crypto::new_id()));
            // Where it cannot be started, the next draft or start does its work.
            let cleaner = child::own_program(CLEANER)
                .and_then(|mut cleaner| cleaner.arg(&folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn());
            DirBuilder::new().mode(0o700).create(&folder)?;
            let (lock, file) = (File::open(&folder)?, folder.join("postern.db"));
            // Some network file systems cannot lock a folder. Nobody can then take it for abandoned either.
            let _ = lock.lock();
            let draft = Draft { folder, file, _lock: lock, _cleaner: cleaner.ok() };
            OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft.file)?;
            io::Result::Ok(draft)
        };
        create().with_context(|| format!("cannot write in {}", parent.display()))
    }

    /// `file` must be in the folder that the draft was made inside.
    pub fn keep_as(self, file: &Path) -> Result<()> {
        let keep = || {
            File::open(&self.file)?.sync_all()?;
            if file.exists() {
                return Err(io::ErrorKind::AlreadyExists.into());
            }
            fs::rename(&self.file, file)?;
            File::open(self.folder.with_file_name("."))?.sync_all()
        };
        keep().with_context(|| format!("cannot write {}", file.display()))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// The cleaner's work. Its input ends when its parent does, however that ends.
pub fn remove_after_parent(folder: &Path) -> Result<()> {
    ensure!(is_draft(folder), "{} is not a draft", folder.display());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(fs::remove_dir_all(folder)?)
}

/// For drafts whose cleaner died with its parent, as in a power cut.
pub fn remove_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path());
    for folder in folders.filter(|folder| is_draft(folder)) {
        // An empty one may be about to be locked.
        if fs::read_dir(&folder).is_ok_and(|mut files| files.next().is_some())
            && File::open(&folder).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(&folder);
        }
    }
}

fn is_draft(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
}
