//! `postern audit`.

use std::io::{BufWriter, stdout};

use anyhow::Result;
use clap::Subcommand;

use super::{Parts, output};
use crate::audit::{Checkpoint, Format};

#[derive(Subcommand)]
pub enum Command {
    /// Print one line for each call and event, oldest first
    Export {
        #[arg(long, default_value = "jsonl")]
        format: Format,
    },
    /// Check that no record was edited, removed or reordered, and print a checkpoint
    Verify {
        /// A checkpoint printed earlier, to find a cut tail
        #[arg(long, value_name = "NUMBER:HASH")]
        checkpoint: Option<Checkpoint>,
    },
}

impl Command {
    pub async fn run(self, Parts { audit, .. }: &Parts) -> Result<()> {
        match self {
            Command::Export { format } => audit.export(format, BufWriter::new(stdout())).await,
            Command::Verify { checkpoint } => {
                let end = audit.verify(checkpoint.as_ref()).await?;
                Ok(output::line(&format!("ok: {} records\ncheckpoint: {end}", end.seq))?)
            }
        }
    }
}
