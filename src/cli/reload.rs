//! `postern reload`.

use anyhow::{Result, bail};

use crate::app::{self, App, ReloadAnswer};
use crate::upstream::Reloaded;
use crate::util::output;

pub async fn run(app: &App) -> Result<()> {
    let answers = app::request_reload(app).await?;
    let Some(first) = answers.first() else { bail!("no running gateway answered; the file applies at the next start") };
    let mistakes = Vec::from_iter(answers.iter().filter_map(|answer| answer.mistake.as_ref()));
    match mistakes.first() {
        Some(mistake) if mistakes.len() == answers.len() => bail!("the gateway changed nothing: {mistake}"),
        Some(mistake) => bail!("{} of {} replicas changed nothing: {mistake}", mistakes.len(), answers.len()),
        None => {}
    }
    let ReloadAnswer { upstreams: Reloaded { added, changed, removed }, needs_restart, .. } = first;
    for (verb, names) in [("added", added), ("changed", changed), ("removed", removed)] {
        names.iter().try_for_each(|name| output::line(&format!("{verb} {name}")))?;
    }
    if [added, changed, removed].iter().all(|names| names.is_empty()) {
        output::note("No upstream's settings have changed.");
    }
    if !added.is_empty() || !changed.is_empty() {
        output::note("`postern status` shows whether they answer.");
    }
    if answers.len() > 1 {
        output::note(&format!("{} replicas have read their files.", answers.len()));
    }
    if !needs_restart.is_empty() {
        output::note(&format!("warning: only a restart applies the changes to {}", needs_restart.join(", ")));
    }
    Ok(())
}
