//! Cuts identifiers and prose into lowercase words, within fixed bounds.

use heck::ToSnakeCase;

use super::lexicon::PHRASES;

/// Far more than any real name.
const IDENTIFIER_CHARS: usize = 512;
/// What a tool does is said first; the rest of a long description is examples.
const PROSE_CHARS: usize = 4000;

/// The words of a name in any style: snake, camel, kebab, dotted or spaced.
pub fn of_identifier(identifier: &str) -> Vec<String> {
    let snake = head(identifier, IDENTIFIER_CHARS).to_snake_case();
    join_phrases(snake.split(|c: char| !c.is_alphabetic()))
}

/// The sentences of a text. A comma or slash is kept as the word `,`, the end of a label as `:`,
/// and an identifier stays one word, so that "see delete_item" holds no verb of loss.
pub fn of_prose(text: &str) -> Vec<Vec<String>> {
    head(text, PROSE_CHARS)
        .to_lowercase()
        .replace('’', "'")
        .replace("n't", " not")
        .replace([',', '/'], " , ")
        .replace([':', '|', ']', '—'], " : ")
        .replace(". ", ";")
        .replace("\n\n", ";")
        .replace(".\n", ";")
        .replace("\n-", ";")
        .split([';', '!', '?'])
        .map(|sentence| join_phrases(sentence.split(|c| !is_word_char(c))))
        .filter(|sentence| !sentence.is_empty())
        .collect()
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | ',' | ':')
}

/// The first characters of a text.
pub fn head(text: &str, chars: usize) -> &str {
    let end = text.char_indices().nth(chars).map(|(at, _)| at);
    end.and_then(|end| text.get(..end)).unwrap_or(text)
}

fn join_phrases<'a>(parts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for part in parts.filter(|part| !part.is_empty()) {
        if let Some(last) = words.last_mut()
            && let Some(joined) = phrase(last, part)
        {
            joined.clone_into(last);
        } else {
            words.push(part.to_owned());
        }
    }
    words
}

fn phrase(first: &str, second: &str) -> Option<&'static str> {
    PHRASES
        .iter()
        .find(|(pair, _)| pair.strip_prefix(first).and_then(|rest| rest.strip_prefix(' ')) == Some(second))
        .map(|&(_, joined)| joined)
}
