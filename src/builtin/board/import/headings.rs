//! Markdown boards come in many layouts. This turns each into `##` columns with lists, line for line.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Options, quoted};
use crate::builtin::Result;
use crate::builtin::board::Board;
use crate::builtin::board::markdown::{self, Layout};
use crate::builtin::board::vocabulary::{ATTRIBUTE, CREATED, DEADLINE, DESCRIPTION, PEOPLE, STATUS, TAGS, is_status};
use crate::util::clock::Time;
use crate::util::text::pattern;

/// How many skipped lines are named one by one.
const MAX_NAMED: usize = 20;

static TASK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*[-*+] \[.\] "));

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
    let (text, has_groups) = match Layout::of(&text) {
        layout if layout.is_export => (text, false),
        layout => rewritten(&text, &layout, options.subheadings, notes),
    };
    let (board, remarks) =
        markdown::read(name, &text, markdown::Hints { date_order: options.date_order, has_groups }, now)?;
    if board.cards.is_empty() {
        notes.push("No card was found. A card is a list item, or with `--subheadings cards` a heading, below a column's heading.".into());
    } else if options.subheadings.is_none() && has_groups {
        notes.push(
            "The headings below the columns are read as groups of cards. `--subheadings cards` makes each a card."
                .into(),
        );
    }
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

/// Also tells whether its `###` headings are groups.
fn rewritten(text: &str, layout: &Layout, given: Option<Subheadings>, notes: &mut Vec<String>) -> (String, bool) {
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
    let lower = all.iter().map(|heading| heading.level).filter(|level| *level > top).min().unwrap_or(top + 1);
    let are_cards = given
        .map_or_else(|| !layout.is_kanban && look_like_cards(&all, top, lower), |given| given == Subheadings::Cards);
    if given.is_none() && are_cards {
        notes.push("The headings below the columns are read as cards. `--subheadings groups` reads the lists below them instead.".into());
    }
    let has_columns = at(top).any(|heading| is_status(&heading.name)) || at(top).count() > 1;
    let are_topics = has_columns && !layout.is_kanban && !at(lower).any(|heading| is_status(&heading.name));
    let has_groups = !are_cards && top < 3 && at(top + 1).next().is_some() && (given.is_some() || are_topics);

    // Plain bullets below a file's title are its introduction, where other headings are the columns.
    let has_cards = |heading: &Heading<'_>| {
        layout.has_items_in(heading.line.end..heading.line.end + heading.below.len())
            && (TASK.is_match(heading.below)
                || is_status(&heading.name)
                || at(1).count() > 1
                || at(top).next().is_none())
    };
    let (mut new, mut from, mut is_in_card) = (String::new(), 0, false);
    for heading in &all {
        new += &text[from..heading.line.start];
        let (written, level) = (&text[heading.line.clone()], heading.level);
        let (first, underline) = written.split_once('\n').unwrap_or((written, ""));
        let (words, blanks) =
            (first.trim().trim_start_matches('#').trim_start(), "\n".repeat(underline.lines().count() + 1));
        is_in_card = are_cards && (level == lower || is_in_card && level > lower);
        let mark = match () {
            () if is_in_card && level > lower => format!("  \\{}", "#".repeat(level)),
            () if is_in_card => "-".into(),
            () if level == top || layout.is_kanban && level > 1 => "##".into(),
            () if level == top + 1 && top < 3 => "###".into(),
            () if level == 1 && has_cards(heading) => "##".into(),
            () => "#".repeat(level),
        };
        new += &format!("{mark} {words}{blanks}");
        new += &if is_in_card { markdown::as_body(heading.below) } else { heading.below.into() };
        from = heading.line.end + heading.below.len();
    }
    (new + &text[from..], has_groups)
}

/// Whether the headings below the level `top` are cards. One that starts a list of tasks only groups them.
fn look_like_cards(all: &[Heading<'_>], top: usize, lower: usize) -> bool {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+]|[0-9]+[.)]) (?:([^:：]{1,24})[:：])?"));
    let at = |level: usize| all.iter().filter(move |heading| heading.level == level);
    let is_field = |name: &str| {
        [&ATTRIBUTE, &CREATED, &DESCRIPTION, &PEOPLE, &STATUS, &TAGS].iter().any(|words| words.has(name))
            || DEADLINE.has_part_of(name)
    };
    let starts_list = |heading: &&Heading<'_>| {
        let mut lines = heading.below.lines().filter(|line| !line.trim().is_empty());
        match ITEM.captures(lines.next().unwrap_or_default()) {
            Some(item) => item.get(1).is_none_or(|name| !is_field(name.as_str())),
            // One sentence may introduce it.
            None => lines.next().is_some_and(|second| TASK.is_match(second)),
        }
    };
    let (count, distinct) = (at(lower).count(), HashSet::<_>::from_iter(at(lower).map(|heading| &heading.name)).len());
    let has_columns = at(top).any(|heading| is_status(&heading.name)) || at(top).count() > 1;
    has_columns
        && at(lower).filter(|heading| is_status(&heading.name)).count() * 2 < count
        && at(lower).filter(starts_list).count() * 2 < count
        && (distinct * 4 > count * 3 || at(lower).all(|heading| !starts_list(&heading)))
}
