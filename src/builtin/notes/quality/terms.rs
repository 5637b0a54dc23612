//! How much a text says that is particular to its subject.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::script::is_han;
use super::vocabulary::{ABSTRACT, EVERYDAY};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Everyday,
    Abstract,
    Particular,
}

static COMMON: LazyLock<HashMap<&str, Kind>> = LazyLock::new(|| {
    let lists = [(ABSTRACT, Kind::Abstract), (EVERYDAY, Kind::Everyday)];
    lists.into_iter().flat_map(|(list, kind)| list.split_whitespace().map(move |word| (word, kind))).collect()
});
const LONGEST_CHINESE_WORD: usize = 3;
const ENDINGS: [&str; 7] = ["s", "es", "ed", "ing", "ly", "ies", "ied"];

/// The distinct words of some texts. Chinese has no spaces, so an uncommon character stands for half a word.
#[derive(Default)]
pub struct Terms(HashMap<String, Kind>);

impl Terms {
    pub fn of(text: &str) -> Self {
        let mut terms = Self::default();
        terms.add(text);
        terms
    }

    /// Takes plain text in lower case.
    pub fn add(&mut self, text: &str) {
        let words = text.split(|c: char| is_han(c) || !(c.is_alphanumeric() || c == '_'));
        self.0.extend(words.filter(|word| word.len() > 1).map(|word| (word.to_owned(), english_kind(word))));
        for mut run in text.split(|c| !is_han(c)) {
            while let Some(first) = run.chars().next() {
                let ends = run.char_indices().take(LONGEST_CHINESE_WORD).map(|(at, c)| at + c.len_utf8());
                let known = ends.filter_map(|end| Some((end, *COMMON.get(&run[..end])?))).last();
                let (end, kind) = known.unwrap_or((first.len_utf8(), Kind::Particular));
                let (word, rest) = run.split_at(end);
                self.0.insert(word.to_owned(), kind);
                run = rest;
            }
        }
    }

    /// The number of particular words.
    pub fn detail(&self) -> f64 {
        self.words(Kind::Particular).map(|word| if word.starts_with(is_han) { 0.5 } else { 1.0 }).sum()
    }

    /// The share of abstract words, leaving everyday ones aside.
    pub fn vagueness(&self) -> f64 {
        let vague = self.words(Kind::Abstract).count() as f64;
        vague / (vague + self.detail()).max(1.0)
    }

    fn words(&self, wanted: Kind) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(_, kind)| **kind == wanted).map(|(word, _)| word)
    }
}

fn english_kind(word: &str) -> Kind {
    let known = |word: &str| COMMON.get(word).copied();
    let by_stem = |stem: &str| {
        let undoubled = stem.strip_suffix(['g', 'n', 'p', 't']).filter(|rest| rest.ends_with(&stem[rest.len()..]));
        ["", "e", "y"].iter().find_map(|end| known(&format!("{stem}{end}"))).or_else(|| undoubled.and_then(known))
    };
    let mut stems = ENDINGS.iter().filter_map(|ending| word.strip_suffix(ending));
    known(word).or_else(|| stems.find_map(by_stem)).unwrap_or(Kind::Particular)
}
