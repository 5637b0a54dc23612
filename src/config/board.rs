//! `[boards.NAME]`: a Markdown file as a board.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;

use crate::util::text::folded;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LiveBoard {
    pub file: PathBuf,
}

/// Gives the first name that cannot be used, and why.
pub fn check(boards: &BTreeMap<String, LiveBoard>) -> Result<(), (&str, &'static str)> {
    let mut seen = BTreeSet::new();
    for (name, board) in boards {
        let key = folded(name);
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c)) && name == name.trim();
        let digits = key.strip_prefix("t-").or(key.strip_prefix('t')).unwrap_or(&key);
        let is_card = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
            || key.strip_prefix("l-").is_some_and(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit()));
        if !is_plain || is_card || !(1..=64).contains(&name.chars().count()) {
            return Err((name, "a name is 1 to 64 letters, digits, spaces, `-` and `_`, and not a card's number"));
        }
        if !seen.insert(key) {
            return Err((name, "is there twice, since names match in any letter case"));
        }
        if board.file.as_os_str().is_empty() {
            return Err((name, "`file` must not be empty"));
        }
    }
    Ok(())
}
