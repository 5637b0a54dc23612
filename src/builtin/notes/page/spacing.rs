//! Keeps the words of neighbouring elements apart. A browser does it by layout, which the extraction does not know.

use regex::Captures;

use crate::util::text::pattern;

const BLOCKS: &str = "address|article|aside|blockquote|br|button|caption|dd|details|div|dt|figcaption|figure|footer|\
                      h[1-6]|header|hr|label|li|main|nav|option|p|section|summary|td|th|tr";
/// Stands for a space, which the extraction would trim at the edge of an element.
const GAP: &str = "␟";
const INLINE: &str = "span|a|time|small|strong|b|em";

/// For what is extracted from [`with_gaps`].
pub fn with_spaces(extracted: &str) -> String {
    // After a space or a line's start it is not needed, and would undo a `**` before it.
    pattern(&format!(r"(?m)(^|\s)([*_\[]*){GAP}")).replace_all(extracted, "$1$2").replace(GAP, " ")
}

pub fn with_gaps(html: &str) -> String {
    let literal =
        pattern(r"(?is)(?<lines><pre\b.*?</pre>)|<code\b.*?</code>|<script\b.*?</script>|<style\b.*?</style>");
    let tags = pattern(r"(?:</?[a-zA-Z][^<>]*>\s*)+");
    let block = pattern(&format!(r"(?i)</?(?:{BLOCKS})\b"));
    let siblings = pattern(&format!(r"(?i)</(?:{INLINE})><(?:{INLINE})\b"));
    let prose = |html: &str, is_before_code: bool| {
        let with_gap = |found: &Captures| {
            let run = found.get_match();
            let (before, after) = (&html[..run.start()], &html[run.end()..]);
            let has_text = if after.is_empty() { is_before_code } else { !after.starts_with('<') };
            let is_apart = block.is_match(run.as_str()) || siblings.is_match(run.as_str()) && are_words(before, after);
            // Or 10³ would be 103.
            let is_power = run.as_str() == "<sup>"
                && before.ends_with(char::is_numeric)
                && after.starts_with(|c: char| c.is_numeric() || c == '-');
            format!(
                "{}{}{}",
                if is_power { "^" } else { "" },
                run.as_str(),
                if has_text && is_apart { GAP } else { "" }
            )
        };
        tags.replace_all(html, with_gap).into_owned()
    };
    let (mut spaced, mut from) = (String::with_capacity(html.len()), 0);
    for found in literal.captures_iter(html) {
        let whole = found.get_match();
        spaced += &prose(&html[from..whole.start()], whole.as_str().starts_with("<code"));
        spaced += &found
            .name("lines")
            .map_or(whole.as_str().into(), |code| code.as_str().replace("</div><div", "</div>\n<div"));
        from = whole.end();
    }
    spaced + &prose(&html[from..], false)
}

/// One letter in a span of its own is the start of a word, and Thai or Chinese needs no space.
fn are_words(before: &str, after: &str) -> bool {
    let is_spaced = |c: char| c < '\u{e00}' || ('가'..='힣').contains(&c);
    let last = Vec::from_iter(before.chars().rev().take(2).take_while(|c| is_spaced(*c) && !matches!(c, '>' | ' ')));
    let starts = |test: fn(char) -> bool| after.starts_with(|c| is_spaced(c) && test(c));
    match last[..] {
        [one] => one.is_numeric() && starts(char::is_alphabetic),
        [_, _] => starts(char::is_alphanumeric),
        _ => false,
    }
}
