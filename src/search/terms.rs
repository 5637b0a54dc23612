//! A text as the terms that it is searched by: stemmed words, and CJK characters singly and in pairs.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;
use std::sync::LazyLock;

use super::language::{self, Language};
use super::script::{self, Script};

const COMMON_WORDS: &str = "a about above after again all also always am an and any are as at be because been before being \
    below between both but by can cannot com could did do does doing don down during each even every few for from further get gets \
    got had has have having he her here him his how http https i if in into is it its just let like made make makes many may me might \
    more most much must my need needs never new no nor not now of off on once one only or other our out over own per s same see she \
    should since so some still such t than that the their them then there these they thing things this those through to too two \
    under until up us use used uses using very via want was way we well were what when where whether which while who why will with \
    within without would www yet you your";
const FILLER_WORDS: &str = "a about also am an and any are as at be been but by can could d did do does for from had \
    has have he her his how i if in into is it its just ll m me my of on or our please s she should so some t than that the \
    their them then there these they this those to us ve want was we were what when where which who why will with would you \
    your";
const COMMON_CHARACTERS: &str =
    "的了是在和與与及或也就都而但把被這这那我你他她它們们個个之其不有要很嗎吗呢吧啊又才再於于從从給给讓让每些";

/// A hash of its letters. It is never stored.
pub type Term = u64;
/// The bit that is set for a character or a pair, and not for a word.
const OF_CHARACTERS: Term = 1;

pub struct Token {
    pub term: Term,
    pub shape: Shape,
    pub range: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Word,
    /// `Pool` in `ConnectionPool`.
    WordPart,
    Character,
    Pair,
}

/// Remembers stems, so keep one for many texts.
#[derive(Default)]
pub struct Tokenizer(HashMap<Option<Language>, HashMap<String, Term>>);

impl Tokenizer {
    /// In the order of their starts.
    pub fn tokens(&mut self, text: &str) -> Vec<Token> {
        let mut tokens = Vec::new();
        for (script, run) in script::runs(text) {
            let mut word = |shape, range: Range<usize>| {
                tokens.push(Token { term: self.stem(&text[range.clone()], None), shape, range });
            };
            match script {
                Script::Spaced => {
                    word(Shape::Word, run.clone());
                    word_parts(text, run).into_iter().for_each(|part| word(Shape::WordPart, part));
                }
                Script::WithDictionary => script::words(text, run).into_iter().for_each(|own| word(Shape::Word, own)),
                Script::Unspaced => {
                    let mut characters = script::characters(text, run).peekable();
                    while let Some((key, range)) = characters.next() {
                        let start = range.start;
                        tokens.push(Token { term: hash(key) | OF_CHARACTERS, shape: Shape::Character, range });
                        tokens.extend(characters.peek().map(|(next, range)| Token {
                            term: hash((key, *next)) | OF_CHARACTERS,
                            shape: Shape::Pair,
                            range: start..range.end,
                        }));
                    }
                }
            }
        }
        tokens
    }

    /// Its words once more, as `language` stems them. [`Tokenizer::tokens`] takes Latin letters for English.
    pub fn tokens_in(&mut self, language: Language, text: &str) -> Vec<Token> {
        let words = script::runs(text).filter(|(_, run)| language::is_latin(&text[run.clone()]));
        let token = |(_, range): (_, Range<usize>)| Token {
            term: self.stem(&text[range.clone()], Some(language)),
            shape: Shape::Word,
            range,
        };
        words.map(token).collect()
    }

    /// The terms that a word has in texts of each other language. A query is too short to tell its own.
    pub fn other_forms(&mut self, word: &str) -> Vec<Term> {
        let languages = Language::all().filter(|_| language::is_latin(word));
        languages.map(|language| self.stem(word, Some(language))).collect()
    }

    pub fn terms(&mut self, text: &str) -> Vec<Term> {
        self.tokens(text).into_iter().map(|token| token.term).collect()
    }

    /// Its terms without words such as "my" and "would", which are rare in reference texts and so would count
    /// for much. If it has no others, they stay.
    pub fn without_fillers(&mut self, text: &str) -> Vec<Term> {
        static FILLERS: LazyLock<Vec<Term>> = LazyLock::new(|| Tokenizer::default().terms(FILLER_WORDS));
        let (fillers, terms) = self.terms(text).into_iter().partition::<Vec<_>, _>(|term| FILLERS.contains(term));
        if terms.is_empty() { fillers } else { terms }
    }

    /// Those that say what the text is about: no single characters, and no words such as "the".
    pub fn telling(&mut self, text: &str) -> Vec<Token> {
        static COMMON: LazyLock<HashSet<Term>> =
            LazyLock::new(|| Tokenizer::default().terms(COMMON_WORDS).into_iter().collect());
        let mut tokens = self.tokens(text);
        tokens.retain(|token| match token.shape {
            Shape::Word => token.range.len() > 1 && !COMMON.contains(&token.term),
            Shape::Pair => !text[token.range.clone()].contains(|c| COMMON_CHARACTERS.contains(c)),
            Shape::WordPart | Shape::Character => false,
        });
        tokens
    }

    fn stem(&mut self, word: &str, language: Option<Language>) -> Term {
        let known = self.0.entry(language).or_default();
        if let Some(term) = known.get(word) {
            return *term;
        }
        let term = hash((language, language::stem(word, language))) & !OF_CHARACTERS;
        known.insert(word.into(), term);
        term
    }
}

pub fn is_word(term: Term) -> bool {
    term & OF_CHARACTERS == 0
}

/// Each term once and in order, with how often it is there.
pub fn counted(mut terms: Vec<Term>) -> Vec<(Term, usize)> {
    terms.sort_unstable();
    terms.chunk_by(Term::eq).map(|same| (same[0], same.len())).collect()
}

fn word_parts(text: &str, word: Range<usize>) -> Vec<Range<usize>> {
    let is_hump =
        |at: &usize| text.as_bytes()[at - 1].is_ascii_lowercase() && text.as_bytes()[*at].is_ascii_uppercase();
    let humps = Vec::from_iter((word.start + 1..word.end).filter(is_hump));
    if humps.is_empty() || humps.len() > 8 {
        return Vec::new();
    }
    let bounds = [&[word.start], &humps[..], &[word.end]].concat();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn hash(letters: impl Hash) -> Term {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(letters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chinese_is_characters_and_pairs_and_an_identifier_is_also_its_parts() {
        let text = "用PgPool連線池，慢";
        let tokens = Tokenizer::default().tokens(text);
        let spelt = Vec::from_iter(tokens.iter().map(|token| &text[token.range.clone()]));
        assert_eq!(spelt, ["用", "PgPool", "Pg", "Pool", "連", "連線", "線", "線池", "池", "慢"]);
    }

    #[test]
    fn endings_case_width_and_accents_make_no_difference() {
        let mut tokenizer = Tokenizer::default();
        assert_eq!(tokenizer.terms("Retries ＨＴＴＰ cafe\u{301} déjà"), tokenizer.terms("retry http café deja"));
        assert_eq!(tokenizer.terms("сервера ошибками ﾃﾞｰﾀ"), tokenizer.terms("сервер ошибка データ"));
    }

    #[test]
    fn traditional_and_simplified_characters_are_the_same_terms() {
        let mut tokenizer = Tokenizer::default();
        assert_eq!(tokenizer.terms("為什麼資料庫裡跟著變慢"), tokenizer.terms("为什么资料库里跟着变慢"));
    }

    #[test]
    fn thai_is_cut_into_words() {
        let text = "ฐานข้อมูลช้ามาก(db)";
        let tokens = Tokenizer::default().tokens(text);
        let spelt = Vec::from_iter(tokens.iter().map(|token| &text[token.range.clone()]));
        assert_eq!(spelt[spelt.len() - 3..], ["ช้า", "มาก", "db"]);
    }
}
