//! What searches run on. Each process keeps its own in memory, and follows the database's revisions.

mod following;

use std::collections::{BTreeSet, HashMap, HashSet};

pub use following::Following;

use super::Note;
use super::lessons::Clues;
use crate::search::terms::{Term, Tokenizer, counted};
use crate::search::{Keywords, Scored, Vector};

#[derive(Default)]
pub struct Index {
    pub keywords: Keywords,
    notes: HashMap<i64, Known>,
    pub lessons: HashMap<i64, Clues>,
    /// The notes that wait for vectors of the model in use.
    pub unembedded: BTreeSet<i64>,
    /// Those that it has refused, and that wait to be tried again.
    pub refused: BTreeSet<i64>,
}

struct Known {
    item: i64,
    written: i64,
    /// One for each passage.
    vectors: Vec<Vector>,
}

/// A note as the index takes it. It is made without the index's lock.
struct Entry {
    id: i64,
    item: i64,
    written: i64,
    terms: Vec<(Term, usize)>,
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
        Entry { id: note.id, item: note.item, written: note.written, terms, clues }
    }
}

impl Index {
    pub fn len(&self) -> usize {
        self.notes.len()
    }

    pub fn vectors(&self, id: i64) -> &[Vector] {
        self.notes.get(&id).map_or(&[], |known| &known.vectors)
    }

    /// The cosine of the note's nearest passage.
    pub fn nearness(&self, id: i64, wanted: &Vector) -> Option<f32> {
        self.vectors(id).iter().map(|vector| vector.cosine(wanted)).reduce(f32::max)
    }

    /// In no order.
    pub fn near(&self, wanted: &Vector, at_least: f32) -> Vec<Scored> {
        let scored = self.notes.iter().filter_map(|(id, known)| {
            let score = known.vectors.iter().map(|vector| vector.cosine(wanted)).reduce(f32::max)?;
            (score >= at_least).then_some(Scored { id: *id, item: known.item, score })
        });
        scored.collect()
    }

    fn put(&mut self, Entry { id, item, written, terms, clues }: Entry) {
        self.keywords.put(id, item, &terms);
        self.lessons.extend(clues.map(|clues| (id, clues)));
        if self.notes.get(&id).is_none_or(|known| known.written != written) {
            self.notes.insert(id, Known { item, written, vectors: Vec::new() });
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

    fn remove(&mut self, items: &HashSet<i64>) {
        for (id, _) in self.notes.extract_if(|_, known| items.contains(&known.item)) {
            self.keywords.remove(id);
            self.lessons.remove(&id);
            self.refused.remove(&id);
            self.unembedded.remove(&id);
        }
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
