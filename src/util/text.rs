//! Someone else's text: read from bytes, compared, and made safe to show.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::{Captures, Regex};

/// One character that draws nothing or reorders its neighbours, apart from the plain space.
pub static INVISIBLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}--[ ]]"));

#[expect(clippy::expect_used, reason = "each is a tested constant")]
pub fn pattern(literal: &str) -> Regex {
    Regex::new(literal).expect("invalid pattern")
}

/// Keeps an upstream's or a client's text from driving the terminal, or hiding from its reader.
pub fn printable(text: &str) -> String {
    INVISIBLE.replace_all(text, |found: &Captures<'_>| found[0].escape_default().to_string()).into_owned()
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
