//! Which of a table's columns holds the titles, and which the status.

use std::collections::HashSet;

use super::column::Column;
use super::quoted;
use crate::builtin::board::Kind;
use crate::builtin::board::vocabulary::{ATTRIBUTE, ISSUE_KEY, PEOPLE, STATUS, SUMMARY, TAGS, TITLE, is_status};

/// The columns that may still take a role, by their places.
pub type Free<'a> = Vec<(usize, &'a Column<'a>)>;

/// Whether a cell with this text is likely in the header.
pub fn is_header(cell: &str) -> bool {
    [&STATUS, &TITLE, &SUMMARY].iter().any(|words| words.has(cell))
}

pub fn status(free: &Free<'_>, notes: &mut Vec<String>) -> Option<usize> {
    let named =
        free.iter().filter_map(|(place, column)| Some((column.cells.is_empty(), STATUS.rank(&column.name)?, *place)));
    named.min().map(|(.., place)| place).or_else(|| {
        let has_stages = |column: &Column<'_>| {
            let top = &column.cells[..column.cells.len().min(100)];
            top.iter().filter(|cell| is_status(cell.text)).count() * 2 > top.len()
        };
        let (place, column) = free.iter().skip(1).find(|(_, column)| has_stages(column))?;
        notes.push(format!(
            "No column is named Status or the like, so {} is taken. `--status` chooses another.",
            quoted(&column.name)
        ));
        Some(*place)
    })
}

/// The first that could, since Notion and most people put it first. Only a name such as Title beats an earlier column.
pub fn title(free: &Free<'_>, rows: usize, notes: &mut Vec<String>) -> Option<usize> {
    let is_jira = free.iter().any(|(_, column)| ISSUE_KEY.has(&column.name));
    let is_filled = |column: &Column<'_>| column.cells.len() * 2 >= rows;
    let is_named = |column: &Column<'_>| TITLE.has(&column.name) || is_jira && SUMMARY.has(&column.name);
    let hints = |column: &Column<'_>| TITLE.has_part_of(&column.name) || SUMMARY.has(&column.name);
    let filled = || free.iter().filter(|(_, column)| is_filled(column));
    let first = filled().find(|(_, column)| is_named(column) || could_be_titles(column));
    let named = filled().find(|(_, column)| is_named(column));
    let hinted = filled().find(|(_, column)| hints(column));
    let (chosen, other) = match (first, named) {
        (Some(first), _) if hints(first.1) && !is_jira => (first, None),
        (first, Some(named)) => (named, first.filter(|_| !is_jira)),
        (Some(first), None) => (first, hinted),
        (None, None) => (hinted.or(filled().next()).or(free.first())?, None),
    };
    if let Some((_, other)) = other.filter(|other| other.0 != chosen.0) {
        let (chosen, other) = (quoted(&chosen.1.name), quoted(&other.name));
        notes.push(format!("Titles come from {chosen}, though {other} might hold them. `--title` chooses."));
    }
    Some(chosen.0)
}

/// Words that differ from row to row, and are no ids.
fn could_be_titles(column: &Column<'_>) -> bool {
    let top = &column.cells[..column.cells.len().min(100)];
    let is_id = |text: &str| text.is_ascii() && !text.contains(' ') && text.contains(|c: char| c.is_ascii_digit());
    let distinct = HashSet::<&str>::from_iter(top.iter().map(|cell| cell.text)).len();
    ![&ATTRIBUTE, &ISSUE_KEY, &PEOPLE, &TAGS].iter().any(|words| words.has(&column.name))
        && (top.len() < 4 || distinct * 2 > top.len())
        && !top.iter().all(|cell| is_id(cell.text))
        && matches!(column.infer(&mut Vec::new()), Kind::Text | Kind::Select | Kind::MultiSelect)
}
