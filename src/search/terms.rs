//! A text as the terms that it is searched by: stemmed words, and CJK characters singly and in pairs.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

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
pub struct Tokenizer(HashMap<String, Term>);

impl Tokenizer {
    /// In the order of their starts.
    pub fn tokens(&mut self, text: &str) -> Vec<Token> {
        let (mut tokens, mut chars) = (Vec::new(), text.char_indices().peekable());
        let is_letter = |c: char| !is_cjk(c) && (c.is_alphanumeric() || !c.is_ascii() && is_combining_mark(c));
        while let Some((start, c)) = chars.next() {
            let mut end = start + c.len_utf8();
            if is_cjk(c) {
                let pair = chars
                    .peek()
                    .filter(|(_, next)| is_cjk(*next))
                    .map(|(_, next)| (Shape::Pair, end + next.len_utf8()));
                for (shape, end) in [(Shape::Character, end)].into_iter().chain(pair) {
                    tokens.push(Token { term: hash(&text[start..end]), shape, range: start..end });
                }
            } else if is_letter(c) {
                while let Some((at, c)) = chars.next_if(|(_, c)| is_letter(*c)) {
                    end = at + c.len_utf8();
                }
                let ranges = [(Shape::Word, start..end)].into_iter().chain(word_parts(text, start..end));
                tokens.extend(ranges.map(|(shape, range)| Token {
                    term: self.stem(&text[range.clone()]),
                    shape,
                    range,
                }));
            }
        }
        tokens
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

    fn stem(&mut self, word: &str) -> Term {
        if let Some(known) = self.0.get(word) {
            return *known;
        }
        // Without width, case or a Latin letter's accents.
        let plain: String =
            word.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).flat_map(char::to_lowercase).collect();
        let term =
            if plain.len() > 40 { hash(&plain) } else { hash(&Stemmer::create(Algorithm::English).stem(&plain)) };
        self.0.insert(word.into(), term);
        term
    }
}

/// Each term once and in order, with how often it is there.
pub fn counted(mut terms: Vec<Term>) -> Vec<(Term, usize)> {
    terms.sort_unstable();
    terms.chunk_by(Term::eq).map(|same| (same[0], same.len())).collect()
}

fn word_parts(text: &str, word: Range<usize>) -> Vec<(Shape, Range<usize>)> {
    let is_hump =
        |at: &usize| text.as_bytes()[at - 1].is_ascii_lowercase() && text.as_bytes()[*at].is_ascii_uppercase();
    let humps = Vec::from_iter((word.start + 1..word.end).filter(is_hump));
    if humps.is_empty() || humps.len() > 8 {
        return Vec::new();
    }
    let bounds = [&[word.start], &humps[..], &[word.end]].concat();
    bounds.windows(2).map(|pair| (Shape::WordPart, pair[0]..pair[1])).collect()
}

fn hash(letters: &str) -> Term {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(letters)
}

/// Han, kana and hangul.
pub fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{3096}' | '\u{30a1}'..='\u{30fa}' | 'ー' | '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7a3}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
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
    }
}
