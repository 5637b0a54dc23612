//! Cuts a text at its structure. The pieces, joined, are the text.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// How good a place is for a cut. A heading's is higher by its rank.
const HEADING: u8 = 6;
const BLOCK: u8 = 5;
const LINE: u8 = 3;
const SENTENCE: u8 = 2;
const WORD: u8 = 1;

/// No piece is longer than `bytes`, and none but the last is under a third of that.
pub fn pieces(text: &str, bytes: usize) -> Vec<&str> {
    if text.len() <= bytes {
        return vec![text];
    }
    let (blocks, mut pieces, mut start) = (blocks(text), Vec::new(), 0);
    while text.len() - start > bytes {
        let window = text.ceil_char_boundary(start + bytes / 3)..text.floor_char_boundary(start + bytes);
        let within = &blocks[blocks.partition_point(|(_, at)| *at < window.start)..];
        let between_blocks = within.iter().take_while(|(_, at)| *at <= window.end).max().copied();
        let end = between_blocks.or_else(|| within_block(text, window.clone())).map_or(window.end, |(_, at)| at);
        pieces.push(&text[start..end]);
        start = end;
    }
    pieces.push(&text[start..]);
    pieces
}

/// Where each outermost block's line starts. What follows a heading stays with it.
fn blocks(text: &str) -> Vec<(u8, usize)> {
    let (mut blocks, mut depth, mut follows_heading) = (Vec::new(), 0, false);
    for (event, range) in Parser::new(text).into_offset_iter() {
        if let (Event::Start(tag), 0) = (&event, depth) {
            let rank = if let Tag::Heading { level, .. } = tag { HEADING + 6 - *level as u8 } else { BLOCK };
            blocks.extend((!follows_heading).then(|| (rank, text[..range.start].trim_end_matches([' ', '\t']).len())));
            follows_heading = rank >= HEADING;
        }
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    blocks
}

fn within_block(text: &str, window: Range<usize>) -> Option<(u8, usize)> {
    let cuts = text[window.clone()].char_indices().filter_map(|(at, c)| {
        let at = window.start + at;
        let rank = match c {
            '\n' => LINE,
            '。' | '！' | '？' => SENTENCE,
            ' ' if text[..at].ends_with(['.', '!', '?']) => SENTENCE,
            ' ' | '，' | '；' => WORD,
            _ => return None,
        };
        Some((rank, at + c.len_utf8()))
    });
    cuts.max()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_heading_beats_a_later_paragraph_and_code_stays_whole() {
        let sections = [
            "# One\n\nSome words here.\n\n",
            "## Two\n\n```\na\n\n# b\n```\n\nMore.\n\n",
            "The last paragraph of it.\n",
        ];
        assert_eq!(pieces(&sections.concat(), 50), sections);
        assert_eq!(pieces("第一句話在這裡。第二句，很長很長。", 39), ["第一句話在這裡。", "第二句，很長很長。"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_pieces_are_the_text_and_none_is_too_long(
            bits in prop::collection::vec(select(&["a", "字", "😀", " ", "\n", "\r\n", "\n\n", "# ", "```", "- ", "。", ". "][..]), 0..200),
            bytes in 12..90_usize,
        ) {
            let text = bits.concat();
            let pieces = pieces(&text, bytes);
            prop_assert!(pieces.iter().all(|piece| piece.len() <= bytes));
            prop_assert_eq!(pieces.concat(), text);
        }
    }
}
