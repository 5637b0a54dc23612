//! Arguments as the audit keeps them: secrets taken out, long values cut, every digit left alone.

use std::borrow::Cow;
use std::ops::Range;

use crate::crypto::{MASK, is_secret_name, masked, sha256_hex};
use crate::mcp::Object;
use crate::mcp::json::{self, Token, Writer};

const CUT: &str = "… [cut: ";
const VALUE_LIMIT: usize = 8 << 10;
/// Many values that each fit must not add up to a record that fills the disk.
const RECORD_LIMIT: usize = 64 << 10;
const RESULT_LIMIT: usize = 64 << 10;
const REFUSAL_LIMIT: usize = 2 << 10;
/// Read past a cut, so that a secret which spans it is still recognised.
const LOOKAHEAD: usize = 256;

/// `whole` keeps long values, for a call that a person approved.
pub fn redact(arguments: &str, whole: bool) -> String {
    json::without_stalling(
        arguments,
        || if whole { clean(arguments, usize::MAX) } else { fit(arguments, RECORD_LIMIT) },
    )
}

/// For a call that was refused. It takes the arguments as they were sent, which is what a cut describes.
pub fn redact_refused(arguments: &str) -> String {
    json::without_stalling(arguments, || fit(arguments, REFUSAL_LIMIT))
}

/// `secrets` are the credentials that its server was given.
pub fn redact_result<'a>(result: &str, secrets: impl Iterator<Item = &'a str>) -> String {
    json::without_stalling(result, || {
        let hidden = secrets.fold(Cow::from(result), |text, secret| json::without_text(&text, secret, MASK).into());
        // Servers often give the same text twice, as content and as structured content.
        let cleaned = clean(&hidden, RESULT_LIMIT * 3 / 8);
        if cleaned.len() <= RESULT_LIMIT {
            cleaned
        } else {
            format!("{{\"\":{}}}", cut(start(&cleaned, RESULT_LIMIT), result))
        }
    })
}

pub(super) fn is_altered(arguments: &str) -> bool {
    arguments.contains(MASK) || arguments.contains(CUT)
}

/// Cuts the long arguments first, so that padding one does not hide the others.
fn fit(sent: &str, limit: usize) -> String {
    let cleaned = clean(sent, VALUE_LIMIT);
    // A string has been cut already.
    let is_long = |[_, value]: [Range<usize>; 2]| value.len() > VALUE_LIMIT && !cleaned[value].starts_with('"');
    let has_long_value = || json::members(&cleaned).is_none_or(|mut members| members.any(is_long));
    if cleaned.len() <= limit && (cleaned.len() <= VALUE_LIMIT || !has_long_value()) {
        return cleaned;
    }
    let share = || (limit / 2 / json::members(sent).map_or(1, Iterator::count).max(1)).clamp(128, VALUE_LIMIT);
    cut_members(sent, &cleaned, VALUE_LIMIT, has_only_short_parts)
        .filter(|kept| kept.len() <= limit)
        .or_else(|| cut_members(sent, &cleaned, share(), |_| true).filter(|kept| kept.len() <= 2 * limit))
        .unwrap_or_else(|| format!("{{\"\":{}}}", cut(start(&cleaned, limit / 4), sent)))
}

/// `cleaned` has the members of `sent`, in the same order.
fn cut_members(sent: &str, cleaned: &str, limit: usize, may_cut: fn(&str) -> bool) -> Option<String> {
    let mut values = json::members(sent)?.map(|[_, value]| &sent[value]);
    let mut members = Object::open(cleaned)?;
    members.replace_each(|_, kept| {
        let sent = values.next().filter(|sent| kept.len() > limit && may_cut(sent))?;
        Some(if sent.starts_with('"') { clean_string(sent, limit).into_owned() } else { cut(start(kept, limit), sent) })
    });
    Some(members.to_json())
}

/// Whether it is an array or object, and no one string in it is what made it long.
fn has_only_short_parts(value: &str) -> bool {
    let is_long = |text| json::unquote(text).is_some_and(|text| text.len() > VALUE_LIMIT);
    value.starts_with(['[', '{'])
        && !json::tokens(value).any(|token| matches!(token, Token::String(text) if is_long(text)))
}

fn clean(arguments: &str, string_limit: usize) -> String {
    let mut writer = Writer::with_capacity(arguments.len().min(string_limit));
    let mut tokens = json::tokens(arguments);
    while let Some(token) = tokens.next() {
        match token {
            Token::Key(key) if is_secret_name(&json::unquote(key).unwrap_or_default()) => {
                skip_value(&mut tokens);
                writer.push(token);
                writer.push(Token::String(&json::quote(MASK)));
            }
            Token::String(text) => writer.push(Token::String(&clean_string(text, string_limit))),
            _ => writer.push(token),
        }
    }
    writer.finish()
}

fn skip_value<'a>(tokens: &mut impl Iterator<Item = Token<'a>>) {
    let mut depth = 0;
    for token in tokens {
        match token {
            Token::Open(_) => depth += 1,
            Token::Close(_) => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return;
        }
    }
}

fn clean_string(quoted: &str, limit: usize) -> Cow<'_, str> {
    let text = json::unquote(quoted).unwrap_or_default();
    if text.len() > limit {
        let read = start(&text, limit.max(VALUE_LIMIT) + LOOKAHEAD);
        let (shown, _) = masked(read);
        // Masks shorten the text, which must not bring the start of an unrecognised secret into view.
        let checked = if read.len() < text.len() { shown.len().saturating_sub(LOOKAHEAD) } else { shown.len() };
        return cut(start(&shown, limit.min(checked)), &text).into();
    }
    match masked(&text).0 {
        // A caller can write a mark too. The last one in a value is then still the true one.
        shown if text.contains("[cut: ") => cut(&shown, &text).into(),
        shown if shown == text => quoted.into(),
        shown => json::quote(&shown).into(),
    }
}

fn cut(shown: &str, sent: &str) -> String {
    json::quote(&format!("{shown}{CUT}{} bytes, sha256:{}]", sent.len(), sha256_hex(sent)))
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn secrets_go_and_everything_else_stays_as_written() {
        let arguments = r#"{"z": 9007199254740995, "X-Api-Key": {"a":[1]}, "max_tokens": 1e999, "pageToken": "\ud83d",
            "db": "postgres://app:hunter2@db/x", "note": ["use\nBearer abcdefghij0123456789abc now"]}"#;
        let expected = r#"{"z":9007199254740995,"X-Api-Key":"[redacted]","max_tokens":1e999,"pageToken":"\ud83d","db":"postgres://app:[redacted]@db/x","note":["use\nBearer [redacted] now"]}"#;
        assert_eq!(redact(arguments, false), expected);
    }

    #[test]
    fn a_long_value_is_cut_with_a_hash_unless_the_call_was_approved() {
        let long = "世".repeat(5000);
        let arguments = json!({ "page": { "body": long, "id": 7 } }).to_string();
        let kept: Value = serde_json::from_str(&redact(&arguments, false)).unwrap();
        assert!(
            kept["page"]["body"].as_str().unwrap().ends_with(&format!("15000 bytes, sha256:{}]", sha256_hex(&long)))
        );
        assert_eq!(kept["page"]["id"], 7);
        assert_eq!(redact(&arguments, true), arguments);
        assert!(redact(&json!({ "ids": vec![1; 5000] }).to_string(), false).contains("10001 bytes, sha256:"));
    }

    fn mark_of(sent: &str) -> String {
        format!("{CUT}{} bytes, sha256:{}]", sent.len(), sha256_hex(sent))
    }

    #[test]
    fn every_cut_has_the_length_and_hash_of_what_was_sent() {
        let text = format!("password=hunter2 {}", "x".repeat(20_000));
        let list = format!(r#"[ {{"token": "hunter2"}}, {} ]"#, json!(text));
        let many = String::from_iter((0..9).map(|n| format!(r#""{n}":{},"#, json!(text))));
        let arguments = format!(r#"{{{many} "list": {list}, "target": "prod"}}"#);
        for kept in [redact(&arguments, false), redact_refused(&arguments)] {
            assert!(!kept.contains("hunter2"));
            let kept: Value = serde_json::from_str(&kept).unwrap();
            assert!(kept["0"].as_str().unwrap().ends_with(&format!("x{}", mark_of(&text))));
            assert!(kept["list"].as_str().unwrap().ends_with(&mark_of(&list)));
            assert_eq!(kept["target"], "prod");
        }
        let wide = format!("{:#}", Value::from_iter((0..5000).map(|n| (n.to_string(), n))));
        assert!(redact_refused(&wide).ends_with(&format!("{}\"}}", mark_of(&wide))));
    }

    #[test]
    fn a_mark_that_the_caller_wrote_is_followed_by_the_true_one() {
        let forged = format!("a{}", mark_of("another text"));
        let arguments = json!({ "a": forged }).to_string();
        for kept in [redact(&arguments, true), redact(&arguments, false), redact_refused(&arguments)] {
            assert_eq!(kept, json!({ "a": format!("{forged}{}", mark_of(&forged)) }).to_string());
        }
        let list = json!([forged, vec![1; 5000]]);
        assert!(redact(&json!({ "a": list }).to_string(), false).contains(&mark_of(&list.to_string())));
    }

    #[test]
    fn padding_neither_fills_the_record_nor_hides_an_argument() {
        let padded = redact(&json!({ "a": vec![1; 100_000], "target": "prod" }).to_string(), false);
        assert!(padded.len() < RECORD_LIMIT && padded.ends_with(r#""target":"prod"}"#));
        let wide = Value::from_iter((0..50_000).map(|n| (n.to_string(), n)));
        assert!(redact(&wide.to_string(), false).len() < RECORD_LIMIT);
    }
}
