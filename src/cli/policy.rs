//! `postern policy`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;

use super::{Parts, output};
use crate::admin::By;
use crate::clock;
use crate::policy::{self, PolicyFile};

#[derive(Subcommand)]
pub enum Command {
    /// Replace the policy with a file's, all or nothing, and print what changed
    Apply { file: PathBuf },
    /// Print the policy in force, as `apply` takes it
    Export,
}

impl Command {
    pub async fn run(self, Parts { admin, db, .. }: &Parts) -> Result<()> {
        match self {
            Command::Apply { file } => {
                let text = std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
                // A failed export leaves such a file, and applying it would drop every rule.
                ensure!(
                    !text.trim().is_empty(),
                    "{} is empty; to keep only the built-in roles, write `[roles]` in it",
                    file.display()
                );
                let file = PolicyFile::parse(&file.to_string_lossy(), &text)?;
                let warnings = admin.policy_warnings(&file).await?;
                let changes = admin
                    .change_policy(&By::command_line(clock::now()), |policy| {
                        *policy = file;
                        Ok(())
                    })
                    .await?;
                output::line(&if changes.is_empty() { "no changes".into() } else { changes.join("\n") })?;
                warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
            }
            Command::Export => {
                let stored = policy::stored(db).await?;
                output::line(toml::to_string(&PolicyFile { roles: stored.all_roles(), ..stored })?.trim_end())?;
            }
        }
        Ok(())
    }
}
