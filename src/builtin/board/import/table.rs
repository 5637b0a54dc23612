//! Finds the table in a CSV file: its separator, its header and its rows.

use std::collections::BTreeMap;

use csv::StringRecord;

use super::{LARGEST_BOARD, MAX_CARDS, quoted, roles, separator, too_large, too_many_cards};
use crate::builtin::board::export::OUTLINE;
use crate::builtin::board::model::MAX_PROPERTIES;
use crate::builtin::board::size::LARGEST_CARD;
use crate::builtin::{Problem, Result, refused};

/// How many rows may come before the header.
const LONGEST_PREAMBLE: usize = 20;
/// In cells, empty ones included. A spreadsheet has a quarter as many columns.
const WIDEST_ROW: usize = 65_536;
/// Jira writes hundreds that are empty or repeat. The schema has the exact limit.
pub const MAX_COLUMNS: usize = 20 * MAX_PROPERTIES;
/// In bytes of memory, beside the text of a cell or of a list's item.
const CELL_OVERHEAD: usize = 64;
const ITEM_OVERHEAD: usize = 32;

pub struct Table {
    pub separator: u8,
    pub header: Row,
    pub rows: Vec<Row>,
}

/// Keeps only the cells that hold something, so its memory follows its text and not its width.
pub struct Row {
    pub line: usize,
    width: usize,
    cells: StringRecord,
    /// One for each of `cells`.
    places: Vec<usize>,
}

impl Row {
    fn new(line: usize, record: &StringRecord) -> Row {
        let kept = record.iter().enumerate().filter(|(place, cell)| *place == 0 || !cell.trim().is_empty());
        let (places, cells): (Vec<usize>, Vec<&str>) = kept.unzip();
        Row { line, width: record.len(), cells: cells.into(), places }
    }

    pub fn cell(&self, place: usize) -> &str {
        self.places.binary_search(&place).ok().and_then(|nth| self.cells.get(nth)).unwrap_or_default()
    }

    /// Those of the cells that are filled.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.places.iter().zip(&self.cells).filter(|(_, cell)| !cell.trim().is_empty()).map(|(place, _)| *place)
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty())
    }

    /// With the cells at the keys of `firsts` joined at its values.
    fn joined(&self, firsts: &BTreeMap<usize, usize>, join: impl Fn(&[&str]) -> String) -> Row {
        let mut cells: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
        self.places()
            .for_each(|place| cells.entry(*firsts.get(&place).unwrap_or(&place)).or_default().push(self.cell(place)));
        Row {
            places: cells.keys().copied().collect(),
            cells: cells.values().map(|cells| join(cells)).collect(),
            ..*self
        }
    }

    pub fn skipped(&self, why: &str) -> String {
        format!("Skipped line {}, {why}: {}.", self.line, quoted(&Vec::from_iter(self.filled()).join(", ")))
    }
}

impl Table {
    pub fn find(text: &str, notes: &mut Vec<String>) -> Result<Table> {
        let text = text.replace("\r\n", "\n");
        let separator = separator::of(&text);
        let (text, fault) = tidy(&text, separator);
        if let Some(fault) = fault {
            return Err(fault);
        }
        let (mut rows, mut cells) = (Vec::new(), 0);
        for row in self::rows(&text, separator) {
            cells += row.places.len();
            match () {
                () if row.places.len() > MAX_COLUMNS => return Err(too_many_columns()),
                () if rows.len() > MAX_CARDS + LONGEST_PREAMBLE => return Err(too_many_cards()),
                () if cells * CELL_OVERHEAD > LARGEST_BOARD => return Err(too_large()),
                () => rows.push(row),
            }
        }
        let place = header(&rows).ok_or_else(|| refused("The file has no row of column names."))?;
        notes.extend(rows.drain(..place).map(|row| row.skipped("above the header")));
        let header = rows.remove(0);
        let overflows = |row: &&Row| row.places().any(|place| place >= header.width);
        if let Some(Row { line, .. }) = rows.iter().find(overflows) {
            return Err(refused(format!(
                "Line {line} has more cells than the header on line {}. A cell with {:?} in it needs quotes.",
                header.line,
                char::from(separator),
            )));
        }
        check_sizes(&header, &rows)?;
        Ok(Table { separator, header, rows })
    }

    /// Makes one column of those that have the same name, if `is_wanted` says so of it.
    pub fn join_repeats(&mut self, is_wanted: impl Fn(&str) -> bool) {
        let mut by_name: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        self.header.places().for_each(|place| by_name.entry(self.header.cell(place).trim()).or_default().push(place));
        by_name.retain(|name, places| places.len() > 1 && is_wanted(name));
        let firsts =
            BTreeMap::from_iter(by_name.values().flat_map(|places| places.iter().map(|place| (*place, places[0]))));
        if firsts.is_empty() {
            return;
        }
        let is_label = |cell: &str| cell.len() <= 100 && !cell.contains([',', '\n']);
        self.header = self.header.joined(&firsts, |cells| cells[0].into());
        for row in &mut self.rows {
            *row = row.joined(&firsts, |cells| {
                cells.join(if cells.iter().all(|cell| is_label(cell)) { ", " } else { "\n\n" })
            });
        }
    }
}

pub fn too_many_columns() -> Problem {
    refused(format!("The file has more than {MAX_PROPERTIES} columns."))
}

/// Before any card is made. Each is measured exactly later.
fn check_sizes(header: &Row, rows: &[Row]) -> Result<()> {
    let mut total = 0;
    for row in rows {
        for (name, cell) in row.places().map(|place| (header.cell(place), row.cell(place))) {
            if name.trim() == OUTLINE {
                continue;
            }
            if cell.len() > LARGEST_CARD {
                return Err(refused(format!("Line {} has a cell of more than {} MiB.", row.line, LARGEST_CARD >> 20)));
            }
            total += name.len() + cell.len() + CELL_OVERHEAD + ITEM_OVERHEAD * cell.matches(',').count();
        }
        if total > LARGEST_BOARD {
            return Err(too_large());
        }
    }
    Ok(())
}

/// Drops spaces before an opening quote and ends each row with `\n`, which the `csv` crate needs to
/// see the quote and to count lines. Also tells of a quote that is left open, and stops at a row that is too wide.
fn tidy(text: &str, separator: u8) -> (String, Option<Problem>) {
    let mut tidied = String::with_capacity(text.len());
    let (mut cell, mut opened, mut has_just_closed) = (0, None, false);
    let (mut is_blank, mut width) = (true, 1);
    let line_at = |text: &str| text.matches('\n').count() + 1;
    for c in text.chars() {
        let was_closed = std::mem::take(&mut has_just_closed);
        match c {
            '"' if opened.is_some() => (opened, has_just_closed) = (None, true),
            _ if opened.is_some() => {}
            '"' if was_closed => opened = Some(cell),
            '"' if is_blank => {
                tidied.truncate(cell);
                opened = Some(cell);
            }
            _ if c == '\r' || c == '\n' || c == char::from(separator) => {
                width = if c == char::from(separator) { width + 1 } else { 1 };
                if width > WIDEST_ROW {
                    let fault = refused(format!("Line {} has more than {WIDEST_ROW} cells.", line_at(&tidied)));
                    return (tidied, Some(fault));
                }
                tidied.push(if c == '\r' { '\n' } else { c });
                (cell, is_blank) = (tidied.len(), true);
                continue;
            }
            _ => {}
        }
        is_blank &= c == ' ';
        tidied.push(c);
    }
    let unclosed = opened.map(|at| {
        refused(format!("The quote that opens on line {} never closes. Is the file cut short?", line_at(&tidied[..at])))
    });
    (tidied, unclosed)
}

/// Without blank ones, Excel's `sep=;`, and the code fence around a table from a chat.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut record = StringRecord::new();
    let mut reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // Reading text from memory, in rows of any length, cannot fail.
    let rows = std::iter::from_fn(move || {
        reader.read_record(&mut record).ok().filter(|is_read| *is_read)?;
        let at = record.position()?;
        let blank_lines = text.bytes().skip(at.byte() as usize).take_while(|byte| *byte == b'\n').count();
        Some(Row::new(at.line() as usize + blank_lines, &record))
    });
    rows.filter(|row| match Vec::from_iter(row.filled().take(2))[..] {
        [] => false,
        [only] => !(only.starts_with("```") || row.line == 1 && only.starts_with("sep=")),
        _ => true,
    })
}

/// The first row that is about as full as the table is wide, unless another is more like a header.
fn header(rows: &[Row]) -> Option<usize> {
    let top = &rows[..rows.len().min(LONGEST_PREAMBLE + 1)];
    let width = |place: usize| top[place].filled().count();
    let widest = (0..top.len()).map(width).max()?;
    let is_name = |cell: &str| !cell.ends_with([':', '：']) && roles::is_header(cell);
    let named = (0..top.len()).find(|place| width(*place) * 2 > widest && top[*place].filled().any(is_name));
    // A table's index often has no name.
    let full =
        (0..top.len()).find(|place| (width(*place) + usize::from(top[*place].cell(0).is_empty())) * 4 >= widest * 3)?;
    // Below a row that is as wide, a name is only some card's value.
    let named =
        named.filter(|named| *named < full || width(*named) > width(full) + usize::from(top[full].cell(0).is_empty()));
    top.iter().position(|row| row.filled().any(|cell| cell == OUTLINE)).or(named).or(Some(full))
}
