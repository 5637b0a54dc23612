//! `postern oidc`.

use anyhow::{Context, Result, ensure};
use clap::Subcommand;

use crate::config::Config;
use crate::identity::provider::{self, Finding};
use crate::util::output;

#[derive(Subcommand)]
pub enum Command {
    /// Try the [oidc] settings, and say what to change
    Check,
}

pub async fn check(config: &Config) -> Result<()> {
    let missing = || format!("there is no `[oidc]` table in {}", config.file.display());
    let findings = provider::check(config).await.with_context(missing)?;
    for finding in &findings {
        let (label, text) = match finding {
            Finding::Fine(text) => ("ok", text),
            Finding::Doubt(text) => ("unsure", text),
            Finding::Wrong(text) => ("wrong", text),
        };
        output::line(&format!("{label:6}  {}.", output::printable(text)))?;
    }
    ensure!(!findings.iter().any(|finding| matches!(finding, Finding::Wrong(_))), "the set-up needs a change");
    Ok(())
}
