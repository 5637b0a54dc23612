//! Which alphabet a text is mostly in. A query shares hardly a keyword with a text in another.

use whatlang::Script::{Hiragana, Katakana, Latin, Mandarin};

use super::script::{Script, runs};

/// In bytes, of the start of a text.
const SAMPLE: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alphabet(Option<whatlang::Script>);

impl Alphabet {
    /// It goes by words, since a few Latin names have more letters than a sentence in Chinese.
    pub fn of(text: &str) -> Alphabet {
        let (text, mut counts) = (&text[..text.floor_char_boundary(SAMPLE)], Vec::new());
        for (script, run) in runs(text) {
            let run = &text[run];
            let Some(alphabet) = alphabet_of(run) else { continue };
            let words = match script {
                Script::Spaced => 1,
                Script::WithDictionary => run.chars().count().div_ceil(4),
                Script::Unspaced => run.chars().count().div_ceil(2),
            };
            match counts.iter_mut().find(|(known, _)| *known == alphabet) {
                Some((_, count)) => *count += words,
                None => counts.push((alphabet, words)),
            }
        }
        Alphabet(counts.into_iter().max_by_key(|(_, count)| *count).map(|(alphabet, _)| alphabet))
    }

    /// A text without letters is foreign to none.
    pub fn is_foreign_to(self, other: Alphabet) -> bool {
        self.0.zip(other.0).is_some_and(|(own, other)| own != other)
    }
}

fn alphabet_of(run: &str) -> Option<whatlang::Script> {
    if run.is_ascii() {
        return run.contains(char::is_alphabetic).then_some(Latin);
    }
    // Japanese mixes all three.
    whatlang::detect_script(run).map(|script| if matches!(script, Hiragana | Katakana) { Mandarin } else { script })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_in_the_alphabet_of_most_of_its_words() {
        let is_foreign = |one, other| Alphabet::of(one).is_foreign_to(Alphabet::of(other));
        for other in ["列出 PostgreSQL 的所有資料表", "список таблиц PostgreSQL", "표 목록", "แสดงตาราง"]
        {
            assert!(is_foreign("list the tables", other), "{other}");
        }
        for (one, other) in [("list 表 tables", "Größe ändern"), ("テーブル", "一覧表示"), ("404", "資料表"), ("", "a")]
        {
            assert!(!is_foreign(one, other), "{one}");
        }
        assert!(is_foreign("표 목록", "資料表"));
    }
}
