//! Someone else's text: read from bytes, compared, and made safe to show.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::{Match, Regex};

/// One character that draws nothing or reorders its neighbours, apart from the plain space.
pub static INVISIBLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}--[ ]]"));

/// One emoji with its joiners and selectors (UTS #51). Tags can spell any text, so only the three flags count.
pub const EMOJI: &str = r"(?x:
    \u{1F3F4}\u{E0067}\u{E0062}(?:\u{E0065}\u{E006E}\u{E0067}|\u{E0073}\u{E0063}\u{E0074}|\u{E0077}\u{E006C}\u{E0073})\u{E007F}
    | [0-9\#*]\u{FE0F}\u{20E3}
    | \p{Extended_Pictographic}[\u{FE0F}\p{Emoji_Modifier}]?(?:\u{200D}\p{Extended_Pictographic}[\u{FE0F}\p{Emoji_Modifier}]?){0,3}
)";

/// Each [`INVISIBLE`] character that is not a part of an emoji.
pub fn invisible(text: &str) -> impl Iterator<Item = Match<'_>> {
    static EITHER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{EMOJI}|{}", INVISIBLE.as_str())));
    let is_one = |found: &Match<'_>| found.as_str().chars().count() == 1 && INVISIBLE.is_match(found.as_str());
    // Most text is plain, and then the larger pattern is never built.
    INVISIBLE.is_match(text).then(|| EITHER.find_iter(text)).into_iter().flatten().filter(is_one)
}

#[expect(clippy::expect_used, reason = "each is a tested constant")]
pub fn pattern(literal: &str) -> Regex {
    Regex::new(literal).expect("invalid pattern")
}

/// Keeps an upstream's or a client's text from driving the terminal, or hiding from its reader.
pub fn printable(text: &str) -> String {
    let (mut shown, mut from) = (String::with_capacity(text.len()), 0);
    for found in invisible(text) {
        shown += &text[from..found.start()];
        shown.extend(found.as_str().escape_default());
        from = found.end();
    }
    shown + &text[from..]
}

/// The form in which names that match in any letter case are compared.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The one that a person names with `--encoding`, or else UTF-8.
pub fn encoding(label: Option<&str>) -> Result<&'static Encoding, String> {
    let Some(label) = label else { return Ok(UTF_8) };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| format!("There is no encoding {label:?}. Try big5, gbk or windows-1252."))
}

/// A file's text. Its byte-order mark wins over `encoding`.
pub fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String, String> {
    let (text, used, is_malformed) = encoding.decode(bytes);
    match text.find('\u{fffd}').filter(|_| is_malformed).or(text.find('\0')) {
        Some(at) => Err(format!(
            "Line {} has a NUL, or bytes that are not {} text. If the file has another encoding, such as big5, gbk or \
             windows-1252, name it with `--encoding`.",
            text[..at].matches('\n').count() + 1,
            used.name(),
        )),
        None => Ok(text.into_owned()),
    }
}

pub fn one_line(text: &str) -> String {
    Vec::from_iter(text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty())).join(" ")
}

/// At most about `bytes` of it, which is a like amount to read in any script.
pub fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(bytes)];
    let whole_words = start.rfind(' ').filter(|at| *at > bytes * 3 / 4).map_or(start, |at| &start[..at]);
    format!("{}…", whole_words.trim_end())
}
