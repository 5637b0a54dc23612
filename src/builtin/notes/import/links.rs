//! The links in a report, in order and once each.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use url::Url;

use super::{Found, Reading, bare_url, one_line, pattern, with_lf};

/// Link text that says nothing about the page.
static FILLER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\A[\W_]*(?:\d{0,3}|https?://\S*|(?:(?:click|see|read|this|the) )?",
        r"(?:here|this|link|url|source|ref|more|original|article|post|page|website)|",
        r"[請请]?[點点按見见看]?(?:此|[這这][裡裏里邊边篇]|此[處处])|",
        r"(?:原文|文章|[參参]考|相[關关])?(?:連結|鏈接|链接|[網网]址)|(?:[閱阅][讀读])?(?:原文|全文|更多)|",
        r"[來来]源|出[處处]|[詳详]情|[傳传]送[門门])(?: ?\d{1,2})?[\W_]*\z",
    ))
});
/// Plain text indents its lists, and Markdown takes those for code.
static INDENTED_PROSE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A\s*(?:[-*+] |\d+[.)]|https?://|[^\s[:ascii:]])"));
static SCHEME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\Ahttps?://"));

/// A stretch of the report that is not prose.
enum Part {
    Link { url: String, text: String },
    IndentedCode,
    Other,
}

pub fn links(text: &str) -> Reading {
    let text = with_lf(text);
    let breaks = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let line = |at: usize| breaks.partition_point(|&end| end < at) + 1;
    let (mut listed, mut indented, mut cut, mut from) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for (range, part) in parts(&text).into_iter().chain([(text.len()..text.len(), Part::Other)]) {
        let prose = text.get(from..range.start).unwrap_or_default();
        for url in bare_url::find(prose) {
            if prose[url.clone()].ends_with(['/', '=', '#']) && prose[url.end..].starts_with(char::is_alphabetic) {
                cut.push(line(from + url.start));
            }
            listed.push((line(from + url.start), bare_url::unescaped(&prose[url]), String::new()));
        }
        from = from.max(range.end);
        match part {
            Part::Link { url, text } if SCHEME.is_match(&url) => listed.push((line(range.start), url, text)),
            Part::IndentedCode => indented.push(line(range.start)),
            _ => {}
        }
    }
    let mut reading = once_each(listed);
    reading.remark(&indented, "skipped a URL that is indented as code");
    reading.remark(&cut, "left out the text that is joined to a URL; if it is part of it, write the URL in < >");
    if reading.found.is_empty() {
        reading.remarks.push("the file has no links to import".into());
    }
    reading
}

fn parts(text: &str) -> Vec<(Range<usize>, Part)> {
    let mut events = Parser::new_ext(text, Options::ENABLE_FOOTNOTES).into_offset_iter();
    let (mut parts, mut images, mut is_indented) = (Vec::new(), HashSet::new(), false);
    let mut link = None;
    for (event, range) in events.by_ref() {
        match (event, &mut link) {
            (Event::Start(Tag::Link { dest_url, .. }), None) => link = Some((dest_url.into_string(), String::new())),
            (Event::End(TagEnd::Link), _) => {
                parts.extend(link.take().map(|(url, text)| (range, Part::Link { url, text })))
            }
            (Event::Text(words) | Event::Code(words), Some((_, text))) => text.push_str(&words),
            (Event::SoftBreak | Event::HardBreak, Some((_, text))) => text.push(' '),
            (Event::Start(Tag::Image { dest_url, .. }), _) => {
                images.insert(dest_url.into_string());
                parts.push((range, Part::Other));
            }
            (Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                parts.push((range, Part::Other))
            }
            (Event::Start(Tag::CodeBlock(_)), _) => is_indented = true,
            (Event::End(TagEnd::CodeBlock), _) => is_indented = false,
            (Event::Text(code), _) if is_indented && !INDENTED_PROSE.is_match(&code) => {
                parts.push((range, if bare_url::find(&code).is_empty() { Part::Other } else { Part::IndentedCode }));
            }
            _ => {}
        }
    }
    // A definition that nothing refers to is still a link that the writer listed.
    let used =
        parts.iter().filter_map(|(_, part)| if let Part::Link { url, .. } = part { Some(url.clone()) } else { None });
    let used: HashSet<String> = used.chain(images).collect();
    for (_, definition) in events.reference_definitions().iter() {
        let url = definition.dest.to_string();
        if used.contains(&url) {
            parts.push((definition.span.clone(), Part::Other));
        }
    }
    parts.sort_by_key(|(range, _)| range.start);
    parts
}

fn once_each(listed: Vec<(usize, String, String)>) -> Reading {
    let (mut reading, mut places) = (Reading::default(), HashMap::new());
    let (mut invalid, mut private) = (Vec::new(), Vec::new());
    for (line, content, text) in listed {
        match Url::parse(&content) {
            Err(_) => invalid.push(line),
            Ok(url) if url.password().is_some() => private.push(line),
            Ok(url) => {
                let title =
                    Some(one_line(&text)).filter(|text| !FILLER.is_match(text) && plain(text) != plain(&content));
                let place = *places.entry(url).or_insert(reading.found.len());
                match reading.found.get_mut(place) {
                    Some(first) => first.title = first.title.take().or(title),
                    None => reading.found.push(Found { content, is_url: true, title, tags: Vec::new() }),
                }
            }
        }
    }
    reading.remark(&invalid, "skipped a URL that is not valid");
    reading.remark(&private, "skipped a URL with a password in it");
    reading
}

/// A URL as people shorten it for display.
fn plain(url: &str) -> String {
    SCHEME.replace(url, "").trim_start_matches("www.").trim_end_matches('/').to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(text: &str) -> Vec<String> {
        assert_eq!(links(&text.replace('\n', "\r\n")), links(text));
        let shown = |found: Found| format!("{} {}", found.content, found.title.unwrap_or_default()).trim().to_owned();
        links(text).found.into_iter().map(shown).collect()
    }

    #[test]
    fn every_kind_of_link_comes_in_order_and_once() {
        let report = "[r]: https://c.example\n\n- 本週看了https://a.example/__init__.py，還有[知識庫](https://b.example/知識_(庫))。\n\
            - [The `sqlx`\n  guide][r], <https://d.example/頁> and <a href=\"https://e.example\">this</a>\n\
            - [Again](https://A.example/__init__.py), [mail](mailto:a@a.example), [near](./a.md)\n\n[9]: https://f.example。";
        let expected = [
            "https://a.example/__init__.py Again",
            "https://b.example/知識_(庫) 知識庫",
            "https://c.example The sqlx guide",
            "https://d.example/頁",
            "https://e.example",
            "https://f.example",
        ];
        assert_eq!(listed(report), expected);
    }

    #[test]
    fn images_and_code_are_not_links() {
        let report = "![a](https://x.example/1) ![b][i] `https://x.example/2` <img src=\"https://x.example/3\">\n\
            [![CI](https://x.example/4)](https://a.example) <!-- https://x.example/5 -->\n\
            ```\nhttps://x.example/6\n```\n\n[i]: https://x.example/7";
        assert_eq!(listed(report), ["https://a.example CI"]);
    }

    #[test]
    fn text_that_says_nothing_is_no_title() {
        for text in [
            "Here",
            "click here",
            "link 2",
            "連結",
            "（原文）",
            "点这里",
            "[1]",
            "",
            "a.example/x",
            "https://a.example/…",
        ] {
            assert_eq!(listed(&format!("[{text}](https://www.a.example/x/)")), ["https://www.a.example/x/"], "{text}");
        }
    }

    #[test]
    fn what_is_skipped_or_in_doubt_is_remarked() {
        let report = "Read\n\n    - https://a.example\n    curl https://x.example\n\n\
            http://host:port\nhttps://me:pw@x.example\nhttps://b.example/wiki/知識";
        assert_eq!(listed(report), ["https://a.example", "https://b.example/wiki/"]);
        let remarks = links(report).remarks;
        assert_eq!(Vec::from_iter(remarks.iter().map(|remark| &remark[..6])), ["line 6", "line 7", "line 4", "line 8"]);
        assert_eq!(links("Nothing.").remarks, ["the file has no links to import"]);
    }
}
