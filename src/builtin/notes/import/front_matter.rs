//! The title and tags at the top of a file: YAML between `---` lines, or TOML between `+++` lines.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

const QUOTED: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'"#;

static BLOCK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?ms)\A(?:---[ \t]*\n(.*?)^(?:---|\.\.\.)|\+\+\+[ \t]*\n(.*?)^\+\+\+)[ \t]*$"));
/// A top-level key, and its value with the lines that continue it.
static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(\w+)[ \t]*[:=](.*(?:\n+[ \t\-\]#].*)*)"));
static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\A(?:{QUOTED})")));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(?:^|[ \t])#(?:[ \t].*)?$"));
static ITEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{QUOTED}|#\s.*|#[^\s,，、\]]+|[^\s,，、\[\]][^\n,，、\]]*")));
static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*-(?:[ \t]|$)"));

pub struct FrontMatter<'a>(&'a str);

impl<'a> FrontMatter<'a> {
    /// Also gives the text that follows.
    pub fn split(text: &'a str) -> (Self, &'a str) {
        let Some(block) = BLOCK.captures(text) else { return (Self(""), text) };
        let toml = || block.get(2).and_then(|fields| fields.as_str().split("\n[").next());
        (Self(block.get(1).map(|fields| fields.as_str()).or_else(toml).unwrap_or_default()), &text[block[0].len()..])
    }

    pub fn title(&self) -> String {
        let value = self.field("title");
        match value.split_once('\n') {
            Some((">" | ">-" | "|" | "|-", lines)) => lines.into(),
            _ => scalar(value),
        }
    }

    pub fn tags(&self) -> Vec<String> {
        let value = self.field("tags");
        // Outside a list, quotes are around all the tags.
        let list = if STRING.is_match(value) { scalar(value) } else { BULLET.replace_all(value, "").into_owned() };
        let tags = ITEM.find_iter(&list).map(|item| scalar(item.as_str()).trim().trim_start_matches('#').to_owned());
        let mut seen = HashSet::new();
        tags.filter(|tag| !tag.is_empty() && seen.insert(tag.clone())).collect()
    }

    fn field(&self, name: &str) -> &'a str {
        let field = FIELD.captures_iter(self.0).find(|field| field[1].eq_ignore_ascii_case(name));
        field.and_then(|field| field.get(2)).map_or("", |value| value.as_str().trim())
    }
}

fn scalar(value: &str) -> String {
    match STRING.find(value).map(|quoted| quoted.as_str()) {
        Some(quoted) if quoted.starts_with('\'') => quoted[1..quoted.len() - 1].replace("''", "'"),
        Some(quoted) => serde_json::from_str(quoted).unwrap_or_else(|_| quoted[1..quoted.len() - 1].into()),
        None if matches!(value, "null" | "~") => String::new(),
        None => COMMENT.replace_all(value, "").into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_read_in_each_usual_form() {
        for text in [
            "---\ntags: [rust, \"on call\", '維運'] # a, b\n---",
            "---\ntags:\n  - rust\n  # a comment\n  - on call # another\n\n  - \"#維運\"\n  - rust\naliases:\n  - x\n---",
            "---\nTags:\n- rust\n- on call\n-\n- 維運\n---",
            "---\ntags: #rust, on call，維運\n---",
            "---\ntags: \"rust, on call, 維運\"\n---",
            "+++\ntags = [\n  'rust',\n  \"on call\", \"維運\",\n]\ndraft = true\n+++",
        ] {
            assert_eq!(FrontMatter::split(text).0.tags(), ["rust", "on call", "維運"], "{text}");
        }
        for text in ["---\ntags: []\n---", "---\ntags: null\n---", "---\ntags: never closed", "tags: a"] {
            assert!(FrontMatter::split(text).0.tags().is_empty(), "{text}");
        }
    }

    #[test]
    fn a_title_loses_its_quotes_and_comment() {
        for (text, title) in [
            ("---\ntitle: \"A \\\"b\\\": c\" # note\n---", "A \"b\": c"),
            ("---\ntitle: 'It''s'\n---", "It's"),
            ("---\ntitle: C# and #12 # note\n---", "C# and #12"),
            ("---\ntitle: >-\n  Long\n---", "Long"),
            ("---\ncover:\n  title: Inner\n---", ""),
            ("+++\ndraft = true\n[cover]\ntitle = 'Inner'\n+++", ""),
        ] {
            assert_eq!(FrontMatter::split(text).0.title().trim(), title);
        }
    }
}
