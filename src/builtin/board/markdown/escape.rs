//! Users' text as Markdown that stays text, and back.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::notation::EMOJI;
use super::pattern;

/// All that some editor shows as the end of a line.
static BREAK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\r\n|[\n\r\x0b\x0c\x1c-\x1e\u{85}\u{2028}\u{2029}]"));
static ESCAPED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([[:punct:]])|<br ?/?>|(`[^`]+`)"));

/// For a title.
pub fn inline(text: &str) -> String {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\\<%#^@\[({-]"));
    static BEFORE_DATE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{EMOJI}\u{{fe0f}}? ?[0-9]{{4}}$")));
    let has_fields = text.contains("::");
    let escaped = SPECIAL.replace_all(text, |found: &Captures| {
        let found = found.get_match();
        let (before, after) = (&text[..found.start()], &text[found.end()..]);
        let starts_word = before.chars().next_back().is_none_or(char::is_whitespace);
        let is_markup = match found.as_str() {
            "\\" => !after.starts_with(char::is_alphanumeric),
            "<" => !after.starts_with(' '),
            "%" => after.starts_with('%') || before.ends_with('%'),
            "@" => after.starts_with(['{', '[']),
            "[" | "(" => has_fields,
            // Obsidian's dates may start with any word.
            "{" => !starts_word && !before.ends_with('@') && after.starts_with(char::is_numeric),
            "-" => {
                before.ends_with(char::is_numeric)
                    && BEFORE_DATE.is_match(&before[before.floor_char_boundary(before.len().saturating_sub(16))..])
            }
            "#" => starts_word && super::line::starts_with_tag(after),
            _ => starts_word,
        };
        format!("{}{}", if is_markup { "\\" } else { "" }, found.as_str())
    });
    outside_code(text, BREAK.replace_all(&escaped, "<br>").into_owned())
}

/// An escape means nothing in a code span, so a text that needs any has no such span.
fn outside_code(text: &str, escaped: String) -> String {
    if escaped == text { escaped } else { escaped.replace('`', "\\`") }
}

/// For the value in `[name:: value]`. In an item of a list, a comma is escaped too.
pub fn field(text: &str, is_item: bool) -> String {
    let escaped = BREAK.replace_all(&in_brackets(text), "<br>").into_owned();
    outside_code(text, if is_item { escaped.replace(',', "\\,") } else { escaped })
}

/// For the name of a property or a column. As in a heading, a line separator stays, or it would be another name.
pub fn field_name(name: &str) -> String {
    outside_code(name, in_brackets(name))
}

fn in_brackets(text: &str) -> String {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\\<\[\]]|%%|::"));
    SPECIAL.replace_all(text, |found: &Captures| String::from_iter(found[0].chars().flat_map(|c| ['\\', c]))).into()
}

/// Undoes [`field`] for an option or a person, whose name can hold a line separator but no newline.
pub fn plain_name(markdown: &str) -> String {
    plain(markdown).replace('\n', "\u{2028}")
}

/// Undoes [`inline`] and [`field`].
pub fn plain(markdown: &str) -> String {
    ESCAPED
        .replace_all(markdown, |found: &Captures| found.get(1).or(found.get(2)).map_or("\n", |c| c.as_str()).to_owned())
        .into_owned()
}

pub fn heading(name: &str) -> String {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\\<%]|\B#|\([0-9]{1,3}\)$"));
    outside_code(name, SPECIAL.replace_all(name, r"\$0").into_owned())
}

/// Without the `#` around it, or Obsidian's limit such as `(3)`.
pub fn heading_text(block: &str) -> String {
    static AROUND: LazyLock<Regex> = LazyLock::new(|| pattern(r"^#{1,6}(?:\s+|$)|(?:\s+\([0-9]{1,3}\))?(?:\s+#+)?$"));
    let line = block.lines().next().unwrap_or_default().trim();
    plain(&AROUND.replace_all(line, "")).replace(char::is_control, " ").trim().into()
}

/// The lines below a card. Lists and code stay as they are, and what would be a heading or HTML does not.
pub fn body(text: &str, indent: &str, newline: &str) -> String {
    let mut code = Code::Outside;
    let lines = BREAK.split(text).filter(|_| !text.is_empty()).map(|line| match block_start(line, &mut code) {
        _ if line.is_empty() => newline.into(),
        Some(at) => format!("{indent}{}\\{}{newline}", &line[..at], &line[at..]),
        None => format!("{indent}{line}{newline}"),
    });
    lines.collect()
}

/// Undoes [`body`].
pub fn body_text(lines: &str) -> String {
    let (indent, mut code) = (indent_of(lines).unwrap_or_default(), Code::Outside);
    let lines = lines.lines().skip_while(|line| line.trim().is_empty()).map(|line| {
        let line = line.strip_prefix(indent).unwrap_or(line.trim_start());
        match block_start(line, &mut code).filter(|at| line[*at..].starts_with('\\')) {
            Some(at) => format!("{}{}", &line[..at], &line[at + 1..]),
            None => line.into(),
        }
    });
    Vec::from_iter(lines).join("\n")
}

/// The least that any of these lines is indented by.
pub fn indent_of(lines: &str) -> Option<&str> {
    let filled = lines.lines().filter(|line| !line.trim().is_empty());
    let indents = filled.map(|line| &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]);
    indents.filter(|indent| !indent.is_empty()).min_by_key(|indent| indent.len())
}

/// Where a body's line takes a backslash. One that has some there takes one more, so that it can be undone.
fn block_start(line: &str, code: &mut Code) -> Option<usize> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[\s>]*(\\*(?:-+|=+)\s*$)|^[\s>*+\-0-9.)]*(\\*(?:#+(?:\s|$)|<|%%))"));
    code.read(line);
    let found = START.captures(line).filter(|_| !matches!(code, Code::Inside(_)))?;
    found.get(1).or(found.get(2)).map(|start| start.start())
}

enum Code {
    Outside,
    /// Holds the fence that opened it.
    Inside(String),
    /// After a fence that is indented or in a list, whose reach depends on what is around it. All is escaped then.
    Unsure,
}

impl Code {
    fn read(&mut self, line: &str) {
        static FENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([\s>*+\-0-9.)]*)(`{3,}|~{3,})(.*)"));
        let Some((_, [before, fence, after])) = FENCE.captures(line).map(|found| found.extract()) else { return };
        match self {
            Code::Outside if before.is_empty() && !after.contains('`') => *self = Code::Inside(fence.into()),
            Code::Outside => *self = Code::Unsure,
            Code::Inside(opening)
                if before.trim().is_empty() && fence.starts_with(&**opening) && after.trim().is_empty() =>
            {
                *self = if before.is_empty() { Code::Outside } else { Code::Unsure };
            }
            Code::Inside(_) | Code::Unsure => {}
        }
    }
}
