//! `postern audit`.

use std::io::{BufWriter, stdout};

use anyhow::Result;
use clap::Subcommand;

use crate::app::App;
use crate::audit::{Checkpoint, Format};
use crate::util::output;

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
    pub async fn run(self, App { audit, .. }: &App) -> Result<()> {
        match self {
            Command::Export { format } => audit.export(format, BufWriter::new(stdout())).await,
            Command::Verify { checkpoint } => {
                let (start, end) = audit.verify(checkpoint.as_ref()).await?;
                if start.seq > 0 {
                    output::note(&format!("Records 1 to {} have expired.", start.seq));
                }
                if checkpoint.is_some_and(|given| given.seq < start.seq) {
                    output::note("The checkpoint's record is among them, so it shows nothing. Use a later one.");
                }
                Ok(output::line(&format!("ok: {} records\ncheckpoint: {end}", end.seq - start.seq))?)
            }
        }
    }
}
