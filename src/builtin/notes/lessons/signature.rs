//! An error's message without what differs from one occurrence to the next.

use std::sync::LazyLock;

use regex::Regex;

use crate::search::terms::{Shape, Term, Token, Tokenizer, counted};
use crate::util::text::pattern;
use crate::util::text::{one_line, shortened};

/// A likeness from here up means the same error, and one below it a similar one.
pub const SAME_FROM: f32 = 0.6;
const MAX_TERMS: usize = 200;

/// A stack trace's frames, each of Python's with its line of source.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^(?:[ \t]*File ".*(?:\n {4}.*)*|[ \t]+(?:at |from |\d+: |\.\.\. ).*|#\d+ .*|Traceback \(.*|stack backtrace:.*)$"#,
    )
});
/// Numbers that do say which error it is: an exit code, or a well-known service's port.
static TELLING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b((?:code|status|errno|signal|exit)[ :=]+)(\d\d?)\b|:(1433|3306|5432|5672|6379|9092|9200|11211|27017)\b",
    )
});
/// Colours, ids, times, addresses, a path's folders, positions in a file, amounts, counters and long numbers.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u) \x1b\[[0-9;]*m | \b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b0x[0-9a-f]{9,}\b | \b[0-9a-f]{12,}\b
          | \d{4}-\d\d-\d\d([T\ ]\d\d:\d\d[\d:.]*Z?)? | \b\d+(\.\d+){3}\b | \blocalhost\b | (\b[a-z]:)?([\w.@~-]*[/\\])+
          | :\d+(:\d+)?\b | \b(line|port|pid|process|column)\ \d+ | \b\d+(\.\d+)?\ ?(ms|s|sec|seconds|[kmg]i?b|bytes)\b
          | _\d+\b | \b\d\d?\b | \b\d{6,}\b",
    )
});
/// These say only that it is an error.
const GENERIC: &str =
    "error err exception fatal failed failure warning uncaught unhandled 錯誤 错误 失敗 失败 異常 异常";

#[derive(Clone)]
pub struct Signature {
    pub text: String,
    /// Sorted.
    terms: Vec<Term>,
    /// Those with a digit in them, such as 502 and E0499.
    codes: Vec<Term>,
    /// One word is enough if it is such as ECONNRESET, and not if it is such as "timeout".
    is_distinctive: bool,
}

impl Signature {
    /// `None` if nothing in it tells one error from another.
    pub fn of(text: &str, tokenizer: &mut Tokenizer) -> Option<Signature> {
        let message = FRAME.replace_all(text, "");
        let message = if message.trim().is_empty() { text } else { &message };
        let marked = TELLING.replace_all(message, "${1} no${2}${3}");
        let (steady, generic) = (VOLATILE.replace_all(&marked, " "), tokenizer.terms(GENERIC));
        let is_own = |token: &Token| matches!(token.shape, Shape::Word | Shape::Pair) && !generic.contains(&token.term);
        // Here even "not" matters. A long log has its error at the end.
        let tokens = Vec::from_iter(tokenizer.tokens(&steady).into_iter().filter(is_own).rev().take(MAX_TERMS));
        let telling = Vec::from_iter(tokenizer.telling(&steady).into_iter().filter(is_own));
        let word = |token: &Token| &steady[token.range.clone()];
        let is_code = |token: &Token| token.range.len() >= 3 && word(token).contains(|c: char| c.is_ascii_digit());
        let first = telling.first()?;
        Some(Signature {
            text: shortened(&one_line(message), 160),
            terms: counted(tokens.iter().map(|token| token.term).collect()).into_iter().map(|(term, _)| term).collect(),
            codes: tokens.iter().filter(|token| is_code(token)).map(|token| token.term).collect(),
            is_distinctive: telling.len() > 1 || is_code(first) || word(first).chars().skip(1).any(char::is_uppercase),
        })
    }

    /// From 0 to 1, if they are alike at all. One may be a line of the other.
    pub fn likeness(&self, other: &Signature) -> Option<f32> {
        let (shorter, longer) = if self.terms.len() <= other.terms.len() { (self, other) } else { (other, self) };
        let has = |term: &Term| longer.terms.binary_search(term).is_ok();
        let shared = shorter.terms.iter().filter(|term| has(term)).count() as f32;
        let (of_shorter, of_longer) = (shared / shorter.terms.len() as f32, shared / longer.terms.len() as f32);
        let codes_agree = shorter.codes.is_empty() || longer.codes.is_empty() || shorter.codes.iter().any(has);
        match of_shorter {
            _ if !codes_agree || !shorter.is_distinctive && of_longer < 1.0 => None,
            0.92.. => Some(of_shorter * (0.7 + 0.3 * of_longer)),
            0.7.. => Some(of_shorter / 3.0),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_known_again_on_another_machine_but_not_by_a_common_word() {
        let of = |text: &str| Signature::of(text, &mut Tokenizer::default());
        let frames = String::from_iter(
            (0..300).map(|n| format!("  File \"/a/views{n}.py\", line 3, in get\n    return call{n}()\n")),
        );
        let traceback = |error: &str| format!("Traceback (most recent call last):\n{frames}{error}");
        for (one, other, is_same) in [
            ("Error: connect ECONNREFUSED 127.0.0.1:5432", "connect ECONNREFUSED 10.0.0.7:6543", true),
            (
                "panicked at /home/a/app/src/pool.rs:10:5: PoolTimedOut",
                r"panicked at C:\b\src\pool.rs:99:1: PoolTimedOut",
                true,
            ),
            (
                "ERR_OSSL_EVP_UNSUPPORTED",
                "at new Hash (node:internal/crypto/hash:71:19) code: 'ERR_OSSL_EVP_UNSUPPORTED'",
                true,
            ),
            ("EADDRINUSE", "Error: listen EADDRINUSE: address already in use :::3000", true),
            ("錯誤：資料庫連線逾時", "2026-01-02 10:00:01 資料庫連線逾時，請重試", true),
            ("request to the upstream server gave HTTP 502", "request to the upstream server gave HTTP 404", false),
            ("timeout", "timeout while pulling the image", false),
            ("TypeError: x.map is not a function", "TypeError: cannot read properties of undefined", false),
            ("Process completed with exit code 137", "Process completed with exit code 1", false),
            ("No module named 'yaml'", "No module named 'numpy'", false),
            ("statement \"s_12\" does not exist", "statement \"s_12\" already exists", false),
            ("connect ECONNREFUSED 127.0.0.1:5432", "connect ECONNREFUSED 127.0.0.1:6379", false),
            (&traceback("KeyError: 'sku'"), &traceback("ZeroDivisionError: division by zero"), false),
            (&traceback("KeyError: 'sku'"), "KeyError: 'sku'", true),
        ] {
            let likeness = of(one).unwrap().likeness(&of(other).unwrap());
            assert_eq!(likeness >= Some(SAME_FROM), is_same, "{one}");
        }
        assert!(of("Error: failed").is_none());
    }
}
