//! Someone else's text, made safe to show outside a page.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Keeps an upstream's or a client's text from driving the terminal, or hiding from its reader.
pub fn printable(text: &str) -> String {
    #[expect(clippy::expect_used, reason = "the pattern is a tested constant")]
    static INVISIBLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\p{C}\p{Default_Ignorable_Code_Point}]").expect("invalid pattern"));
    INVISIBLE.replace_all(text, |found: &Captures<'_>| found[0].escape_default().to_string()).into_owned()
}
