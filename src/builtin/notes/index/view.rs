//! The index as one person sees it: the team's notes, and their own private ones.

use std::collections::BTreeSet;

use super::{Index, Known};
use crate::builtin::notes::Viewer;
use crate::builtin::notes::lessons::Clues;
use crate::search::{Alphabet, Corpus, Scored, Vector};

pub struct View<'a> {
    index: &'a Index,
    viewer: &'a Viewer,
    pub keywords: Corpus<'a>,
}

impl<'a> View<'a> {
    pub(super) fn new(index: &'a Index, viewer: &'a Viewer) -> View<'a> {
        let own = index.keywords.get(&viewer.0).filter(|_| viewer.0.is_some());
        View { index, viewer, keywords: Corpus(index.keywords.get(&None).into_iter().chain(own).collect()) }
    }

    fn known(&self, id: i64) -> Option<&'a Known> {
        self.index.notes.get(&id).filter(|known| self.viewer.sees(&known.owner))
    }

    pub fn is_private(&self, id: i64) -> bool {
        self.known(id).is_some_and(|known| known.owner.is_some())
    }

    pub fn is_foreign_to(&self, id: i64, alphabet: Alphabet) -> bool {
        self.known(id).is_some_and(|known| known.alphabet.is_foreign_to(alphabet))
    }

    pub fn lesson(&self, id: i64) -> Option<&'a Clues> {
        self.known(id).and(self.index.lessons.get(&id))
    }

    pub fn lessons(&self) -> impl Iterator<Item = (i64, &'a Clues)> {
        self.index.lessons.iter().map(|(id, clues)| (*id, clues)).filter(|(id, _)| self.known(*id).is_some())
    }

    /// How many notes there are, how many wait for their vectors, and how many the model has refused.
    pub fn counts(&self) -> (usize, usize, usize) {
        let count = |ids: &BTreeSet<i64>| ids.iter().filter(|id| self.known(**id).is_some()).count();
        (self.keywords.len(), count(&self.index.unembedded), count(&self.index.refused))
    }

    pub fn vectors(&self, id: i64) -> &[Vector] {
        self.known(id).map_or(&[], |known| &known.vectors)
    }

    /// The cosine of the note's nearest passage.
    pub fn nearness(&self, id: i64, wanted: &Vector) -> Option<f32> {
        self.vectors(id).iter().map(|vector| vector.cosine(wanted)).reduce(f32::max)
    }

    /// In no order.
    pub fn near(&self, wanted: &Vector, at_least: f32) -> Vec<Scored> {
        let seen = self.index.notes.iter().filter(|(_, known)| self.viewer.sees(&known.owner));
        let scored = seen.filter_map(|(id, known)| {
            let score = known.vectors.iter().map(|vector| vector.cosine(wanted)).reduce(f32::max)?;
            (score >= at_least).then_some(Scored { id: *id, item: known.item, score })
        });
        scored.collect()
    }
}
