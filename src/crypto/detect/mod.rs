//! Finds keys, tokens and private keys in text, in time that is linear in its length.
//!
//! The guard changes what a caller gets, so [`secrets_in`] takes only what is surely a secret. [`masked`] is for what
//! Postern keeps, and also takes what may be one.

mod formats;
mod named;
mod redact;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

pub use named::is_secret_name;
pub use redact::masked;

use crate::util::text::pattern;

pub const MASK: &str = "[redacted]";
/// Of a token. Only runs of at least so many of a token's characters are looked at.
const SHORTEST: usize = 16;

static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(&private_key()));
static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"://[A-Za-z0-9._%+-]*:([[:graph:]--/?#"'`\\]+)@[[:alnum:]\[]"#));
/// It only stands for a password.
static NO_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)\A(?:[<{\[*.]|\$[{(]|(?-i:\$[A-Z_]+\z)|%s\z|%\(|x+\z|(?:your|my|the)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token|key)\z)",
    )
});

pub struct Secret {
    pub range: Range<usize>,
    pub kind: &'static str,
}

/// In order, and apart. `key` is the name of the field whose value the text is.
pub fn secrets_in(text: &str, key: &str) -> Vec<Secret> {
    let mut found = Vec::new();
    if text.len() < SHORTEST {
        return found;
    }
    for key in PRIVATE_KEY.find_iter(text) {
        // A first line alone is only talk of a key.
        let parts = (key.len() > 64).then(|| key.range()).into_iter().chain(lines_of_key(text, key.range()));
        found.extend(parts.map(|range| Secret { range, kind: "private key" }));
    }
    found.extend(named::passwords(text, key));
    let passwords = URL_PASSWORD.captures_iter(text).filter_map(|url| url.get(1));
    let passwords = passwords.filter(|password| !NO_PASSWORD.is_match(password.as_str()));
    found.extend(passwords.map(|password| Secret { range: password.range(), kind: "password in a URL" }));
    for run in runs(text.as_bytes()) {
        let before = found.len();
        formats::find(text, run.clone(), &mut found);
        if found.len() == before {
            found.extend(named::find(text, run, key));
        }
    }
    found.sort_by_key(|secret| secret.range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
    found
}

/// The rest of a key whose lines each start with something else, as in a log or from grep.
fn lines_of_key(text: &str, start: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern("-----(?:BEGIN|END) "));
    static LINE: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9+/]{40,}=*|[A-Za-z0-9+/]{10,}=+"));
    let next = MARKER.find_at(text, start.end).filter(|_| !text[start.clone()].contains("-----END "));
    let end = next.filter(|marker| marker.as_str().contains("END")).map_or(start.end, |marker| marker.start());
    LINE.find_iter(&text[start.end..end]).map(move |line| start.end + line.start()..start.end + line.end())
}

/// Prose has a space every few bytes, so most of it is skipped unread.
fn runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const IS_IN_TOKEN: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'+' | b'/' | b'=' | b'.' | b'~' | b':');
            byte += 1;
        }
        table
    };
    let (is_other, mut start) = (|byte: &u8| !IS_IN_TOKEN[usize::from(*byte)], 0);
    std::iter::from_fn(move || {
        while let Some(other) = text.get(start..start + SHORTEST)?.iter().rposition(is_other) {
            start += other + 1;
        }
        let end = text[start..].iter().position(is_other).map_or(text.len(), |length| start + length);
        // In JSON within a text, or in a log, a line break is written `\n`.
        let is_escape = start > 0 && text[start - 1] == b'\\' && b"nrt".contains(&text[start]);
        Some(std::mem::replace(&mut start, end) + usize::from(is_escape)..end)
    })
}

/// Takes only what a key consists of, so that its first and last lines cannot hide other text from the audit.
fn private_key() -> String {
    // Line breaks, and the quotes, indents or line numbers around them.
    let gap = r"(?:\\[nr]|[[:ascii:]--[:alpha:]]|→)*";
    let header = "(?:Proc-Type|DEK-Info): [A-Z0-9,-]+|(?:Version|Comment): [[:alnum:] .:/()-]+";
    let base64 = "[A-Za-z0-9+/=]";
    // A key that was pasted in part has no last line.
    let end = format!("(?:{gap}{base64}+)?(?:{gap}={base64}{{4}})?{gap}-----END [A-Z ]*-----");
    format!("(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:{gap}(?:{header}|{base64}{{16,}}))*(?:{end})?)")
}
