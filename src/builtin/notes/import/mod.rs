//! What a file holds that is worth a note. The readers take text, and touch neither disk nor network.

mod bare_url;
mod claude_code;
mod codex;
mod conversation;
mod document;
mod exchange;
mod front_matter;
mod links;
mod transcript;

pub use conversation::conversation;
pub use document::document;
pub use links::links;

use super::Item;
use super::model::{self, LONGEST_TITLE};
use crate::util::text::pattern;
use crate::util::text::{one_line, shortened};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub content: String,
    pub is_url: bool,
    pub title: Option<String>,
    pub tags: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub found: Vec<Found>,
    /// What was skipped or changed, with line numbers.
    pub remarks: Vec<String>,
}

/// What a file says of a note must not keep the note from being saved.
impl From<Found> for Item {
    fn from(Found { content, is_url, title, mut tags }: Found) -> Item {
        tags.retain(|tag| model::tags([tag]).is_ok());
        tags.truncate(20);
        Item {
            content,
            is_url,
            title: title.map(|title| shortened(&title, LONGEST_TITLE - 1)),
            tags,
            ..Item::default()
        }
    }
}

/// Without its front matter.
pub fn body(text: &str) -> String {
    front_matter::FrontMatter::split(&with_lf(text)).1.into()
}

impl Reading {
    /// One remark for all the lines of a kind, so that a long file does not fill the screen.
    fn remark(&mut self, lines: &[usize], what: &str) {
        const SHOWN: usize = 8;
        let mut lines = lines.to_vec();
        lines.sort_unstable();
        lines.dedup();
        let shown = Vec::from_iter(lines.iter().take(SHOWN).map(usize::to_string)).join(", ");
        self.remarks.push(match lines.len() {
            0 => return,
            1 => format!("line {shown}: {what}"),
            2..=SHOWN => format!("lines {shown}: {what}"),
            count => format!("lines {shown} and {} more: {what}", count - SHOWN),
        });
    }
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remark_names_the_first_few_lines() {
        let mut reading = Reading::default();
        for lines in [&[][..], &[3, 3], &[4, 2], &Vec::from_iter(1..=20)] {
            reading.remark(lines, "bad");
        }
        assert_eq!(
            reading.remarks,
            ["line 3: bad", "lines 2, 4: bad", "lines 1, 2, 3, 4, 5, 6, 7, 8 and 12 more: bad"]
        );
    }
}
