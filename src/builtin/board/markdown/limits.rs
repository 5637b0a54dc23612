//! Refuses a text that is too large for a board, before the parser builds a tree of all of it.

use crate::builtin::board::model::{MAX_CARDS, too_many_cards};
use crate::builtin::{Result, refused};

/// The parser makes a node or two of each.
const MAX_MARKS: usize = 5_000_000;

pub fn check(text: &str) -> Result<()> {
    let (mut items, mut marks) = (0, 0);
    for line in text.lines() {
        items += usize::from(is_outer_item(line));
        if items > MAX_CARDS {
            return Err(too_many_cards());
        }
        let bullets =
            line.as_bytes().windows(2).filter(|pair| matches!(pair, [b'-' | b'+' | b'.' | b')', b' ' | b'\t']));
        marks += 1 + bullets.count() + line.bytes().filter(is_markup).count();
        if marks > MAX_MARKS {
            return Err(refused(format!("The Markdown has more than {MAX_MARKS} lines and marks. Split it.")));
        }
    }
    Ok(())
}

fn is_outer_item(line: &str) -> bool {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let bullets: &[char] = if after_number.len() < line.len() { &['.', ')'] } else { &['-', '*', '+'] };
    after_number.strip_prefix(bullets).is_some_and(|rest| rest.starts_with([' ', '\t']))
}

fn is_markup(byte: &u8) -> bool {
    matches!(byte, b'*' | b'_' | b'[' | b']' | b'<' | b'>' | b'&' | b'`' | b'\\' | b'!')
}
