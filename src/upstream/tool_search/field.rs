//! BM25 over one part of every tool.

use crate::search::terms::{Term, is_word};
use crate::search::{Keywords, Scored};

/// Words and characters are indexed apart. A query in English can match only the name of a tool that is described in
/// Chinese, and that description's length must not count against it.
#[derive(Default)]
pub struct Field {
    words: Keywords,
    characters: Keywords,
}

impl Field {
    pub fn put(&mut self, id: i64, terms: Vec<(Term, usize)>) {
        let (words, characters) = terms.into_iter().partition::<Vec<_>, _>(|(term, _)| is_word(*term));
        self.words.put(id, id, &words);
        self.characters.put(id, id, &characters);
    }

    /// A tool may come twice, and then its scores add up.
    pub fn scores(&self, terms: &[Term]) -> impl Iterator<Item = Scored> {
        let (words, characters) = terms.iter().partition::<Vec<Term>, _>(|term| is_word(**term));
        let average = self.words.average_length() + self.characters.average_length();
        let asked = [(&self.words, words), (&self.characters, characters)].into_iter();
        asked.filter(|(_, terms)| !terms.is_empty()).flat_map(move |(index, terms)| index.scores(&terms, average))
    }
}
