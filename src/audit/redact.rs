//! Arguments as the audit keeps them: secrets taken out, long values cut, every digit left alone.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use crate::mcp::Object;
use crate::mcp::json::{self, Token, Writer};
use crate::secret::sha256_hex;

const REDACTED: &str = "[redacted]";
const CUT: &str = "… [cut: ";
const VALUE_LIMIT: usize = 8 << 10;
/// Many values that each fit must not add up to a record that fills the disk.
const RECORD_LIMIT: usize = 64 << 10;
const REFUSAL_LIMIT: usize = 2 << 10;

const SECRET_ENDINGS: [&str; 21] = [
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "secrets",
    "token",
    "apikey",
    "apikeys",
    "accesskey",
    "secretkey",
    "privatekey",
    "signingkey",
    "encryptionkey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "cookies",
    "connectionstring",
];
/// Tokens that only mark a place in a list.
const CURSOR_ENDINGS: [&str; 5] = ["pagetoken", "nexttoken", "continuationtoken", "paginationtoken", "synctoken"];

/// Group 1, where there is one, is context that stays.
#[expect(clippy::expect_used, reason = "the pattern is a tested constant")]
static SECRET_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"(\b(?i:bearer) |\bBasic )[\w.~+/-]{20,}=*",
        r"(://[\w.%+-]*:)[\w.~%!$&*+=-]+@",
        r"(\b(?i:password|passwd|secret|api_?key|access_token)=)[\w.~%+/-]+",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\s*[\w+/=]{40,})*(?:\s*[\w+/=]*\s*-----END [A-Z ]*-----)?",
        r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
        r"\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|ntn_|npm_|hf_|AIza|ps[actr]_)[\w.-]{16,}",
        r"\bA[KS]IA[A-Z0-9]{16}\b",
    ];
    RegexBuilder::new(&patterns.join("|")).unicode(false).build().expect("invalid pattern")
});

/// `whole` keeps long values, for a call that a person approved.
pub fn redact(arguments: &str, whole: bool) -> String {
    let kept = json::without_stalling(arguments, || clean(arguments, whole));
    if whole { kept } else { shrink(cut_collections(kept), RECORD_LIMIT) }
}

pub(super) fn is_altered(arguments: &str) -> bool {
    arguments.contains(REDACTED) || arguments.contains(CUT)
}

/// Redacted arguments, as kept for a call that was refused.
pub fn abridge(arguments: String) -> String {
    shrink(arguments, REFUSAL_LIMIT)
}

fn clean(arguments: &str, whole: bool) -> String {
    let mut writer = Writer::default();
    let mut tokens = json::tokens(arguments);
    while let Some(token) = tokens.next() {
        match token {
            Token::Key(key) if is_secret_name(key) => {
                skip_value(&mut tokens);
                writer.push(token);
                writer.push(Token::String(&json::quote(REDACTED)));
            }
            Token::String(text) => writer.push(Token::String(&clean_string(text, whole))),
            _ => writer.push(token),
        }
    }
    writer.finish()
}

fn is_secret_name(key: &str) -> bool {
    let key = json::unquote(key).unwrap_or_default();
    let letters: String = key.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| letters.ends_with(ending));
    ends_with(&SECRET_ENDINGS) && !ends_with(&CURSOR_ENDINGS)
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

fn clean_string(quoted: &str, whole: bool) -> Cow<'_, str> {
    let text = json::unquote(quoted).unwrap_or_default();
    if !whole && text.len() > VALUE_LIMIT {
        // Read a little past the cut, so that a secret which spans it is still recognised.
        return cut(&without_secrets(start(&text, VALUE_LIMIT + 256)), &text, VALUE_LIMIT).into();
    }
    match without_secrets(&text) {
        Cow::Borrowed(_) => quoted.into(),
        Cow::Owned(cleaned) => json::quote(&cleaned).into(),
    }
}

fn without_secrets(text: &str) -> Cow<'_, str> {
    // Replacing prepares its groups even for text that has no match.
    if !SECRET_TEXT.is_match(text) {
        return text.into();
    }
    SECRET_TEXT.replace_all(text, |found: &regex::Captures<'_>| {
        let context = found.iter().skip(1).flatten().next().map_or("", |context| context.as_str());
        format!("{context}{REDACTED}{}", if context.starts_with("://") { "@" } else { "" })
    })
}

/// Cuts each long array or object, unless a string in it was what made it long.
fn cut_collections(arguments: String) -> String {
    let Some(mut members) = (arguments.len() > VALUE_LIMIT).then(|| Object::open(&arguments)).flatten() else {
        return arguments;
    };
    members.replace_each(|_, value| {
        let is_long = value.len() > VALUE_LIMIT && value.starts_with(['[', '{']) && !value.contains(CUT);
        is_long.then(|| cut(value, value, VALUE_LIMIT))
    });
    members.to_json()
}

/// Cuts the long arguments first, so that padding one does not hide the others.
fn shrink(arguments: String, limit: usize) -> String {
    if arguments.len() <= limit {
        return arguments;
    }
    let mut members = Object::parse(&arguments).unwrap_or_default();
    let share = (limit / 2 / members.iter().count().max(1)).clamp(128, VALUE_LIMIT);
    members.replace_each(|_, value| {
        let text = (value.len() > share).then(|| json::unquote(value).unwrap_or(value.into()))?;
        Some(cut(&text, &text, share))
    });
    Some(members.to_json())
        .filter(|shrunk| !members.is_empty() && shrunk.len() <= 2 * limit)
        .unwrap_or_else(|| format!("{{\"\":{}}}", cut(&arguments, &arguments, limit / 4)))
}

fn cut(shown: &str, whole: &str, limit: usize) -> String {
    json::quote(&format!("{}{CUT}{} bytes, sha256:{}]", start(shown, limit), whole.len(), sha256_hex(whole)))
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

    #[test]
    fn a_key_is_taken_out_but_its_marker_hides_nothing_else() {
        let key = format!("-----BEGIN EC PRIVATE KEY-----\n{}\nQUJD=\n-----END EC PRIVATE KEY-----", "QUJD".repeat(16));
        assert_eq!(without_secrets(&format!("{key}\nDROP t")), "[redacted]\nDROP t");
        assert_eq!(without_secrets("-- -----BEGIN PRIVATE KEY-----\nDROP t"), "-- [redacted]\nDROP t");
    }

    #[test]
    fn padding_neither_fills_the_record_nor_hides_an_argument() {
        let padded = redact(&json!({ "a": vec![1; 100_000], "target": "prod" }).to_string(), false);
        assert!(padded.len() < RECORD_LIMIT && padded.ends_with(r#""target":"prod"}"#));
        let wide = Value::from_iter((0..50_000).map(|n| (n.to_string(), n)));
        assert!(redact(&wide.to_string(), false).len() < RECORD_LIMIT);
    }
}
