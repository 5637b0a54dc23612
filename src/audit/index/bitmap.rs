//! A set of one block's records.

use std::fmt;
use std::str::FromStr;

use super::BLOCK;

const WORDS: usize = BLOCK as usize / 64;

#[derive(Default)]
pub struct Bitmap([u64; WORDS]);

impl Bitmap {
    pub const FULL: Bitmap = Bitmap([u64::MAX; WORDS]);

    pub fn insert(&mut self, seq: i64) {
        let place = (seq - 1).rem_euclid(BLOCK) as usize;
        self.0[place / 64] |= 1 << (place % 64);
    }

    pub fn keep(&mut self, other: &Bitmap) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word &= other);
    }

    /// The records' numbers, newest first.
    pub fn records(self, block: i64) -> impl Iterator<Item = i64> {
        let words = self.0.into_iter().enumerate().rev().filter(|(_, word)| *word != 0);
        words.flat_map(move |(index, word)| {
            let first = block * BLOCK + index as i64 * 64 + 1;
            (0..64).rev().filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
        })
    }
}

/// Each word that is not zero, in hex after two digits for its place.
impl fmt::Display for Bitmap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = self.0.iter().enumerate().filter(|(_, word)| **word != 0);
        words.try_for_each(|(index, word)| write!(f, "{index:02}{word:x} "))
    }
}

/// Several that are written one after another are read as their union.
impl FromStr for Bitmap {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Bitmap, Self::Err> {
        let mut bitmap = Bitmap::default();
        let mut set = |word: &str| {
            let (index, bits) = word.split_at_checked(2)?;
            *bitmap.0.get_mut(index.parse::<usize>().ok()?)? |= u64::from_str_radix(bits, 16).ok()?;
            Some(())
        };
        text.split_ascii_whitespace().try_for_each(&mut set).ok_or("a bitmap in audit_terms is damaged")?;
        Ok(bitmap)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_stored_bitmap_gives_back_its_records(seqs in prop::collection::btree_set(3 * BLOCK + 1..=4 * BLOCK, 0..300)) {
            let mut bitmap = Bitmap::default();
            seqs.iter().for_each(|seq| bitmap.insert(*seq));
            let stored: Bitmap = bitmap.to_string().parse().unwrap();
            prop_assert!(stored.records(3).eq(seqs.into_iter().rev()));
        }
    }
}
