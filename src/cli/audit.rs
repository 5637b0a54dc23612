//! `postern audit`.

use std::io::{BufWriter, stdout};

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;

use crate::app::App;
use crate::audit::{Checkpoint, Criteria, Format, Recorded};
use crate::util::output;

#[derive(Subcommand)]
pub enum Command {
    /// Print one line for each call and event, oldest first
    Export {
        #[arg(long, default_value = "jsonl")]
        format: Format,
        /// Keep printing records as they come
        #[arg(long)]
        follow: bool,
        #[command(flatten)]
        criteria: Box<Criteria>,
    },
    /// Print what a call returned, if its upstream has `record_results`
    Result { seq: i64 },
    /// Show how far the collector of `[audit] ship` has got
    Shipping {
        #[arg(long)]
        json: bool,
    },
    /// Check that no record was edited, removed or reordered, and print a checkpoint
    Verify {
        /// A checkpoint printed earlier, to find a cut tail
        #[arg(long, value_name = "NUMBER:HASH")]
        checkpoint: Option<Checkpoint>,
    },
}

impl Command {
    pub async fn run(self, App { audit, config, .. }: &App) -> Result<()> {
        match self {
            Command::Export { format, follow, criteria } => {
                audit
                    .export(format, criteria.parse().map_err(anyhow::Error::msg)?, follow, BufWriter::new(stdout()))
                    .await
            }
            Command::Result { seq } => {
                let entry = audit.find(seq).await?.with_context(|| format!("there is no audit record {seq}"))?;
                match audit.result(entry.seq, &entry.detail).await? {
                    Recorded::Result(result) => Ok(output::line(&result)?),
                    Recorded::No => bail!("no result was recorded for audit record {seq}"),
                    Recorded::Altered => bail!("the result of audit record {seq} was changed or removed"),
                }
            }
            Command::Shipping { json } => {
                ensure!(config.audit.ship.is_some(), "the settings have no `[audit] ship`");
                let shipping = audit.shipping().await?;
                if json {
                    return Ok(output::line(&serde_json::to_string_pretty(&shipping)?)?);
                }
                Ok(output::list(&[shipping], false, ["SHIPPED", "WAITING", "SINCE", "FAILURE"], |row| {
                    let since = row.waiting_since.map(|time| time.to_string()).unwrap_or_default();
                    [row.shipped.to_string(), row.waiting.to_string(), since, row.failure.clone().unwrap_or_default()]
                })?)
            }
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
