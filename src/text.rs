//! Someone else's text, made safe to show.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// One character that draws nothing or reorders its neighbours, apart from the plain space.
pub static INVISIBLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}--[ ]]"));

#[expect(clippy::expect_used, reason = "each is a tested constant")]
pub fn pattern(literal: &str) -> Regex {
    Regex::new(literal).expect("invalid pattern")
}

/// Keeps an upstream's or a client's text from driving the terminal, or hiding from its reader.
pub fn printable(text: &str) -> String {
    INVISIBLE.replace_all(text, |found: &Captures<'_>| found[0].escape_default().to_string()).into_owned()
}

/// The form in which names that match in any letter case are compared.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}
