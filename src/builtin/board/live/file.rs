//! A live board's file. All of this blocks, and no error names the path.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::crypto;
use crate::util::clock::Time;

const LARGEST: u64 = 8 << 20;
const LOCK_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq)]
pub struct Contents {
    pub text: String,
    pub modified: Time,
}

/// Keeps other Posterns from the file until it is dropped.
pub struct Lock {
    /// The folder is what is locked, since the file is replaced with every write.
    folder: File,
    /// With no symbolic link left in it.
    path: PathBuf,
}

pub fn read(path: &Path) -> io::Result<Contents> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(LARGEST + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len())?;
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8"))?;
    Ok(Contents { text, modified: file.metadata()?.modified()?.into() })
}

fn check_size(bytes: usize) -> io::Result<()> {
    match bytes as u64 > LARGEST {
        true => Err(io::Error::other(format!("it can have at most {} MiB", LARGEST >> 20))),
        false => Ok(()),
    }
}

impl Lock {
    pub fn take(path: &Path) -> io::Result<Lock> {
        let (path, started) = (fs::canonicalize(path)?, Instant::now());
        let folder = File::open(path.parent().unwrap_or(&path))?;
        loop {
            match folder.try_lock() {
                Ok(()) => return Ok(Lock { folder, path }),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(_) if started.elapsed() > LOCK_WAIT => return Err(io::Error::other("its folder stays locked")),
                Err(_) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    }

    pub fn read(&self) -> io::Result<Contents> {
        read(&self.path)
    }

    /// Gives the new file's time, or `None` if the file no longer holds `old`.
    pub fn replace(&self, old: &str, new: &str) -> io::Result<Option<Time>> {
        check_size(new.len())?;
        let draft = self.path.with_file_name(format!(".postern-{}.tmp", crypto::new_id()));
        let replaced = self.replace_through(&draft, old, new);
        if !matches!(replaced, Ok(Some(_))) {
            let _ = fs::remove_file(&draft);
        }
        replaced
    }

    fn replace_through(&self, draft: &Path, old: &str, new: &str) -> io::Result<Option<Time>> {
        // A rename asks only for the folder's permission.
        let original = File::options().write(true).open(&self.path)?.metadata()?;
        if original.permissions().readonly() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let mut file = File::create_new(draft)?;
        // Only root may give a file away, and only a group's members give it that group.
        let _ = fchown(&file, None, Some(original.gid()));
        let _ = fchown(&file, Some(original.uid()), None);
        file.set_permissions(original.permissions())?;
        file.write_all(new.as_bytes())?;
        file.sync_all()?;
        let modified = file.metadata()?.modified()?;
        if self.read()?.text != old || !self.put_in_place(draft, old)? {
            return Ok(None);
        }
        if let Err(error) = self.folder.sync_all() {
            tracing::warn!(%error, "a live board was written, but its folder could not be synced");
        }
        Ok(Some(modified.into()))
    }

    /// Editors take no lock, so one may have saved since the last look. An exchange shows that, and keeps their text.
    fn put_in_place(&self, draft: &Path, old: &str) -> io::Result<bool> {
        if !exchange(draft, &self.path) {
            return fs::rename(draft, &self.path).map(|()| true);
        }
        if !read(draft).is_ok_and(|replaced| replaced.text == old) {
            return fs::rename(draft, &self.path).map(|()| false);
        }
        let _ = fs::remove_file(draft);
        Ok(true)
    }
}

/// Swaps two files in one step. False where the file system cannot.
#[cfg(target_os = "linux")]
fn exchange(one: &Path, other: &Path) -> bool {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn exchange(_: &Path, _: &Path) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_meanwhile_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("board.md");
        fs::write(&path, "by hand").unwrap();
        assert_eq!(Lock::take(&path).unwrap().replace("as read", "new").unwrap(), None);
        assert_eq!(fs::read_to_string(&path).unwrap(), "by hand");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_save_after_the_last_look_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let (path, draft) = (folder.path().join("board.md"), folder.path().join("draft"));
        fs::write(&path, "by hand").unwrap();
        fs::write(&draft, "new").unwrap();
        assert!(!Lock::take(&path).unwrap().put_in_place(&draft, "as read").unwrap());
        assert_eq!(fs::read_to_string(&path).unwrap(), "by hand");
    }
}
