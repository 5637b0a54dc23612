//! Where children's private folders are.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};
use tempfile::TempDir;

use crate::config::Config;
use crate::crypto::sha256_hex;

/// Whose calls a child answers.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    /// Nobody's: it only lists the tools.
    Postern,
    Team,
    /// Holds their id.
    Person(&'a str),
}

pub struct Folders<'a> {
    upstream: &'a str,
    user: Option<&'a User>,
    homes: PathBuf,
    /// Short, because programs make sockets in their temporary folder, and a socket's path has 108 bytes.
    scratch: PathBuf,
}

impl<'a> Folders<'a> {
    /// `user` is who the child runs as, if that is not Postern's own user.
    pub fn open(config: &Config, upstream: &'a str, user: Option<&'a User>) -> io::Result<Folders<'a>> {
        let homes = config.data_dir.join("children");
        private_folder(&homes)?;
        // Not /tmp: no child can add to a folder that holds a hidden one, and many programs need to there.
        let parent = std::env::var_os("TMPDIR").map_or_else(|| "/var/tmp".into(), PathBuf::from);
        let scratch = parent.join(format!("postern-{}", Uid::effective()));
        private_folder(&scratch)?;
        let found = scratch.symlink_metadata()?;
        if !found.is_dir() || found.uid() != Uid::effective().as_raw() {
            return Err(io::Error::other(format!("{} is not Postern's; remove it, or set TMPDIR", scratch.display())));
        }
        fs::set_permissions(&scratch, Permissions::from_mode(0o711))?;
        Ok(Folders { upstream, user, homes: homes.canonicalize()?, scratch: scratch.canonicalize()? })
    }

    pub fn roots(&self) -> [&Path; 2] {
        [&self.homes, &self.scratch]
    }

    /// It outlasts the child, so that a server which keeps files finds them again.
    pub fn home(&self, owner: Owner<'_>) -> io::Result<PathBuf> {
        let name = match owner {
            Owner::Postern => "listing",
            Owner::Team => "shared",
            Owner::Person(id) => id,
        };
        let home = self.homes.join(self.upstream).join(name);
        // Another user cannot enter `data_dir`.
        let home = self.user.map_or(home.clone(), |user| {
            self.scratch.join(format!("home-{:.16}", sha256_hex(format!("{} {}", user.uid, home.display()))))
        });
        private_folder(&home)?;
        self.hand_over(&home).map(|()| home)
    }

    pub fn temporary(&self) -> io::Result<TempDir> {
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(&self.scratch)?;
        self.hand_over(folder.path()).map(|()| folder)
    }

    fn hand_over(&self, folder: &Path) -> io::Result<()> {
        self.user.map_or(Ok(()), |user| lchown(folder, Some(user.uid.as_raw()), Some(user.gid.as_raw())))
    }
}

fn private_folder(path: &Path) -> io::Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.map_err(|error| io::Error::new(error.kind(), format!("cannot make {}: {error}", path.display())))
}
