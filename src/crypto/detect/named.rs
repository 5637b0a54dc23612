//! A secret of no known format, which shows by the name that it is given and by looking random.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{SHORTEST, Secret};
use crate::util::text::pattern;

const ENDINGS: &str = "accesskey accountkey apikey apikeys appkey authkey authorization connectionstring cookie cookies \
    credential credentials encryptionkey masterkey passphrase passwd password passwords privatekey pwd secret \
    secretkey secretkeybase secrets signingkey subscriptionkey token";
/// Tokens that only mark a place in a list, or a request.
const MARKS: &str = "continuationtoken idempotencytoken nexttoken pagetoken paginationtoken progresstoken synctoken";
/// More of those. The audit may as well mask them, but a caller needs them.
const CURSORS: &str = "backwardtoken clienttoken cursortoken deltatoken documenttoken forwardtoken requesttoken \
    resumetoken skiptoken";
const SCHEMES: [&str; 3] = ["basic", "bearer", "token"];
const LONGEST_NAME: usize = 48;
/// Of the `=` and `:` in one run, so many are tried as the end of a name.
const MAX_TRIES: usize = 3;

pub fn is_secret_name(name: &str) -> bool {
    ends_with(name, ENDINGS) && !ends_with(name, MARKS)
}

fn names_key(name: &str) -> bool {
    is_secret_name(name) && !ends_with(name, CURSORS)
}

fn ends_with(name: &str, endings: &str) -> bool {
    let letters = String::from_iter(name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()));
    endings.split(' ').any(|ending| letters.ends_with(ending))
}

pub(super) fn find(text: &str, run: Range<usize>, key: &str) -> Option<Secret> {
    let end = run.start + text[run.clone()].trim_end_matches(['.', ':']).len();
    let after_signs = text[run.start..end].match_indices(['=', ':']).map(|(at, _)| run.start + at + 1);
    [run.start].into_iter().chain(after_signs.take(MAX_TRIES)).find_map(|start| {
        let (before, value, after) = (&text[..start], &text[start..end], &text[end..]);
        let is_whole = || before.trim_end().is_empty() && after.trim_start().is_empty();
        let is_secret = looks_random(value)
            && !after.starts_with('(')
            && if is_whole() { names_key(key) } else { ends_in_name(before) };
        is_secret.then_some(Secret { range: start..end, kind: "named secret" })
    })
}

/// A password may have any sign in it, so it ends only at a quote or a space.
pub(super) fn passwords(text: &str, key: &str) -> Vec<Secret> {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?-u)(?:[pP]ass(?:word|wd|phrase)|PASS(?:WORD|WD|PHRASE))\\?["']? ?[:=] ?\\?["']?([[:graph:]--"'`\\&]{16,128})"#,
        )
    });
    let is_whole =
        text.len() <= 128 && !text.contains(char::is_whitespace) && ends_with(key, "passphrase passwd password");
    let given = PASSWORD.captures_iter(text).filter_map(|found| Some(found.get(1)?.range()));
    let is_one = |range: &Range<usize>| {
        let value = &text[range.clone()];
        value.contains(['!', '#', '$', '%', '*', '@', '^'])
            && !value.starts_with(['$', '<', '{'])
            && !value.contains("://")
            && changes_often(value)
    };
    given
        .chain(is_whole.then_some(0..text.len()))
        .filter(is_one)
        .map(|range| Secret { range, kind: "password" })
        .collect()
}

/// As in `"api_key": "`, `API key: `, `token: str = "`, `<password>`, `--secret ` and `Bearer `.
fn ends_in_name(before: &str) -> bool {
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(2 * LONGEST_NAME))..];
    let (rest, name, signs) = last_word(before);
    let (_, earlier, earlier_signs) = last_word(rest);
    let is_named = |name: &str| {
        names_key(name) || ["_KEY", "_PASS"].iter().any(|end| name.ends_with(end)) && !name.contains("PUBLI")
    };
    // It stands after that name's value, and is not it.
    if signs.contains([',', '\n']) {
        return false;
    }
    if !signs.contains(['=', ':', '>']) && !name.starts_with("--") {
        return SCHEMES.iter().any(|scheme| scheme.eq_ignore_ascii_case(name));
    }
    let is_type = signs.contains('=')
        && earlier_signs.starts_with(':')
        && ["str", "string"].iter().any(|own| own.eq_ignore_ascii_case(name));
    let is_pair = name.eq_ignore_ascii_case("value");
    is_named(name)
        || (is_type || is_pair) && is_named(earlier)
        || earlier_signs == " " && names_key(&[earlier, name].concat()) && !ends_with(name, "token")
}

/// What stands before it, the word, and the signs after it.
fn last_word(text: &str) -> (&str, &str, &str) {
    let named = text.trim_end_matches([' ', '\t', '\n', '"', '\'', '`', '\\', '[', ']', '*', '&', ',', '=', ':', '>']);
    let rest = named.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
    (rest, &named[rest.len()..], &text[named.len()..])
}

fn looks_random(value: &str) -> bool {
    let value = value.trim_end_matches('=');
    // As in `uploads/2024/a1b2c3d4.png` and `my-app-tls-7d9f8b6c5d`.
    let in_words = || {
        let words = value
            .split(['-', '_', '.', '/'])
            .filter(|part| part.len() > 1 && part.bytes().all(|byte| byte.is_ascii_lowercase()));
        words.map(str::len).sum::<usize>()
    };
    value.len() >= SHORTEST
        && !value.contains([':', '='])
        && !(value.starts_with("0x") && value.len() == 42)
        && changes_often(value)
        && in_words() * 4 < value.len()
}

/// A key changes between digits and letters, or small and capital ones, far more often than a name does.
fn changes_often(value: &str) -> bool {
    let changes = |[one, next]: &&[u8; 2]| {
        one.is_ascii_digit() && next.is_ascii_alphabetic()
            || one.is_ascii_alphabetic() && next.is_ascii_digit()
            || one.is_ascii_lowercase() && next.is_ascii_uppercase()
    };
    value.bytes().any(|byte| byte.is_ascii_digit())
        && value.as_bytes().array_windows().filter(changes).count() >= (value.len() / 6).max(4)
}
