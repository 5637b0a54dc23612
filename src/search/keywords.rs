//! An inverted index, ranked with BM25.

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

impl Keywords {
    pub fn put(&mut self, id: i64, item: i64, terms: &[(Term, usize)]) {
        self.remove(id);
        let (slot, length) = (self.slots.len() as u32, terms.iter().map(|(_, count)| count).sum());
        for (term, count) in terms {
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

    /// How many texts have the term.
    pub fn frequency(&self, term: Term) -> usize {
        self.postings.get(&term).map_or(0, Vec::len)
    }

    pub fn rarity(&self, term: Term) -> f32 {
        let (all, with) = (self.slots.len() as f32, self.frequency(term) as f32);
        (1.0 + (all - with + 0.5) / (with + 0.5)).ln()
    }

    /// Every text that has any of these distinct terms, in no order.
    pub fn scores(&self, terms: &[Term]) -> Vec<Scored> {
        let average = (self.total_length as f32 / self.slot_of.len().max(1) as f32).max(1.0);
        let damping = |slot: &Option<Slot>| K1 * (1.0 - B + B * slot.map_or(0, |slot| slot.length) as f32 / average);
        let mut sums = Vec::from_iter(self.slots.iter().map(|slot| (damping(slot), 0.0)));
        for term in terms {
            let weight = self.rarity(*term) * (K1 + 1.0);
            for Posting { slot, count } in self.postings.get(term).into_iter().flatten().copied() {
                let (damping, sum) = &mut sums[slot as usize];
                *sum += weight * f32::from(count) / (f32::from(count) + *damping);
            }
        }
        let found = self.slots.iter().zip(sums).filter(|(_, (_, score))| *score > 0.0);
        found.filter_map(|(slot, (_, score))| slot.map(|Slot { id, item, .. }| Scored { id, item, score })).collect()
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
        let scores =
            |index: &Keywords| Vec::from_iter(index.scores(&[1, 11, 20]).iter().map(|found| (found.id, found.score)));
        assert_eq!(scores(&changed), scores(&fresh));
        assert_eq!(scores(&changed).len(), 5);
    }
}
