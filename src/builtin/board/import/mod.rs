//! Boards from files: Markdown, CSV as Notion, Jira, Linear, Asana and spreadsheets save it, and Trello's JSON.

mod cells;
mod column;
mod headings;
mod names;
#[cfg(test)]
mod properties;
mod report;
mod roles;
mod separator;
mod sheet;
mod table;
mod trello;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use bytesize::ByteSize;
use clap::ValueEnum;

pub use super::dates::DateOrder;
pub use cells::DecimalMark;
pub use headings::Subheadings;
pub use report::Report;

use super::address::{check_board_name, number, numbered};
use super::draft::LONGEST_TITLE;
use super::model::{MAX_CARDS, too_many_cards};
use super::value::{LONGEST_TEXT, checked_text};
use super::{Board, Card, Value};
use crate::builtin::{Problem, Result, refused};
use crate::util::clock::Time;
use crate::util::text;

pub const LARGEST_FILE: ByteSize = ByteSize::mib(32);
/// In bytes of memory. A small file can make large cards, since each repeats its properties' names.
const LARGEST_BOARD: usize = 256 << 20;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Md,
    Csv,
    Trello,
}

#[derive(Default, clap::Args)]
pub struct Options {
    /// What the file is [default: from its extension]
    #[arg(long)]
    pub format: Option<Format>,
    /// Such as big5, gbk or windows-1252, for a file without a byte-order mark [default: utf-8]
    #[arg(long)]
    pub encoding: Option<String>,
    /// How to read 03/04/2026, where the column's other dates do not settle it
    #[arg(long)]
    pub date_order: Option<DateOrder>,
    /// How to read 1.234, where the column's other numbers do not settle it
    #[arg(long)]
    pub decimal_mark: Option<DecimalMark>,
    /// The CSV column that holds the cards' titles [default: the first that can]
    #[arg(long, value_name = "COLUMN")]
    pub title: Option<String>,
    /// The CSV column that says which of the board's columns a card is in [default: one named Status or the like]
    #[arg(long, value_name = "COLUMN")]
    pub status: Option<String>,
    /// What the headings below a Markdown board's columns are [default: from what follows them]
    #[arg(long)]
    pub subheadings: Option<Subheadings>,
}

pub struct File {
    pub name: String,
    pub bytes: bytes::Bytes,
    pub options: Options,
}

impl File {
    /// The board that the file holds, with a number on every card.
    pub fn read(&self, name: &str, now: Time) -> Result<(Board, Report)> {
        check_board_name(name)?;
        let (format, text, mut notes) = (self.format()?, self.text()?, Vec::new());
        if !matches!(format, Format::Csv) && (self.options.title.is_some() || self.options.status.is_some()) {
            return Err(refused("`--title` and `--status` are for CSV files."));
        }
        let mut board = match format {
            Format::Md => headings::read(name, &text, &self.options, now, &mut notes)?,
            Format::Csv => sheet::read(name, &text, &self.options, now, &mut notes)?,
            Format::Trello => trello::read(name, &text, now, &mut notes)?,
        };
        if board.cards.len() > MAX_CARDS {
            return Err(too_many_cards());
        }
        board.schema.check_size(0)?;
        complete(&mut board.cards, &mut notes)?;
        let report = Report::of(&board, notes, now);
        Ok((board, report))
    }

    pub fn format(&self) -> Result<Format> {
        let extension = Path::new(&self.name).extension().unwrap_or_default().to_ascii_lowercase();
        match (self.options.format, extension.to_str()) {
            (Some(format), _) => Ok(format),
            (_, Some("md" | "markdown")) => Ok(Format::Md),
            (_, Some("csv" | "tsv" | "txt")) => Ok(Format::Csv),
            (_, Some("json")) => Ok(Format::Trello),
            (_, Some("zip")) => Err(refused("This is an archive. Unpack it, and import the CSV file in it.")),
            (_, Some("xlsx" | "xls" | "ods" | "numbers")) => Err(refused("This is a workbook. Save it as CSV first.")),
            _ => Err(refused("The file's name does not say what it is. Give `--format` as md, csv or trello.")),
        }
    }

    fn text(&self) -> Result<String> {
        if self.bytes.len() as u64 > LARGEST_FILE.as_u64() {
            return Err(refused(format!("The file is larger than {LARGEST_FILE}.")));
        }
        let encoding = text::encoding(self.options.encoding.as_deref()).map_err(refused)?;
        let text = text::decode(&self.bytes, encoding).map_err(refused)?;
        if text.trim().is_empty() { Err(refused("The file is empty.")) } else { Ok(text) }
    }
}

fn too_large() -> Problem {
    refused("The file has too many values for one board. Split it, or leave some of its columns out.")
}

/// Holds each card to the limits that the tools keep, and gives it a title and a number of its own.
fn complete(cards: &mut [Arc<Card>], notes: &mut Vec<String>) -> Result<()> {
    let mut last = cards.iter().filter_map(|card| number(&card.id)).max().unwrap_or(0);
    let (mut taken, mut untitled, mut repeated) = (HashSet::new(), 0, 0);
    for card in cards.iter_mut().map(Arc::make_mut) {
        let own = number(&card.id);
        let free = own.filter(|own| taken.insert(*own));
        repeated += usize::from(own != free);
        last += i64::from(free.is_none());
        card.id = numbered(free.unwrap_or(last));
        if number(&card.id).is_none() {
            return Err(refused("A card's number is so high that none is left for the cards without one."));
        }
        if card.title.is_empty() {
            card.title = "Untitled".into();
            untitled += 1;
        }
        let of_card = |part: &str| format!("{part} of the card {}", quoted(&card.title));
        card.body = checked_text(&of_card("The body"), card.body.trim_end(), LONGEST_TEXT)?;
        for (name, value) in &mut card.values {
            if let Value::Text(text) = value {
                *text = checked_text(&of_card(name), text, LONGEST_TEXT)?;
            }
        }
        card.title = checked_text(&of_card("The title"), &card.title, LONGEST_TITLE)?;
        let too_large = |why| refused(format!("The card {} is too large. {why}", quoted(&card.title)));
        card.check_size(&Card::default()).map_err(too_large)?;
    }
    notes.extend((untitled > 0).then(|| format!("Cards without a title, now \"Untitled\": {untitled}.")));
    notes.extend((repeated > 0).then(|| format!("Cards that had another's number, and got a new one: {repeated}.")));
    Ok(())
}

/// Enough of a value to find it by.
fn quoted(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    format!("\"{start}{}\"", if start.len() < text.len() { "…" } else { "" })
}
