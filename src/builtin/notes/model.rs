//! What a note holds.

use serde::Serialize;

use super::analysis::Analysis;
use super::lessons::Lesson;
use crate::builtin::{Problem, Result, refused};
use crate::util::clock::Time;
use crate::util::text::folded;
use crate::util::text::{one_line, shortened};

const MAX_TAGS: usize = 30;
const LONGEST_TAG: usize = 60;
pub const LONGEST_TITLE: usize = 300;

#[derive(Clone, Default)]
pub struct Note {
    pub id: i64,
    /// The id of the first part of what was saved, which is its own unless that was split.
    pub item: i64,
    pub(super) revision: i64,
    /// The revision that last changed its text.
    pub(super) written: i64,
    pub kind: Kind,
    pub(super) digest: Option<String>,
    pub title: String,
    pub url: Option<String>,
    /// Why only the link is kept.
    pub unread: Option<String>,
    pub author: String,
    pub created: Time,
    /// The id of the user who alone sees it.
    pub(super) owner: Option<String>,
    /// From 1, and the same for all parts.
    pub version: i64,
    /// Who last updated it, and when.
    pub edited: Option<(String, Time)>,
    /// A language model has yet to be asked for its summary.
    pub is_waiting: bool,
    pub(super) given_tags: Vec<String>,
    pub analysis: Analysis,
    pub lesson: Option<Lesson>,
    pub content: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Text,
    Url,
    Memory,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Kind::Text => "text",
            Kind::Url => "url",
            Kind::Memory => "memory",
        }
    }
}

impl Note {
    /// Its author's, and then those that were found for it.
    pub fn tags(&self) -> Vec<&str> {
        let found = self.analysis.tags.iter().filter(|tag| !self.given_tags.contains(tag));
        self.given_tags.iter().chain(found).map(String::as_str).collect()
    }

    /// Whether the title says more than the content's first words.
    pub(super) fn has_own_title(&self) -> bool {
        let start = self.content.trim_start_matches(|c: char| c == '#' || c.is_whitespace());
        !start.starts_with(self.title.trim_end_matches('…'))
    }

    /// Without the `(1/3)` of a first part.
    pub fn whole_title(&self, parts: usize) -> &str {
        self.title.strip_suffix(&format!(" (1/{parts})")).filter(|_| parts > 1).unwrap_or(&self.title)
    }

    pub fn given_tags(&self) -> &[String] {
        &self.given_tags
    }

    /// A URL that was saved as text.
    pub fn is_bare_link(&self) -> bool {
        self.kind == Kind::Text && super::link::parse(&self.content).is_ok()
    }

    /// Why its fetch or its analysis failed. Either can be tried again.
    pub fn failure(&self) -> Option<&String> {
        self.unread.as_ref().or(self.analysis.problem.as_ref())
    }
}

pub fn no_note(id: i64) -> Problem {
    refused(format!("There is no note {id}. Search or list the notes for their ids."))
}

/// As it is stored and compared.
pub fn tag(given: &str) -> String {
    folded(&one_line(given.trim().trim_start_matches('#')))
}

pub fn tags<'a>(given: impl IntoIterator<Item = &'a String>) -> Result<Vec<String>> {
    let mut tags = Vec::new();
    for tag in given.into_iter().map(|given| tag(given)).filter(|tag| !tag.is_empty()) {
        if tag.chars().count() > LONGEST_TAG {
            return Err(refused(format!("A tag can have {LONGEST_TAG} characters. Nothing was saved.")));
        }
        tags.extend(Some(tag).filter(|tag| !tags.contains(tag)));
        if tags.len() > MAX_TAGS {
            return Err(refused(format!("A note can have {MAX_TAGS} tags. Nothing was saved.")));
        }
    }
    Ok(tags)
}

/// For a text that was given no title.
pub fn title_of(text: &str) -> String {
    let first = text
        .lines()
        .map(|line| line.trim().trim_start_matches('#').trim())
        .find(|line| line.contains(char::is_alphanumeric) && !line.starts_with("```"));
    shortened(&one_line(first.unwrap_or(text)), 100)
}
