//! A stored memory, with those that were merged into it. Each is kept whole.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::task::{Project, Submission, Task};
use crate::builtin::notes::analysis::Analysis;
use crate::builtin::notes::memory::Memory;
use crate::builtin::notes::model::{self, LONGEST_TITLE, title_of};
use crate::builtin::notes::{Kind, Note};
use crate::util::text::{one_line, shortened};

const MAX_REPORTS: usize = 20;
/// In bytes of JSON.
const FULL_FROM: usize = 128 << 10;

#[derive(Clone, Deserialize, Serialize)]
pub struct Lesson {
    /// `None` for a global one.
    pub project: Option<Project>,
    pub first: Report,
    pub merged: Vec<Report>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Report {
    pub author: String,
    pub task: Task,
    pub memory: Memory,
}

impl Report {
    pub fn markdown(&self) -> String {
        let text = Lesson { project: None, first: self.clone(), merged: Vec::new() }.markdown();
        self.memory.title.iter().map(|title| format!("{}\n", one_line(title))).chain([text]).collect()
    }
}

impl Lesson {
    pub fn new(author: &str, submission: &Submission) -> Lesson {
        let first = Report { author: author.into(), task: submission.task.clone(), memory: submission.memory.clone() };
        Lesson { project: submission.project(), first, merged: Vec::new() }
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        [&self.first].into_iter().chain(&self.merged)
    }

    /// Whether a further report of it starts a new note.
    pub fn is_full(&self) -> bool {
        self.reports().count() >= MAX_REPORTS || json!(self).to_string().len() >= FULL_FROM
    }

    /// One list of every report, without repeats.
    pub fn all<'a, T: PartialEq + 'a, L: IntoIterator<Item = &'a T>>(
        &'a self,
        list: impl Fn(&'a Memory) -> L,
    ) -> Vec<&'a T> {
        distinct(self.reports().flat_map(|report| list(&report.memory)))
    }

    pub fn signatures(&self) -> Vec<&String> {
        distinct(
            self.reports()
                .flat_map(|Report { memory, task, .. }| memory.error_signatures.iter().chain(&task.error_signatures)),
        )
    }

    pub fn files(&self) -> Vec<&String> {
        distinct(
            self.reports()
                .flat_map(|Report { memory, task, .. }| memory.files_touched.iter().chain(&task.files_touched)),
        )
    }

    /// `note` as this lesson makes it.
    pub fn into_note(self, note: Note) -> Note {
        let Memory { title, summary, .. } = &self.first.memory;
        let title = title.as_deref().map(one_line).filter(|title| !title.is_empty());
        let analysis = Analysis {
            summary: Some(summary.trim().to_owned()).filter(|summary| !summary.is_empty()),
            conclusions: self.all(|memory| &memory.key_conclusions).into_iter().cloned().collect(),
            ..Analysis::default()
        };
        let tags = self.reports().flat_map(|report| model::tags(&report.memory.tags).unwrap_or_default());
        Note {
            kind: Kind::Memory,
            title: title.map_or_else(|| title_of(summary), |title| shortened(&title, LONGEST_TITLE)),
            given_tags: distinct(tags),
            content: self.markdown(),
            written: 0,
            lesson: Some(self),
            analysis,
            ..note
        }
    }

    fn markdown(&self) -> String {
        let sections = [
            (
                "Also titled",
                self.all(|memory| &memory.title)
                    .into_iter()
                    .skip(usize::from(self.first.memory.title.is_some()))
                    .collect(),
            ),
            ("Root cause", self.all(|memory| &memory.root_cause)),
            ("Resolution", self.all(|memory| &memory.resolution)),
            ("Pitfalls", self.all(|memory| &memory.pitfalls)),
            ("Patterns", self.all(|memory| &memory.reusable_patterns)),
            ("Decisions", self.all(|memory| &memory.decisions)),
            ("Conclusions", self.all(|memory| &memory.key_conclusions)),
            ("Errors", self.signatures()),
            ("Files", self.files()),
        ];
        let mut blocks =
            Vec::from_iter(self.all(|memory| [&memory.summary]).into_iter().map(|text| text.trim().to_owned()));
        for (name, items) in sections {
            let items = items.iter().map(|item| item.trim()).filter(|item| !item.is_empty());
            let list = String::from_iter(items.map(|item| format!("\n- {}", item.replace('\n', "\n  "))));
            blocks.extend((!list.is_empty()).then(|| format!("## {name}{list}")));
        }
        for snippet in self.all(|memory| &memory.code_snippets) {
            let fence = "`".repeat(snippet.code.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
            let (language, code) = (one_line(&snippet.language), snippet.code.trim_end());
            blocks.push(format!("{}\n{fence}{language}\n{code}\n{fence}", snippet.description).trim_start().into());
        }
        blocks.join("\n\n")
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut all = Vec::new();
    for item in items {
        all.extend(Some(item).filter(|item| !all.contains(item)));
    }
    all
}
