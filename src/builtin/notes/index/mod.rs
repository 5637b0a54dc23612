//! What searches run on. Each process keeps its own in memory, and follows the database's revisions.

mod following;
mod view;

use std::collections::{BTreeSet, HashMap, HashSet};

pub use following::Following;
pub use view::View;

use super::Note;
use super::lessons::Clues;
use crate::search::terms::{Term, Tokenizer, counted};
use crate::search::{Alphabet, Keywords, Language, Scored, Vector};

#[derive(Default)]
pub struct Index {
    /// By owner, so that a private note's words do not even weigh on other people's scores.
    keywords: HashMap<Option<String>, Keywords>,
    notes: HashMap<i64, Known>,
    lessons: HashMap<i64, Clues>,
    /// The notes that wait for vectors of the model in use.
    pub unembedded: BTreeSet<i64>,
    /// Those that it has refused, and that wait to be tried again.
    pub refused: BTreeSet<i64>,
}

struct Known {
    owner: Option<String>,
    item: i64,
    written: i64,
    alphabet: Alphabet,
    /// One for each passage.
    vectors: Vec<Vector>,
}

/// A note as the index takes it. It is made without the index's lock.
struct Entry {
    id: i64,
    item: i64,
    written: i64,
    owner: Option<String>,
    alphabet: Alphabet,
    terms: Vec<(Term, usize)>,
    /// Its words as its own language stems them.
    forms: Vec<(Term, usize)>,
    clues: Option<Clues>,
}

/// A title counts twice. A tag counts once, if the text lacks it.
pub fn terms_of(tokenizer: &mut Tokenizer, note: &Note) -> Vec<(Term, usize)> {
    let mut terms = tokenizer.terms(&note.content);
    if note.has_own_title() {
        terms.extend(tokenizer.terms(&note.title).repeat(2));
    }
    let url = note.url.as_deref().filter(|_| note.unread.is_none());
    let labels = Vec::from_iter(note.tags().into_iter().chain(url)).join(" ");
    let missing = Vec::from_iter(tokenizer.terms(&labels).into_iter().filter(|term| !terms.contains(term)));
    counted([terms, missing].concat())
}

impl Entry {
    fn of(tokenizer: &mut Tokenizer, note: &Note) -> Entry {
        let terms = terms_of(tokenizer, note);
        let clues = note.lesson.as_ref().map(|lesson| Clues::of(lesson, &terms, tokenizer));
        let titles = [&note.title; 2].into_iter().filter(|_| note.has_own_title());
        let tokens = Language::of(&note.content).map(|language| {
            Vec::from_iter(titles.chain([&note.content]).flat_map(|text| tokenizer.tokens_in(language, text)))
        });
        let forms = counted(tokens.into_iter().flatten().map(|token| token.term).collect());
        let (owner, alphabet) = (note.owner.clone(), Alphabet::of(&note.content));
        Entry { id: note.id, item: note.item, written: note.written, owner, alphabet, terms, forms, clues }
    }
}

impl Index {
    pub fn len(&self) -> usize {
        self.notes.len()
    }

    fn put(&mut self, Entry { id, item, written, owner, alphabet, terms, forms, clues }: Entry) {
        if self.notes.get(&id).is_some_and(|known| known.owner != owner) {
            self.forget(id);
        }
        self.keywords.entry(owner.clone()).or_default().put_with_forms(id, item, &terms, &forms);
        self.lessons.extend(clues.map(|clues| (id, clues)));
        if self.notes.get(&id).is_none_or(|known| known.written != written) {
            self.notes.insert(id, Known { owner, item, written, alphabet, vectors: Vec::new() });
            self.unembedded.insert(id);
            self.refused.remove(&id);
        }
    }

    fn put_vectors(&mut self, id: i64, written: i64, vectors: Vec<Vector>) {
        if let Some(known) = self.notes.get_mut(&id).filter(|known| known.written == written) {
            self.refused.remove(&id);
            self.refused.extend(vectors.is_empty().then_some(id));
            known.vectors = vectors;
            self.unembedded.remove(&id);
        }
    }

    /// Each is a part, or the first one and so stands for all.
    fn remove(&mut self, ids: &HashSet<i64>) {
        let gone = self.notes.iter().filter(|(id, known)| ids.contains(id) || ids.contains(&known.item));
        Vec::from_iter(gone.map(|(id, _)| *id)).into_iter().for_each(|id| self.forget(id));
    }

    fn forget(&mut self, id: i64) {
        if let Some(keywords) = self.notes.remove(&id).and_then(|known| self.keywords.get_mut(&known.owner)) {
            keywords.remove(id);
        }
        self.lessons.remove(&id);
        self.refused.remove(&id);
        self.unembedded.remove(&id);
    }
}

/// The best `most`, best first, with only the best part of what was split. A tie goes to the newer.
pub fn best(mut all: Vec<Scored>, most: usize) -> Vec<Scored> {
    let order = |one: &Scored, other: &Scored| other.score.total_cmp(&one.score).then(other.id.cmp(&one.id));
    let (mut seen, mut best, mut rest) = (HashSet::new(), Vec::new(), &mut all[..]);
    // Only as much is sorted as is needed.
    while best.len() < most && !rest.is_empty() {
        let count = most.max(1000).min(rest.len());
        rest.select_nth_unstable_by(count - 1, order);
        let top;
        (top, rest) = rest.split_at_mut(count);
        top.sort_unstable_by(order);
        best.extend(top.iter().filter(|scored| seen.insert(scored.item)));
    }
    best.truncate(most);
    best
}
