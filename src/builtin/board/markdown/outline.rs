//! Where a text's headings and list items are, as ranges of whole lines.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::line::Line;
use super::{escape, pattern, record};
use crate::builtin::board::freshness::is_finished;
use crate::builtin::board::vocabulary::{is_status, key};

static FRONT_MATTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A\u{feff}?(?:---[ \t]*\r?\n(?s:(.*?\n))??(?:---|\.\.\.)[ \t]*\r?\n)?"));
/// The Kanban plugin writes it in its user's language.
const COMPLETE: [&str; 8] =
    ["Complete", "Fertiggestellt", "Completato", "完了", "완료됨", "Concluído", "Выполнено", "完成"];
const SETTINGS: &str = "%% kanban:settings";

#[derive(Default)]
pub struct Outline {
    pub sections: Vec<Section>,
    pub items: Vec<Item>,
    pub is_kanban: bool,
    /// The comment that an export ends with.
    pub record: Option<Range<usize>>,
    /// Where the list items start that are no cards.
    pub skipped: Vec<usize>,
    /// Of every level: each with its name and its lines.
    headings: Vec<(usize, String, Range<usize>)>,
    /// Where the front matter ends.
    pub start: usize,
    /// Where the record or Obsidian's settings start, or else the text ends.
    pub end: usize,
}

/// From a heading of level 1 to 3, up to the next.
pub struct Section {
    pub name: String,
    pub level: usize,
    pub heading: Range<usize>,
    /// After the paragraphs that follow the heading.
    pub intro_end: usize,
    /// Obsidian's mark on a column whose cards are ticked.
    pub is_complete: bool,
    pub is_archive: bool,
    /// Set for a subheading that only groups the cards of this section.
    pub parent: Option<usize>,
}

pub struct Item {
    pub section: usize,
    pub lines: Range<usize>,
}

impl Outline {
    /// `text` ends with a newline.
    pub fn of(text: &str) -> Outline {
        let front = FRONT_MATTER.find(text).map_or("", |found| found.as_str());
        let mut outline = Outline {
            is_kanban: front.contains("kanban-plugin"),
            start: front.len(),
            end: text.len(),
            ..Outline::default()
        };
        // A carriage return ends no line here, so it must not for the parser. The offsets stay the same.
        let rest = text[front.len()..].replace("\r\n", " \n").replace('\r', " ");
        let comments = comments(&rest);
        let is_hidden = |at: usize| {
            comments[comments.partition_point(|comment| comment.end <= at)..]
                .first()
                .is_some_and(|next| next.contains(&at))
        };
        let (mut depth, mut follows_stars, mut is_intro) = (0, false, false);
        for (event, range) in Parser::new(&rest).into_offset_iter() {
            let lines = || whole_lines(text, front.len(), range.start + front.len()..range.end + front.len());
            match &event {
                Event::Start(Tag::Item) if depth == 1 && is_hidden(range.start) => outline.skipped.push(lines().start),
                Event::Start(Tag::Item) if depth == 1 => outline.add_item(text, lines()),
                Event::Start(Tag::Heading { .. }) if is_hidden(range.start) => {}
                Event::Start(_) | Event::Rule if depth == 0 => {
                    let lines = lines();
                    let (block, start) = (&text[lines.clone()], lines.start);
                    is_intro &= matches!(event, Event::Start(Tag::Paragraph)) && !block.contains("%%");
                    if let Event::Start(Tag::Heading { level, .. }) = event {
                        outline.headings.push((level as usize, escape::heading_text(block), lines.clone()));
                    }
                    if let Event::Start(Tag::Heading { level, .. }) = event
                        && level as usize <= 3
                    {
                        outline.add_section(block, level as usize, lines, follows_stars);
                        is_intro = true;
                    } else if block.starts_with(record::OPENING) {
                        outline.end = outline.end.min(lines.start);
                        outline.record = Some(lines);
                    } else if block.starts_with(SETTINGS) {
                        outline.end = outline.end.min(lines.start);
                    } else if is_intro && let Some(section) = outline.sections.last_mut() {
                        section.intro_end = lines.end;
                        section.is_complete |= block.lines().any(is_complete);
                    }
                    // A table's rows may be meant as cards.
                    outline.skipped.extend(block.starts_with('|').then_some(start));
                    follows_stars = block.trim() == "***";
                }
                _ => {}
            }
            depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        }
        outline.find_groups();
        outline
    }

    /// `### Backend` below `## Todo` is a group, and `### Todo` below `## Backend` a column. Only the headings decide,
    /// so that no edit of a card changes the columns.
    fn find_groups(&mut self) {
        let names = |level| self.sections.iter().filter(move |own| own.level == level).map(|own| &*own.name);
        let repeat = HashSet::<_>::from_iter(names(3).map(key)).len() < names(3).count();
        let are_groups = match names(2).any(is_status) {
            true => !names(3).any(is_finished) && (repeat || !names(3).all(is_status)),
            false => repeat && !names(3).any(is_status),
        };
        if are_groups && !self.is_kanban {
            self.group();
        }
    }

    /// Makes each `###` a group of the `##` above it.
    pub fn group(&mut self) {
        let mut parent = None;
        for (place, section) in self.sections.iter_mut().enumerate() {
            match section.level {
                3 if !section.is_archive => section.parent = parent,
                _ => parent = (section.is_column() && !section.is_archive).then_some(place),
            }
        }
    }

    /// The name of the column that a section's cards are in, and of their group.
    pub fn names(&self, section: usize) -> (&str, Option<&str>) {
        let own = &self.sections[section];
        own.parent.map_or((&own.name, None), |parent| (&self.sections[parent].name, Some(&own.name)))
    }

    fn add_section(&mut self, block: &str, level: usize, heading: Range<usize>, follows_stars: bool) {
        let name = escape::heading_text(block);
        // Obsidian writes the archive's name in its user's language.
        let is_archive = follows_stars && level > 1 && (self.is_kanban || name.eq_ignore_ascii_case("archive"));
        self.sections.push(Section {
            name,
            level,
            intro_end: heading.end,
            heading,
            is_complete: false,
            is_archive,
            parent: None,
        });
    }

    fn add_item(&mut self, text: &str, lines: Range<usize>) {
        let Some(section) = self.sections.len().checked_sub(1).filter(|last| self.sections[*last].is_column()) else {
            return self.skipped.push(lines.start);
        };
        // To Markdown, one of Obsidian's lines straight after an item is more of the item.
        let is_own = |line: &&str| !line.starts_with("%%") && !is_complete(line);
        let length: usize = text[lines.clone()].split_inclusive('\n').take_while(is_own).map(str::len).sum();
        let lines = whole_lines(text, lines.start, lines.start..lines.start + length);
        if Line::of(&text[lines.clone()]).is_card() {
            self.items.push(Item { section, lines });
        }
    }

    /// The sections that are columns. Where every `##` has `###` below it, one with no cards of its own only groups them.
    pub fn columns(&self) -> impl Iterator<Item = (usize, &Section)> {
        let all = self
            .sections
            .iter()
            .enumerate()
            .filter(|(_, section)| section.is_column() && !section.is_archive && section.parent.is_none());
        let is_parent = |place: usize| {
            self.sections
                .get(place + 1)
                .is_some_and(|next| next.level > self.sections[place].level && next.parent.is_none())
        };
        let has_groups = all.clone().all(|(place, section)| section.level > 2 || is_parent(place));
        all.filter(move |(place, _)| !(has_groups && is_parent(*place)) || self.last_in(*place).is_some())
    }

    pub fn last_in(&self, section: usize) -> Option<&Item> {
        let end = self.items.partition_point(|item| item.section <= section);
        self.items[..end].last().filter(|item| item.section == section)
    }
}

impl Section {
    fn is_column(&self) -> bool {
        self.level > 1 && !self.name.is_empty()
    }
}

/// What an import needs to know of a text before it is read as a board.
pub struct Layout {
    /// Each with its level, its name and its lines.
    pub headings: Vec<(usize, String, Range<usize>)>,
    pub is_kanban: bool,
    pub is_export: bool,
    /// Where Obsidian's settings start, or else the text ends.
    pub end: usize,
    skipped: Vec<usize>,
}

impl Layout {
    /// `text` ends with a newline.
    pub fn of(text: &str) -> Layout {
        let Outline { headings, is_kanban, record, end, skipped, .. } = Outline::of(text);
        Layout { headings, is_kanban, is_export: record.is_some(), end, skipped }
    }

    /// Whether there are list items that no column holds.
    pub fn has_items_in(&self, range: Range<usize>) -> bool {
        self.skipped.get(self.skipped.partition_point(|at| *at < range.start)).is_some_and(|at| range.contains(at))
    }
}

fn is_complete(line: &str) -> bool {
    line.trim_end()
        .strip_prefix("**")
        .and_then(|rest| rest.strip_suffix("**"))
        .is_some_and(|word| COMPLETE.contains(&word))
}

/// Obsidian's comments, from a `%%` at the start of a word to the next one. Its settings are no comment.
fn comments(text: &str) -> Vec<Range<usize>> {
    // In an export, a `%%` is a card's own.
    if !text.contains("%%") || text.contains(record::OPENING) {
        return Vec::new();
    }
    let code = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_)) | Event::Code(_)));
    let code = Vec::from_iter(code.map(|(_, range)| range));
    let is_code =
        |at: &usize| code.get(code.partition_point(|range| range.end <= *at)).is_some_and(|range| range.contains(at));
    let mut marks = text
        .match_indices("%%")
        .map(|(at, _)| at)
        .filter(|at| !is_code(at))
        .take_while(|at| !text[*at..].starts_with(SETTINGS));
    let mut comments = Vec::new();
    while let Some(start) = marks.find(|at| *at == 0 || text[..*at].ends_with(['\n', ' '])) {
        comments.extend(marks.next().map(|end| start..end));
    }
    comments
}

/// The lines that `range` touches, without blank ones at either end, and from `floor` at the earliest.
fn whole_lines(text: &str, floor: usize, range: Range<usize>) -> Range<usize> {
    let (block, blank) = (&text[range.clone()], [' ', '\t', '\r', '\n']);
    let first = range.end - block.trim_start_matches(blank).len();
    let last = first + block.trim_matches(blank).len();
    let start = text[floor..first].rfind('\n').map_or(floor, |at| floor + at + 1);
    start..text[last..].find('\n').map_or(text.len(), |at| last + at + 1)
}
