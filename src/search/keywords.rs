//! An inverted index, ranked with BM25.

use std::borrow::Cow;
use std::collections::HashMap;

use super::terms::Term;

const K1: f32 = 1.2;
const B: f32 = 0.75;

#[derive(Default)]
pub struct Keywords {
    postings: HashMap<Term, Vec<Posting>>,
    /// A text that changes gets a new slot, and its old one is left empty.
    slots: Vec<Option<Slot>>,
    slot_of: HashMap<i64, u32>,
    total_length: usize,
}

#[derive(Clone, Copy)]
pub struct Scored {
    pub id: i64,
    /// What it is a part of.
    pub item: i64,
    pub score: f32,
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Posting {
    slot: u32,
    count: u8,
}

#[derive(Clone, Copy)]
struct Slot {
    id: i64,
    item: i64,
    length: usize,
}

/// Several indexes, searched as one.
pub struct Corpus<'a>(pub Vec<&'a Keywords>);

pub struct QueryTerm {
    /// A text may have it in any of these.
    pub forms: Vec<Term>,
    pub weight: f32,
    /// If not, a text needs a second term of the query to be found.
    pub is_enough: bool,
}

impl From<Term> for QueryTerm {
    fn from(term: Term) -> QueryTerm {
        QueryTerm { forms: vec![term], weight: 1.0, is_enough: true }
    }
}

impl Keywords {
    pub fn put(&mut self, id: i64, item: i64, terms: &[(Term, usize)]) {
        self.put_with_forms(id, item, terms, &[]);
    }

    /// `forms` are other stems of the same words, and so add nothing to its length.
    pub fn put_with_forms(&mut self, id: i64, item: i64, terms: &[(Term, usize)], forms: &[(Term, usize)]) {
        self.remove(id);
        let (slot, length) = (self.slots.len() as u32, terms.iter().map(|(_, count)| count).sum());
        for (term, count) in terms.iter().chain(forms) {
            self.postings
                .entry(*term)
                .or_default()
                .push(Posting { slot, count: u8::try_from(*count).unwrap_or(u8::MAX) });
        }
        self.slots.push(Some(Slot { id, item, length }));
        self.slot_of.insert(id, slot);
        self.total_length += length;
    }

    pub fn remove(&mut self, id: i64) {
        let Some(gone) = self.slot_of.remove(&id).and_then(|slot| self.slots[slot as usize].take()) else { return };
        self.total_length -= gone.length;
        // Until then, a text that is gone still counts towards how common its terms are.
        if self.slots.len() - self.slot_of.len() > self.slot_of.len() / 8 {
            self.compact();
        }
    }

    fn compact(&mut self) {
        let mut kept = 0..;
        let moved = Vec::from_iter(self.slots.iter().map(|slot| slot.and_then(|_| kept.next())));
        self.postings.retain(|_, postings| {
            postings.retain_mut(|posting| moved[posting.slot as usize].map(|slot| posting.slot = slot).is_some());
            !postings.is_empty()
        });
        self.slots.retain(Option::is_some);
        self.slot_of = self.slots.iter().flatten().map(|slot| slot.id).zip(0..).collect();
    }

    pub fn average_length(&self) -> f32 {
        self.total_length as f32 / self.slot_of.len().max(1) as f32
    }

    /// Every text that has any of these distinct terms, in no order. A text counts as long against `average`.
    pub fn scores(&self, terms: &[Term], average: f32) -> Vec<Scored> {
        Corpus(vec![self]).scores_against(&Vec::from_iter(terms.iter().map(|term| QueryTerm::from(*term))), average)
    }

    /// One for each text, of the form that it has most often.
    fn postings(&self, forms: &[Term]) -> Cow<'_, [Posting]> {
        match Vec::from_iter(forms.iter().filter_map(|form| Some(&self.postings.get(form)?[..])))[..] {
            [only] => only.into(),
            ref several => {
                let mut all = several.concat();
                all.sort_by_key(|posting| (posting.slot, u8::MAX - posting.count));
                all.dedup_by_key(|posting| posting.slot);
                all.into()
            }
        }
    }
}

impl Corpus<'_> {
    /// How many texts have the term, in any of its forms.
    pub fn frequency(&self, forms: &[Term]) -> usize {
        self.0.iter().map(|index| index.postings(forms).len()).sum()
    }

    pub fn rarity(&self, frequency: usize) -> f32 {
        let (all, with) = (self.0.iter().map(|index| index.slots.len()).sum::<usize>() as f32, frequency as f32);
        (1.0 + (all - with + 0.5) / (with + 0.5)).ln()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|index| index.slot_of.len()).sum()
    }

    /// Every text that these distinct terms find, in no order.
    pub fn scores(&self, terms: &[QueryTerm]) -> Vec<Scored> {
        let total_length: usize = self.0.iter().map(|index| index.total_length).sum();
        self.scores_against(terms, total_length as f32 / self.len().max(1) as f32)
    }

    fn scores_against(&self, terms: &[QueryTerm], average: f32) -> Vec<Scored> {
        let average = average.max(1.0);
        let damping = |slot: &Option<Slot>| K1 * (1.0 - B + B * slot.map_or(0, |slot| slot.length) as f32 / average);
        let weights = terms.iter().map(|term| term.weight * self.rarity(self.frequency(&term.forms)) * (K1 + 1.0));
        let (weights, mut found) = (Vec::from_iter(weights), Vec::new());
        for index in &self.0 {
            let mut sums = Vec::from_iter(index.slots.iter().map(|slot| (damping(slot), 0.0, 0_u32)));
            for (term, weight) in terms.iter().zip(&weights) {
                for Posting { slot, count } in index.postings(&term.forms).iter().copied() {
                    let (damping, sum, evidence) = &mut sums[slot as usize];
                    *sum += weight * f32::from(count) / (f32::from(count) + *damping);
                    *evidence += 1 + u32::from(term.is_enough);
                }
            }
            let enough = index.slots.iter().zip(sums).filter(|(_, (.., evidence))| *evidence > 1);
            found.extend(
                enough.filter_map(|(slot, (_, score, _))| slot.map(|Slot { id, item, .. }| Scored { id, item, score })),
            );
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_and_removals_leave_the_scores_of_an_index_made_anew() {
        let terms = |id: i64, version: u64| [(id as u64 % 3, 2), (10 + version, 1), (20, id as usize)];
        let (mut changed, mut fresh) = (Keywords::default(), Keywords::default());
        (1..=6).for_each(|id| changed.put(id, id, &terms(id, 0)));
        changed.put(2, 2, &terms(2, 1));
        changed.remove(4);
        [1, 3, 5, 6, 2].into_iter().for_each(|id| fresh.put(id, id, &terms(id, u64::from(id == 2))));
        let scores = |index: &Keywords| {
            Vec::from_iter(
                index.scores(&[1, 11, 20], index.average_length()).iter().map(|found| (found.id, found.score)),
            )
        };
        assert_eq!(scores(&changed), scores(&fresh));
        assert_eq!(scores(&changed).len(), 5);
    }
}
