//! What a child finds in its home folder: the user's settings, and packages that are already downloaded.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Plan;

/// Linked from the user's real home folder: how to reach registries, and toolchains.
pub const SETTINGS: [&str; 11] = [
    ".asdf",
    ".config/git",
    ".config/mise",
    ".config/pip",
    ".config/uv",
    ".gitconfig",
    ".local/share/mise",
    ".npmrc",
    ".rustup",
    ".tool-versions",
    ".volta",
];

/// Folders of installed browsers. Each browser is linked by itself, since profiles are kept beside them.
pub const BROWSERS: [&str; 2] = [".cache/ms-playwright", ".cache/puppeteer"];

/// Copied, because with one cache for all, a person's calls could change the code that runs for the next.
/// Each has how many levels down two copies may be merged: half of one installation never joins another.
const PACKAGES: [(&str, u32); 4] =
    [(".npm/_cacache", u32::MAX), (".npm/_npx", 1), (".cache/uv", 4), (".local/share/uv/python", 1)];

/// A failure only costs a download, or a setting that the program will then ask for.
pub fn furnish(plan: &Plan) {
    if let Some(real) = &plan.users_home {
        let browsers = BROWSERS.into_iter().flat_map(|folder| {
            let names = real.join(folder).read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
            let is_browser =
                |name: &OsString| ![".", "mcp"].iter().any(|start| name.to_string_lossy().starts_with(start));
            names.filter(is_browser).map(move |name| Path::new(folder).join(name))
        });
        for name in SETTINGS.map(PathBuf::from).into_iter().chain(browsers) {
            let (target, link) = (real.join(&name), plan.home.join(name));
            let _ = File::open(&target).and_then(|_| make_parent(&link)).and_then(|()| symlink(target, link));
        }
    }
    let Some(packages) = &plan.packages else { return };
    for (name, depth) in PACKAGES.into_iter().filter(|(name, _)| packages.join(name).exists()) {
        let own = plan.home.join(name);
        if let Err(error) = make_parent(&own).and_then(|()| add_missing(&packages.join(name), &own, depth)) {
            eprintln!("cannot copy {name}, so packages may be downloaded again: {error}");
        }
    }
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn add_missing(from: &Path, to: &Path, depth: u32) -> io::Result<()> {
    match to.symlink_metadata() {
        Ok(found) if found.is_dir() && depth > 0 && from.is_dir() => from.read_dir()?.try_for_each(|entry| {
            let name = entry?.file_name();
            add_missing(&from.join(&name), &to.join(&name), depth - 1)
        }),
        Ok(_) => Ok(()),
        // Under another name until it is whole, since the child may be stopped at any moment.
        Err(_) => {
            let unfinished = tempfile::tempdir_in(to.parent().unwrap_or(to))?;
            let whole = unfinished.path().join("copy");
            copy(from, &whole).and_then(|()| fs::rename(whole, to))
        }
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        symlink(from.read_link()?, to)
    } else if kind.is_dir() {
        fs::create_dir(to)?;
        from.read_dir()?.try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
    } else {
        fs::copy(from, to).map(drop)
    }
}
