//! Where a text's words and characters are, also in scripts that have no spaces.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use hanconv::RawDictionary;
use icu_segmenter::WordSegmenter;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

#[derive(Clone, Copy, PartialEq)]
pub enum Script {
    Spaced,
    /// Thai, Lao, Burmese and Khmer, whose letters say little alone.
    WithDictionary,
    /// Han, kana, hangul, and the rarer scripts without spaces.
    Unspaced,
}

impl Script {
    /// `None` for what is no letter or digit.
    fn of(c: char) -> Option<Script> {
        c.is_alphanumeric().then_some(match c {
            '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Script::WithDictionary,
            // Tai Le and New Tai Lue; Buginese and Tai Tham; Balinese; Yi; Javanese; Tai Viet.
            '\u{1950}'..='\u{19df}' | '\u{1a00}'..='\u{1aaf}' | '\u{1b00}'..='\u{1b7f}' => Script::Unspaced,
            '\u{a000}'..='\u{a48f}' | '\u{a980}'..='\u{a9df}' | '\u{aa80}'..='\u{aadf}' => Script::Unspaced,
            '々' | '\u{3041}'..='\u{312f}' | '\u{ff66}'..='\u{ff9f}' | '\u{ac00}'..='\u{d7a3}' => Script::Unspaced,
            '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}' => Script::Unspaced,
            _ => Script::Spaced,
        })
    }
}

/// It belongs to the letter before it.
fn is_mark(c: char) -> bool {
    !c.is_ascii() && (is_combining_mark(c) || matches!(c, 'ﾞ' | 'ﾟ'))
}

/// Each stretch of letters of one kind of script.
pub fn runs(text: &str) -> impl Iterator<Item = (Script, Range<usize>)> {
    let mut chars = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (script, start) = chars.find_map(|(at, c)| Some((Script::of(c)?, at)))?;
        while chars.next_if(|(_, c)| Script::of(*c) == Some(script) || is_mark(*c)).is_some() {}
        Some((script, start..chars.peek().map_or(text.len(), |(at, _)| *at)))
    })
}

/// Of a run of [`Script::WithDictionary`].
pub fn words(text: &str, run: Range<usize>) -> Vec<Range<usize>> {
    let segmenter = WordSegmenter::new_dictionary(Default::default());
    let bounds = Vec::from_iter(segmenter.segment_str(&text[run.clone()]).map(|at| run.start + at));
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Of a run of [`Script::Unspaced`]: each with its marks, and a key that its variants share.
pub fn characters(text: &str, run: Range<usize>) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut chars = text[run.clone()].char_indices().peekable();
    std::iter::from_fn(move || {
        let start = run.start + chars.next()?.0;
        while chars.next_if(|(_, c)| is_mark(*c)).is_some() {}
        let range = start..chars.peek().map_or(run.end, |(at, _)| run.start + at);
        let key = text[range.clone()].nfkc().fold(0, |key: u64, c| key.rotate_left(21) ^ u64::from(simplified(c)));
        Some((key, range))
    })
}

fn simplified(c: char) -> char {
    static SIMPLIFIED: LazyLock<HashMap<char, char>> = LazyLock::new(|| {
        let variants = RawDictionary::TWVariants.inv_iter().chain(RawDictionary::TSCharacters.iter());
        // Twice, since a few simplified characters are themselves variants of others.
        let pair = |(own, _): (&str, _)| own.chars().next().zip(hanconv::tw2s(hanconv::tw2s(own)).chars().next());
        variants.filter_map(pair).collect()
    });
    SIMPLIFIED.get(&c).copied().unwrap_or(c)
}
