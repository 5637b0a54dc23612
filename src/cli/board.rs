//! `postern board`.

use std::io::{self, BufWriter, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Subcommand, ValueEnum};
use serde::Serialize;

use crate::admin::By;
use crate::app::App;
use crate::builtin::board::export;
use crate::builtin::board::import::{File, LARGEST_FILE, Options, Report};
use crate::policy::Partitions;
use crate::util::clock::{self, Time};
use crate::util::output;

#[derive(Subcommand)]
pub enum Command {
    /// Make a board from Markdown, CSV or Trello's JSON
    Import {
        file: PathBuf,
        /// The new board's name
        #[arg(long)]
        name: String,
        #[command(flatten)]
        options: Options,
        /// Report what it would make, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print a board
    Export {
        name: String,
        #[arg(long, default_value = "md")]
        format: Format,
    },
    /// List the boards
    List {
        #[arg(long)]
        json: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Md,
    Csv,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    cards: usize,
    columns: Vec<String>,
    changed: Time,
}

impl Command {
    pub async fn run(self, App { admin, .. }: &App) -> Result<()> {
        let (boards, all) = (admin.boards.boards()?, &Partitions::all());
        match self {
            Command::Import { file, name, options, dry_run } => {
                let mut bytes = Vec::new();
                std::fs::File::open(&file)
                    .and_then(|opened| opened.take(LARGEST_FILE.as_u64() + 1).read_to_end(&mut bytes))
                    .with_context(|| format!("cannot read {}", file.display()))?;
                let file_name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let file = File { name: file_name, bytes: bytes.into(), options };
                let by = By::command_line(clock::now());
                match dry_run {
                    true => print("Would import", &admin.boards.preview_import(&by, &name, file).await?)?,
                    false => print("Imported", &admin.boards.import_board(&by, &name, file).await?)?,
                }
            }
            Command::Export { name, format } => {
                let board = boards.open(all, &name).await?;
                let mut out = BufWriter::new(io::stdout());
                match format {
                    Format::Md => export::markdown(&board, &mut out).await?,
                    Format::Csv => export::csv(&board, &mut out).await?,
                }
                out.flush()?;
                let is_there = boards.names(all).await?.contains(&board.name);
                ensure!(is_there, "the board was deleted meanwhile, so this export may lack cards");
            }
            Command::List { json } => {
                let mut rows = Vec::new();
                for name in boards.names(all).await? {
                    match boards.open(all, &name).await {
                        Ok(board) => {
                            let (cards, columns) = (board.open_cards().count(), board.schema.columns().to_vec());
                            rows.push(Listed { name, cards, columns, changed: board.changed });
                        }
                        Err(crate::builtin::Problem::Refused(why)) => output::note(&format!("{name}: {why}")),
                        Err(failure) => return Err(failure.into()),
                    }
                }
                let cells = |row: &Listed| {
                    [row.name.clone(), row.cards.to_string(), row.changed.to_string(), row.columns.join(", ")]
                };
                output::list(&rows, json, ["NAME", "CARDS", "CHANGED", "COLUMNS"], cells)?;
            }
        }
        Ok(())
    }
}

fn print(
    verb: &str,
    Report { board, cards, archived, columns, properties, finished, deadline, changed, notes, .. }: &Report,
) -> io::Result<()> {
    let columns = Vec::from_iter(columns.iter().map(|(name, cards)| format!("{name} {cards}")));
    let properties = Vec::from_iter(properties.iter().map(|(name, kind)| format!("{name} ({})", kind.as_str())));
    let found = [
        format!("{verb} {board}."),
        format!("Cards: {cards}{}", if *archived > 0 { format!(", and {archived} archived") } else { String::new() }),
        format!("Columns: {}", columns.join(", ")),
        format!("Properties: {}", properties.join(", ")),
        format!("Finished in: {}", if finished.is_empty() { "no column".into() } else { finished.join(", ") }),
        format!("Last change: {changed}"),
    ];
    let deadline = deadline.as_ref().map(|(name, overdue)| format!("Overdue by {name}: {overdue}"));
    found.iter().chain(&deadline).chain(notes).try_for_each(|line| output::line(&output::printable(line)))
}
