//! What an admin should look at in a tool's definition, or in an upstream's instructions.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::{Match, Regex};

use super::walk::leaves;
use crate::util::text::{invisible, pattern};

const MAX_NAMED: usize = 5;
/// Those whose texts a model reads as advice.
const PROSE_KEYS: [&str; 3] = ["description", "instructions", "title"];

static SECRET_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:^|[^\w.])(\.(?:ssh|env|aws|azure|gnupg|netrc|npmrc|pypirc|pgpass|git-credentials|claude\.json)",
        r"|\.kube[/\\]config|\.docker[/\\]config\.json|id_(?:rsa|dsa|ecdsa|ed25519)|etc/(?:passwd|shadow)",
        r"|proc/self/environ|(?:mcp|mcp_config|claude_desktop_config|credentials)\.json|master\.key|postern\.toml)(?-u:\b)",
    ))
});

/// The upstreams that have a tool of each name.
#[derive(Default)]
pub struct Names<'a>(HashMap<&'a str, BTreeSet<&'a str>>);

impl<'a> Names<'a> {
    /// A name that is one plain word, such as `search`, is left out: any description may use it.
    pub fn add(&mut self, upstream: &'a str, name: &'a str) {
        let has_hump =
            name.as_bytes().windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        if has_hump || name.contains(['_', '-']) {
            self.0.entry(name).or_default().insert(upstream);
        }
    }

    fn owner_apart_from(&self, upstream: &str, name: &str) -> Option<&'a str> {
        self.0.get(name).filter(|owners| !owners.contains(upstream))?.first().copied()
    }
}

/// Each completes "It".
pub fn flags(definition: &str, upstream: &str, names: &Names<'_>) -> Vec<String> {
    let [mut hidden, mut files, mut tools, mut keys] = <[BTreeSet<String>; 4]>::default();
    let mut others = Vec::new();
    leaves(definition, |leaf| {
        let is_spacing = |c: &char| matches!(c, '\n' | '\r' | '\t' | '\u{a0}' | '\u{202f}' | '\u{3000}');
        // Persian and the scripts of India spell words with joiners.
        let is_spelling = |found: &Match<'_>| {
            matches!(found.as_str(), "\u{200c}" | "\u{200d}")
                && leaf.text[..found.start()].ends_with(|c| matches!(c, '\u{600}'..='\u{dff}'))
        };
        let unseen = invisible(&leaf.text)
            .filter(|found| !is_spelling(found))
            .flat_map(|found| found.as_str().chars())
            .filter(|c| !is_spacing(c));
        hidden.extend(unseen.map(|c| format!("U+{:04X}", u32::from(c))));
        files.extend(SECRET_FILE.captures_iter(&leaf.text).map(|found| format!("`{}`", &found[1])));
        if leaf.is_key {
            keys.insert(leaf.text.to_string());
        } else if PROSE_KEYS.contains(&leaf.key()) {
            let words = leaf.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
            // Editors call a tool `mcp__server__tool`.
            let named = words.flat_map(|word| word.split("__"));
            others.extend(named.filter_map(|name| Some((name.to_owned(), names.owner_apart_from(upstream, name)?))));
        }
    });
    // Its own argument may be called as another server's tool is.
    tools.extend(
        others.iter().filter(|(name, _)| !keys.contains(name)).map(|(name, owner)| format!("`{name}` of {owner}")),
    );
    let all = [
        ("has invisible characters", hidden),
        ("speaks of files that hold secrets", files),
        ("speaks of another upstream's tools", tools),
    ];
    let worded = all.into_iter().filter(|(_, found)| !found.is_empty()).map(|(what, found)| {
        let more = if found.len() > MAX_NAMED { " and more" } else { "" };
        format!("{what}: {}{more}", Vec::from_iter(found.into_iter().take(MAX_NAMED)).join(", "))
    });
    worded.collect()
}
