//! Someone's Markdown as part of a page. Its HTML stays text, and nothing in it loads by itself.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, html};
use url::Url;

/// Browsers slow down on deeper lists and quotes.
const DEEPEST: usize = 24;

pub fn formatted(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    // For each element that is open, what ends it.
    let mut ends: Vec<Option<Event<'_>>> = Vec::new();
    let events = Parser::new_ext(markdown, options).filter_map(|event| match event {
        Event::Start(tag) => {
            let (start, end) = element(tag, ends.iter().take(DEEPEST).any(|end| *end == Some(link_end())))
                .filter(|_| ends.len() < DEEPEST)
                .unzip();
            ends.push(end);
            start
        }
        Event::End(_) => ends.pop().flatten(),
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
            Some(Event::InlineHtml(escaped(&text).into()))
        }
        Event::Code(text) => Some(Event::InlineHtml(format!("<code>{}</code>", escaped(&text)).into())),
        // A plain text's lines stay lines.
        Event::SoftBreak => Some(Event::HardBreak),
        Event::TaskListMarker(is_ticked) => Some(Event::Text(if is_ticked { "☑ " } else { "☐ " }.into())),
        other => Some(other),
    });
    let mut page = String::new();
    html::push_html(&mut page, events);
    page
}

/// As the templates do it, quotes included.
fn escaped(text: &str) -> String {
    let Ok(escaped) = askama::filters::escape(text, askama::filters::Html);
    escaped.to_string()
}

fn link_end() -> Event<'static> {
    Event::InlineHtml("</a>".into())
}

/// Its start and its end. `None` leaves only its content.
fn element(tag: Tag<'_>, is_in_link: bool) -> Option<(Event<'_>, Event<'_>)> {
    let tag = match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            let url = Url::parse(&dest_url)
                .ok()
                .filter(|url| !is_in_link && ["http", "https", "mailto"].contains(&url.scheme()))?;
            let address = escaped(url.as_str());
            // The title shows where it really leads.
            let start = format!(r#"<a href="{address}" title="{address}" rel="noreferrer nofollow">"#);
            return Some((Event::InlineHtml(start.into()), link_end()));
        }
        Tag::HtmlBlock | Tag::MetadataBlock(_) | Tag::CodeBlock(_) => {
            Tag::CodeBlock(pulldown_cmark::CodeBlockKind::Indented)
        }
        // Below the page's own headings.
        Tag::Heading { level, .. } => {
            let level = HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6);
            Tag::Heading { level, id: None, classes: Vec::new(), attrs: Vec::new() }
        }
        // Alignment would be a style attribute, which the pages' policy forbids.
        Tag::Table(columns) => Tag::Table(vec![pulldown_cmark::Alignment::None; columns.len()]),
        other => other,
    };
    let end = tag.to_end();
    Some((Event::Start(tag), Event::End(end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_stays_text_and_only_web_links_are_links() {
        let page = formatted(
            "# A <b onclick=x>\n\n<script>x</script>\n\n[j](javascript:x) [r](/sign-out) ![i](https://a.example/'\"p)\n\n```\"><i>\nc\n```",
        );
        let tags =
            crate::util::text::pattern("<[^/][^>]*>").find_iter(&page).map(|tag| tag.as_str()).collect::<String>();
        let link =
            r#"<a href="https://a.example/&#39;%22p" title="https://a.example/&#39;%22p" rel="noreferrer nofollow">"#;
        assert_eq!(tags, format!("<h3><pre><code><p>{link}<pre><code>"));
        assert!(page.contains("&#60;script&#62;x") && page.contains("j r "), "{page}");
    }
}
