//! Which character stands between a CSV file's cells.

use std::sync::LazyLock;

use regex::Regex;

use super::roles;
use crate::builtin::board::export::OUTLINE;
use crate::builtin::board::vocabulary::TITLE;
use crate::util::text::pattern;

/// Of equals, the last wins.
const SEPARATORS: [u8; 4] = *b"|,;\t";
/// For a file of one column. No text has it.
const NONE: u8 = 0;
const LINES: usize = 50;

/// The one that cuts the header, which is known by a name such as Status. Failing that, the one that cuts most lines.
pub fn of(text: &str) -> u8 {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)(^|[,;|\t\r]) *"((?:[^"]|"")*)(?:"|\z)"#));
    let start = &text[..text.floor_char_boundary(1 << 20)];
    if let [b's', b'e', b'p', b'=', stated, b'\r' | b'\n', ..] = start.as_bytes()
        && SEPARATORS.contains(stated)
    {
        return *stated;
    }
    // What is in quotes is cut by nothing.
    let start = QUOTED.replace_all(start, |found: &regex::Captures| {
        format!("{}\"{}", &found[1], found[2].replace([',', ';', '|', '\t', '\r', '\n'], " "))
    });
    let lines = Vec::from_iter(start.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).take(LINES));
    let fit = |separator: u8| {
        let cut = || {
            lines.iter().map(|line| Vec::from_iter(line.split(char::from(separator)))).filter(|cells| cells.len() > 1)
        };
        let is_export = cut().any(|cells| cells.iter().any(|cell| cell.trim_matches('"') == OUTLINE));
        let header = cut().position(|cells| cells.iter().any(|cell| cell.len() < 100 && roles::is_header(cell)));
        (is_export, header == Some(0), cut().count(), cut().map(|cells| cells.len()).next())
    };
    let best = SEPARATORS.into_iter().max_by_key(|separator| fit(*separator)).unwrap_or(b',');
    let (is_export, has_header, count, _) = fit(best);
    let is_alone = |first: &&str| !first.contains(char::from(best)) && (TITLE.has(first) || count * 4 < lines.len());
    if !is_export && !has_header && lines.first().is_some_and(is_alone) { NONE } else { best }
}
