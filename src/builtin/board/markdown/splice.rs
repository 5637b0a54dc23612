//! Takes a card's lines out and puts new ones in, and proves that nothing else reads differently.

use std::ops::Range;

use super::document::Document;
use super::edit::Edited;
use super::outline::{Item, Outline};
use crate::builtin::{Result, refused};

#[derive(Clone, Copy)]
pub enum Position {
    /// Where the card was.
    Same,
    /// Of this section.
    End(usize),
    NewArchive,
}

impl Document {
    pub(super) fn splice(&self, from: Option<usize>, new: Option<(Position, &str)>) -> Result<Edited> {
        let end = self.text.len();
        let cut = from.map_or(end..end, |from| self.outline.items[from].lines.clone());
        let (place, item) = (new.map(|new| new.0), new.map_or("", |new| new.1));
        let (newline, is_new_archive) = (self.newline, matches!(place, Some(Position::NewArchive)));
        let heading = if is_new_archive { "\n***\n\n## Archive\n\n".replace('\n', newline) } else { String::new() };
        let spots = match place {
            None | Some(Position::Same) => vec![cut.start],
            Some(Position::End(section)) => vec![self.end_of(section), self.outline.sections[section].heading.end],
            Some(Position::NewArchive) => vec![self.before_blank_lines(self.outline.end)],
        };
        // Markdown may join a line to the one above it. A blank line parts them, and is added only then.
        for (at, blanks) in spots.into_iter().flat_map(|at| (0..8).map(move |blanks| (at, blanks))) {
            let [above, below, left] = [1, 2, 4].map(|bit| if blanks & bit == 0 { "" } else { newline });
            let added = format!("{above}{heading}{item}{below}");
            let (mut text, start) = replaced(&self.text, cut.clone(), left, at, &added);
            let start = start + above.len() + heading.len();
            let outline = Outline::of(&text);
            let to = outline.items.iter().position(|own| own.lines == (start..start + item.len()));
            if to.is_some() == new.is_some()
                && others(&text, &outline, to).eq(others(&self.text, &self.outline, from))
                && headings(&text, &outline, start - heading.len()..start).eq(headings(&self.text, &self.outline, 0..0))
                && outline.sections.len() == self.outline.sections.len() + usize::from(is_new_archive)
                && outline.record.is_some() == self.outline.record.is_some()
            {
                let was_last = from.is_some() && cut.end == end;
                if self.lacks_newline && (!was_last || new.is_some() && start + item.len() == text.len()) {
                    text.truncate(text.strip_suffix(newline).unwrap_or(&text).len());
                }
                return Ok(Edited { text, from, to });
            }
        }
        Err(refused(
            "The lines around that card would read differently after this change. Make it in the file by hand.",
        ))
    }

    fn end_of(&self, section: usize) -> usize {
        let own = &self.outline.sections[section];
        // Obsidian leaves a blank line below a heading, and more below an empty column.
        let is_roomy =
            own.intro_end == own.heading.end && self.text[own.intro_end..].starts_with(&self.newline.repeat(2));
        let empty = own.intro_end + if is_roomy { self.newline.len() } else { 0 };
        self.outline.last_in(section).map_or(empty, |item| item.lines.end)
    }

    fn before_blank_lines(&self, at: usize) -> usize {
        let blank = self.text[..at].split_inclusive('\n').rev().take_while(|line| line.trim_ascii().is_empty());
        at - blank.map(str::len).sum::<usize>()
    }
}

/// Puts `left` in place of `cut`, and `added` at `at`. Also gives where that now starts.
fn replaced(text: &str, cut: Range<usize>, left: &str, at: usize, added: &str) -> (String, usize) {
    match at <= cut.start {
        true => ([&text[..at], added, &text[at..cut.start], left, &text[cut.end..]].concat(), at),
        false => {
            let above = [&text[..cut.start], left, &text[cut.end..at.max(cut.end)]].concat();
            ([&above, added, &text[at.max(cut.end)..]].concat(), above.len())
        }
    }
}

/// Every other card's heading and lines.
fn others<'a>(text: &'a str, outline: &'a Outline, own: Option<usize>) -> impl Iterator<Item = [&'a str; 2]> {
    let spelt = |item: &Item| [&outline.sections[item.section].heading, &item.lines].map(|lines| &text[lines.clone()]);
    outline.items.iter().enumerate().filter(move |(place, _)| Some(*place) != own).map(move |(_, item)| spelt(item))
}

/// Every heading outside `added`, and whether it is the archive's. One with no cards could change unseen otherwise.
fn headings<'a>(text: &'a str, outline: &'a Outline, added: Range<usize>) -> impl Iterator<Item = (&'a str, bool)> {
    let old = outline.sections.iter().filter(move |section| !added.contains(&section.heading.start));
    old.map(|section| (&text[section.heading.clone()], section.is_archive))
}
