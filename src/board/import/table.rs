//! Finds the table in a CSV file: its separator, its header and its rows.

use std::collections::BTreeMap;

use csv::StringRecord;

use super::{MOST_CARDS, names, quoted, too_many_cards};
use crate::board::export::OUTLINE;
use crate::builtin::{Result, refused};

const SEPARATORS: [u8; 4] = *b"|\t;,";
/// How many rows may come before the header.
const LONGEST_PREAMBLE: usize = 20;

pub struct Table {
    pub separator: u8,
    pub header: Row,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub line: usize,
    pub cells: StringRecord,
}

impl Row {
    pub fn cell(&self, place: usize) -> &str {
        self.cells.get(place).unwrap_or_default()
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty())
    }

    pub fn skipped(&self, why: &str) -> String {
        format!("Skipped line {}, {why}: {}.", self.line, quoted(&Vec::from_iter(self.filled()).join(", ")))
    }
}

impl Table {
    pub fn find(text: &str, notes: &mut Vec<String>) -> Result<Table> {
        let text = text.replace("\r\n", "\n");
        let separator = separator(&text);
        let (text, unclosed) = tidy(&text, separator);
        if let Some(line) = unclosed {
            return Err(refused(format!("The quote that opens on line {line} never closes. Is the file cut short?")));
        }
        let mut rows = Vec::from_iter(rows(&text, separator).take(MOST_CARDS + LONGEST_PREAMBLE + 2));
        if rows.len() > MOST_CARDS + LONGEST_PREAMBLE + 1 {
            return Err(too_many_cards());
        }
        let place = header(&rows).ok_or_else(|| refused("The file has no row of column names."))?;
        notes.extend(rows.drain(..place).map(|row| row.skipped("above the header")));
        let header = rows.remove(0);
        let overflows = |row: &&Row| row.cells.iter().skip(header.cells.len()).any(|cell| !cell.trim().is_empty());
        if let Some(Row { line, .. }) = rows.iter().find(overflows) {
            return Err(refused(format!(
                "Line {line} has more cells than the header on line {}. A cell with {:?} in it needs quotes.",
                header.line,
                char::from(separator),
            )));
        }
        Ok(Table { separator, header, rows })
    }
}

/// The one that cuts the most rows into the same number of cells.
fn separator(text: &str) -> u8 {
    let start = &text[..text.floor_char_boundary(1 << 20)];
    let fit = |separator: &u8| {
        let (mut widths, mut is_export) = (BTreeMap::new(), false);
        for row in rows(&tidy(start, *separator).0, *separator).take(50) {
            *widths.entry(row.cells.len()).or_insert(0) += 1;
            is_export |= row.cells.iter().any(|cell| cell == OUTLINE);
        }
        // One row that a separator cuts, among many that it does not, is no table.
        let uncut = widths.remove(&1).unwrap_or(0);
        let best = widths.into_iter().map(|(width, rows)| (rows, width)).max();
        (is_export, best.filter(|(rows, _)| rows * 4 >= uncut))
    };
    SEPARATORS.into_iter().max_by_key(fit).unwrap_or(b',')
}

/// Drops spaces before an opening quote and ends each row with `\n`, which the `csv` crate needs to
/// see the quote and to count lines. Also gives the line of a quote that is left open.
fn tidy(text: &str, separator: u8) -> (String, Option<usize>) {
    let mut tidied = String::with_capacity(text.len());
    let (mut cell, mut opened, mut has_just_closed) = (0, None, false);
    let mut is_blank = true;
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
                tidied.push(if c == '\r' { '\n' } else { c });
                (cell, is_blank) = (tidied.len(), true);
                continue;
            }
            _ => {}
        }
        is_blank &= c == ' ';
        tidied.push(c);
    }
    let unclosed = opened.map(|at| tidied[..at].matches('\n').count() + 1);
    (tidied, unclosed)
}

/// Without blank ones, Excel's `sep=;`, and the code fence around a table from a chat.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // Reading text from memory, in rows of any length, cannot fail.
    let rows = reader.into_records().flatten().filter_map(|cells| {
        let at = cells.position()?;
        let blank_lines = text.bytes().skip(at.byte() as usize).take_while(|byte| *byte == b'\n').count();
        Some(Row { line: at.line() as usize + blank_lines, cells })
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
    let is_name = |cell: &str| {
        !cell.ends_with([':', '：']) && (names::has(names::STATUS, cell) || names::has(names::TITLE, cell))
    };
    let named = (0..top.len()).find(|place| width(*place) * 2 > widest && top[*place].filled().any(is_name));
    // A table's index often has no name.
    let full =
        (0..top.len()).find(|place| (width(*place) + usize::from(top[*place].cell(0).is_empty())) * 4 >= widest * 3)?;
    // Below a row that is as wide, a name is only some card's value.
    let named =
        named.filter(|named| *named < full || width(*named) > width(full) + usize::from(top[full].cell(0).is_empty()));
    top.iter().position(|row| row.filled().any(|cell| cell == OUTLINE)).or(named).or(Some(full))
}
