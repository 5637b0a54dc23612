//! Walks JSON text that is known to be valid.
//!
//! A parsed `Value` would round long numbers, reorder keys and refuse half a surrogate pair.

mod syntax;
mod writer;

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserializer;
use serde::de::Visitor;
use serde_json::value::RawValue;

pub use syntax::parse_object;
pub use writer::{Writer, indent};

use crate::crypto::sha256;

/// Each holds its exact text, quotes included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Open(&'a str),
    Close(&'a str),
    Key(&'a str),
    String(&'a str),
    /// A number, `true`, `false` or `null`.
    Literal(&'a str),
}

pub fn tokens(json: &str) -> impl Iterator<Item = Token<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let place = next_token(json.as_bytes(), at)?;
        at = place.end;
        let text = json.get(place)?;
        Some(match text.as_bytes().first()? {
            b'{' | b'[' => Token::Open(text),
            b'}' | b']' => Token::Close(text),
            b'"' if json.get(at..)?.trim_ascii_start().starts_with(':') => Token::Key(text),
            b'"' => Token::String(text),
            _ => Token::Literal(text),
        })
    })
}

/// Where each key, with its quotes, and its value lie. `None` unless `json` is an object.
pub fn members(json: &str) -> Option<impl Iterator<Item = [Range<usize>; 2]>> {
    let bytes = json.as_bytes();
    let mut at = next_token(bytes, 0).filter(|open| bytes[open.start] == b'{')?.end;
    Some(std::iter::from_fn(move || {
        let key = next_token(bytes, at).filter(|key| bytes[key.start] == b'"')?;
        let mut last = next_token(bytes, key.end)?;
        let (start, mut depth) = (last.start, 0);
        loop {
            match bytes[last.start] {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                at = last.end;
                return Some([key, start..at]);
            }
            last = next_token(bytes, last.end)?;
        }
    }))
}

/// Never empty.
fn next_token(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let is_between = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':');
    let start = from + bytes.get(from..)?.iter().position(|byte| !is_between(byte))?;
    let rest = &bytes[start..];
    let length = match rest[0] {
        b'{' | b'[' | b'}' | b']' => 1,
        b'"' => string_length(rest)?,
        _ => rest.iter().position(|byte| is_between(byte) || matches!(byte, b'}' | b']')).unwrap_or(rest.len()),
    };
    Some(start..start + length)
}

/// A string ends at the first quote after an even number of backslashes.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut from = 1;
    loop {
        let quote = from + memchr::memchr(b'"', bytes.get(from..)?)?;
        if bytes[..quote].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0 {
            return Some(quote + 1);
        }
        from = quote + 1;
        while bytes.get(from - 2..).and_then(<[u8]>::first_chunk).is_some_and(has_only_escaped_quotes) {
            from += BLOCK;
        }
    }
}

const BLOCK: usize = 64;

/// Whether each quote in a block follows exactly one backslash. It is given with the two bytes before it.
/// With no branch, this compiles to vector instructions, so prose that is full of `\"` is skipped quickly.
fn has_only_escaped_quotes(bytes: &[u8; BLOCK + 2]) -> bool {
    let may_end = |at: usize| (bytes[at + 2] == b'"') & ((bytes[at + 1] != b'\\') | (bytes[at] == b'\\'));
    (0..BLOCK).fold(0, |found, at| found | u8::from(may_end(at))) == 0
}

/// What a JSON string stands for. Half a surrogate pair comes out as U+FFFD.
pub fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(inner.into());
    }
    let text = String::from_utf8(exact_bytes(json)?).unwrap_or_else(|error| {
        // Half a pair is three invalid bytes, of which only the first is 0xED.
        let mark = |invalid: &[u8]| if invalid.starts_with(&[0xed]) { "\u{fffd}" } else { "" };
        error.as_bytes().utf8_chunks().flat_map(|chunk| [chunk.valid(), mark(chunk.invalid())]).collect()
    });
    Some(text.into())
}

/// Unlike [`unquote`], never gives two different strings the same result.
fn exact_bytes(json: &str) -> Option<Vec<u8>> {
    struct Bytes;

    impl Visitor<'_> for Bytes {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }

    serde_json::Deserializer::from_str(json).deserialize_bytes(Bytes).ok()
}

pub fn quote(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// In JSON, a raw line break can only be spacing.
pub fn on_one_line(json: &str) -> Cow<'_, str> {
    without_stalling(json, || match memchr::memchr2(b'\r', b'\n', json.as_bytes()) {
        Some(_) => json.replace(['\r', '\n'], " ").into(),
        None => json.into(),
    })
}

/// The text of each element, if `json` is an array.
pub fn elements(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
}

pub fn array(elements: impl IntoIterator<Item = impl Into<String>>) -> String {
    format!("[{}]", elements.into_iter().map(Into::into).collect::<Vec<String>>().join(","))
}

/// From names and JSON texts.
pub fn object(members: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let mut text = String::from("{");
    for (name, value) in members {
        text.extend([if text.len() > 1 { "," } else { "" }, &quote(name.as_ref()), ":", value.as_ref()]);
    }
    text + "}"
}

/// In place of an object with this key, a `Value` holds whatever JSON the key's string spells.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// Refuses a duplicate or reserved key, which two parsers could read differently, and deep nesting.
pub fn check(json: &str, max_depth: u16) -> Result<(), String> {
    // The keys of all open containers, and where those of each begin.
    let (mut keys, mut open) = (Vec::<Cow<'_, str>>::with_capacity(16), Vec::with_capacity(8));
    for token in tokens(json) {
        match token {
            Token::Open(_) if open.len() >= max_depth.into() => {
                return Err(format!("the JSON is nested deeper than the limit of {max_depth}"));
            }
            Token::Open(_) => open.push(keys.len()),
            Token::Close(_) => {
                let first = open.pop().unwrap_or(0);
                keys[first..].sort_unstable();
                if let Some([key, _]) = keys[first..].array_windows::<2>().find(|[a, b]| a == b) {
                    return Err(format!("the JSON has a duplicate key: {:.80}", quote(key)));
                }
                keys.truncate(first);
            }
            Token::Key(key) => match unquote(key).unwrap_or(key.into()) {
                name if name == RESERVED_KEY => return Err(format!("the JSON has a reserved key: {RESERVED_KEY}")),
                name => keys.push(name),
            },
            Token::String(_) | Token::Literal(_) => {}
        }
    }
    Ok(())
}

/// Does work on `json`, first handing this thread's other tasks over if it could take a while.
pub fn without_stalling<T>(json: &str, work: impl FnOnce() -> T) -> T {
    if json.len() > 256 << 10 { tokio::task::block_in_place(work) } else { work() }
}

/// A hash that ignores key order, spacing and escapes, and nothing else: `1.0` is not `1`.
pub fn fingerprint(json: &str) -> String {
    // The hashes of each open container's keys and values, under one for the whole text.
    let mut open: Vec<Vec<[u8; 32]>> = vec![Vec::new()];
    for token in tokens(json) {
        let (kind, content) = match token {
            Token::Open(_) => {
                open.push(Vec::new());
                continue;
            }
            Token::Close(bracket) => {
                let mut parts = open.pop().unwrap_or_default();
                if bracket == "}" {
                    parts.as_chunks_mut::<2>().0.sort_unstable();
                }
                (bracket, parts.concat())
            }
            Token::Key(text) | Token::String(text) => ("\"", exact_bytes(text).unwrap_or_else(|| text.into())),
            Token::Literal(text) => ("=", text.into()),
        };
        if let Some(parts) = open.last_mut() {
            parts.push(sha256([kind.as_bytes(), &content].concat()));
        }
    }
    hex::encode(open.concat().concat())
}

/// With `mask` wherever a string has `text`, however it is escaped.
pub fn without_text(json: &str, text: &str, mask: &str) -> String {
    let mut writer = Writer::with_capacity(json.len());
    let hidden = |quoted: &str| {
        unquote(quoted).filter(|plain| plain.contains(text)).map(|plain| quote(&plain.replace(text, mask)))
    };
    for token in tokens(json) {
        match token {
            Token::String(quoted) if let Some(hidden) = hidden(quoted) => writer.push(Token::String(&hidden)),
            Token::Key(quoted) if let Some(hidden) = hidden(quoted) => writer.push(Token::Key(&hidden)),
            other => writer.push(other),
        }
    }
    writer.finish()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::Value;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let text = r#"["\\:,{}\[\] a\n世😀]{0,6}"#;
        let leaf = prop_oneof![
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            text.prop_map(Value::from)
        ];
        leaf.prop_recursive(4, 32, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map(text, inner, 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_walk_agrees_with_serde(a in values(), b in values()) {
            let (compact, spaced) = (a.to_string(), format!("{a:#}"));
            prop_assert_eq!(indent(&compact), spaced.as_str());
            prop_assert_eq!(check(&spaced, 8), Ok(()));
            let member = |[key, value]: [Range<usize>; 2]| {
                (unquote(&spaced[key]).unwrap().into_owned(), serde_json::from_str::<Value>(&spaced[value]).unwrap())
            };
            let found = members(&spaced).map(|members| Value::from_iter(members.map(member)));
            prop_assert_eq!(found.as_ref(), a.is_object().then_some(&a));
            prop_assert_eq!(fingerprint(&compact), fingerprint(&spaced));
            prop_assert_eq!(fingerprint(&compact) == fingerprint(&b.to_string()), a == b);
        }

        #[test]
        fn a_long_string_ends_where_serde_ends_it(text in r#"(["\\]{1,3}|a{1,70}){0,40}"#) {
            let quoted = quote(&text);
            prop_assert_eq!(string_length(format!("{quoted}{quoted}{:80}", "").as_bytes()), Some(quoted.len()));
        }

        #[test]
        fn text_that_is_not_json_causes_no_panic(text in r#"["\\:,{}\[\] 1u世]{0,24}"#) {
            let _ = (check(&text, 4), fingerprint(&text), indent(&text), unquote(&text));
            let _ = members(&text).map(Iterator::count);
        }
    }

    #[test]
    fn a_duplicate_key_is_found_however_it_is_escaped() {
        assert!(check(r#"[{"x":{"a":1,"\u0061" :2}}]"#, 8).unwrap_err().contains("duplicate"));
        assert_eq!(check(r#"{"a":{"a":"a"},"b":[{"a":1},{"a":1e999}]}"#, 8), Ok(()));
    }

    #[test]
    fn a_key_that_serde_would_read_as_other_json_is_refused() {
        let disguised = r#"{"path":{"\u0024serde_json::private::RawValue":"\"/tmp\""}}"#;
        assert!(check(disguised, 8).unwrap_err().contains("reserved"));
        assert_eq!(check(&quote(RESERVED_KEY), 8), Ok(()));
    }

    #[test]
    fn half_a_surrogate_pair_is_one_replacement_character() {
        assert_eq!(unquote(r#""\ude00한\ud83d""#).unwrap(), "\u{fffd}한\u{fffd}");
        // Go reads these as one key.
        assert!(check(r#"{"\ud800":1,"\ufffd":2}"#, 8).unwrap_err().contains("duplicate"));
    }

    #[test]
    fn a_fingerprint_ignores_order_and_escapes_but_not_content() {
        assert_eq!(fingerprint(r#"{"a":"é","b":[1]}"#), fingerprint(r#"{"b":[1],"a":"\u00e9"}"#));
        for (a, b) in [
            ("9007199254740995", "9007199254740996"),
            ("[1,2]", "[2,1]"),
            ("1", "\"1\""),
            (r#"{"a":"b"}"#, r#"["a","b"]"#),
            (r#"{"a":"b"}"#, r#"{"b":"a"}"#),
            (r#""\ud800""#, r#""\ud801""#),
        ] {
            assert_ne!(fingerprint(a), fingerprint(b));
        }
    }
}
