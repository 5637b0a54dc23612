//! Where a text's headings and list items are, as ranges of whole lines.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::line::Line;
use super::{escape, pattern, record};

static FRONT_MATTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A\u{feff}?(?:---[ \t]*\r?\n(?s:(.*?\n))??(?:---|\.\.\.)[ \t]*\r?\n)?"));
const COMPLETE: &str = "**Complete**";
const SETTINGS: &str = "%% kanban:settings";

#[derive(Default)]
pub struct Outline {
    pub sections: Vec<Section>,
    pub items: Vec<Item>,
    pub is_kanban: bool,
    /// The comment that an export ends with.
    pub record: Option<Range<usize>>,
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
}

pub struct Item {
    pub section: usize,
    pub lines: Range<usize>,
}

impl Outline {
    /// `text` ends with a newline.
    pub fn of(text: &str) -> Outline {
        let front = FRONT_MATTER.find(text).map_or("", |found| found.as_str());
        let mut outline = Outline { is_kanban: front.contains("kanban-plugin"), end: text.len(), ..Outline::default() };
        // A carriage return ends no line here, so it must not for the parser. The offsets stay the same.
        let rest = text[front.len()..].replace("\r\n", " \n").replace('\r', " ");
        let (mut depth, mut follows_stars, mut is_intro) = (0, false, false);
        for (event, range) in Parser::new(&rest).into_offset_iter() {
            let lines = || whole_lines(text, front.len(), range.start + front.len()..range.end + front.len());
            match &event {
                Event::Start(Tag::Item) if depth == 1 => outline.add_item(text, lines()),
                Event::Start(_) | Event::Rule if depth == 0 => {
                    let lines = lines();
                    let block = &text[lines.clone()];
                    is_intro &= matches!(event, Event::Start(Tag::Paragraph)) && !block.contains("%%");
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
                        section.is_complete |= block.lines().any(|line| line.trim() == COMPLETE);
                    }
                    follows_stars = block.trim() == "***";
                }
                _ => {}
            }
            depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        }
        outline
    }

    fn add_section(&mut self, block: &str, level: usize, heading: Range<usize>, follows_stars: bool) {
        let name = escape::heading_text(block);
        // Obsidian writes the archive's name in its user's language.
        let is_archive = follows_stars && level > 1 && (self.is_kanban || name.eq_ignore_ascii_case("archive"));
        self.sections.push(Section { name, level, intro_end: heading.end, heading, is_complete: false, is_archive });
    }

    fn add_item(&mut self, text: &str, lines: Range<usize>) {
        let Some(section) = self.sections.len().checked_sub(1) else { return };
        // To Markdown, one of Obsidian's lines straight after an item is more of the item.
        let is_own = |line: &&str| !line.starts_with("%%") && line.trim_end() != COMPLETE;
        let length: usize = text[lines.clone()].split_inclusive('\n').take_while(is_own).map(str::len).sum();
        let lines = whole_lines(text, lines.start, lines.start..lines.start + length);
        if self.sections[section].is_column() && Line::of(&text[lines.clone()]).is_card() {
            self.items.push(Item { section, lines });
        }
    }

    /// The sections that are columns. Where every `##` has `###` below it, one with no cards of its own only groups them.
    pub fn columns(&self) -> impl Iterator<Item = (usize, &Section)> {
        let all = self.sections.iter().enumerate().filter(|(_, section)| section.is_column() && !section.is_archive);
        let is_parent =
            |place: usize| self.sections.get(place + 1).is_some_and(|next| next.level > self.sections[place].level);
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

/// The lines that `range` touches, without blank ones at either end, and from `floor` at the earliest.
fn whole_lines(text: &str, floor: usize, range: Range<usize>) -> Range<usize> {
    let (block, blank) = (&text[range.clone()], [' ', '\t', '\r', '\n']);
    let first = range.end - block.trim_start_matches(blank).len();
    let last = first + block.trim_matches(blank).len();
    let start = text[floor..first].rfind('\n').map_or(floor, |at| floor + at + 1);
    start..text[last..].find('\n').map_or(text.len(), |at| last + at + 1)
}
