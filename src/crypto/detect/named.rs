//! A secret of no known format, which shows by the name that it is given and by looking random.

use std::ops::Range;

use super::{SHORTEST, Secret};

const ENDINGS: &str = "accesskey accountkey apikey apikeys appkey authkey authorization connectionstring cookie cookies \
    credential credentials encryptionkey masterkey passphrase passwd password passwords privatekey pwd secret \
    secretkey secrets signingkey subscriptionkey token";
/// Tokens that only mark a place in a list, or a request.
const MARKS: &str = "continuationtoken idempotencytoken nexttoken pagetoken paginationtoken progresstoken synctoken";
const SCHEMES: [&str; 3] = ["basic", "bearer", "token"];
const LONGEST_NAME: usize = 48;
/// Of the `=` and `:` in one run, so many are tried as the end of a name.
const MAX_TRIES: usize = 3;

pub fn is_secret_name(name: &str) -> bool {
    let letters = String::from_iter(name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()));
    let ends_with = |endings: &str| endings.split(' ').any(|ending| letters.ends_with(ending));
    ends_with(ENDINGS) && !ends_with(MARKS)
}

pub(super) fn find(text: &str, run: Range<usize>, key: &str) -> Option<Secret> {
    let end = run.start + text[run.clone()].trim_end_matches(['.', ':']).len();
    let after_signs = text[run.start..end].match_indices(['=', ':']).map(|(at, _)| run.start + at + 1);
    [run.start].into_iter().chain(after_signs.take(MAX_TRIES)).find_map(|start| {
        let is_secret = looks_random(&text[start..end]) && !text[end..].starts_with('(');
        let is_named =
            || if start == 0 && end == text.len() { is_secret_name(key) } else { ends_in_name(&text[..start]) };
        (is_secret && is_named()).then_some(Secret { range: start..end, kind: "named secret" })
    })
}

/// As in `"api_key": "`, `TOKEN=`, `<password>`, `--secret ` and `Bearer `.
fn ends_in_name(before: &str) -> bool {
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(2 * LONGEST_NAME))..];
    let named = before.trim_end_matches([' ', '\t', '"', '\'', '`', '\\', ']', '*', '=', ':', '>']);
    let name = &named[named.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c)).len()..];
    let is_variable = ["_KEY", "_PASS"].iter().any(|end| name.ends_with(end)) && !name.contains("PUBLI");
    match before[named.len()..].contains(['=', ':', '>']) || name.starts_with("--") {
        true => is_secret_name(name) || is_variable,
        false => SCHEMES.iter().any(|scheme| scheme.eq_ignore_ascii_case(name)),
    }
}

/// A key changes between digits and letters, or small and capital ones, far more often than a name does.
fn looks_random(value: &str) -> bool {
    let value = value.trim_end_matches('=');
    let changes = |[one, next]: &&[u8; 2]| {
        one.is_ascii_digit() && next.is_ascii_alphabetic()
            || one.is_ascii_alphabetic() && next.is_ascii_digit()
            || one.is_ascii_lowercase() && next.is_ascii_uppercase()
    };
    value.len() >= SHORTEST
        && value.bytes().any(|byte| byte.is_ascii_digit())
        && !value.contains([':', '='])
        && value.as_bytes().array_windows().filter(changes).count() >= (value.len() / 6).max(4)
}
