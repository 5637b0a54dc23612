//! What a child may do with each path. The longest rule that covers a path holds.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf, absolute};

use nix::unistd::Uid;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::{backups, home};
use crate::config::Config;

/// Whoever can write here can have code run outside the sandbox.
const SYSTEM: [&str; 11] =
    ["/bin", "/boot", "/etc", "/lib", "/lib32", "/lib64", "/run", "/sbin", "/sys", "/usr", "/var/spool"];
/// Where services are given their secrets, and the sockets that start a program outside the sandbox.
const SERVICES: [&str; 6] =
    ["/run/credentials", "/run/dbus", "/run/secrets", "/run/systemd/private", "/run/user", "/run/systemd/transient"];
/// In the real home folder of the child's user.
const CREDENTIALS: [&str; 11] = [
    ".aws",
    ".azure",
    ".config/gcloud",
    ".config/gh",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".pypirc",
    ".ssh",
];
/// A list, because root could read a disk's device, and with it every file.
const DEVICES: [&str; 11] = ["null", "zero", "full", "random", "urandom", "ptmx", "pts", "shm", "dri", "kfd", "nvidia"];

/// Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Access {
    Hidden,
    /// Folders can be listed, and no file opened.
    Listed,
    ReadOnly,
    Full,
}

/// By paths that have no symbolic link before their last part.
#[derive(Deserialize, Serialize)]
pub struct Rules(pub(super) BTreeMap<PathBuf, Access>);

impl Rules {
    /// All is open but Postern's own files, and what would lead to them.
    pub fn protecting(config: &Config) -> io::Result<Rules> {
        let mut rules = Rules(BTreeMap::from([("/".into(), Access::Full)]));
        for folder in SYSTEM.map(Path::new).into_iter().filter(|folder| folder.exists()) {
            rules.restrict(folder, Access::ReadOnly);
        }
        // The kernel's settings are root's to change. Anyone else needs /proc for a browser's own sandbox.
        if Uid::effective().is_root() {
            rules.restrict("/proc".as_ref(), Access::ReadOnly);
        }
        rules.restrict("/dev".as_ref(), Access::Listed);
        for device in entries("/dev".as_ref(), |name| DEVICES.iter().any(|known| name.starts_with(known))) {
            rules.open(&device);
        }
        rules.restrict(&std::env::current_exe()?, Access::ReadOnly);

        // These two also where they do not exist yet, or a child could make them.
        [&config.file, Path::new("postern.toml")].into_iter().for_each(|file| rules.hide(file));
        secrets(config).iter().filter(|path| path.exists()).for_each(|path| rules.hide(path));
        backups::all(config).iter().for_each(|backup| rules.restrict(backup, Access::Listed));
        Ok(rules)
    }

    /// Its startup files, and programs such as those in `.local/bin`, run outside the sandbox.
    pub fn protect_home(&mut self, home: &Path, config: &Config) {
        let is_data_dir = config
            .data_dir
            .canonicalize()
            .is_ok_and(|data| home.canonicalize().is_ok_and(|home| home.starts_with(data)));
        let is_linked =
            |name: &str| home::SETTINGS.iter().chain(&home::BROWSERS).any(|path| Path::new(path).starts_with(name));
        // The rest of `data_dir` stays hidden.
        for entry in entries(home, |name| name.starts_with('.') && (!is_data_dir || is_linked(name))) {
            self.restrict(&entry, Access::ReadOnly);
        }
        for path in CREDENTIALS.map(|name| home.join(name)).iter().filter(|path| path.exists()) {
            self.restrict(path, if is_data_dir { Access::Hidden } else { Access::Listed });
        }
    }

    /// Also keeps each symbolic link on the way there from being replaced.
    pub fn restrict(&mut self, path: &Path, access: Access) {
        let path = absolute(path).unwrap_or_else(|_| path.into());
        let links = path.ancestors().filter(|step| step.is_symlink()).filter_map(in_real_parent);
        let target = path.canonicalize().ok().or_else(|| in_real_parent(&path));
        for (path, access) in links.map(|link| (link, Access::ReadOnly)).chain(target.map(|path| (path, access))) {
            self.0.entry(path).and_modify(|rule| *rule = access.min(*rule)).or_insert(access);
        }
    }

    /// A rule for this very path stays, and so do those beneath it.
    pub fn open(&mut self, path: &Path) {
        if let Ok(path) = path.canonicalize() {
            self.0.entry(path).or_insert(Access::Full);
        }
    }

    fn hide(&mut self, path: &Path) {
        self.restrict(path, if path.is_dir() { Access::Hidden } else { Access::Listed });
    }
}

fn secrets(config: &Config) -> Vec<PathBuf> {
    let mut paths = vec![config.data_dir.clone(), config.data_dir.join("master.key")];
    paths.extend(SERVICES.map(PathBuf::from));
    // The files of variables that the systemd unit and Compose read.
    paths.extend(["environment", ".env"].map(|name| config.file.with_file_name(name)));
    paths.extend(with_copies(&config.file));
    paths.extend(entries(".".as_ref(), |name| name.starts_with("postern-backup-")));
    // The log, and the first admin's link.
    let outputs = ["/proc/self/fd/1", "/proc/self/fd/2"].map(Path::new);
    let logs = outputs.into_iter().filter(|output| output.is_file()).filter_map(|output| output.canonicalize().ok());
    paths.extend(logs.flat_map(|log| with_copies(&log)));
    if let Some(home) = std::env::home_dir() {
        paths.extend([".config/postern", ".pgpass"].map(|name| home.join(name)));
    }
    // Over its socket, PostgreSQL takes a child for Postern's user.
    let url = config.database_url.as_ref().map(ExposeSecret::expose_secret);
    if let Some(database) = url.and_then(|url| url.parse::<sqlx::postgres::PgConnectOptions>().ok()) {
        let folders = [database.get_socket().map_or(Path::new(database.get_host()), PathBuf::as_path)];
        paths.extend(folders.map(|folder| folder.join(format!(".s.PGSQL.{}", database.get_port()))));
    }
    paths
}

/// With those beside it such as `postern.toml.bak`, `postern.toml~` and `log.1`.
fn with_copies(file: &Path) -> Vec<PathBuf> {
    let own = file.file_name().unwrap_or_default().to_string_lossy();
    let is_copy = |name: &str| name.strip_prefix(&*own).is_some_and(|rest| rest.starts_with(['.', '~', '-']));
    let mut files = entries(&file.with_file_name("."), is_copy);
    files.retain(|copy| copy.is_file());
    files.push(file.into());
    files
}

fn entries(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    all.filter(|entry| entry.file_name().to_str().is_some_and(&is_wanted)).map(|entry| entry.path()).collect()
}

fn in_real_parent(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
