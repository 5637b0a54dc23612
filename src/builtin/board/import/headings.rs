//! Markdown boards come in many layouts. This turns each into `##` columns with lists, line for line.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Options, quoted};
use crate::builtin::Result;
use crate::builtin::board::Board;
use crate::builtin::board::markdown::{self, Layout};
use crate::builtin::board::vocabulary::is_status;
use crate::util::clock::Time;
use crate::util::text::pattern;

/// How many skipped lines are named one by one.
const MAX_NAMED: usize = 20;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Subheadings {
    /// Each is a card, and what follows it is its body
    Cards,
    /// Each stands above a list of cards
    Groups,
}

struct Heading<'a> {
    level: usize,
    name: String,
    line: Range<usize>,
    /// Up to the next heading.
    below: &'a str,
}

pub fn read(name: &str, text: &str, options: &Options, now: Time, notes: &mut Vec<String>) -> Result<Board> {
    let text = markdown::normalized(text)?;
    let text = match Layout::of(&text) {
        layout if layout.is_export => text,
        layout => rewritten(&text, &layout, options.subheadings, notes),
    };
    let (board, remarks) = markdown::read(name, &text, options.date_order, now)?;
    for (lines, what) in [
        (remarks.skipped, "Skipped line {}, which is in no column, or in a comment"),
        (remarks.undated, "Line {} has a date that cannot be read, and keeps it in its title"),
    ] {
        let named = lines.iter().take(MAX_NAMED);
        notes.extend(
            named.map(|(number, line)| format!("{}: {}.", what.replace("{}", &number.to_string()), quoted(line))),
        );
        notes.extend(
            (lines.len() > MAX_NAMED).then(|| format!("So it is with {} more lines.", lines.len() - MAX_NAMED)),
        );
    }
    Ok(board)
}

fn rewritten(text: &str, layout: &Layout, given: Option<Subheadings>, notes: &mut Vec<String>) -> String {
    let ends = layout.headings.iter().skip(1).map(|(.., line)| line.start).chain([layout.end]);
    let all = Vec::from_iter(layout.headings.iter().zip(ends).map(|((level, name, line), end)| Heading {
        level: *level,
        name: name.clone(),
        line: line.clone(),
        below: &text[line.end..end.max(line.end)],
    }));
    let at = |level: usize| all.iter().filter(move |heading| heading.level == level);
    // The level of the columns. A lone `# Todo` is the file's title.
    let top = match at(1).filter(|heading| is_status(&heading.name)).count() {
        2.. => 1,
        _ if at(2).next().is_none() && at(3).next().is_some() => 3,
        _ => 2,
    };
    let lower = Vec::from_iter(at(top + 1));
    let are_cards =
        given.map_or_else(|| !layout.is_kanban && look_like_cards(&all, top), |given| given == Subheadings::Cards);
    if given.is_none() && are_cards {
        notes.push("The headings below the columns are read as cards. `--subheadings groups` reads the lists below them instead.".into());
    } else if given.is_none() && !layout.is_kanban && top < 3 && lower.iter().any(|heading| !is_status(&heading.name)) {
        notes.push(
            "The headings below the columns are read as groups of cards. `--subheadings cards` makes each a card."
                .into(),
        );
    }

    let (mut new, mut from, mut is_in_card) = (String::new(), 0, false);
    for heading in &all {
        new += &text[from..heading.line.start];
        let (written, level) = (&text[heading.line.clone()], heading.level);
        let (first, underline) = written.split_once('\n').unwrap_or((written, ""));
        let (words, blanks) =
            (first.trim().trim_start_matches('#').trim_start(), "\n".repeat(underline.lines().count() + 1));
        is_in_card = are_cards && (level == top + 1 || is_in_card && level > top + 1);
        let mark = match () {
            () if is_in_card && level > top + 1 => format!("  \\{}", "#".repeat(level)),
            () if is_in_card => "-".into(),
            () if level == top || layout.is_kanban && level > 1 => "##".into(),
            () if level == top + 1 && top < 3 => "###".into(),
            () if level == 1 && layout.has_items_in(heading.line.end..heading.line.end + heading.below.len()) => {
                "##".into()
            }
            () => "#".repeat(level),
        };
        new += &format!("{mark} {words}{blanks}");
        new += &if is_in_card { markdown::as_body(heading.below) } else { heading.below.into() };
        from = heading.line.end + heading.below.len();
    }
    new + &text[from..]
}

/// Whether the headings below the level `top` are cards. One that starts a list of tasks only groups them.
fn look_like_cards(all: &[Heading<'_>], top: usize) -> bool {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+]|[0-9]+[.)]) "));
    static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*[-*+] \**[\w ]{1,20}(?:\**:|：)"));
    let at = |level: usize| all.iter().filter(move |heading| heading.level == level);
    let starts_list = |heading: &&Heading<'_>| {
        let first = heading.below.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        ITEM.is_match(first) && !FIELD.is_match(first)
    };
    let (count, distinct) =
        (at(top + 1).count(), HashSet::<_>::from_iter(at(top + 1).map(|heading| &heading.name)).len());
    let has_columns = at(top).any(|heading| is_status(&heading.name)) || at(top).count() > 1;
    has_columns
        && at(top + 1).filter(|heading| is_status(&heading.name)).count() * 2 < count
        && at(top + 1).filter(starts_list).count() * 2 < count
        && (distinct * 4 > count * 3 || at(top + 1).all(|heading| !starts_list(&heading)))
}
