//! Finds the parameters that name a file to save to. A call of a read tool that gives one is a write.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::lexicon::{any_in, is_in};
use super::schema::{BUDGET, Walk, takes_text, text};
use super::words;
use crate::mcp::json;
use crate::util::text::pattern;

/// Levels of properties: the arguments, their options, and those of a batch item.
const LEVELS: usize = 3;
/// Far more than any real tool has. They bound what a schema costs to keep, and each call to check.
const MAX_OUTPUTS: usize = 32;
const MAX_KEY_BYTES: usize = 256;
const DESCRIPTION_CHARS: usize = 400;

/// The last word of a parameter's name that makes it a place on disk.
const PLACES: &str = "file files filename filenames filepath path paths pathname dir directory folder";
/// These need a description that speaks of a file.
const MAYBE_PLACES: &str = "output out dest destination target to";
/// Beside a place, as in `output_path`.
const OUTPUTS: &str = "output out save dest destination export download write dump";
/// Tools that make something new, so that a bare `filename` can only be where it goes.
const CAPTURES: &str = "screenshot snapshot capture export dump save";

static SAVES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i-u)(^|[.,;:(] ?|\b(to|will|and|or|also|optionally) )(saves?|writes?|stores?|dumps?)\b",
        r"|\b(saving|writing)\b|\b(be|is|are|gets?) (saved|written)\b|\bbe (stored|exported|downloaded)\b",
        r"|\bto (export|download)\b(?u:[^.])* (to|into)\b|\b(output|destination) (file|path|dir|folder)",
    ))
});
static LOADS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)\bto (read|load|open|parse|inspect|search)\b"));
static TO_A_FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)\b(to|into|in|as) (a|an|the|this)?( ?\w+)? ?(file|disk)\b"));

/// Each as the keys that lead to it. An array adds no step.
#[derive(Debug, Default)]
pub struct OutputFiles(Vec<Vec<String>>);

impl OutputFiles {
    pub fn of(tool: &Value) -> OutputFiles {
        let mut walk = Walk { root: &tool["inputSchema"], budget: BUDGET };
        let (mut level, mut found) = (vec![(Vec::new(), walk.forms(walk.root))], Vec::new());
        for _ in 0..LEVELS {
            for (parent, objects) in std::mem::take(&mut level) {
                let properties = objects.into_iter().filter_map(|object| object.get("properties")?.as_object());
                for (key, property) in
                    properties.flatten().take(walk.budget).filter(|(key, _)| key.len() <= MAX_KEY_BYTES)
                {
                    let (path, forms) = ([&parent[..], std::slice::from_ref(key)].concat(), walk.forms(property));
                    if is_output(key, &forms, tool) {
                        found.push(path);
                    } else {
                        level.push((path, forms));
                    }
                }
            }
        }
        found.truncate(MAX_OUTPUTS);
        OutputFiles(found)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first that the call gives a value.
    pub fn given_in(&self, arguments: &str) -> Option<String> {
        let first = || self.0.iter().find(|path| is_given(arguments, path, LEVELS));
        if self.is_empty() { None } else { json::without_stalling(arguments, first).map(|path| path.join(".")) }
    }
}

fn is_output(key: &str, forms: &[&Value], tool: &Value) -> bool {
    let mut name = words::of_identifier(key);
    if name.len() > 1 && name.last().is_some_and(|last| last == "name") {
        name.pop();
    }
    let Some((last, before)) = name.split_last().filter(|_| takes_text(forms)) else { return false };
    let is_place = is_in(last, PLACES);
    let is_named_so = is_place && any_in(before, OUTPUTS)
        || is_in(last, "to as") && any_in(before, "save write export download")
        || is_in(last, "outfile outdir outpath");
    if !(is_place || is_named_so || is_in(last, MAYBE_PLACES)) {
        return false;
    }
    let Some(about) = forms.iter().map(|form| text(form, "description")).find(|about| !about.is_empty()) else {
        return is_named_so || before.is_empty() && is_in(last, "file filename") && makes_files(tool);
    };
    let about = words::head(about, DESCRIPTION_CHARS);
    let saves = SAVES.find(about);
    // As in "The output file to read".
    let is_input = LOADS
        .find(about)
        .is_some_and(|loads| saves.is_none_or(|saves| !is_verb(saves.as_str()) || loads.start() < saves.start()));
    !is_input && (is_named_so || saves.is_some() && (is_place || TO_A_FILE.is_match(about)))
}

fn makes_files(tool: &Value) -> bool {
    let name = words::of_identifier(text(tool, "name"));
    let about = words::head(text(tool, "description"), DESCRIPTION_CHARS);
    any_in(&name, CAPTURES) && !any_in(&name, "read load open") || SAVES.is_match(about) && TO_A_FILE.is_match(about)
}

fn is_verb(phrase: &str) -> bool {
    !["output", "destination"].iter().any(|noun| phrase.to_ascii_lowercase().starts_with(noun))
}

/// Keys match in any letter case, as they do in servers written in Go.
fn is_given(value: &str, path: &[String], arrays_left: usize) -> bool {
    let Some((name, rest)) = path.split_first() else { return !matches!(value, "null" | "\"\"" | "[]") };
    if let Some(mut members) = json::members(value) {
        let fold = |key: &str| key.to_uppercase().to_lowercase();
        let name = fold(name);
        return members.any(|[key, member]| {
            json::unquote(&value[key]).is_some_and(|key| fold(&key) == name)
                && is_given(&value[member], rest, arrays_left)
        });
    }
    let items = json::elements(value).unwrap_or_default();
    items.into_iter().any(|item| arrays_left == 0 || is_given(item, path, arrays_left - 1))
}
