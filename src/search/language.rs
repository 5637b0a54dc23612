//! Which language's rules take a word to its stem.

use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use whatlang::{Detector, Lang};

/// In bytes, of the start of a text.
const SAMPLE: usize = 600;
const LONGEST_STEMMED: usize = 60;
const LATIN: [(Lang, Algorithm); 13] = [
    (Lang::Dan, Algorithm::Danish),
    (Lang::Deu, Algorithm::German),
    (Lang::Fin, Algorithm::Finnish),
    (Lang::Fra, Algorithm::French),
    (Lang::Hun, Algorithm::Hungarian),
    (Lang::Ita, Algorithm::Italian),
    (Lang::Nld, Algorithm::Dutch),
    (Lang::Nob, Algorithm::Norwegian),
    (Lang::Por, Algorithm::Portuguese),
    (Lang::Ron, Algorithm::Romanian),
    (Lang::Spa, Algorithm::Spanish),
    (Lang::Swe, Algorithm::Swedish),
    (Lang::Tur, Algorithm::Turkish),
];

/// One in Latin letters, other than English. Any other script tells its language by itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Language(usize);

impl Language {
    pub fn all() -> impl Iterator<Item = Language> {
        (0..LATIN.len()).map(Language)
    }

    /// A wrong guess does little harm, since these stems only come on top of the English ones.
    pub fn of(text: &str) -> Option<Language> {
        static DETECTOR: LazyLock<Detector> = LazyLock::new(|| {
            Detector::with_allowlist(LATIN.iter().map(|(lang, _)| *lang).chain([Lang::Eng]).collect())
        });
        let found = DETECTOR.detect_lang(&text[..text.floor_char_boundary(SAMPLE)])?;
        LATIN.iter().position(|(lang, _)| *lang == found).map(Language)
    }
}

pub fn is_latin(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() && c < '\u{250}')
}

/// Without its ending, and without width, case or accents.
pub fn stem(word: &str, language: Option<Language>) -> String {
    let without_accents = |word: &str| String::from_iter(word.nfd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)));
    let word = String::from_iter(word.nfkc().flat_map(char::to_lowercase)).replace('ё', "е");
    let algorithm = match (language, word.chars().next().unwrap_or_default()) {
        _ if word.len() > LONGEST_STEMMED => return without_accents(&word),
        (Some(Language(nth)), _) => LATIN[nth].1,
        (None, '\u{370}'..='\u{3ff}') => Algorithm::Greek,
        (None, '\u{400}'..='\u{4ff}') => Algorithm::Russian,
        (None, '\u{600}'..='\u{6ff}') => Algorithm::Arabic,
        (None, '\u{b80}'..='\u{bff}') => Algorithm::Tamil,
        (None, _) => return Stemmer::create(Algorithm::English).stem(&without_accents(&word)).into(),
    };
    without_accents(&Stemmer::create(algorithm).stem(&word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_stemmer_takes_any_word_and_ignores_its_case(
            word in "[a-zéößğ]{1,9}|[α-ω]{1,9}|[а-я]{1,9}|[\u{621}-\u{652}]{1,9}|[\u{b85}-\u{bcd}]{1,9}",
        ) {
            let capitalised = String::from_iter(word.chars().map(|c| c.to_ascii_uppercase()));
            for language in Language::all().map(Some).chain([None]) {
                prop_assert_eq!(stem(&word, language), stem(&capitalised, language));
            }
        }
    }
}
