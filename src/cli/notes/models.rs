//! `postern notes check` and `index`.

use anyhow::{Result, bail};

use super::progress_bar;
use crate::builtin::notes::{Notes, Progress};
use crate::util::{clock, output};

pub async fn check(notes: &Notes) -> Result<()> {
    let (embedding, llm) = tokio::join!(notes.check_embedding(), notes.check_llm());
    let mut failures = Vec::new();
    for (table, verdict, without) in [
        ("[notes.embedding]", embedding, "search is by keywords alone"),
        ("[notes.llm]", llm, "summaries are in each note's own words"),
    ] {
        match verdict {
            None => output::line(&format!("{table} is not set, so {without}."))?,
            Some(Ok(found)) => output::line(&format!("{table} works: {found}."))?,
            Some(Err(why)) => failures.push(format!("{table}: {why}")),
        }
    }
    if let Some(Progress { done, refused, total, .. }) = notes.progress().await? {
        output::line(&format!("Indexed with this model: {done} of {total} notes."))?;
        if refused > 0 {
            output::line(&format!("Refused by the model: {refused}. `postern notes index` tries them again."))?;
        }
    }
    if failures.is_empty() { Ok(()) } else { bail!(failures.join("; ")) }
}

pub async fn index(notes: &Notes) -> Result<()> {
    if let Some(why) = notes.summarise_waiting(clock::now()).await? {
        bail!("summaries are still waiting, because {why}");
    }
    let (bar, mut embedded) = (progress_bar(0, "notes")?, 0);
    notes.retry_embeddings().await?;
    while let Some(Progress { done, refused, total, problem }) = notes.embed_some().await? {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        embedded = done;
        match problem {
            Some(why) => bail!("the embedding model {why}"),
            None if done == total => break,
            None if done + refused == total => bail!("the embedding model refuses {refused} of {total} notes"),
            None => {}
        }
    }
    bar.finish_and_clear();
    Ok(output::line(&format!("Notes with embeddings: {embedded}. No summary is waiting."))?)
}
