//! Text as pages show it.

use std::fmt;
use std::time::Duration;

use askama::filters::{Escaper, Html, HtmlSafe};

use crate::util::clock::Time;
use crate::util::text::invisible;

/// Someone else's text, escaped, with each invisible character shown as its code point.
pub struct Visible<'a>(pub &'a str);

impl HtmlSafe for Visible<'_> {}

impl fmt::Display for Visible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = 0;
        for found in invisible(self.0).filter(|found| !matches!(found.as_str(), "\n" | "\t")) {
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

/// As [`roughly`], but never rounded.
pub fn exactly(duration: Duration) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let seconds = duration.as_secs();
    let (length, unit) = units.into_iter().find(|(length, _)| seconds.is_multiple_of(*length)).unwrap_or((1, "second"));
    count(usize::try_from(seconds / length).unwrap_or(usize::MAX), unit)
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

    #[test]
    fn tabs_and_emoji_stay_whole_and_what_hides_behind_an_emoji_is_named() {
        let ordinary = "a\tb ❤\u{fe0f} 👩🏽\u{200d}💻 👨\u{200d}👩\u{200d}👧\u{200d}👦 1\u{fe0f}\u{20e3} 🇹🇼 🏳\u{fe0f}\u{200d}🌈 \
                        🏴\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}";
        assert_eq!(Visible(ordinary).to_string(), ordinary);
        for (hiding, marks) in
            [("😀\u{fe0f}\u{fe0f}", 1), ("😀\u{200d}a", 1), ("1\u{fe0f}", 1), ("🏴\u{e0072}\u{e006d}\u{e007f}", 3)]
        {
            assert_eq!(Visible(hiding).to_string().matches("<mark>").count(), marks, "{hiding:?}");
        }
    }
}
