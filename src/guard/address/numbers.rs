//! Bank accounts and phone numbers.

use std::sync::LazyLock;

use regex::Regex;

use super::keys::Key;
use super::{Kind, Visit};
use crate::util::text::pattern;

const FEWEST_DIGITS: usize = 6;
/// Of a value that is one number, however it is spaced.
const LONGEST_VALUE: usize = 64;
const LONGEST_LIST: usize = 8 << 10;

static IBAN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)\b[a-z]{2}[0-9]{2}(?:[a-z0-9]{11,30}|(?:[ -][a-z0-9]{4}){2,7}(?:[ -][a-z0-9]{1,3})?)\b")
});
/// With a country code, or as North America writes one.
static PHONE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)\+[1-9](?:[ .()-]{0,2}[0-9]){7,15}|(?:\b1[ .-])?(?:\([2-9][0-9]{2}\) ?|\b[2-9][0-9]{2}[ .-])[0-9]{3}[ .-][0-9]{4}\b",
    )
});

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[0-9]{4}[./-][0-9]{1,2}[./-][0-9]{1,2}\b|[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{4}|1[0-9]{9}(?:[0-9]{3})?$)",
    )
});

pub fn find(text: &str, key: Key<'_>, found: &mut Visit<'_>) {
    let digits_in = |block: &[u8]| usize::from(block.iter().map(|byte| u8::from(byte.is_ascii_digit())).sum::<u8>());
    // In blocks, which compiles to vector instructions.
    if text.as_bytes().chunks(128).map(digits_in).sum::<usize>() < FEWEST_DIGITS {
        return;
    }
    if let Some((kind, name)) =
        Some(text.trim()).filter(|value| value.len() <= LONGEST_VALUE).and_then(|value| whole(value, key))
    {
        return found(kind, name, 0..text.len());
    }
    if text.len() <= LONGEST_LIST && text.contains([',', ';', 'x']) && (key.names_phone() || key.may_name_phone()) {
        // Several numbers, or one with an extension.
        let parts = text.split([',', ';', 'x']).filter_map(|part| whole(part.trim().trim_end_matches([' ', 'e']), key));
        parts.for_each(|(kind, name)| found(kind, name, 0..0));
    }
    for written in IBAN.find_iter(text) {
        // Groups of four can run on into the sentence.
        let starts = || std::iter::successors(Some(written.as_str()), |all| Some(all.rsplit_once([' ', '-'])?.0));
        let is_valid = |start: &&str| iban(start).is_some_and(|account| has_valid_checksum(&account));
        if let Some(start) = starts().find(is_valid).or_else(|| starts().find(|start| iban(start).is_some())) {
            found(Kind::Account, compact(start), written.start()..written.start() + start.len());
        }
    }
    for written in PHONE.find_iter(text) {
        let before = &text[..written.start()];
        let is_a_part = before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '-')
            || before.ends_with('.') && !written.as_str().starts_with('+')
            || text[written.end()..].starts_with(|c: char| c.is_ascii_alphanumeric());
        if let Some(number) = phone(written.as_str()).filter(|_| !is_a_part) {
            found(Kind::Phone, number, written.range());
        }
    }
}

/// A national number looks like any other, so only its field's name shows what it is.
fn whole(value: &str, key: Key<'_>) -> Option<(Kind, String)> {
    let dialled = ["tel:", "sms:"].iter().find_map(|scheme| value.strip_prefix(scheme));
    let is_time = || value.len() < 9 || DATE.is_match(value);
    if let Some(account) = iban(value) {
        Some((Kind::Account, account))
    } else if let Some(number) = phone(dialled.unwrap_or(value))
        && (dialled.is_some() || key.names_phone() || key.may_name_phone() && !is_time() && !key.names_account())
    {
        Some((Kind::Phone, number))
    } else {
        let is_one = value.chars().all(|c| c.is_ascii_alphanumeric() || " -./".contains(c));
        (is_one && key.names_account()).then(|| (Kind::Account, compact(value)))
    }
}

/// A wrong checksum is let pass for one that ends in digits: the guard must not be stricter than the bank.
fn iban(written: &str) -> Option<String> {
    let account = compact(written);
    let [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', _, _, _, _, rest @ ..] = account.as_bytes() else {
        return None;
    };
    let is_shaped =
        (7..=26).contains(&rest.len()) && written.chars().all(|c| c.is_ascii_alphanumeric() || " -.".contains(c));
    let has_country = tld::exist(&account[..2].to_ascii_lowercase());
    let is_hash = || account.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_shaped && has_country && (rest.iter().all(u8::is_ascii_digit) || has_valid_checksum(&account) && !is_hash()))
        .then_some(account)
}

/// ISO 13616.
fn has_valid_checksum(account: &str) -> bool {
    let values = account.chars().skip(4).chain(account.chars().take(4)).filter_map(|c| c.to_digit(36));
    values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}

/// As in E.164, where the country can be told.
fn phone(written: &str) -> Option<String> {
    let digits = compact(&written.replace("(0)", ""));
    let is_decimal = written.matches('.').count() == 1 && !written.contains([' ', '-']);
    if is_decimal
        || !(7..=17).contains(&digits.len())
        || !written.chars().all(|c| c.is_ascii_digit() || "+ .()/-".contains(c))
    {
        return None;
    }
    Some(match digits.strip_prefix("00") {
        Some(international) => format!("+{international}"),
        None if written.starts_with('+') || digits.len() > 10 && !digits.starts_with('0') => format!("+{digits}"),
        None if digits.len() == 10 && !digits.starts_with(['0', '1']) => format!("+1{digits}"),
        None => digits,
    })
}

fn compact(written: &str) -> String {
    written.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_uppercase()).collect()
}
