//! Text as pages show it.

use std::fmt;
use std::time::Duration;

use askama::filters::{Escaper, Html, HtmlSafe};

use crate::util::clock::Time;
use crate::util::text::INVISIBLE;

/// Someone else's text, escaped, with each invisible character shown as its code point.
pub struct Visible<'a>(pub &'a str);

impl HtmlSafe for Visible<'_> {}

impl fmt::Display for Visible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = 0;
        for found in INVISIBLE.find_iter(self.0).filter(|found| found.as_str() != "\n") {
            Html.write_escaped_str(&mut *f, &self.0[shown..found.start()])?;
            found.as_str().chars().try_for_each(|c| write!(f, "<mark>U+{:04X}</mark>", u32::from(c)))?;
            shown = found.end();
        }
        Html.write_escaped_str(f, &self.0[shown..])
    }
}

/// A message whose `quoted` parts are to be typed exactly.
pub struct Quoting<'a>(pub &'a str);

impl HtmlSafe for Quoting<'_> {}

impl fmt::Display for Quoting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        while let Some((plain, after)) = rest.split_once('`')
            && let Some((quoted, after)) = after.split_once('`')
        {
            write!(f, "{}<code>{}</code>", Visible(plain), Visible(quoted))?;
            rest = after;
        }
        Visible(rest).fmt(f)
    }
}

/// As JSON, except that a text of several lines keeps its line breaks.
pub fn lines(value: &serde_json::Value) -> String {
    value.as_str().filter(|text| text.contains('\n')).map_or_else(|| value.to_string(), String::from)
}

/// "1 tool", "2 tools".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "3 minutes". Relative times need no time zone.
pub fn roughly(duration: Duration) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    match units.into_iter().find(|(seconds, _)| duration.as_secs() >= *seconds) {
        Some((seconds, unit)) => {
            let count = (duration.as_secs() + seconds / 2) / seconds;
            format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
        }
        None => "less than a minute".into(),
    }
}

pub fn ago(time: &Time, now: &Time) -> String {
    format!("{} ago", roughly(now.since(*time)))
}

pub fn until(time: &Time, now: &Time) -> String {
    roughly(time.since(*now))
}

pub fn sentence(message: &str) -> String {
    let mut chars = message.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).chain(['.']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_invisible_characters_are_named() {
        let shown = Visible("<b>é\u{202e}世\u{e0041}\r\n\u{3164} ไม่").to_string();
        assert_eq!(
            shown,
            "&#60;b&#62;é<mark>U+202E</mark>世<mark>U+E0041</mark><mark>U+000D</mark>\n<mark>U+3164</mark> ไม่"
        );
    }
}
