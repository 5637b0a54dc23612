//! Obvious secrets, masked before the whole team can read them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::pattern;

const MASK: &str = "[redacted]";

/// In each pattern, the one group that matches is the secret.
static SECRETS: LazyLock<[Regex; 9]> = LazyLock::new(|| {
    // ASCII boundaries, because Chinese puts no space before a token.
    let edge = r"(?-u:\b)";
    let name = "(?:_KEY|_PASS|_PWD|(?i:token|secret|pass(?:word|wd|phrase)|(?:api|access|secret|private)[_-]?key))";
    let prefix = concat!(
        "sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|",
        "ntn_|npm_|pypi-|hf_|AIza|GOCSPX-|ps[actr]_",
    );
    let (token, word) = ("[[:alnum:]._~+/-]", "[[:alnum:]_+/!@#$%^&*-]");
    // A key that was pasted in part has no last line.
    let key = r"(?s:.*?)-----END [A-Z ]*-----|(?:(?:\s|\\n)+[A-Za-z0-9+/=]{16,})+";
    // With a colon or spaces it may be prose or a type, so the value must have a digit.
    let with_digit = format!(r"(?:{word}*[0-9]{word}{{4,}}|{word}{{5,}}[0-9]{word}*)(?:\.{word}+)*=*");
    [
        format!("(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:{key}))"),
        format!("(?i:authorization: *(?:basic|token|bearer)) +({token}{{6,}}=*)"),
        format!("{edge}(?i:bearer) +({token}{{16,}}=*|{token}*[0-9]{token}{{4,}}=*)"),
        r#"://[A-Za-z0-9._%+-]*:([[:graph:]--/"'`]+)@"#.into(),
        format!(r#"{name}["']?[ \t]*[:=][ \t]*(?:"([^"\n]+)"|'([^'\n]+)')"#),
        format!(r#"{name}=([[:graph:]--"'`]*[[:alnum:]=!#$%*+/@^_~\]-])"#),
        format!(r"(?:{name}|密[碼码])[ \t]*[:=：][ \t]*({with_digit})"),
        format!(r"{edge}((?:{prefix})[A-Za-z0-9_.-]{{19,}}[A-Za-z0-9_-]|A[KS]IA[A-Z0-9]{{16}})"),
        format!(r"{edge}(eyJ[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_-]*)"),
    ]
    .map(|source: String| pattern(&source))
});
/// A value that only stands for a secret, or is already masked.
static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\A(?:\$[({]|\$[A-Z_]+\z|\{\{|\{\w+\}?\z|<|=+\z|\*+\z|\.\.\.|\[redacted\]\z|(?:os|process|self|env)\.)")
});

/// Also gives how many there were.
pub fn masked(text: &str) -> (String, usize) {
    let (mut text, mut count) = (text.to_owned(), 0);
    for secrets in SECRETS.iter() {
        let mask = |found: &Captures<'_>| {
            let whole = found.get_match();
            let Some(secret) = found.iter().skip(1).flatten().find(|secret| !STAND_IN.is_match(secret.as_str())) else {
                return whole.as_str().to_owned();
            };
            count += usize::from(!secret.as_str().contains(MASK));
            format!("{}{MASK}{}", &text[whole.start()..secret.start()], &text[secret.end()..whole.end()])
        };
        text = secrets.replace_all(&text, mask).into_owned();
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
            assert_eq!(masked(&around.replace('§', secret)), (around.replace('§', MASK), 1));
        }
    }

    #[test]
    fn talk_about_secrets_stays() {
        let text = "Use Bearer authentication, TOKEN=$TOKEN, API_KEY=<yours> or SECRET=\"${SECRET}\". \
            max_tokens=4096, password: String, if token == x, sort_key=\"name\", \
            http://localhost:8080/a@b, task-list-of-many-long-words";
        assert_eq!(masked(text), (text.into(), 0));
    }
}
