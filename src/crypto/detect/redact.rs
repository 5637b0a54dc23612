//! Masks all that may be a secret, for the audit, children's logs and imported notes.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{MASK, private_key, secrets_in};
use crate::util::text::pattern;

static SECRETS: LazyLock<[Regex; 9]> = LazyLock::new(|| patterns().map(|source| pattern(&source)));
/// Most text has no secret, and one pass shows that.
static ANY_SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(&patterns().join("|")));
/// A value that only stands for a secret, is already masked, or runs a command, which a mask must not hide.
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\A(?:\$\{|\$[A-Z_]+\z|\{\{|\{\w+\}?\z|<|=+\z|\*+\z|\.\.\.|\[redacted\]\z|(?:os|process|self|env)\.)",
        r"|\A\$\(|\$\([a-z]+ ",
    ))
});

/// In each, the one group that matches is the secret.
fn patterns() -> [String; 9] {
    // ASCII boundaries, because Chinese puts no space before a token.
    let edge = r"(?-u:\b)";
    let name = "(?:_KEY|_PASS|_PWD|(?i-u:token|secret|pass(?:word|wd|phrase)|(?:api|access|secret|private)[_-]?key))";
    let prefix = concat!(
        "sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|",
        "ntn_|npm_|pypi-|hf_|AIza|GOCSPX-|ps[abctr]_",
    );
    let (token, word) = ("[[:alnum:]._~+/-]", "[[:alnum:]_+/!@#$%^&*-]");
    // With a colon or spaces it may be prose or a type, so the value must have a digit.
    let with_digit = format!(r"(?:{word}*[0-9]{word}{{4,}}|{word}{{5,}}[0-9]{word}*)(?:\.{word}+)*=*");
    [
        private_key(),
        format!("(?i-u:authorization: *(?:basic|token|bearer)) +({token}{{6,}}=*)"),
        format!("{edge}(?:(?i-u:bearer) +({token}{{16,}}=*|{token}*[0-9]{token}{{4,}}=*)|Basic ({token}{{20,}}=*))"),
        r#"://[A-Za-z0-9._%+-]*:([[:graph:]--/"'`]+)@"#.into(),
        format!(r#"{name}["']?[ \t]*[:=][ \t]*(?:"([^"\n]+)"|'([^'\n]+)')"#),
        format!(r#"{name}=([[:graph:]--"'`]*[[:alnum:]=!#$%*+/@^_~\]-])"#),
        format!(r"(?:{name}|密[碼码])[ \t]*[:=：][ \t]*({with_digit})"),
        format!(r"{edge}((?:{prefix})[A-Za-z0-9_.-]{{15,}}[A-Za-z0-9_-]|A[KS]IA[A-Z0-9]{{16}})"),
        format!(r"{edge}(eyJ[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_-]*)"),
    ]
}

/// Also gives how many there were.
pub fn masked(text: &str) -> (Cow<'_, str>, usize) {
    let sure = secrets_in(text, "");
    let (mut kept, mut copied) = (String::new(), 0);
    for secret in &sure {
        kept.extend([&text[copied..secret.range.start], MASK]);
        copied = secret.range.end;
    }
    let mut count = sure.len();
    let mut text = if sure.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(kept + &text[copied..]) };
    if !ANY_SECRET.is_match(&text) {
        return (text, count);
    }
    for secrets in SECRETS.iter() {
        let mask = |found: &Captures<'_>| {
            let whole = found.get_match();
            let Some(secret) = found.iter().skip(1).flatten().find(|secret| !STAND_IN.is_match(secret.as_str())) else {
                return whole.as_str().to_owned();
            };
            count += usize::from(!secret.as_str().contains(MASK));
            format!("{}{MASK}{}", &text[whole.start()..secret.start()], &text[secret.end()..whole.end()])
        };
        if let Cow::Owned(replaced) = secrets.replace_all(&text, mask) {
            text = replaced.into();
        }
    }
    (text, count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_and_its_surroundings_stay() {
        let token = format!("ghp_{}", "a1".repeat(18));
        let open_key = format!("-----BEGIN RSA PRIVATE KEY-----\n{}", "QUJD".repeat(16));
        for (around, secret) in [
            ("key:\n§\nnext", &*format!("{open_key}\nQQ==\n-----END RSA PRIVATE KEY-----")),
            ("§\nand so on", &open_key),
            ("> §", &format!("{open_key}\nQQ==\n-----END RSA PRIVATE KEY-----").replace('\n', "\n> ")),
            ("§", &open_key.replace('\n', "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n")),
            ("Basic §", "QWxhZGRpbjpvcGVuIHNlc2FtZQ=="),
            ("use §", "sk-0123456789abcdef"),
            ("我的金鑰是§。", &token),
            ("GITHUB_TOKEN=§ make", &token),
            ("-H 'Authorization: Bearer §'", "abcdefgh"),
            ("send Bearer § with it", "abc123def"),
            ("postgres://app:§@db/x", "p@ss:w0rd"),
            ("Set `STRIPE_KEY=§`.", "plain"),
            ("PGPASSWORD=§ psql", "a&b(c!"),
            ("export DB_PASSWORD=\"§\"", "two words"),
            ("{\"apiKey\": \"§\"}", "abc"),
            ("password: §\nuser: app", "hunter2"),
            ("密碼：§，謝謝", "hunter2"),
        ] {
            assert_eq!(masked(&around.replace('§', secret)), (around.replace('§', MASK).into(), 1));
        }
    }

    #[test]
    fn what_looks_like_a_secret_hides_no_command() {
        let between = "-- -----BEGIN PRIVATE KEY-----\nDROP TABLE t\n-- -----END PRIVATE KEY-----";
        assert_eq!(masked(between).0, "-- [redacted]\nDROP TABLE t\n-- -----END PRIVATE KEY-----");
        assert_eq!(masked("TOKEN=\"a$(rm -r b)\"").1, 0);
    }

    #[test]
    fn talk_about_secrets_stays() {
        let text = "Use Bearer authentication, TOKEN=$TOKEN, API_KEY=<yours> or SECRET=\"${SECRET}\". \
            max_tokens=4096, password: String, if token == x, sort_key=\"name\", \
            http://localhost:8080/a@b, task-list-of-many-long-words";
        assert_eq!(masked(text), (text.into(), 0));
    }
}
