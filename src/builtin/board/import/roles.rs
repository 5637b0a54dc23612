//! Which of a table's columns holds the titles, and which the status.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::column::Column;
use super::quoted;
use crate::builtin::board::Kind;
use crate::builtin::board::vocabulary::{
    ATTRIBUTE, DESCRIPTION, ISSUE_KEY, PEOPLE, SECTION, STATUS, SUMMARY, TAGS, TITLE, Words, is_status,
};
use crate::util::text::pattern;

/// The columns that may still take a role, by their places.
pub type Free<'a> = Vec<(usize, &'a Column<'a>)>;

/// Whether a cell with this text is likely in the header.
pub fn is_header(cell: &str) -> bool {
    [&STATUS, &SECTION, &TITLE, &SUMMARY].iter().any(|words| words.has(cell))
}

pub fn status(free: &Free<'_>, notes: &mut Vec<String>) -> Option<usize> {
    let named = |words: &Words| {
        let ranked = free
            .iter()
            .filter_map(|(place, column)| Some((column.cells.is_empty(), words.rank(&column.name)?, *place)));
        ranked.min().map(|(.., place)| place)
    };
    let by_values = || {
        let has_stages = |column: &Column<'_>| {
            let top = &column.cells[..column.cells.len().min(100)];
            top.iter().filter(|cell| is_status(cell.text)).count() * 2 > top.len()
        };
        let (place, column) = free.iter().skip(1).find(|(_, column)| has_stages(column))?;
        let name = quoted(&column.name);
        notes.extend(
            (!SECTION.has(&column.name))
                .then(|| format!("No column is named Status, so {name} is taken. `--status` chooses another.")),
        );
        Some(*place)
    };
    named(&STATUS).or_else(by_values).or_else(|| named(&SECTION))
}

/// The first that could, since Notion and most people put it first. Only a name such as Title beats an earlier column.
pub fn title(free: &Free<'_>, notes: &mut Vec<String>) -> Option<usize> {
    let is_jira = free.iter().any(|(_, column)| ISSUE_KEY.has(&column.name));
    let is_named = |column: &Column<'_>| TITLE.has(&column.name) || is_jira && SUMMARY.has(&column.name);
    let hints = |column: &Column<'_>| TITLE.has_part_of(&column.name) || SUMMARY.has(&column.name);
    let filled = || free.iter().filter(|(_, column)| !column.cells.is_empty());
    let first = filled().find(|(_, column)| is_named(column) || could_be_titles(column));
    let (named, hinted) = (filled().find(|(_, column)| is_named(column)), filled().find(|(_, column)| hints(column)));
    let distinct =
        filled().find(|(_, column)| could_be_titles(column) && !repeats(column) && !DESCRIPTION.has(&column.name));
    let (chosen, other) = match (first, named) {
        (_, Some(named)) if is_jira => (named, None),
        (Some(first), _) if hints(first.1) && !repeats(first.1) => (first, None),
        (first, Some(named)) => (named, first.filter(|first| !repeats(first.1))),
        (Some(first), None) if repeats(first.1) && !hints(first.1) => {
            (hinted.or(distinct).unwrap_or(first), Some(first))
        }
        (Some(first), None) => (first, if repeats(first.1) { distinct } else { hinted }),
        (None, None) => (hinted.or(filled().next()).or(free.first())?, None),
    };
    // Prose is the last resort, and then the reader should know.
    let other = other.or(free.first().filter(|_| DESCRIPTION.has(&chosen.1.name)));
    if let Some((_, other)) = other.filter(|other| other.0 != chosen.0) {
        let (chosen, other) = (quoted(&chosen.1.name), quoted(&other.name));
        notes.push(format!("Titles come from {chosen}, though {other} might hold them. `--title` chooses."));
    }
    Some(chosen.0)
}

/// Words, and no ids.
fn could_be_titles(column: &Column<'_>) -> bool {
    static ID: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[A-Z0-9]{0,10}[-_#][0-9]+|[A-Z]{0,3}[0-9]+|[0-9a-f-]{16,})$"));
    ![&ATTRIBUTE, &ISSUE_KEY, &PEOPLE, &TAGS].iter().any(|words| words.has(&column.name))
        && !column.cells.iter().take(100).all(|cell| ID.is_match(cell.text))
        && matches!(column.infer(&mut Vec::new()), Kind::Text | Kind::Select | Kind::MultiSelect)
}

/// As a category does.
fn repeats(column: &Column<'_>) -> bool {
    let top = &column.cells[..column.cells.len().min(100)];
    top.len() >= 4 && HashSet::<&str>::from_iter(top.iter().map(|cell| cell.text)).len() * 2 <= top.len()
}
