//! Which email addresses may name an account.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::util::text::{INVISIBLE, pattern, printable};

/// These scripts share many letter shapes, and no language mixes them within a word.
static MIXED_SCRIPTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\p{Latin}\p{M}*[\p{Cyrillic}\p{Greek}]|[\p{Cyrillic}\p{Greek}]\p{M}*\p{Latin}"));

/// For a new address only, so that an account which is already stored can still be found.
pub fn check_email(email: &str) -> Result<(), String> {
    if email.len() > 254 {
        return Err("an email address has at most 254 bytes".into());
    }
    let (name, host) = email.split_once('@').unwrap_or_default();
    let fault = if INVISIBLE.is_match(email) {
        ": it has an invisible character"
    } else if MIXED_SCRIPTS.is_match(email) {
        ": it mixes Latin letters with Cyrillic or Greek ones in a word"
    } else if name.is_empty() || host.split('.').any(str::is_empty) || host.contains('@') || email.contains(' ') {
        ""
    } else {
        return Ok(());
    };
    Err(format!("\"{}\" is not an email address{fault}", printable(email)))
}

/// Whether they differ at most in how their letters are encoded, as `ａ` and `a`, or the two forms of `é`.
pub(super) fn look_alike(one: &str, other: &str) -> bool {
    one.nfkc().eq(other.nfkc())
}
