//! Checks that text is a JSON object (RFC 8259). serde_json accepts the same texts, and words the errors. But
//! it stops at every escape, which would make it the largest cost of forwarding a long string.

use std::ops::Range;

use super::BLOCK;

/// Where each key, with its quotes, and its value lie. `None` unless all of `json` is one valid object.
pub fn parse_object(json: &str) -> Option<Vec<[Range<usize>; 2]>> {
    let at = |rest: &[u8]| json.len() - rest.len();
    let (mut members, mut rest) = (Vec::new(), skip_spaces(skip_spaces(json.as_bytes()).strip_prefix(b"{")?));
    while !rest.starts_with(b"}") {
        let key = if members.is_empty() { rest } else { skip_spaces(rest.strip_prefix(b",")?) };
        let after_key = skip_string(key.strip_prefix(b"\"")?)?;
        let value = skip_spaces(skip_spaces(after_key).strip_prefix(b":")?);
        let after_value = skip_value(value)?;
        members.push([at(key)..at(after_key), at(value)..at(after_value)]);
        rest = skip_spaces(after_value);
    }
    skip_spaces(&rest[1..]).is_empty().then_some(members)
}

/// Each of these gives what follows the part that it names, or `None` if that part is malformed.
fn skip_value(mut rest: &[u8]) -> Option<&[u8]> {
    // The closing bracket of each open container.
    let mut open = Vec::new();
    loop {
        rest = match skip_spaces(rest) {
            [bracket @ (b'{' | b'['), inner @ ..] => {
                let close = if *bracket == b'{' { b'}' } else { b']' };
                match skip_spaces(inner).strip_prefix(&[close]) {
                    Some(after_empty) => after_empty,
                    None => {
                        open.push(close);
                        rest = if close == b'}' { skip_key(inner)? } else { inner };
                        continue;
                    }
                }
            }
            [b'"', inner @ ..] => skip_string(inner)?,
            [b't', b'r', b'u', b'e', rest @ ..]
            | [b'f', b'a', b'l', b's', b'e', rest @ ..]
            | [b'n', b'u', b'l', b'l', rest @ ..] => rest,
            number => skip_number(number)?,
        };
        // A value has ended. Containers may end with it, and then a comma leads to the next.
        rest = loop {
            let Some(close) = open.last() else { return Some(rest) };
            match skip_spaces(rest) {
                [b',', next @ ..] => break if *close == b'}' { skip_key(next)? } else { next },
                [bracket, after @ ..] if bracket == close => rest = after,
                _ => return None,
            }
            open.pop();
        };
    }
}

/// With its colon.
fn skip_key(text: &[u8]) -> Option<&[u8]> {
    skip_spaces(skip_string(skip_spaces(text).strip_prefix(b"\"")?)?).strip_prefix(b":")
}

fn skip_spaces(mut rest: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r' | b'\n', after @ ..] = rest {
        rest = after;
    }
    rest
}

fn skip_number(text: &[u8]) -> Option<&[u8]> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut rest = unsigned.strip_prefix(b"0").or_else(|| skip_digits(unsigned))?;
    if let [b'.', fraction @ ..] = rest {
        rest = skip_digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => skip_digits(exponent),
        _ => Some(rest),
    }
}

/// One at least.
fn skip_digits(text: &[u8]) -> Option<&[u8]> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| &text[count..])
}

/// From after its opening quote. A block goes byte by byte only if it is the first, or is not ordinary.
fn skip_string(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        let after_block = rest.len().saturating_sub(BLOCK);
        while rest.len() >= after_block {
            rest = match rest {
                [b'"', after @ ..] => return Some(after),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', after @ ..] => after,
                [b'\\', b'u', after @ ..] => {
                    after.split_first_chunk::<4>().filter(|(code, _)| code.iter().all(u8::is_ascii_hexdigit))?.1
                }
                [] | [b'\\' | ..b' ', ..] => return None,
                [_, after @ ..] => after,
            };
        }
        while let Some(block) = rest.first_chunk().filter(|block| is_ordinary(block)) {
            rest = &rest[BLOCK + usize::from(block[BLOCK - 1] == b'\\')..];
        }
    }
}

/// Whether a block has no control character, no closing quote, and only the escapes of prose. It is given with
/// the byte after it. With no branch, this compiles to vector instructions.
fn is_ordinary(bytes: &[u8; BLOCK + 1]) -> bool {
    let is_odd = |at: usize| {
        let (byte, next) = (bytes[at], bytes[at + 1]);
        let is_usual_escape = (next == b'"') | (next == b'n') | (next == b'r') | (next == b't');
        (byte < b' ') | ((byte == b'\\') & !is_usual_escape) | ((byte != b'\\') & (next == b'"'))
    };
    bytes[0] != b'"' && (0..BLOCK).fold(0, |found, at| found | u8::from(is_odd(at))) == 0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde::de::IgnoredAny;

    use super::*;

    /// Both as it is, and as a member's value.
    fn assert_judged_as_by_serde(text: &str) {
        for text in [text, &format!("{{\"k\":{text}}}")] {
            let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok();
            let expected = super::super::members(text).filter(|_| is_json).map(Vec::from_iter);
            assert_eq!(parse_object(text), expected, "{text}");
        }
    }

    #[test]
    fn every_short_text_is_judged_as_serde_judges_it() {
        let structure = ["{", "}", "[", "]", ",", "\"k\":", "\"k\"", "1", " "];
        let scalars = ["-", "+", "0", "7", ".", "e", "true", "nul", "l", "\u{c}"];
        for (parts, longest) in [(&structure[..], 6), (&scalars[..], 5)] {
            let mut texts = vec![String::new()];
            for _ in 0..longest {
                texts = texts.iter().flat_map(|text| parts.iter().map(move |part| format!("{text}{part}"))).collect();
                texts.iter().for_each(|text| assert_judged_as_by_serde(text));
            }
        }
    }

    #[test]
    fn an_escape_is_judged_alike_wherever_it_falls_in_a_block() {
        let parts =
            ["", "\\", "\"", "\\\"", "\\\\", "\\n", "\\x", "\\u12aF", "\\u12g4", "\\ud800", "\n", "\u{7f}", "世"];
        for (first, second) in parts.iter().flat_map(|first| parts.map(|second| (first, second))) {
            for before in 0..3 * BLOCK + 3 {
                let text = format!("[\"{}{first}{second}{}\",\"\"]", "a".repeat(before), "n".repeat(2 * BLOCK));
                assert_judged_as_by_serde(&text);
            }
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn long_strings_are_judged_as_serde_judges_them(text in r#"\["(a{1,70}|\\["\\nt]|\\"|","){0,40}[\\"]?"\]"#) {
            assert_judged_as_by_serde(&text);
        }
    }
}
