//! `postern notes`.

mod import;
mod models;

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{Args, Subcommand, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

use crate::admin::By;
use crate::app::App;
use crate::builtin::notes::{Author, Hit, Item, Notes, Saved, Status, Viewer, Visibility, view};
use crate::util::{clock, output};

#[derive(Subcommand)]
pub enum Command {
    /// Save a text, or a web page
    Add {
        /// The text or the URL [default: standard input]
        content: Option<String>,
        /// Only `url` fetches the page
        #[arg(long = "type", default_value = "text")]
        kind: Kind,
        #[arg(long)]
        title: Option<String>,
        #[command(flatten)]
        labels: Labels,
        #[arg(long)]
        json: bool,
    },
    /// Save Markdown and text files, folders of them, or Claude Code's and Codex's logs
    Import(import::Import),
    /// List the notes, newest first, 20 to a page
    List {
        #[arg(long)]
        tag: Option<String>,
        #[arg(long)]
        search: Option<String>,
        #[arg(long, default_value = "1")]
        page: u32,
        #[arg(long)]
        json: bool,
    },
    /// Search the notes
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        #[arg(long, default_value = "10")]
        limit: usize,
        #[arg(long, default_value = "1")]
        page: usize,
        #[arg(long)]
        json: bool,
    },
    /// Try failed fetches and summaries again
    Retry {
        /// [default: all that failed]
        ids: Vec<i64>,
    },
    /// Make the embeddings and summaries that are missing, as a running server does by itself
    Index,
    /// Test the embedding model and the language model
    Check,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Text,
    Url,
}

#[derive(Args, Default)]
pub struct Labels {
    /// May be repeated, or have commas
    #[arg(long = "tag", alias = "tags", value_delimiter = ',')]
    tags: Vec<String>,
    /// Whose it is. Without one, only an admin can delete it
    #[arg(long, value_name = "EMAIL")]
    author: Option<String>,
    /// A private note is for its `--author` alone
    #[arg(long, default_value = "team")]
    visibility: Visibility,
}

impl Command {
    pub async fn run(self, app: &App) -> Result<()> {
        let notes = app.upstreams.notes().context("notes are switched off: the setting `builtin` lacks \"notes\"")?;
        match self {
            Command::Add { content, kind, title, labels, json } => {
                let content = match content.filter(|content| content != "-") {
                    Some(content) => content,
                    None => std::io::read_to_string(std::io::stdin()).context("cannot read standard input")?,
                };
                let author = labels.author(app).await?;
                let Labels { tags, visibility, .. } = labels;
                let item = Item { content, is_url: kind == Kind::Url, title, tags, visibility, file: None };
                let saved = notes.save(&author, item).await?;
                let shown = view::saved(notes, &saved);
                output::line(&if json { format!("{shown:#}") } else { output::printable(&describe(&saved)) })?;
                ["fetch_error", "summary_error", "hint"]
                    .iter()
                    .filter_map(|key| shown[key].as_str())
                    .for_each(output::note);
            }
            Command::Import(import) => import.run(app, notes).await?,
            Command::List { tag, search, page, json } => {
                let listing = notes.list(&Viewer::default(), tag.as_deref(), search.as_deref(), page).await?;
                let rows = Vec::from_iter(listing.notes.iter().map(view::brief));
                let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
                output::list(&rows, json, ["ID", "TYPE", "AUTHOR", "TITLE"], |row| {
                    ["id", "type", "author", "title"].map(|key| text(&row[key]))
                })?;
                if listing.has_more {
                    output::note(&format!("There are {} in all. See --page {}.", listing.total, page + 1));
                }
            }
            Command::Search { query, limit, page, json } => {
                // This also loads a local model.
                notes.embed_some().await?;
                let found = notes.search(&Viewer::default(), &query.join(" "), limit, page).await?;
                let cells = |hit: &Hit| {
                    [hit.id.to_string(), format!("{:.2}", hit.score), hit.title.clone(), hit.snippet.clone()]
                };
                output::list(&found.results, json, ["ID", "SCORE", "TITLE", "SNIPPET"], cells)?;
                if found.has_more {
                    output::note(&format!("There are {} in all. See --page {}.", found.count, page + 1));
                }
                output::note(
                    format!("Searches: {}. {}", found.searches.join(", "), found.notice.unwrap_or_default()).trim_end(),
                );
            }
            Command::Retry { ids } => retry(notes, &Labels::default().author(app).await?, ids).await?,
            Command::Index => models::index(notes).await?,
            Command::Check => models::check(notes).await?,
        }
        Ok(())
    }
}

impl Labels {
    async fn author(&self, app: &App) -> Result<Author> {
        let By { door, now, .. } = By::command_line(clock::now());
        let (name, viewer) = match &self.author {
            Some(email) => app.admin.people.user(email).await.map(|user| (user.email, Viewer::user(&user.id)))?,
            None if self.visibility == Visibility::Private => anyhow::bail!("a private note needs an `--author`"),
            None => (door.clone(), Viewer::default()),
        };
        Ok(Author { name, viewer, is_admin: true, now, door: Some(door) })
    }
}

fn describe(Saved { status, parts, .. }: &Saved) -> String {
    let (ids, title) = (Vec::from_iter(parts.iter().map(|part| part.id.to_string())).join(", "), &parts[0].title);
    match status {
        Status::Created => format!("Created note {ids}: {title}"),
        Status::Updated => format!("Updated note {ids}: {title}"),
        Status::Duplicate | Status::Unchanged => format!("Duplicate of note {ids}: {title}"),
        Status::Split => format!("Split into notes {ids}: {title}"),
    }
}

async fn retry(notes: &Arc<Notes>, by: &Author, ids: Vec<i64>) -> Result<()> {
    let (ids, mut failing) = (if ids.is_empty() { notes.failed().await? } else { ids }, 0);
    for id in &ids {
        if let Some(why) = notes.retry(by, *id).await?.iter().find_map(|part| part.failure()) {
            output::note(&format!("note {id}: {why}"));
            failing += 1;
        }
    }
    anyhow::ensure!(failing == 0, "{failing} of {} still fail", ids.len());
    Ok(output::line(&format!("Tried again: {}. None fails now.", ids.len()))?)
}

/// It is drawn only on a terminal.
fn progress_bar(total: usize, what: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left")?;
    Ok(ProgressBar::new(total as u64).with_style(style).with_message(what))
}
