//! `postern keys`.

use anyhow::Result;
use clap::Subcommand;

use crate::admin::By;
use crate::app::{self, App};
use crate::crypto::{Keys, Overlap};
use crate::util::{clock, output};

#[derive(Subcommand)]
pub enum Command {
    /// List the working keys, without their values
    List {
        #[arg(long)]
        json: bool,
    },
    /// Replace keys, with nobody signed out
    #[command(subcommand)]
    Rotate(Rotate),
}

#[derive(Subcommand)]
pub enum Rotate {
    /// The keys that sign tokens and the audit
    Signing {
        /// For keys that have leaked: also replaces the storage key, and editors must sign in again
        #[arg(long)]
        retire_now: bool,
    },
    /// The key that seals all the others, with the storage and audit keys
    Master {
        /// For a key that has leaked: also replaces the signing keys, and editors must sign in again
        #[arg(long)]
        retire_now: bool,
    },
}

impl Command {
    pub async fn run(self, App { admin, config, db, .. }: &App) -> Result<()> {
        let by = &By::command_line(clock::now());
        match self {
            Command::List { json } => {
                output::list(
                    &Keys::stored(db).await?,
                    json,
                    ["PURPOSE", "VERSION", "SIGNS FROM", "HONOURED UNTIL"],
                    |key| {
                        let from = if key.active_at.0 == 0 { "the start".into() } else { key.active_at.to_string() };
                        let until = key.expires_at.map(|end| end.to_string()).unwrap_or_default();
                        [key.purpose.clone(), key.version.to_string(), from, until]
                    },
                )?;
            }
            Command::Rotate(Rotate::Signing { retire_now }) => {
                let (overlap, old) = match retire_now {
                    true => (Overlap::None, "Editors must sign in again."),
                    false => (Overlap::UntilTheyExpire, "Tokens signed before work until they expire."),
                };
                let version = admin.keys.rotate_signing_keys(by, overlap).await?;
                output::note(&format!("The signing keys are at version {version}. {old}"));
            }
            Command::Rotate(Rotate::Master { retire_now }) => {
                let _lock = app::lock_folder(config)?;
                output::note(&match admin.keys.rotate_master_key(by, retire_now).await? {
                    Some(old) => format!(
                        "master.key is new: keep a copy of it. Older backups need {}; move it to a safe place.",
                        old.display()
                    ),
                    None => "All is sealed under POSTERN_MASTER_KEY. Remove the previous key from the environment, \
                             and keep it for older backups."
                        .into(),
                });
                output::note(match retire_now {
                    true => "Every key is new. Editors must sign in again.",
                    false => "If the old key has leaked, also run `postern keys rotate signing --retire-now`.",
                });
            }
        }
        Ok(())
    }
}
