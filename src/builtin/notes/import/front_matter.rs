//! The title and tags at the top of a file: YAML between `---` lines, or TOML between `+++` lines.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::pattern;

static BLOCK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?ms)\A(?:---[ \t]*\n(.*?)^(?:---|\.\.\.)|\+\+\+[ \t]*\n(.*?)^\+\+\+)[ \t]*$"));

#[derive(Debug, Default)]
pub struct FrontMatter {
    pub title: String,
    pub tags: Vec<String>,
}

#[derive(Deserialize)]
struct Fields<Tags> {
    #[serde(alias = "Title")]
    title: Option<String>,
    #[serde(alias = "Tags")]
    tags: Option<Tags>,
}

impl FrontMatter {
    /// Also gives the text that follows. `None` stands for a block that cannot be read.
    pub fn split(text: &str) -> (Option<FrontMatter>, &str) {
        let Some(block) = BLOCK.captures(text) else { return (Some(FrontMatter::default()), text) };
        let (is_yaml, fields) = (block.get(1).is_some(), block.extract::<1>().1[0]);
        let listed = parse::<Vec<Option<String>>>(fields, is_yaml)
            .map(|Fields { title, tags }| FrontMatter::new(title, tags.into_iter().flatten().flatten()));
        let in_one_line = || {
            let Fields { title, tags } = parse::<String>(fields, is_yaml)?;
            Some(FrontMatter::new(title, tags.unwrap_or_default().split([',', '，', '、']).map(String::from)))
        };
        (listed.or_else(in_one_line), &text[block[0].len()..])
    }

    fn new(title: Option<String>, tags: impl Iterator<Item = String>) -> FrontMatter {
        let mut seen = HashSet::new();
        let tags = tags.map(|tag| tag.trim().trim_start_matches('#').to_owned());
        let tags = tags.filter(|tag| !tag.is_empty() && seen.insert(tag.clone())).collect();
        FrontMatter { title: title.unwrap_or_default(), tags }
    }
}

fn parse<Tags: DeserializeOwned>(fields: &str, is_yaml: bool) -> Option<Fields<Tags>> {
    if is_yaml { serde_saphyr::from_str(fields).ok() } else { toml::from_str(fields).ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> FrontMatter {
        FrontMatter::split(text).0.unwrap_or_else(|| panic!("{text}"))
    }

    #[test]
    fn tags_are_read_in_each_usual_form() {
        for text in [
            "---\ntags: [rust, \"on call\", '維運'] # a, b\n---",
            "---\ntags:\n  - rust\n  # a comment\n  - on call # another\n\n  - \"#維運\"\n  - rust\naliases:\n  - x\n---",
            "---\nTags:\n- rust\n- on call\n-\n- 維運\n---",
            "---\ntags: rust, on call，維運\n---",
            "---\ntags: \"#rust, on call, 維運\"\n---",
            "+++\ntags = [\n  'rust',\n  \"on call\", \"維運\",\n]\ndraft = true\ndate = 2026-01-02\n+++",
        ] {
            assert_eq!(read(text).tags, ["rust", "on call", "維運"], "{text}");
        }
        for text in ["---\ntags: []\n---", "---\ntags: null\n---", "---\n---", "---\ntags: never closed", "tags: a"] {
            assert!(read(text).tags.is_empty(), "{text}");
        }
        assert_eq!(read("---\ntags: [2026, no, 1.10]\n---").tags, ["2026", "no", "1.10"]);
    }

    #[test]
    fn a_title_loses_its_quotes_and_comment() {
        for (text, title) in [
            ("---\ntitle: \"A \\\"b\\\": c\" # note\n---", "A \"b\": c"),
            ("---\ntitle: 'It''s'\n---", "It's"),
            ("---\ntitle: C# in 2026 # note\n---", "C# in 2026"),
            ("---\ntitle: 007\n---", "007"),
            ("---\ntitle: >-\n  Long\n---", "Long"),
            ("---\ncover:\n  title: Inner\n---", ""),
            ("+++\ndraft = true\n[cover]\ntitle = 'Inner'\n+++", ""),
        ] {
            assert_eq!(read(text).title.trim(), title);
        }
    }

    #[test]
    fn a_broken_block_is_not_guessed_at() {
        assert!(FrontMatter::split("---\ntitle: [never closed\n---\nText").0.is_none());
    }
}
