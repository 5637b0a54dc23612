//! Where backups have been written. A backup has the whole database, so children are kept from it.
//!
//! `data_dir/backups` has a file for each folder, which lists the backups there. A child cannot open
//! what is added to such a folder later, so only a new folder outdates the children that are running.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use crate::config::Config;
use crate::crypto::sha256_hex;

/// Call it before any data is in `paths`, which are in one folder. One of them must exist.
pub fn register(config: &Config, paths: [&Path; 2]) -> io::Result<()> {
    // Then no gateway runs from here.
    if !config.data_dir.is_dir() {
        return Ok(());
    }
    let folder = paths[0].with_file_name(".").canonicalize()?;
    let list = registry(config).join(sha256_hex(folder.as_os_str().as_encoded_bytes()));
    let mut listed = existing(&list);
    if listed.is_empty() {
        // Children have been free to use the folder, so the registry's time must move.
        let _ = fs::remove_file(&list);
    }
    listed.extend(paths.iter().filter_map(|path| Some(folder.join(path.file_name()?))));
    fs::create_dir_all(registry(config))?;
    fs::write(list, serde_json::to_vec(&listed)?)
}

/// Moves when a folder gets its first backup.
pub fn version(config: &Config) -> Option<SystemTime> {
    registry(config).metadata().and_then(|found| found.modified()).ok()
}

/// A folder that holds only backups stands for them all, since rules must fit on a command line.
pub fn all(config: &Config) -> Vec<PathBuf> {
    let lists = registry(config).read_dir().into_iter().flatten().flatten().map(|list| existing(&list.path()));
    let shortened = lists.map(|backups| match backups.first().and_then(|first| first.parent()) {
        Some(folder) if folder.read_dir().is_ok_and(|entries| entries.count() == backups.len()) => vec![folder.into()],
        _ => backups,
    });
    shortened.flatten().collect()
}

fn existing(list: &Path) -> Vec<PathBuf> {
    let mut listed: Vec<PathBuf> = serde_json::from_slice(&fs::read(list).unwrap_or_default()).unwrap_or_default();
    listed.retain(|path| path.exists());
    listed.sort();
    listed.dedup();
    listed
}

fn registry(config: &Config) -> PathBuf {
    config.data_dir.join("backups")
}
