//! Where a URL that is written straight into a sentence ends.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// Group 1 starts a URL. The rest is HTML whose URLs are not links.
static START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?is)(https?://)|<(?:img|source)\s[^<>]*|<!--.*?(?:-->|\z)|<(?:pre|code)[\s>].*?(?:</(?:pre|code)>|\z)")
});
/// Letters of scripts that put spaces between words can be part of a URL.
static SPACED_LETTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\p{Latin}\p{Greek}\p{Cyrillic}&&\pL--\u{FF00}-\u{FFEF}]"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([[:punct:]])|(&)amp;"));

pub fn find(prose: &str) -> Vec<Range<usize>> {
    let (mut urls, mut from) = (Vec::new(), 0);
    while let Some(found) = START.captures_at(prose, from) {
        from = found.get_match().end();
        let Some(scheme) = found.get(1) else { continue };
        let (read, length) = extent(&prose[from..]);
        // An identifier may end in `_`, so that goes only where it closes emphasis.
        let is_emphasised = prose[..scheme.start()].ends_with('_');
        let rest =
            prose[from..from + length].trim_end_matches(|c| ".,;:!?*~'\\".contains(c) || is_emphasised && c == '_');
        if !rest.is_empty() {
            urls.push(scheme.start()..from + rest.len());
        }
        from += read;
    }
    urls
}

/// Undoes what an editor adds when it writes a URL as Markdown or HTML.
pub fn unescaped(url: &str) -> String {
    ESCAPE.replace_all(url, "$1$2").into_owned()
}

/// How far the URL's characters run, and how much of that has its brackets balanced.
fn extent(text: &str) -> (usize, usize) {
    let mut open = Vec::new();
    let ends = |&(at, c): &(usize, char)| match c {
        '(' | '[' | '{' => {
            open.push(at);
            false
        }
        ')' | ']' | '}' => open.pop().is_none(),
        ',' | ';' => ["http://", "https://"].iter().any(|next| text[at + 1..].starts_with(next)),
        '<' | '>' | '"' | '`' | '|' => true,
        _ => !c.is_ascii_graphic() && !SPACED_LETTER.is_match(c.encode_utf8(&mut [0; 4])),
    };
    let end = text.char_indices().find(ends).map_or(text.len(), |(at, _)| at);
    (end, open.first().copied().unwrap_or(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(prose: &str) -> Vec<String> {
        find(prose).into_iter().map(|url| unescaped(&prose[url])).collect()
    }

    #[test]
    fn the_sentence_is_no_part_of_the_url() {
        for prose in [
            "See @.",
            "(see @), then",
            "**@**!",
            "_@_",
            "'@'",
            "見@。",
            "（@）",
            "「@」，",
            "參考@這篇的PR",
            "@(中文)",
            "|@|b|",
        ] {
            assert_eq!(urls(&prose.replace('@', "https://a.example/x?y=1")), ["https://a.example/x?y=1"], "{prose}");
        }
        assert_eq!(urls("http://a.example,http://b.example、http://c.example").len(), 3);
        assert!(urls("It starts with https://.").is_empty());
    }

    #[test]
    fn what_belongs_to_the_url_stays() {
        for path in ["Rust_(language)", "Köln", "?id[]=1,2", "v/abc_", "2020/https://b.example/"] {
            let url = format!("https://a.example/{path}");
            assert_eq!(urls(&format!("(see {url}).")), [url]);
        }
        assert_eq!(urls(r"https://a.example/x\_y?a=1&amp;b=2"), ["https://a.example/x_y?a=1&b=2"]);
    }
}
