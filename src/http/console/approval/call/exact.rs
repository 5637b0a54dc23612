//! JSON exactly as it was sent.

use std::fmt;

use askama::filters::HtmlSafe;

use crate::util::text::invisible;

/// The content of an element, with its invisible characters as JSON escapes them.
pub struct Exact<'a>(pub &'a str);

impl HtmlSafe for Exact<'_> {}

impl fmt::Display for Exact<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped = self.0.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\'', "&#39;");
        let mut shown = 0;
        // Tabs and line breaks can only stand between JSON's tokens.
        for found in invisible(&escaped).filter(|found| !found.as_str().trim_ascii().is_empty()) {
            f.write_str(&escaped[shown..found.start()])?;
            found.as_str().encode_utf16().try_for_each(|unit| write!(f, "\\u{unit:04x}"))?;
            shown = found.end();
        }
        f.write_str(&escaped[shown..])
    }
}
