//! Keeps a stdio upstream's child away from Postern's data and from other people's folders.
//!
//! The child starts as Postern's own binary, which confines itself and then becomes the program.
//! Doing the same between `fork` and `exec` would take `unsafe`.

pub mod backups;
mod folders;
mod helper;
mod home;
#[cfg(target_os = "linux")]
mod linux;
mod network;
mod rules;

use std::io;
use std::path::{Path, PathBuf, absolute};
use std::sync::Arc;

use nix::unistd::{Uid, User};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::process::Command;

pub use folders::Owner;
pub use helper::{COMMAND, FAILED, serve};

use crate::config::{Config, Program};
use crate::util::child::own_program;
use folders::Folders;
use rules::{Access, Rules};

/// Starts the children of one upstream.
#[derive(Clone)]
pub struct Sandbox {
    pub config: Arc<Config>,
    pub upstream: String,
    pub program: Program,
    /// Carries the key of the person whose child it is.
    pub key_variable: Option<String>,
}

/// What the helper is told. It is on a command line, so it holds only paths.
#[derive(Deserialize, Serialize)]
struct Plan {
    program: PathBuf,
    home: PathBuf,
    /// The real home folder of the user that the child runs as.
    users_home: Option<PathBuf>,
    /// The home folder whose downloaded packages are copied.
    packages: Option<PathBuf>,
    /// Absent with `sandbox = false`.
    rules: Option<Rules>,
    /// File permissions keep the child from Postern's data, even where the system has no sandbox.
    is_another_user: bool,
}

impl Sandbox {
    /// The command, and the child's temporary folder, which is removed when dropped.
    pub fn prepare(&self, owner: Owner<'_>) -> io::Result<(Command, TempDir)> {
        let program = &self.program;
        let user = program.user.as_deref().map(user_named).transpose()?;
        let is_another_user = user.as_ref().is_some_and(|user| user.uid != Uid::effective());
        if is_another_user && !Uid::effective().is_root() {
            return Err(io::Error::other("Postern may not switch to its `user`; that takes root"));
        }
        let cwd = program.cwd.as_deref().map(absolute).transpose()?;
        // Starting would fail as if the program were missing.
        if cwd.as_ref().is_some_and(|folder| !folder.is_dir()) {
            return Err(io::Error::other("its `cwd` is not a folder"));
        }
        let users_home =
            user.as_ref().map_or_else(|| std::env::var_os("HOME").map(Into::into), |user| Some(user.dir.clone()));
        let user = user.filter(|_| is_another_user);

        let folders = Folders::open(&self.config, &self.upstream, user.as_ref())?;
        let (home, temporary) = (folders.home(owner)?, folders.temporary()?);
        let packages = matches!(owner, Owner::Person(_)).then(|| folders.home(Owner::Postern)).transpose()?;

        let mut rules = Rules::protecting(&self.config)?;
        // An admin who sets `HOME` to the real one gives the child all that is in it.
        let given_home = program.env.get("HOME").and_then(|home| Path::new(home.expose_secret()).canonicalize().ok());
        if let Some(real) = users_home.as_ref().filter(|real| real.canonicalize().ok() != given_home) {
            rules.protect_home(real, &self.config);
        }
        let named = ["HOME", "TMPDIR"].into_iter().filter_map(|name| program.env.get(name));
        for folder in cwd.iter().cloned().chain(named.map(|folder| folder.expose_secret().into())) {
            rules.open(&folder);
        }
        folders.roots().into_iter().for_each(|root| rules.restrict(root, Access::Hidden));
        packages.iter().for_each(|folder| rules.restrict(folder, Access::ReadOnly));
        [&home, temporary.path()].into_iter().for_each(|folder| rules.open(folder));

        let mut command = own_program(COMMAND)?;
        command.current_dir(cwd.as_ref().unwrap_or(&home));
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", &home).env("TMPDIR", temporary.path());
        // Programs differ in which spelling they prefer, so one in `env` takes the place of both.
        let is_free = |name: &str| !program.env.keys().any(|own| own.eq_ignore_ascii_case(name));
        let inherited = network::variables(&self.config.network.egress, temporary.path())?;
        command.envs(inherited.into_iter().filter(|(name, _)| is_free(name)));
        command.envs(program.env.iter().map(|(name, value)| (name, value.expose_secret())));
        if let Some(user) = user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        // `./server` means the one beside Postern, and not one that a caller has saved in their folder.
        let is_relative = cwd.is_none() && program.name.contains('/');
        let path = if is_relative { absolute(&program.name)? } else { Path::new(&program.name).into() };
        let rules = program.sandbox.then_some(rules);
        let plan = Plan { program: path, home, users_home, packages, rules, is_another_user };
        command.arg(serde_json::to_string(&plan)?).args(&program.args);
        Ok((command, temporary))
    }
}

fn user_named(name: &str) -> io::Result<User> {
    User::from_name(name)?.ok_or_else(|| io::Error::other(format!("there is no user {name:?}")))
}
