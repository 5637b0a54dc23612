//! `postern policy`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;

use super::status::TIMEOUT;
use crate::admin::{Admin, By, Explanation, Trial};
use crate::app::App;
use crate::policy::{self, PolicyFile};
use crate::util::{clock, output};

#[derive(Subcommand)]
pub enum Command {
    /// Replace the policy with a file's, all or nothing, and print what changed
    Apply {
        file: PathBuf,
        /// Change nothing, and show which recent calls would be decided differently
        #[arg(long)]
        dry_run: bool,
    },
    /// Print the policy in force, as `apply` takes it
    Export,
    /// Say how a call would be decided, and by which role and rule
    Explain {
        email: String,
        /// As named on /mcp
        tool: String,
        /// A JSON object
        #[arg(default_value = "{}")]
        args: String,
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub async fn run(self, App { admin, db, upstreams, .. }: &App) -> Result<()> {
        match self {
            Command::Apply { file, dry_run } => apply(admin, &file, dry_run).await?,
            Command::Export => output::line(policy::stored(db).await?.to_toml().trim_end())?,
            Command::Explain { email, tool, args, json } => {
                // The gate goes by the stored list. Only an upstream that has none is asked.
                let catalog = upstreams.catalog();
                let is_unlisted = |name: &str| catalog.all_tools().iter().all(|tool| tool.upstream != name);
                upstreams.probe(|name| tool.starts_with(&format!("{name}_")) && is_unlisted(name), TIMEOUT).await;
                let explanation = admin.explainer.explain(&email, &tool, &args).await?;
                output::line(&if json { serde_json::to_string_pretty(&explanation)? } else { in_words(&explanation) })?;
            }
        }
        Ok(())
    }
}

async fn apply(admin: &Admin, path: &Path, dry_run: bool) -> Result<()> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let file = PolicyFile::parse(&path.to_string_lossy(), &text)?;
    let replace = |policy: &mut PolicyFile| {
        policy.clone_from(&file);
        Ok(())
    };
    if !dry_run {
        let warnings = admin.policy.warnings(&file).await?;
        return report(&admin.policy.change_policy(&By::command_line(clock::now()), replace).await?, &warnings);
    }
    let Trial { changes, warnings, replay } = admin.policy.try_policy(replace).await?;
    report(&changes, &warnings)?;
    let differing: usize = replay.differences.iter().map(|difference| difference.calls).sum();
    output::line(&format!("\n{differing} of the latest {} calls would be decided differently", replay.calls))?;
    if differing > 0 {
        output::list(&replay.differences, false, ["USER", "TOOL", "NOW", "WOULD BE", "CALLS", "LATEST SEQ"], |row| {
            let after = format!("{}{}", row.after, if row.uncertain { " (arguments were redacted)" } else { "" });
            [
                row.user.clone(),
                row.tool.clone(),
                row.before.to_string(),
                after,
                row.calls.to_string(),
                row.latest.to_string(),
            ]
        })?;
    }
    output::note("This was a dry run, and nothing was changed.");
    Ok(())
}

fn report(changes: &[String], warnings: &[String]) -> Result<()> {
    output::line(&if changes.is_empty() { "no changes".into() } else { changes.join("\n") })?;
    warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
    Ok(())
}

fn in_words(explanation: &Explanation) -> String {
    let Explanation { decision, class, reason, reviewers, quotas, listed, .. } = explanation;
    let facts = [
        ("decided by", reason.clone()),
        ("class", class.to_string()),
        ("reviewers", reviewers.join(", ")),
        ("quotas", quotas.join(", ")),
        ("listed", if *listed { "yes" } else { "no" }.into()),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    facts
        .fold(decision.to_string(), |text, (name, value)| format!("{text}\n  {name:<10}  {}", output::printable(value)))
}
