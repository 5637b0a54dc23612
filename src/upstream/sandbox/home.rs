//! What a child finds in its home folder: the user's settings, and packages that are already downloaded.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::Plan;

/// Linked from the user's real home folder: how to reach registries and services, and toolchains.
const SETTINGS: [&str; 19] = [
    ".asdf",
    ".aws",
    ".azure",
    ".config/gcloud",
    ".config/gh",
    ".config/git",
    ".config/mise",
    ".config/pip",
    ".config/uv",
    ".docker",
    ".gitconfig",
    ".kube",
    ".local/share/mise",
    ".netrc",
    ".npmrc",
    ".rustup",
    ".ssh",
    ".tool-versions",
    ".volta",
];

/// Copied, because with one cache for all, a person's calls could change the code that runs for the next.
/// Each has how many levels down two copies may be merged: half of one installation never joins another.
const PACKAGES: [(&str, u32); 4] =
    [(".npm/_cacache", u32::MAX), (".npm/_npx", 1), (".cache/uv", 4), (".local/share/uv/python", 1)];

/// A failure only costs a download, or a setting that the program will then ask for.
pub fn furnish(plan: &Plan) {
    let settings = plan.users_home.iter().flat_map(|real| SETTINGS.map(|name| (real.join(name), plan.home.join(name))));
    for (real, link) in settings.filter(|(real, _)| File::open(real).is_ok()) {
        let _ = make_parent(&link).and_then(|()| symlink(real, link));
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
