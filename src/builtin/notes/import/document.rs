//! A Markdown or text file, as one note.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use super::front_matter::FrontMatter;
use super::{Found, Reading, one_line, with_lf};

pub fn document(file_stem: &str, text: &str) -> Reading {
    if text.trim().is_empty() {
        return Reading { found: Vec::new(), remarks: vec!["the file is empty".into()] };
    }
    let content = with_lf(text);
    let (front, body) = FrontMatter::split(&content);
    let remark = "its front matter is not valid, so no title or tags were taken from it";
    let remarks = Vec::from_iter(front.is_none().then(|| remark.into()));
    let FrontMatter { title, tags } = front.unwrap_or_default();
    let title = filled(&title).or_else(|| filled(&heading(body))).or_else(|| filled(file_stem));
    Reading { found: vec![Found { content, is_url: false, title, tags }], remarks }
}

fn filled(text: &str) -> Option<String> {
    Some(one_line(text)).filter(|text| !text.is_empty())
}

fn heading(body: &str) -> String {
    Parser::new(body)
        .skip_while(|event| !matches!(event, Event::Start(Tag::Heading { level: HeadingLevel::H1, .. })))
        .take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))))
        .filter_map(|event| match event {
            Event::Text(text) | Event::Code(text) => Some(text.into_string()),
            Event::SoftBreak | Event::HardBreak => Some(" ".into()),
            _ => None,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn title(text: &str) -> String {
        document("stem", text).found.remove(0).title.unwrap()
    }

    #[test]
    fn the_title_is_from_front_matter_then_a_heading_then_the_name() {
        assert_eq!(title("---\ntitle: 部署手冊\n---\n# Other"), "部署手冊");
        assert_eq!(title("---\ntitle:\n# a comment\n---\n## Small\n# The `gate` *works* #\n# Next"), "The gate works");
        assert_eq!(title("```sh\n# a comment\n```\n#hashtag"), "stem");
    }

    #[test]
    fn the_whole_text_is_kept_whatever_its_line_ends() {
        let text = "---\ntitle: Plan\ntags:\n  - ops\n---\n\nOne.\nTwo.\n";
        let expected =
            Found { content: text.into(), is_url: false, title: Some("Plan".into()), tags: vec!["ops".into()] };
        assert_eq!(document("a", text).found, [expected]);
        assert_eq!(document("a", &text.replace('\n', "\r\n")), document("a", text));
    }

    #[test]
    fn an_empty_file_is_a_remark() {
        assert_eq!(document("a", " \r\n"), Reading { found: vec![], remarks: vec!["the file is empty".into()] });
    }
}
