//! What the index keeps of a memory, to tell whether it bears on a task.

use super::lesson::{Lesson, Report};
use super::signature::{SAME_FROM, Signature};
use super::task::{Project, folders};
use crate::builtin::notes::memory::Outcome;
use crate::search::terms::{Term, Tokenizer, counted};

pub struct Clues {
    pub project: Option<Project>,
    pub outcome: Outcome,
    pub signatures: Vec<Signature>,
    /// Each as its folders and its name.
    pub files: Vec<Vec<String>>,
    pub is_full: bool,
    /// These are sorted. The heading is its titles, tags and goals, and the gist the telling terms of what it first said.
    terms: Vec<Term>,
    heading: Vec<Term>,
    gist: Vec<Term>,
    /// The telling terms of its first title and its first summary.
    title: Vec<Term>,
    summary: Vec<Term>,
}

impl Clues {
    /// `terms` are those of its note.
    pub fn of(lesson: &Lesson, terms: &[(Term, usize)], tokenizer: &mut Tokenizer) -> Clues {
        let memory = &lesson.first.memory;
        let heading = lesson
            .reports()
            .flat_map(|Report { memory, task, .. }| memory.title.iter().chain(&memory.tags).chain([&task.goal]));
        let heading = distinct(heading.flat_map(|text| tokenizer.terms(text)).collect());
        let said =
            [&memory.title, &memory.root_cause, &memory.resolution].into_iter().flatten().chain([&memory.summary]);
        let mut telling = |text: &str| Vec::from_iter(tokenizer.telling(text).iter().map(|token| token.term));
        let (title, summary) = (telling(memory.title.as_deref().unwrap_or_default()), telling(&memory.summary));
        Clues {
            title,
            summary,
            project: lesson.project.clone(),
            outcome: memory.outcome_type,
            gist: distinct(said.flat_map(|text| tokenizer.telling(text)).map(|token| token.term).collect()),
            signatures: lesson.signatures().into_iter().filter_map(|text| Signature::of(text, tokenizer)).collect(),
            files: lesson
                .files()
                .into_iter()
                .map(|path| folders(path))
                .filter(|path| !path.is_empty() && !is_everywhere(path))
                .collect(),
            is_full: lesson.is_full(),
            terms: terms.iter().map(|(term, _)| *term).collect(),
            heading,
        }
    }

    /// How much it is about the term: a word that it only mentions counts half.
    pub fn weight(&self, term: Term) -> f32 {
        let has = |terms: &[Term]| terms.binary_search(&term).is_ok();
        if has(&self.heading) { 1.0 } else { f32::from(has(&self.terms)) / 2.0 }
    }

    /// The likeness of its nearest signature, and that one's text.
    pub fn nearest_error(&self, others: &[Signature]) -> Option<(f32, &str)> {
        let pairs = self
            .signatures
            .iter()
            .flat_map(|own| others.iter().filter_map(move |other| Some((own.likeness(other)?, &*own.text))));
        pairs.max_by(|one, other| one.0.total_cmp(&other.0))
    }

    pub fn same_error(&self, others: &[Signature]) -> Option<f32> {
        self.nearest_error(others).map(|(likeness, _)| likeness).filter(|likeness| *likeness >= SAME_FROM)
    }

    /// One path may be absolute, and the other from the project's root.
    pub fn same_files(&self, others: &[Vec<String>]) -> Vec<String> {
        let is_same = |own: &&Vec<String>| {
            others.iter().any(|other| !other.is_empty() && (own.ends_with(other) || other.ends_with(own)))
        };
        self.files.iter().filter(is_same).map(|path| path.join("/")).collect()
    }

    /// From 0 to 1, if the two are one lesson. The same error can have another cause, so it only lowers the bar.
    pub fn sameness(&self, other: &Clues) -> Option<f32> {
        let shared = self.gist.iter().filter(|term| other.gist.binary_search(term).is_ok()).count();
        let share = 2.0 * shared as f32 / (self.gist.len() + other.gist.len()).max(1) as f32;
        let bar = match self.same_error(&other.signatures) {
            Some(_) => 0.45,
            None if self.signatures.is_empty() || other.signatures.is_empty() => 0.75,
            None => 0.95,
        };
        // Lessons about Stripe and about GitHub can differ in that one word.
        let names_more = |one: &Clues, other: &Clues| one.title.iter().any(|term| other.weight(*term) == 0.0);
        let has_other_subject = names_more(self, other) && names_more(other, self) && self.summary != other.summary;
        (share >= bar && !has_other_subject).then_some(share)
    }
}

/// Tasks of every kind touch these.
fn is_everywhere(path: &[String]) -> bool {
    let starts =
        ["readme", "changelog", "license", ".gitignore", "package.json", "package-lock", "cargo.toml", "go.sum"];
    path.last().is_some_and(|name| name.ends_with(".lock") || starts.iter().any(|start| name.starts_with(start)))
}

fn distinct(terms: Vec<Term>) -> Vec<Term> {
    counted(terms).into_iter().map(|(term, _)| term).collect()
}
